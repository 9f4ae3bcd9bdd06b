"""From a grid, or a kernel at any stage, to a function in MLIR's LLVM dialect. The last step makes no decisions."""

from collections.abc import Mapping
from dataclasses import replace

from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from attn_dialect.attn.tiles import GridOp, LoadOp
from attn_dialect.gpu.copies import TensorMapOp, TileReadOp
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.verify import verify_kernel
from attn_passes.backends.gpu.lowering import control, gathers, memory, padded_copies, registers
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.isa import Isa
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.passes import finish_kernel
from attn_passes.backends.gpu.passes.layouts import kernel_for
from attn_passes.backends.gpu.passes.legality import verify_for_target
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.build.insertion import before, insert
from attn_passes.targets import Target

COMMON_LOWERINGS = (
    control.LOWERINGS | registers.LOWERINGS | memory.LOWERINGS | gathers.LOWERINGS | padded_copies.LOWERINGS
)


def generate_with(
    isa: Isa, lowerings: Mapping[str, Lowering], kernel: Kernel, target: Target, convention: Convention
) -> KernelCode:
    """The passes work on a copy beside the kernel's own op, which the caller still refers to."""
    if isinstance(kernel.grid, GridOp):
        op = kernel_for(kernel.grid, target, convention.direct)
    else:
        assert isinstance(kernel.grid, KernelOp)
        verify_for_target(kernel.grid, target)
        with before(kernel.grid):
            op = insert(kernel.grid.clone())
    try:
        finish_kernel(op)
        if isinstance(kernel.grid, KernelOp) and kernel.grid.stage.data != "allocated":
            verify_kernel(op)  # An edit before pipelining can be a deadlock only now.
        return _translate(op, replace(kernel, grid=op), isa, COMMON_LOWERINGS | dict(lowerings), convention)
    finally:
        Rewriter.erase_op(op)


def _translate(
    op: KernelOp, kernel: Kernel, isa: Isa, lowerings: Mapping[str, Lowering], convention: Convention
) -> KernelCode:
    entry = isa.entry(op, kernel, convention)
    with entry.body():
        emitter = Emitter(op, entry, entry.arguments(), isa, lowerings)
        first = isa.cta()
        emitter.assign(
            op.body.block.args[:1],
            [Tile.of(first * entry.threads + emitter.thread_id if op.tile_per_thread else first)],
        )
        emitter.run(kernel.prelude)
        control.run_block(emitter, op.body.block)
    code = entry.finish()
    code.items_per_workgroup = entry.threads if op.tile_per_thread else 1
    code.launch["aligned"] = sorted(
        {kernel.buffers.index(it.operands[0]) for it in op.walk() if _needs_aligned_rows(it)}
    )
    return code


def _needs_aligned_rows(op: Operation) -> bool:
    if isinstance(op, TileReadOp):
        return op.aligned is not None
    if isinstance(op, TensorMapOp):
        return not (op.is_for_stores or op.guarded)
    return isinstance(op, LoadOp) and memory.vector_width(op) > 1
