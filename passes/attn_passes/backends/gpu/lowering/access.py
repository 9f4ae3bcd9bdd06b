"""The addresses of a tile's rows and columns in global memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from iree.compiler import ir
from xdsl.ir import Attribute, SSAValue

from attn_dialect.attn.tiles import AccessOp, StoreOp
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.layouts import Layout, Mma
from attn_dialect.gpu.shared import CHUNK
from attn_dialect.types import bytes_of, shape_of, tile_shape
from attn_passes.backends import emit
from attn_passes.backends.arguments import Buffer
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.emitter import Emitter
from attn_passes.backends.gpu.lowering.isa import Isa
from attn_passes.backends.gpu.lowering.threads import Thread
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import pack_words


@dataclass(frozen=True)
class Access:
    """An op that addresses a tile as attn.load does, with its operands in registers."""

    op: AccessOp
    isa: Isa
    buffer: Buffer
    tensor: SSAValue
    tile: Attribute
    thread: Thread | None
    """None where every thread addresses the one row that there is."""
    at: Sequence[Tile]
    live: Word | None

    @staticmethod
    def of(emitter: Emitter, op: AccessOp, tensor: SSAValue, tile: Attribute, layout: Layout | None = None) -> "Access":
        """`layout` is by default the tile's own."""
        encoding = layout or encoding_of(tile)
        thread = emitter.thread_in(encoding) if isinstance(encoding, Layout) else None
        if thread and isinstance(encoding, Mma) and emitter.isa.hides_whole_addresses:
            thread = replace(thread, number=emitter.isa.opaque(thread.number))
        live = next(map(emitter.word, op.clause("live")), None)
        return Access(
            op, emitter.isa, emitter.buffers[tensor], tensor, tile, thread, emitter.all(op.clause("at")), live
        )

    def row_address(self, slot: int, row: Word | int) -> ir.Value:
        """`slot` is the row's place among this thread's."""
        positions: list[Word | int] = [Word(position.at(slot)) for position in self.at]
        axes, pack = self.op.row_axes, self.op.pack_size
        for axis, step in zip(axes, (row // pack, row % pack) if len(axes) == 2 else (row,), strict=False):
            positions[axis] += step
        return self.buffer.address(positions)

    def live_rows(self) -> Word:
        rows = tile_shape(self.tile)[0]
        return Word(rows) if self.live is None else self.live.apply("minsi", rows)

    def is_live(self, row: Word) -> Word:
        return row < self.live_rows()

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
        size, columns = bytes_of(self.tile), tile_shape(self.tile)[1]
        if is_aligned:
            total, exists = count * size, is_live & (column < columns)
            chunks = [emit.advance(row, column * size + start) for start in range(0, total, CHUNK)]
            return [word for chunk in chunks for word in self.isa.load_if(exists, chunk, 32, min(total, CHUNK) // 4)]
        elements = []
        for each in (column + step for step in range(count)):
            address = emit.advance(row, self.column_bytes(each))
            elements += self.isa.load_if(is_live & (each < columns), address, 8 * size)
        return pack_words(elements)

    def rows(self) -> list[tuple[ir.Value, Word]]:
        """The address of each of this thread's rows, and whether it is live."""
        rows, thread = tile_shape(self.tile)[0], self.thread
        offsets = thread.layout.row_offsets(rows) if thread else None
        is_in_every_thread = offsets is None or (rows == 1 and not isinstance(self.op, StoreOp))
        first = Word(0) if thread is None or is_in_every_thread else thread.first_row()
        numbers = [first + offset for offset in offsets or [0]]
        return [(self.row_address(slot, row), self.is_live(row)) for slot, row in enumerate(numbers)]

    def columns(self) -> list[tuple[Word, Word | None]]:
        """The distance to each of this thread's columns, and whether it exists, where that is in doubt."""
        if self.thread is None or len(shape_of(self.tile)) < 2:
            return [(Word(0, 64), None)]
        layout, first, count = self.thread.layout, self.thread.first_column(), shape_of(self.tile)[1]
        return [
            (self.column_bytes(first + offset), first + offset < count if layout.may_pass(offset, count) else None)
            for offset in layout.column_offsets(count)
        ]
