"""Kernels without a matmul: every thread runs the whole grid body, and nothing is shared."""

from functools import partial

from iree.compiler import ir
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import AccessOp, GatherOp, LoadOp, MatmulOp, WriteOp
from attn_dialect.types import bits_of, shape_of, tile_shape
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.isa import Isa
from attn_passes.backends.gpu.lanes import Lanes, round_up
from attn_passes.backends.gpu.layouts import RowMajor
from attn_passes.backends.gpu.memory import CHUNK, Access, has_aligned_rows, is_argument, load_chunks
from attn_passes.backends.gpu.program import Program
from attn_passes.backends.gpu.slices import Slice, dependents
from attn_passes.backends.gpu.tiles import Tile
from attn_passes.backends.kernel import Convention, Kernel, KernelCode

_CHUNK_LANES = Lanes(8, run=CHUNK // 2)
_MOST_THREADS = 128
_SCALAR_THREADS = 64
_GROUPS = (8, 4, 2, 1)
_REGISTERS_IN_FLIGHT = 96
_REHEARSING_WORKGROUPS = 256
_MOST_UNROLLED_OPS = 120


def has_matmul(kernel: Kernel) -> bool:
    return any(isinstance(op, MatmulOp) for op in kernel.grid.walk())


def generate_simple(kernel: Kernel, isa: Isa, convention: Convention) -> KernelCode:
    """A workgroup takes an item that has tiles; a thread takes one that has only scalars."""
    ops = list(kernel.grid.body.walk())
    rows = [tile_shape(result.type)[0] for op in ops for result in op.results if shape_of(result.type)]
    # Every lane of a row repeats the work on the row's own values, so a tall tile gives a row fewer of them.
    is_tall = max(rows, default=0) >= 16
    chunked = _loads_in_chunks(ops) if is_tall else []
    lanes = _CHUNK_LANES if chunked else Lanes(16 if is_tall else isa.warp)
    threads = min(round_up(max(rows) * lanes.per_row, isa.warp), _MOST_THREADS) if rows else _SCALAR_THREADS
    entry = isa.entry(kernel, convention, threads)
    with entry.body():
        thread, workgroup = isa.thread(), isa.workgroup()
        part = Slice(kernel, [op for op in ops if isinstance(op, WriteOp)])
        program = _SimpleProgram(entry.arguments(), RowMajor(isa, thread, lanes, threads), part)
        program.chunked = chunked
        item = workgroup if rows else workgroup * threads + thread

        def run(round_: Word) -> list[ir.Value]:
            program.is_real = round_ >= 1
            entry.await_earlier_kernels(only_if=program.is_real)
            program.run(kernel.prelude)
            with emit.when(item < program.word(kernel.grid.count)):
                program.bind(kernel.grid.body.block.args[0], item)
                program.run(kernel.grid.body.block.ops)
            return []

        rehearses = entry.starts_early and rows and _loads_but_never_gathers_results(ops)
        emit.loop((workgroup >= _REHEARSING_WORKGROUPS).to(32, signed=False) if rehearses else 1, 2, [], run)
    aligned = sorted({kernel.buffers.index(it.source) for it in chunked})
    launch = entry.launch_details() | {"aligned": aligned}
    return KernelCode(entry.finish(), threads, items_per_workgroup=1 if rows else threads, launch=launch)


def _loads_in_chunks(ops: list[Operation]) -> list[LoadOp]:
    """All loads of several rows and columns, if they are all of aligned 16-bit rows and nothing so wide is written."""
    wide = [op for op in ops if isinstance(op, LoadOp) and min(tile_shape(op.result.type)) > 1]
    fits = all(
        bits_of(op.result.type) == 16 and has_aligned_rows(op, op.source, shape_of(op.result.type)[1], CHUNK)
        for op in wide
    )
    writes_wide = any(isinstance(op, WriteOp) and min(tile_shape(op.value.type)) > 1 for op in ops)
    return wide if fits and not writes_wide else []


def _loads_but_never_gathers_results(ops: list[Operation]) -> bool:
    """Such a kernel follows another, and can be kept from reading that one's results."""
    readers = [op for op in ops if isinstance(op, LoadOp | GatherOp) and not is_argument(op.source)]
    return bool(readers) and all(isinstance(op, LoadOp) and shape_of(op.result.type) for op in readers)


class _SimpleProgram(Program):
    is_real: Word
    """False in a rehearsal: a run with no live rows while the kernel before is busy, which fetches the instructions."""
    chunked: list[LoadOp]

    def emit(self, op: Operation) -> None:
        if isinstance(op, LoadOp) and op in self.chunked:
            self.tiles[op.result] = load_chunks(self.access(op, op.source, op.result))
        else:
            super().emit(op)

    def access(self, op: AccessOp, tensor: SSAValue, tile: SSAValue) -> Access:
        return super().access(op, tensor, tile).only_if(self.is_real)

    def emit_loop(self, op: Operation) -> None:
        """Runs several iterations at once, so that their loads overlap, in groups that shrink to fit the end."""
        loop = self.part.loop(op)
        ops = [inner for inner in loop.body.ops if inner in self.part]
        if len(ops) > _MOST_UNROLLED_OPS or any(inner.regions or isinstance(inner, WriteOp) for inner in ops):
            return super().emit_loop(op)
        initial = self.all_held(loop.initial, loop.arguments, op)
        start, stop, step = map(self.word, op.operands[:3])
        chained, registers, outside = dependents(loop.arguments, ops), Tile.join(initial), self.tiles

        def run_group(size: int, first: Word, *carried: ir.Value) -> list[ir.Value]:
            registers, prepared = list(carried), []
            for ahead in range(size):
                self.tiles = dict(outside)
                self.bind(loop.index, first.plus_in_range(step * ahead))
                self.run(it for it in ops if it not in chained)
                prepared.append(self.tiles)
            self.isa.keep_loads_here()
            for tiles in prepared:
                self.tiles = tiles
                self.assign(loop.arguments, Tile.refill(initial, registers))
                self.run(chained)
                registers = Tile.join(self.all_held(loop.yielded, loop.arguments, op))
            return registers

        for size in (it for it in _GROUPS if it == 1 or it * len(registers) <= _REGISTERS_IN_FLIGHT):
            span = step * size
            end = start + (stop - start + (step - 1)).apply("maxsi", 0) // span * span
            start, registers = end, list(emit.loop(start, end, registers, partial(run_group, size), span).results)
        self.tiles = outside
        self.assign(loop.results, Tile.refill(initial, registers))
