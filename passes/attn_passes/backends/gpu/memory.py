"""Between global memory and registers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from iree.compiler import ir
from xdsl.ir import Attribute, Block, Operation, SSAValue

from attn_dialect.attn.tiles import AccessOp, LoadOp
from attn_dialect.base import name_of
from attn_dialect.types import bits_of, bytes_of, shape_of, tile_shape
from attn_passes.backends import emit
from attn_passes.backends.arguments import Buffer
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lanes import Lanes
from attn_passes.backends.gpu.layouts import Layout, MatrixLayout
from attn_passes.backends.gpu.tiles import Tile
from attn_passes.backends.gpu.words import elements_of, pack_words
from attn_passes.build.values import constant_of

CHUNK = 16
"""Bytes in the widest access."""
_QUADS = Lanes(per_row=4, run=2)


def is_argument(tensor: SSAValue) -> bool:
    """Whether it is the caller's memory, or a view of it, rather than another kernel's result."""
    op = tensor.owner
    return isinstance(op, Block) or (name_of(op).startswith("tensor.") and any(map(is_argument, op.operands[:1])))


def has_adjacent_columns(op: AccessOp, tensor: SSAValue) -> bool:
    return op.column_axes == (len(shape_of(tensor.type)) - 1,)


def has_aligned_rows(op: AccessOp, tensor: SSAValue, columns: int, alignment: int) -> bool:
    """Whether, in a contiguous tensor, each row of the tile is whole chunks of `alignment` bytes."""
    if not has_adjacent_columns(op, tensor):
        return False
    width, size = shape_of(tensor.type)[-1], bytes_of(tensor.type)
    whole = width > 0 and width * size % alignment == 0 and columns * size % alignment == 0
    return whole and is_multiple(op.clause("at")[-1], max(alignment // size, 1))


def is_multiple(value: SSAValue, factor: int) -> bool:
    if (number := constant_of(value)) is not None:
        return number % factor == 0
    op = value.owner
    if not isinstance(op, Operation) or name_of(op) not in _KEEP_MULTIPLES:
        return False
    return (any if name_of(op) == "arith.muli" else all)(is_multiple(operand, factor) for operand in op.operands)


_KEEP_MULTIPLES = ("arith.muli", "arith.addi", "arith.subi", "arith.minsi", "arith.maxsi")


@dataclass(frozen=True)
class Access:
    """An attn.load or attn.store, with its operands in registers."""

    op: AccessOp
    buffer: Buffer
    tensor: SSAValue
    tile: SSAValue
    layout: Layout
    row_offsets: Sequence[int]
    at: Sequence[Tile]
    live: Word | None

    def row_address(self, slot: int, row: Word | int) -> ir.Value:
        """`slot` is the row's place among this thread's."""
        positions: list[Word | int] = [Word(position.at(slot)) for position in self.at]
        axes, pack = self.op.row_axes, self.op.pack_size
        for axis, step in zip(axes, (row // pack, row % pack) if len(axes) == 2 else (row,), strict=False):
            positions[axis] += step
        return self.buffer.address(positions)

    def live_rows(self) -> Word:
        rows = tile_shape(self.tile.type)[0]
        return Word(rows) if self.live is None else self.live.apply("minsi", rows)

    def is_live(self, row: Word) -> Word:
        return row < self.live_rows()

    def only_if(self, condition: Word) -> "Access":
        """The same, but with no live rows unless the condition holds."""
        live = Word(tile_shape(self.tile.type)[0]) if self.live is None else self.live
        return replace(self, live=Word(condition.choose(live.value, Word(0).value)))

    def column_bytes(self, column: Word) -> Word:
        positions: list[Word | int] = [0] * len(self.at)
        for axis in reversed(self.op.column_axes[1:]):
            size = shape_of(self.tensor.type)[axis]
            column, positions[axis] = column // size, column % size
        for axis in self.op.column_axes[:1]:
            positions[axis] = column
        return self.buffer.offset(positions)

    def read(self, row: ir.Value, column: Word, count: int, is_live: Word, is_aligned: bool) -> list[ir.Value]:
        """`count` elements from that column of the row at that address, packed in words as they are in memory."""
        isa, size, columns = self.layout.isa, bytes_of(self.tile.type), tile_shape(self.tile.type)[1]
        if is_aligned:
            total, exists = count * size, is_live & (column < columns)
            addresses = [emit.advance(row, column * size + start) for start in range(0, total, CHUNK)]
            return [word for it in addresses for word in isa.load_if(exists, it, 32, min(total, CHUNK) // 4)]
        elements = []
        for each in (column + step for step in range(count)):
            address = emit.advance(row, self.column_bytes(each))
            elements += isa.load_if(is_live & (each < columns), address, 8 * size)
        return pack_words(elements)

    def rows(self) -> list[tuple[ir.Value, Word]]:
        """The address of each of this thread's rows, and whether it is live."""
        rows, shape = tile_shape(self.tile.type)[0], shape_of(self.tile.type)
        is_shared = not shape or self.layout.row_offsets(rows) is None or (rows == 1 and isinstance(self.op, LoadOp))
        first = Word(0) if is_shared else self.layout.first_row()
        return [(self.row_address(i, first + it), self.is_live(first + it)) for i, it in enumerate(self.row_offsets)]

    def columns(self) -> list[tuple[Word, Word | None]]:
        """The distance to each of this thread's columns, and whether it exists, where that is in doubt."""
        shape, first = shape_of(self.tile.type), self.layout.first_column()
        if len(shape) < 2:
            return [(Word(0, 64), None)]
        return [
            (self.column_bytes(first + it), first + it < shape[1] if self.layout.may_pass(it, shape[1]) else None)
            for it in self.layout.column_offsets(shape[1])
        ]


