"""Copies a vector with one f32 for each column into shared memory, and reads it from there."""

from iree.compiler import ir

from attn_dialect.gpu.copies import CopyOp, ReadOp
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.layouts import register_shape
from attn_dialect.gpu.shared import CHUNK, Vector, shared_bytes
from attn_dialect.types import shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.access import Access
from attn_passes.backends.gpu.lowering.emitter import Emitter
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.pipelines import full_barrier, shared_address
from attn_passes.backends.gpu.sm90.tma import is_elected

_BYTES = 4


def copy_vector(emitter: Emitter, op: CopyOp) -> None:
    access, start = Access.of(emitter, op, op.source, op.tile_type), shared_address(emitter, op.into)
    row, lane, columns = access.row_address(0, 0), ptx.opaque(ptx.special("laneid")), shape_of(op.into.type)[1]
    for column in (lane + first for first in range(0, columns, ptx.WARP)):
        source = emit.advance(row, access.column_bytes(column))
        for position in _positions(encoding_as(Vector, op.into.type), column):
            ends = [start + position * _BYTES, source]
            ptx.asm(f"cp.async.ca.shared.global [$0], [$1], {_BYTES};", ends, only_if=column < columns)


def copy_addend(emitter: Emitter, op: CopyOp) -> None:
    """The stage's mbarrier waits for these bytes beside its arrivals."""
    source = Access.of(emitter, op, op.source, op.tile_type).row_address(0, 0)
    size, full, is_copying = shape_of(op.into.type)[0] * CHUNK, full_barrier(emitter, op.into), is_elected()
    ptx.asm(f"mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [$0], {size};", [full], only_if=is_copying)
    copy = f"cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1], {size}, [$2];"
    ptx.asm(copy, [shared_address(emitter, op.into), source, full], only_if=is_copying)


def _positions(vector: Vector, column: Word) -> list[Word]:
    """The four values that a thread reads at once lie together: columns 0, 1, 8, 9, or with two copies 0, 1, 0, 1."""
    if vector.copies > 1:
        return [column + (column & ~1) + 2 * row for row in (0, 1)]
    return [column & ~0b1110 | (column & 0b0110) << 1 | (column & 0b1000) >> 2]


def read_vector(emitter: Emitter, op: ReadOp) -> Tile:
    start, single = shared_address(emitter, op.vector), ir.F32Type.get()
    if not shape_of(op.result.type):
        return Tile([ptx.asm("ld.shared.f32 $0, [$1];", [start], [single])])
    own = start + emitter.thread_of(op.result.type).first_column() * (2 * _BYTES)
    fours = [
        ptx.asm(f"ld.shared.v4.f32 {{$0, $1, $2, $3}}, [$4 + {offset}];", [own], [single] * 4)
        for offset in range(0, shared_bytes(op.vector.type), Vector.GROUP * _BYTES)
    ]
    count = register_shape(op.result.type)[1]
    if encoding_as(Vector, op.vector.type).copies > 1:
        return Tile([[register for four in fours for register in four[row : row + 2]][:count] for row in (0, 2)])
    return Tile([[register for four in fours for register in four][:count]])
