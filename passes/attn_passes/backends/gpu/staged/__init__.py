"""Kernels with matmuls, for GPUs whose matrix instructions read registers: NVIDIA's other than Hopper, and AMD's.

A workgroup takes one item. All of its warps copy tiles to shared memory, a stage or more ahead, and all compute.
"""

from attn_passes.backends.gpu.simple import generate_simple, has_matmul
from attn_passes.backends.gpu.staged.mixed import MixedProgram
from attn_passes.backends.gpu.staged.plan import Plan
from attn_passes.backends.gpu.staged.program import StagedProgram
from attn_passes.backends.gpu.staged.unit import Unit
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.targets import Target


def generate_staged(kernel: Kernel, target: Target, convention: Convention, unit: Unit) -> KernelCode:
    if not has_matmul(kernel):
        return generate_simple(kernel, unit.isa, convention)
    plan = Plan(kernel.grid, target)
    entry = unit.isa.entry(kernel, convention, plan.threads, plan.shared_bytes)
    is_mixed = len({product.instruction.lanes for product in plan.products.values()}) > 1
    with entry.body():
        program = (MixedProgram if is_mixed else StagedProgram)(entry, plan, unit)
        program.run(kernel.prelude)
        program.bind(kernel.grid.body.block.args[0], unit.isa.workgroup())
        program.run(kernel.grid.body.block.ops)
    aligned = sorted(set(map(kernel.buffers.index, plan.aligned_sources())))
    launch = entry.launch_details() | {"aligned": aligned}
    return KernelCode(entry.finish(), plan.threads, entry.launch_bytes, launch=launch)
