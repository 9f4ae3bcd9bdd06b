"""Runs the kernels of the GPU back ends on the CPU, lane by lane, from the MLIR that goes to IREE.

It shares no code with them. It stops at a race on shared memory, at a barrier or shuffle that only some lanes reach,
and at an access that is misaligned or outside every tensor.
"""
