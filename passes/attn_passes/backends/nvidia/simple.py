"""Kernels without a matmul: every thread runs the whole grid body, and nothing is shared."""

from iree.compiler import ir
from xdsl.ir import Operation

from attn_dialect.tiles import StoreOp
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.backends.nvidia import ptx
from attn_passes.backends.nvidia.entry import Entry
from attn_passes.backends.nvidia.layouts import Tile, WarpPerRow
from attn_passes.backends.nvidia.program import Program
from attn_passes.backends.nvidia.slices import Slice

_MOST_WARPS = 16
_SCALAR_THREADS = 64
_UNROLL = 8
_MOST_UNROLLED_OPS = 120


def generate_simple(kernel: Kernel, convention: Convention) -> KernelCode:
    """A workgroup takes an item that has tiles; a thread takes one that has only scalars."""
    ops = list(kernel.grid.body.walk())
    rows = [tile_shape(result.type)[0] for op in ops for result in op.results if shape_of(result.type)]
    threads = ptx.WARP * min(max(rows), _MOST_WARPS) if rows else _SCALAR_THREADS
    entry = Entry(kernel, convention, threads)
    with entry.body():
        thread, workgroup = ptx.special("tid.x"), ptx.special("ctaid.x")
        part = Slice(kernel, [op for op in ops if isinstance(op, StoreOp)])
        program = _Unrolling(entry.arguments(), WarpPerRow(thread, threads // ptx.WARP), part)
        entry.await_earlier_kernels()
        program.run(kernel.prelude)
        item = workgroup if rows else workgroup * threads + thread
        with emit.when(item < program.word(kernel.grid.count)):
            program.bind(kernel.grid.body.block.args[0], item)
            program.run(kernel.grid.body.block.ops)
    return KernelCode(entry.finish(), threads, items_per_workgroup=1 if rows else threads)


class _Unrolling(Program):
    def emit_loop(self, op: Operation) -> None:
        """Runs several iterations at once, so that their loads overlap. Those past the end repeat one and are ignored."""
        loop = self.part.loop(op)
        ops = [inner for inner in loop.body.ops if inner in self.part]
        if len(ops) > _MOST_UNROLLED_OPS or any(inner.regions or isinstance(inner, StoreOp) for inner in ops):
            return super().emit_loop(op)
        shapes = [self.full_shape(value, op) for value in loop.arguments]
        start, stop, step = map(self.word, op.operands[:3])

        def body(first: Word, *carried: ir.Value) -> list[ir.Value]:
            registers = list(carried)
            for ahead in range(_UNROLL):
                index = first + step * ahead if ahead else first
                is_real = index < stop
                self.tiles[loop.index] = Tile([[is_real.choose(index.value, first.value)]])
                self.unpack(loop.arguments, shapes, registers)
                self.run(ops)
                registers = list(map(is_real.choose, self.pack(loop.yielded, shapes), registers))
            return registers

        results = emit.loop(start, stop, self.pack(loop.initial, shapes), body, step * _UNROLL).results
        self.unpack(loop.results, shapes, results)
