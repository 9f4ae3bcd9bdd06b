"""Fetches a tile by buffer loads, which need no vector instruction for their addresses and give zeros past its end."""

from copy import copy as copy_of
from dataclasses import replace
from functools import partial

from iree.compiler import ir

from attn_dialect.gpu.copies import FetchOp
from attn_dialect.gpu.encodings import round_up
from attn_dialect.gpu.shared import CHUNK
from attn_dialect.types import bytes_of, shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.access import Access
from attn_passes.backends.gpu.lowering.emitter import Emitter
from attn_passes.backends.gpu.lowering.padded_copies import PaddedCopy, has_even_rows, start_copy
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import elements_of, intrinsic

_REACH = 2**30
"""An offset has 32 bits. From here on it is past the end of any tile."""
_DWORD_FORMAT = 7 << 12 | 4 << 15
"""The descriptor's last word. Loads ignore its format, but without one they give only zeros."""


def fetch(emitter: Emitter, op: FetchOp) -> Tile:
    """The range check finds the rows that are not live only if rows are in order, apart, and within reach.

    For any other stride, a branch that all lanes take alike has plain loads.
    """
    copy, access = start_copy(emitter, op, op.tile)
    if not op.aligned or not has_even_rows(op):
        return Tile([copy.fetch(access, bool(op.aligned))])

    def plain() -> list[ir.Value]:
        # Hidden, or LLVM would keep these addresses in registers throughout the loop.
        hidden = copy_of(copy)
        hidden.thread = replace(copy.thread, number=emitter.isa.opaque(copy.thread.number))
        return hidden.fetch(access, is_aligned=True)

    stride = access.buffer.offset([int(axis in op.row_axes) for axis in range(len(access.at))])
    row_bytes = shape_of(access.tile)[1] * bytes_of(access.tile)
    fits = (stride >= row_bytes) & (stride < _REACH // round_up(copy.shared.rows, copy.layout.rows_at_once))
    return Tile([emit.branch_like(fits, partial(_through_descriptor, copy, access, stride.to(32)), plain)])


def _through_descriptor(copy: PaddedCopy, access: Access, stride: Word) -> list[ir.Value]:
    size = (access.live_rows().apply("maxsi", 0) * stride).to(64, signed=False)
    fields = access.row_address(0, 0), Word(0, 16).value, size.value, Word(_DWORD_FORMAT).value
    descriptor = intrinsic("amdgcn.make.buffer.rsrc", *fields, result=ir.Type.parse("!llvm.ptr<8>"))
    piece_bytes, chunks = copy.elements * bytes_of(access.tile), shape_of(access.tile)[1] // copy.elements
    loaded, no_more = ir.VectorType.get([min(piece_bytes, CHUNK) // 4], emit.integer(32)), Word(0).value
    offsets = []
    for piece in copy.pieces():
        own = (copy.thread.first_row() + piece.row) * stride + copy.thread.first_column() * piece_bytes
        if copy.layout.may_pass(piece.chunk, chunks):
            own = Word((copy.thread.first_column() + piece.chunk < chunks).choose(own.value, Word(_REACH).value))
        offsets += [own + (piece.chunk * piece_bytes + start) for start in range(0, piece_bytes, CHUNK)]
    # Loads return in order. With the first one issued last, the wait for it serves them all.
    words: list[ir.Value] = []
    for offset in reversed(offsets):
        chunk = intrinsic("amdgcn.raw.ptr.buffer.load", descriptor, offset.value, no_more, no_more, result=loaded)
        words[:0] = elements_of(chunk)
        access.isa.keep_loads_here()
    return words
