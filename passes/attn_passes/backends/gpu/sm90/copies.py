"""Tile loads by the producer's threads, for what TMA cannot do: scattered rows, odd strides and conversions.

Each thread works out the address of one row. Then eight lanes at a time take a row, one chunk of each panel apiece.
"""

from iree.compiler import ir

from attn_dialect.types import bytes_of, element_of, shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import convert
from attn_passes.backends.gpu.memory import CHUNK, Access
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90 import rings
from attn_passes.backends.gpu.sm90.entry import ISA
from attn_passes.backends.gpu.sm90.streams import PANEL, Engine, Stream

_LANES_PER_ROW = PANEL // CHUNK
_ROWS_PER_PASS = ptx.WARPGROUP // _LANES_PER_ROW
_REGISTERS_IN_FLIGHT = 32


def copy_by_threads(stream: Stream, access: Access, stage: Word, full: Word, first_row: Word) -> None:
    """Fills a stage with the tile's rows from `first_row` on. Each producer thread runs it and arrives at `full`."""
    copier = _Copier(stream, access, stage, first_row)
    for slot, base in enumerate(range(0, stream.rows, ptx.WARPGROUP)):
        copier.copy_rows(slot, base, min(stream.rows - base, ptx.WARPGROUP) // _ROWS_PER_PASS)
    if stream.engine is Engine.ASYNC_COPY:
        ptx.asm("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];", [full])
    else:
        ptx.asm("fence.proxy.async.shared::cta;")
        rings.arrive(full)


def prefetch_rows(access: Access) -> None:
    """Into the L2 cache."""
    for address, is_live in access.rows():
        for start in range(0, shape_of(access.tile.type)[1] * bytes_of(access.tile.type), PANEL):
            ptx.asm("prefetch.global.L2 [$0];", [emit.advance(address, start)], only_if=is_live)


class _Copier:
    def __init__(self, stream: Stream, access: Access, stage: Word, first_row: Word) -> None:
        self.stream, self.access, self.stage, self.first_row = stream, access, stage, first_row
        thread = ptx.opaque(access.layout.thread)
        self.warp, self.lane = thread // ptx.WARP, thread % ptx.WARP
        self.chunk = self.lane % _LANES_PER_ROW
        self.size = bytes_of(access.tile.type)
        self.elements = CHUNK // stream.format.size
        """In a chunk of shared memory."""

    def copy_rows(self, slot: int, base: int, passes: int) -> None:
        stream, access = self.stream, self.access
        own = access.row_address(slot, self.first_row + access.layout.first_row() + base)
        own_bits = ptx.address_bits(own).value
        registers = stream.panels * (self.elements * self.size // 4 if stream.is_aligned else self.elements)
        batch = passes if stream.engine is Engine.ASYNC_COPY else max(_REGISTERS_IN_FLIGHT // registers, 1)
        batch = max(size for size in range(1, batch + 1) if passes % size == 0)

        def run_batch(first: Word) -> list[ir.Value]:
            fetched = []
            for ahead in range(batch):
                holder = (first + ahead) * (ptx.WARP // _LANES_PER_ROW) + self.lane // _LANES_PER_ROW
                row = holder * 4 + self.warp + base
                address = emit.create("llvm.inttoptr", [ISA.shuffle(own_bits, "idx", holder)], [own.type]).result
                place = self.stage + row * PANEL + (self.chunk ^ row & 7) * CHUNK
                is_live = access.is_live(self.first_row + row)
                for panel in range(stream.panels):
                    to = place + panel * stream.panel_bytes
                    column = (self.chunk + panel * _LANES_PER_ROW) * self.elements
                    if stream.engine is Engine.ASYNC_COPY:
                        self._copy_chunk(to, address, column, is_live)
                    else:
                        fetched.append((to, access.read(address, column, self.elements, is_live, stream.is_aligned)))
            for to, raw in fetched:
                for plane, words in enumerate(convert(ISA, raw, element_of(access.tile.type), stream.format)):
                    ptx.store("shared", to + plane * stream.plane_bytes, words)
            return []

        emit.loop(0, passes, [], run_batch, batch)

    def _copy_chunk(self, to: Word, row: ir.Value, column: Word, is_live: Word) -> None:
        size = (is_live & (column < self.stream.columns)).choose(Word(CHUNK).value, Word(0).value)
        source = emit.advance(row, column * self.size)
        # With a cache policy, CUDA 13.0's ptxas makes an illegal instruction of some of these.
        ptx.asm(f"cp.async.cg.shared.global.L2::128B [$0], [$1], {CHUNK}, $2;", [to, source, size])
