"""From global to shared memory. All threads take part: eight lanes at a time take a row, a chunk apiece."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate

from iree.compiler import ir
from xdsl.ir import BlockArgument, Operation, SSAValue

from attn_dialect.attn.tiles import LoadOp
from attn_dialect.base import OpError, name_of
from attn_dialect.types import bytes_of, element_of, shape_of
from attn_passes.backends import emit
from attn_passes.backends.arguments import Arguments
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import convert
from attn_passes.backends.gpu.lanes import Lanes
from attn_passes.backends.gpu.layouts import RowMajor
from attn_passes.backends.gpu.matmuls import loading_slice
from attn_passes.backends.gpu.memory import CHUNK, Access
from attn_passes.backends.gpu.program import Program
from attn_passes.backends.gpu.slices import operands_within
from attn_passes.backends.gpu.staged.plan import Stream, is_aligned
from attn_passes.backends.gpu.staged.unit import Unit
from attn_passes.backends.gpu.words import store_adjacent
from attn_passes.backends.kernel import Kernel

_MOST_LANES_PER_ROW = 8


class Addressing:
    """The ops that a copy runs for itself to find a tile, and the scalars that it takes from the kernel's main program.

    Given the loop around the load, it takes none from inside that loop but the index, so it can find any iteration's.
    """

    def __init__(self, kernel: Kernel, load: LoadOp, loop: Operation | None = None) -> None:
        self.part, self.scalars = loading_slice(kernel, [load]), list[SSAValue]()
        self.can_run_ahead = loop is not None
        own: set[Operation] = set()
        pending = list(load.operands)
        while pending:
            value = pending.pop()
            if value in kernel.buffers or any(op.is_ancestor(value.owner) for op in own):
                continue
            is_inside = loop is not None and loop.is_ancestor(value.owner)
            if isinstance(value.owner, Operation) and (is_inside or shape_of(value.type)):
                own.add(value.owner)
                pending += (it for it in operands_within(value.owner) if it in self.part)
            elif shape_of(value.type):
                raise OpError(load, "is addressed by a tile that a loop carries; on this target only a scalar may be")
            elif not is_inside:
                self.scalars.append(value)
            elif isinstance(value, BlockArgument) and value.index > 0:
                self.can_run_ahead = False
        self.ops = [op for op in kernel.grid.walk() if op in own]

    @staticmethod
    def of(kernel: Kernel, load: LoadOp) -> "Addressing":
        parent = load.parent_op()
        ahead = Addressing(kernel, load, parent if name_of(parent) == "scf.for" else None)
        return ahead if ahead.can_run_ahead else Addressing(kernel, load)


class Copier:
    """A copy has two halves. Between them its tile is under way, in the background or in the registers given."""

    def __init__(self, unit: Unit, stream: Stream, addressing: Addressing, threads: int) -> None:
        self.unit, self.stream, self.addressing = unit, stream, addressing
        self.elements = CHUNK // stream.format.size
        """In a chunk of shared memory."""
        self.chunks = stream.columns // self.elements
        lanes = Lanes(min(1 << (self.chunks - 1).bit_length(), _MOST_LANES_PER_ROW))
        self.layout = RowMajor(unit.isa, unit.isa.thread(), lanes, threads)

    def access(self, main: Program, index: Word | None = None, is_real: Word | None = None) -> Access:
        """Of the loop's iteration `index`, or of the present one. Unless `is_real`, no row is live."""
        load, scalars = self.stream.load, {it: main.tiles[it].at(0) for it in self.addressing.scalars}
        program = Program(Arguments(main.buffers, scalars), self.layout, self.addressing.part)
        if index is not None and load.parent is not None:
            program.bind(load.parent.args[0], index)
        program.run(self.addressing.ops)
        access = program.access(load, load.source, load.result)
        return access if is_real is None else access.only_if(is_real)

    def start(self, access: Access, stage: ir.Value) -> list[ir.Value]:
        stream, layout, registers = self.stream, self.layout, []
        columns = shape_of(access.tile.type)[1]
        rows = dict(zip(access.row_offsets, self._rows(access), strict=True))
        for row, chunk in self._pieces():
            # Padding gets any address, since it is never live.
            address, is_live = rows.get(row) or (rows[0][0], Word(0, 1))
            column = (layout.first_column() + chunk) * self.elements
            if stream.is_asynchronous:
                with self._if_inside(row, chunk):
                    source = emit.advance(emit.advance(address, layout.first_column() * CHUNK), chunk * CHUNK)
                    self.unit.copy_chunk(self._place(stage, row, chunk), source, is_live & (column < columns))
            else:
                registers += access.read(
                    address, column, self.elements, is_live, is_aligned(stream.load, stream.format)
                )
        return registers

    def land(self, registers: Sequence[ir.Value], stage: ir.Value) -> None:
        stream, source = self.stream, element_of(self.stream.load.result.type)
        count = self.elements * bytes_of(source) // 4
        for number, (row, chunk) in enumerate(self._pieces() if registers else ()):
            planes = convert(self.unit.isa, registers[number * count : (number + 1) * count], source, stream.format)
            with self._if_inside(row, chunk):
                for plane, words in enumerate(planes):
                    store_adjacent(emit.advance(self._place(stage, row, chunk), plane * stream.plane_bytes), words)

    def _rows(self, access: Access) -> list[tuple[ir.Value, Word]]:
        """As `Access.rows`, but evenly spaced rows each follow from the one before, which spares registers."""
        load, first = self.stream.load, self.layout.first_row()
        if len(load.row_axes) != 1 or any(shape_of(position.type) for position in load.at):
            return access.rows()
        spacing = access.buffer.offset([self.layout.rows_at_once * (it in load.row_axes) for it in range(len(load.at))])
        addresses = accumulate([spacing] * len(access.row_offsets), emit.advance, initial=access.row_address(0, first))
        live = access.live_rows().apply("maxsi", 0) - first
        return [(address, live >= row + 1) for address, row in zip(addresses, access.row_offsets, strict=False)]

    def _pieces(self) -> Iterator[tuple[int, int]]:
        """The rows and chunks that a thread copies, counted from its first."""
        layout = self.layout
        return ((row, it) for row in layout.row_offsets(self.stream.rows) for it in layout.column_offsets(self.chunks))

    def _place(self, stage: ir.Value, row: int, chunk: int) -> ir.Value:
        own = emit.advance(stage, self.layout.first_row() * self.stream.pitch + self.layout.first_column() * CHUNK)
        return emit.advance(own, row * self.stream.pitch + chunk * CHUNK)

    def _if_inside(self, row: int, chunk: int) -> AbstractContextManager[None]:
        layout, rows = self.layout, self.stream.rows
        if row + layout.rows_at_once <= rows and not layout.may_pass(chunk, self.chunks):
            return nullcontext()
        return emit.when((layout.first_row() < rows - row) & (layout.first_column() < self.chunks - chunk))
