"""From global memory to padded tiles in shared memory. All threads take part, a 16-byte chunk at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate
from typing import NamedTuple

from iree.compiler import ir
from xdsl.ir import Attribute, SSAValue

from attn_dialect.attn.tiles import AccessOp
from attn_dialect.gpu.copies import DepositOp, FetchOp, NothingFetchedOp, ThreadReadOp
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.layouts import Blocked, Striped
from attn_dialect.gpu.shared import CHUNK, SWIZZLE_ROWS, Padded
from attn_dialect.types import bytes_of, element_of, shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import Format
from attn_passes.backends.gpu.lowering.access import Access
from attn_passes.backends.gpu.lowering.conversions import convert
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.threads import Thread
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import store_adjacent
from attn_passes.backends.gpu.passes.pipelining.streams import chunk_layout, chunks_per_row


class Piece(NamedTuple):
    """A chunk that a thread copies, counted from its first."""

    row: int
    chunk: int


class PaddedCopy:
    def __init__(self, emitter: Emitter, tile: Attribute, layout: Blocked) -> None:
        self.emitter, self.layout, self.thread = emitter, layout, emitter.thread_in(layout)
        self.shared, self.size = encoding_as(Padded, tile), bytes_of(tile)
        self.elements = CHUNK // self.size
        """In a chunk of shared memory."""
        self.chunks = chunks_per_row(tile)

    def pieces(self) -> list[Piece]:
        rows, chunks = self.layout.row_offsets(self.shared.rows), self.layout.column_offsets(self.chunks)
        return [Piece(row, chunk) for row in rows for chunk in chunks]

    def sources(self, access: Access) -> Iterator[tuple[Piece, ir.Value, Word, Word]]:
        """For each piece: its row's address, whether that is live, and its first column."""
        offsets = self.layout.row_offsets(shape_of(access.tile)[0])
        rows = dict(zip(offsets, self._rows(access, offsets), strict=True))
        for piece in self.pieces():
            # Padding gets any address, since it is never live.
            address, is_live = rows.get(piece.row) or (rows[0][0], Word(0, 1))
            yield piece, address, is_live, (self.thread.first_column() + piece.chunk) * self.elements

    def _rows(self, access: Access, offsets: list[int]) -> list[tuple[ir.Value, Word]]:
        """As `Access.rows`, but evenly spaced rows each follow from the one before, which spares registers."""
        op, first = access.op, self.thread.first_row()
        if not has_even_rows(op):
            return access.rows()
        steps = [self.layout.rows_at_once * (axis in op.row_axes) for axis in range(len(access.at))]
        spacing = access.buffer.offset(steps)
        addresses = accumulate([spacing] * len(offsets), emit.advance, initial=access.row_address(0, first))
        live = access.live_rows().apply("maxsi", 0) - first
        return [(address, live >= row + 1) for address, row in zip(addresses, offsets, strict=False)]

    def fetch(self, access: Access, is_aligned: bool) -> list[ir.Value]:
        words = []
        for _, address, is_live, column in self.sources(access):
            words += access.read(address, column, self.elements, is_live, is_aligned)
        return words

    def destination(self, stage: SSAValue, piece: Piece) -> ir.Value:
        first, further = self.thread.first_row(), piece.row
        # Interleaving permutes bits, so only rows without a common bit can be placed apart and added.
        if self.shared.interleave > 1 and self.layout.rows_at_once.bit_count() > 1:
            first, further = first + further, 0
        start, own = shared_pointer(self.emitter, stage), (self.shared.place_of(first), self.thread.first_column())
        return chunk_address(self.shared, self.size, start, *own, Piece(self.shared.place_of(further), piece.chunk))

    def if_inside(self, piece: Piece) -> AbstractContextManager[None]:
        rows, chunks = self.shared.rows - piece.row, self.chunks - piece.chunk
        if self.layout.rows_at_once <= rows and not self.layout.may_pass(piece.chunk, self.chunks):
            return nullcontext()
        return emit.when((self.thread.first_row() < rows) & (self.thread.first_column() < chunks))


