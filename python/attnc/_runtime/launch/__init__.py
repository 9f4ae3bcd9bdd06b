"""Launches direct kernels on the caller's memory.

A launcher is made from a plan and its code. `launcher.bind(layouts)` works out all that follows from the arguments'
shapes and strides, and returns a function that takes the arguments themselves and gives the list of results.
"""
