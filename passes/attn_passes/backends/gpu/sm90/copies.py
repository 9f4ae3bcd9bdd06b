"""Tile loads by the producer's threads, for what TMA cannot do: scattered rows, odd strides and conversions.

Each thread works out the address of one row. Then eight lanes at a time take a row, one chunk of each panel apiece.
"""

from iree.compiler import ir

from attn_dialect.base import OpError
from attn_dialect.gpu.copies import CopyOp, PrefetchOp, ReadOp, TensorMapOp
from attn_dialect.gpu.encodings import ceil_div, encoding_as, encoding_of
from attn_dialect.gpu.kernel import WARPGROUP_WARPS
from attn_dialect.gpu.layouts import Striped
from attn_dialect.gpu.shared import CHUNK, PANEL, SWIZZLE_ROWS, Addend, Padded, Swizzled, Vector
from attn_dialect.types import bytes_of, element_of, shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import Format
from attn_passes.backends.gpu.lowering.access import Access
from attn_passes.backends.gpu.lowering.conversions import convert
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm80.copies import copy_padded
from attn_passes.backends.gpu.sm90.pipelines import shared_address
from attn_passes.backends.gpu.sm90.runs import copy_runs
from attn_passes.backends.gpu.sm90.vectors import copy_addend, copy_vector, read_vector

_LANES_PER_ROW = PANEL // CHUNK
_ROWS_PER_PASS = ptx.WARPGROUP // _LANES_PER_ROW
_REGISTERS_IN_FLIGHT = 32


def _copy(emitter: Emitter, op: CopyOp) -> None:
    shared = encoding_of(op.into.type)
    if isinstance(shared, Vector):
        return copy_vector(emitter, op)
    if isinstance(shared, Addend):
        return copy_addend(emitter, op)
    if isinstance(shared, Padded):
        return copy_padded(emitter, op)
    if not isinstance(shared, Swizzled) or op.layout != Striped(warps=WARPGROUP_WARPS):
        raise OpError(op, "on this target must fill a swizzled tile, with the threads of one warpgroup striped")
    if op.map and isinstance(tensor_map := op.map.owner, TensorMapOp):
        return copy_runs(emitter, op, tensor_map)
    copy = _SwizzledCopy(emitter, op)
    for slot, base in enumerate(range(0, shared.rows, ptx.WARPGROUP)):
        copy.copy_rows(slot, base, min(shared.rows - base, ptx.WARPGROUP) // _ROWS_PER_PASS)


def _prefetch(emitter: Emitter, op: PrefetchOp) -> None:
    for address, is_live in Access.of(emitter, op, op.source, op.tile, op.layout).rows():
        for start in range(0, shape_of(op.tile)[1] * bytes_of(op.tile), PANEL):
            ptx.asm("prefetch.global.L2 [$0];", [emit.advance(address, start)], only_if=is_live)


class _SwizzledCopy:
    def __init__(self, emitter: Emitter, op: CopyOp) -> None:
        assert op.layout is not None
        self.op, self.isa, self.thread = op, emitter.isa, emitter.thread_in(op.layout)
        self.access = Access.of(emitter, op, op.source, op.tile_type, op.layout)
        self.shared, self.format = encoding_as(Swizzled, op.into.type), Format.of(op.into.type)
        self.stage = shared_address(emitter, op.into)
        self.first_row = emitter.cluster_rank * self.shared.rows if self.shared.ctas > 1 else Word(0)
        number = ptx.opaque(self.thread.number)
        self.warp, self.lane = number // ptx.WARP, number % ptx.WARP
        self.chunk = self.lane % _LANES_PER_ROW
        self.columns = shape_of(op.into.type)[1]
        self.panels = ceil_div(self.columns * self.format.size, PANEL)
        self.elements = CHUNK // self.format.size
        """In a chunk of shared memory."""

    def copy_rows(self, slot: int, base: int, passes: int) -> None:
        op, access = self.op, self.access
        own = access.row_address(slot, self.first_row + self.thread.first_row() + base)
        own_bits = ptx.address_bits(own).value
        registers = self.panels * (self.elements * bytes_of(op.source.type) // 4 if op.aligned else self.elements)
        most = passes if op.asynchronous else max(_REGISTERS_IN_FLIGHT // registers, 1)
        batch = max(size for size in range(1, most + 1) if passes % size == 0)

        def run_batch(first: Word) -> list[ir.Value]:
            fetched = []
            for ahead in range(batch):
                holder = (first + ahead) * (ptx.WARP // _LANES_PER_ROW) + self.lane // _LANES_PER_ROW
                row = holder * WARPGROUP_WARPS + self.warp + base
                address = emit.create("llvm.inttoptr", [self.isa.shuffle(own_bits, "idx", holder)], [own.type]).result
                place = self.stage + row * PANEL + (self.chunk ^ row & SWIZZLE_ROWS - 1) * CHUNK
                is_live = access.is_live(self.first_row + row)
                for panel in range(self.panels):
                    to = place + panel * self.shared.panel_bytes
                    column = (self.chunk + panel * _LANES_PER_ROW) * self.elements
                    if op.asynchronous:
                        exists = is_live & (column < self.columns)
                        ptx.copy_chunk(to, emit.advance(address, column * self.format.size), exists)
                    else:
                        fetched.append((to, access.read(address, column, self.elements, is_live, bool(op.aligned))))
            for to, raw in fetched:
                for part, words in enumerate(convert(self.isa, raw, element_of(op.source.type), self.format)):
                    ptx.store("shared", to + part * self.panels * self.shared.panel_bytes, words)
            return []

        emit.loop(0, passes, [], run_batch, batch)


LOWERINGS: dict[str, Lowering] = {CopyOp.name: _copy, PrefetchOp.name: _prefetch, ReadOp.name: read_vector}
