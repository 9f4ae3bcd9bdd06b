"""The home of scheduling for GPUs whose matrix instructions read registers: mma.sync, MFMA and WMMA.

instructions.py    each family's matrix instructions
resources.py       a CTA's shared memory
tiles.py           the tiles that fit a loop, for both passes
forward.py         the forward schedule
backward.py        the schedules of the backward grids
"""