def from_memory(bits: ir.Value, type_: Attribute) -> ir.Value:
    return Word(bits).compare("ne", 0).value if bits_of(type_) == 1 else emit.bitcast(bits, emit.machine_type(type_))


def gather(buffer: Buffer, at: Sequence[Tile]) -> Tile:
    size = bytes_of(buffer.element)

    def element(address: Sequence[ir.Value]) -> ir.Value:
        return from_memory(emit.load(address[0], emit.integer(8 * size), size), buffer.element)

    return Tile.map(element, [addresses(buffer, at)])


def addresses(buffer: Buffer, at: Sequence[Tile]) -> Tile:
    """Sums the offsets that vary by row and by column apart, so that each element costs one addition."""
    parts: dict[tuple[bool, bool], Tile] = {(False, False): Tile([[Word(0, 64).value]])}
    for axis, position in enumerate(at):
        offset = Tile.map(lambda xs, axis=axis: _axis_offset(buffer, axis, xs[0]), [position])  # type: ignore[misc]
        kind = position.shape[0] > 1, position.shape[1] > 1
        parts[kind] = Tile.map(_sum, [parts[kind], offset]) if kind in parts else offset

    def element(offsets: Sequence[ir.Value]) -> ir.Value:
        address = buffer.pointer
        for offset in offsets:
            address = emit.advance(address, Word(offset))
        return address

    return Tile.map(element, [parts[kind] for kind in sorted(parts, key=lambda it: it[::-1])])


def _axis_offset(buffer: Buffer, axis: int, position: ir.Value) -> ir.Value:
    return buffer.offset([Word(position) if it == axis else 0 for it in range(len(buffer.strides))]).value


def _sum(values: Sequence[ir.Value]) -> ir.Value:
    return (Word(values[0]) + Word(values[1])).value


def load_tile(access: Access) -> Tile:
    bits, columns = 8 * bytes_of(access.tile.type), access.columns()

    def element(address: ir.Value, is_live: Word, offset: Word, exists: Word | None) -> ir.Value:
        [raw] = access.layout.isa.load_if(
            is_live if exists is None else is_live & exists, emit.advance(address, offset), bits
        )
        return from_memory(raw, access.tile.type)

    return Tile([[element(*row, *column) for column in columns] for row in access.rows()])


def load_chunks(access: Access) -> Tile:
    """For a layout whose runs are chunks, and rows that are aligned to them."""
    layout, count = access.layout, access.layout.lanes.run
    starts = layout.column_offsets(shape_of(access.tile.type)[1])[::count]
    words = ir.VectorType.get([32 // bits_of(access.tile.type)], emit.machine_type(access.tile.type))

    def row(address: ir.Value, is_live: Word) -> list[ir.Value]:
        chunks = (access.read(address, layout.first_column() + it, count, is_live, True) for it in starts)
        return [element for chunk in chunks for word in chunk for element in elements_of(emit.bitcast(word, words))]

    return Tile([row(*it) for it in access.rows()])


def store_tile(access: Access, tile: Tile) -> None:
    layout, shape, size = access.layout, shape_of(access.tile.type), bytes_of(access.tile.type)
    columns = access.columns()
    if bits_of(access.tile.type) == 1:
        tile = Tile.map(lambda flags: Word(flags[0]).to(8, signed=False).value, [tile])
    for slot, (address, is_live) in enumerate(access.rows()):
        registers = [tile.at(slot, column) for column in range(len(columns))]
        if len(shape) == 1:
            is_live &= layout.first_column() < 1
        run = 1
        if len(shape) == 2 and isinstance(layout, MatrixLayout):
            if size == 2 and layout.lanes == _QUADS and has_aligned_rows(access.op, access.tensor, shape[1], CHUNK):
                _store_chunks(layout, address, is_live, pack_words(registers), shape[1] * size)
                continue
            widest = min(layout.lanes.run, CHUNK // size)
            run = widest if has_aligned_rows(access.op, access.tensor, shape[1], widest * size) else 1
        for first in range(0, len(columns), run):
            offset, exists = columns[first]
            only_if = is_live if exists is None else is_live & exists
            values = registers[first : first + run]
            values = pack_words(values) if size <= 4 <= run * size else values
            layout.isa.store_if(only_if, emit.advance(address, offset), values)


def _store_chunks(layout: MatrixLayout, address: ir.Value, is_live: Word, words: list[ir.Value], width: int) -> None:
    """The four lanes of a row each hold a quarter of every chunk. They swap, so that each writes whole chunks."""
    lanes = layout.lanes.per_row
    lane = layout.thread % lanes
    own = emit.advance(address, lane * CHUNK)
    for group in range(math.ceil(len(words) / lanes)):
        block = (words[group * lanes :] + words[-1:] * lanes)[:lanes]
        for bit in (1, 2):
            is_high = (lane & bit) >= 1
            for low in (index for index in range(lanes) if not index & bit):
                a, b = block[low], block[low | bit]
                received = layout.isa.shuffle(is_high.choose(a, b), "bfly", bit)
                block[low], block[low | bit] = is_high.choose(received, a), is_high.choose(b, received)
        start = group * lanes * CHUNK
        only_if = is_live if start + lanes * CHUNK <= width else is_live & (lane * CHUNK < width - start)
        layout.isa.store_if(only_if, emit.advance(own, start), block)
