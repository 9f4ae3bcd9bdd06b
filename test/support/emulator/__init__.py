"""Runs the kernels of the GPU back ends on the CPU, lane by lane, from the MLIR that goes to IREE.

It shares no code with them. It stops at a read before its wait, a race on shared memory or on a barrier's phase, a
deadlock, a tile read with another swizzle than TMA gave it, an instruction that only some of its lanes reach, and an
access that is misaligned or outside every tensor.

Races are found by happens-before, so the order in which it runs the warps does not matter. It takes the lanes of one
warp to stay in program order, ignores the scopes of fences and barriers, and sees no race on global memory.

    device, cuda, hip              stand-ins for the drivers, which launch into the emulator
    kernel, assembly               read the MLIR and its inline PTX
    machine, team                  run it
    memory, ordering               memory, vector clocks and barriers
    llvm, amdgcn, ptx, barriers,   the instructions
    copies, wgmma, matrices
"""
