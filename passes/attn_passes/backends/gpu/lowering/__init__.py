"""From a grid, or a kernel at any stage, to a function in MLIR's LLVM dialect. The last step makes no decisions."""

from collections.abc import Mapping
from dataclasses import replace

from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from attn_dialect.attn.tiles import GridOp, LoadOp
from attn_dialect.gpu.copies import TensorMapOp, TileReadOp
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.verify import verify_kernel
from attn_passes.backends.emit import Word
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
        number, tiles_per_cta = _work_tile(emitter)
        emitter.assign(op.body.block.args[:1], [Tile.of(number)])
        emitter.run(kernel.prelude)
        control.run_block(emitter, op.body.block)
    code = entry.finish()
    code.items_per_workgroup = tiles_per_cta
    code.launch["aligned"] = sorted(
        {kernel.buffers.index(it.operands[0]) for it in op.walk() if _needs_aligned_rows(it)}
    )
    return code


def _work_tile(emitter: Emitter) -> tuple[Word, int]:
    """The running thread's, and how many a CTA has."""
    kernel, isa, threads = emitter.kernel, emitter.isa, emitter.entry.threads
    if kernel.tile_per_thread:
        return isa.cta() * threads + emitter.thread_id, threads
    if kernel.tile_per_warp:
        # The shuffle shows that all lanes agree, so that branches stay uniform.
        warp = Word(isa.shuffle((emitter.thread_id // isa.warp).value, "idx", 0))
        return isa.cta() * kernel.number("warps") + warp, kernel.number("warps")
    return isa.cta(), 1


def _needs_aligned_rows(op: Operation) -> bool:
    if isinstance(op, TileReadOp):
        return op.aligned is not None
    if isinstance(op, TensorMapOp):
        return not (op.is_for_stores or op.guarded)
    return isinstance(op, LoadOp) and memory.vector_width(op) > 1
