"""The buffer of each load that all warps copy, and the two halves of its copy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute, SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.base import name_of
from attn_dialect.gpu.base import HANDLE
from attn_dialect.gpu.buffers import BufferOp, StageOp
from attn_dialect.gpu.copies import CopyOp, DepositOp, FetchOp, LoadSharedOp
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.kernel import KernelOp, warps_at
from attn_dialect.gpu.layouts import Blocked, Fetched, Layout, Striped
from attn_dialect.gpu.shared import CHUNK, Padded, shared_bytes
from attn_dialect.types import bytes_of, shape_of
from attn_passes.backends.gpu.passes.addresses import Address
from attn_passes.backends.gpu.passes.building import Loop, build
from attn_passes.backends.gpu.passes.slices import ops_of
from attn_passes.build.insertion import before
from attn_passes.build.values import Val, select
from attn_passes.targets import Target
from attn_passes.targets.mma.resources import SharedTile, count_stages

Where = dict[str, Any]
"""A tile's place in global memory, for `build`."""

_MOST_LANES_PER_ROW = 8


def chunks_per_row(tile: Attribute) -> int:
    """In shared memory."""
    return encoding_as(Padded, tile).columns * bytes_of(tile) // CHUNK


def chunk_layout(tile: Attribute, warps: int, warp_size: int) -> Blocked:
    """Up to eight lanes take a row, a chunk apiece."""
    lanes = min(1 << (chunks_per_row(tile) - 1).bit_length(), _MOST_LANES_PER_ROW)
    return Blocked(warps=warps, lanes_per_row=lanes, warp_size=warp_size)


@dataclass(frozen=True)
class Stream:
    """The successive tiles of one load."""

    load: LoadSharedOp
    buffer: BufferOp
    warp_size: int

    @property
    def stages(self) -> int:
        return self.buffer.number("stages")

    @property
    def rows(self) -> int:
        return shape_of(self.load.result.type)[0]

    @property
    def is_asynchronous(self) -> bool:
        return self.load.engine.data == "cp_async"

    @property
    def is_scattered(self) -> bool:
        """Whether cp.async takes each row from a place of its own, as in pages."""
        return self.is_asynchronous and any(shape_of(position.type) for position in self.load.at)

    @cached_property
    def layout(self) -> Layout:
        """A scattered row's address is costly, so one thread works it out for all that copy the row."""
        if self.is_scattered:
            return Striped(warps=warps_at(self.buffer), warp_size=self.warp_size)
        return chunk_layout(self.load.result.type, warps_at(self.buffer), self.warp_size)

    @property
    def fetched_type(self) -> Attribute:
        tile = self.load.result.type
        layout = chunk_layout(tile, warps_at(self.buffer), self.warp_size)
        rows = layout.row_offsets(encoding_as(Padded, tile).rows)
        elements = len(rows) * len(layout.column_offsets(chunks_per_row(tile))) * CHUNK // bytes_of(tile)
        return Fetched(elements=elements).tile(self.load.tile_type)

    def where(self, address: Address, counter: Val, ahead: int) -> Where:
        """The tile of so many iterations later. Past the loop's end it has no live rows, which spares a branch."""
        if not ahead:
            return address.at(self.layout, counter.ssa)
        assert address.loop is not None
        loop = Loop.of(address.loop)
        later = counter + Val(loop.step) * ahead
        exists = later < Val(loop.stop)
        where = address.at(self.layout, select(exists, later, counter).ssa)
        return where | {"live": select(exists, Val(where["live"][0]) if where["live"] else self.rows, 0).ssa}

    def stage(self, turn: Val) -> SSAValue:
        [tile] = build(StageOp, self.load.result.type, buffer=self.buffer.result, turn=turn.ssa).tiles
        tile.name_hint = self.load.result.name_hint
        return tile

    def start(self, where: Where, stage: SSAValue | None) -> SSAValue | None:
        """Gives the tile in registers, unless it is under way to the stage by cp.async."""
        if not self.is_asynchronous:
            return self.fetch(where)
        build(CopyOp, **where, into=stage, asynchronous=True, aligned=self.load.aligned, threads=self.layout)
        return None

    def fetch(self, where: Where) -> SSAValue:
        options = {"tile": self.load.result.type, "aligned": self.load.aligned, "threads": self.layout}
        return build(FetchOp, self.fetched_type, **where, **options).result

    def land(self, fetched: SSAValue | None, stage: SSAValue) -> None:
        if fetched is not None:
            build(DepositOp, fetched=fetched, into=stage, threads=self.layout)


def insert_streams(kernel: KernelOp, target: Target) -> dict[LoadSharedOp, Stream]:
    loads = [op for op in kernel.walk() if isinstance(op, LoadSharedOp)]
    tiles = [
        SharedTile(
            shared_bytes(load.result.type), name_of(load.parent_op()) == "scf.for", load.engine.data == "cp_async"
        )
        for load in loads
    ]
    streams = {}
    with before(ops_of(kernel.body.block)[0]):
        for load, stages in zip(loads, count_stages(tiles, target.shared_bytes, Tuning.of(kernel).stages), strict=True):
            buffer = build(BufferOp, HANDLE, tiles=ArrayAttr([load.result.type]), stages=stages)
            buffer.result.name_hint = f"{load.result.name_hint or 'tile'}_buffer"
            streams[load] = Stream(load, buffer, target.warp)
    return streams