class StripedCopy(PaddedCopy):
    """Each thread works out the address of one row, and passes it to the lanes of its warp that copy that row."""

    def __init__(self, emitter: Emitter, tile: Attribute, striped: Striped) -> None:
        super().__init__(emitter, tile, chunk_layout(tile, striped.warps, striped.warp_size))
        lanes, lane, warp = self.layout.lanes_per_row, self.thread.lane, self.thread.number // striped.warp_size
        self.first_holder = lane // lanes
        # Rows go round the warps here too.
        self.thread = Thread(self.layout, (self.first_holder * striped.warps + warp) * lanes + lane % lanes)

    def _rows(self, access: Access, offsets: list[int]) -> list[tuple[ir.Value, Word]]:
        held, rows = access.rows(), []
        for offset in offsets:
            slot, holder = divmod(offset // self.layout.warps, self.layout.warp_size)
            address = self.emitter.isa.shuffle_address(held[slot][0], self.first_holder + holder)
            rows.append((address, access.is_live(self.thread.first_row() + offset)))
        return rows


def has_even_rows(op: AccessOp) -> bool:
    """Whether they lie one stride apart, as pages and packed heads do not."""
    return len(op.row_axes) == 1 and not any(shape_of(position.type) for position in op.clause("at"))


def shared_pointer(emitter: Emitter, tile: SSAValue) -> ir.Value:
    return emit.advance(emitter.entry.shared(), emitter.shared_offset(tile))


def chunk_address(shared: Padded, size: int, start: ir.Value, place: Word, chunk: Word, further: Piece) -> ir.Value:
    """Of the chunk that lies `further` from a thread's own. What the swizzle does not see goes into a constant."""
    pitch = shared.pitch(size)
    near = Piece(further.row % SWIZZLE_ROWS if shared.swizzle > 1 else 0, further.chunk % shared.swizzle)
    place, chunk = place + near.row, chunk + near.chunk
    own = emit.advance(start, place * pitch + shared.place_of_chunk(chunk, place) * CHUNK)
    return emit.advance(own, (further.row - near.row) * pitch + (further.chunk - near.chunk) * CHUNK)


def start_copy(emitter: Emitter, op: ThreadReadOp, tile: Attribute) -> tuple[PaddedCopy, Access]:
    access = Access.of(emitter, op, op.source, op.tile_type, op.layout)
    if isinstance(op.layout, Striped):
        return StripedCopy(emitter, tile, op.layout), access
    assert isinstance(op.layout, Blocked)
    return PaddedCopy(emitter, tile, op.layout), access


def _fetch(emitter: Emitter, op: FetchOp) -> Tile:
    copy, access = start_copy(emitter, op, op.tile)
    return Tile([copy.fetch(access, bool(op.aligned))])


def _deposit(emitter: Emitter, op: DepositOp) -> None:
    assert isinstance(op.threads.data, Blocked)
    copy, source = PaddedCopy(emitter, op.into.type, op.threads.data), element_of(op.fetched.type)
    words, count = emitter.tiles[op.fetched].flat(), copy.elements * bytes_of(source) // 4
    part_bytes = copy.shared.part_bytes(copy.shared.columns, copy.size)
    for number, piece in enumerate(copy.pieces()):
        parts = convert(emitter.isa, words[number * count : (number + 1) * count], source, Format.of(op.into.type))
        with copy.if_inside(piece):
            for place, part in enumerate(parts):
                store_adjacent(emit.advance(copy.destination(op.into, piece), place * part_bytes), part)


LOWERINGS: dict[str, Lowering] = {
    FetchOp.name: _fetch,
    NothingFetchedOp.name: lambda emitter, op: Tile.of(Word(0)),
    DepositOp.name: _deposit,
}
