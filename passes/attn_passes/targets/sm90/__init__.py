"""The home of Hopper's scheduling.

resources.py    what a CTA has to spend
calls.py        the choices that follow from a call's lengths
forward.py      the rest of the forward schedule
backward.py     the schedules of the backward grids
"""
