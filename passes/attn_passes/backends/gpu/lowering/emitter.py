"""Walks a kernel, and has each op translated by the function that the target's table names for it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from xdsl.ir import Attribute, Operation, SSAValue

from attn_dialect.base import OpError, name_of
from attn_dialect.gpu.buffers import buffer_of, origin_of
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.layouts import Layout, Mma
from attn_dialect.gpu.shared import shared_bytes
from attn_passes.backends.arguments import Arguments
from attn_passes.backends.elementwise import is_elementwise
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.entry import Entry
from attn_passes.backends.gpu.lowering.isa import Isa
from attn_passes.backends.gpu.lowering.threads import Thread
from attn_passes.backends.gpu.lowering.tiles import Tile

Lowering = Callable[["Emitter", Any], Tile | Sequence[Tile] | None]
"""Emits one op, and gives its results."""


class Role(NamedTuple):
    first_warp: int
    warps: int
    warpgroup: Word | None = None
    """The running thread's, counted within the role."""


class Emitter:
    """Every value is a `Tile` of registers. A scalar has one, and so has a shared tile: its stage's number."""

    def __init__(
        self, kernel: KernelOp, entry: Entry, arguments: Arguments, isa: Isa, lowerings: Mapping[str, Lowering]
    ) -> None:
        self.kernel, self.entry, self.isa, self._lowerings = kernel, entry, isa, lowerings
        self.buffers = arguments.buffers
        self.tiles = {scalar: Tile.of(value) for scalar, value in arguments.scalars.items()}
        self.handles: dict[object, Any] = {}
        """What a pipeline, a tensor map or a tile scheduler has set up."""
        self.role = Role(0, kernel.number("warps"))
        self.thread_id = isa.thread()
        self.cluster_size = kernel.number("cluster", 1)
        self.cluster_rank = isa.cluster_rank() if self.cluster_size > 1 else Word(0)

    def run(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if lowering := self._lowerings.get(name_of(op)):
                results = lowering(self, op)
            elif is_elementwise(op):
                results = self.isa.elementwise(op, self.all(op.operands), self.kernel.coarse_math is not None)
            else:
                raise OpError(op, f"is not supported inside a kernel for {self.kernel.target.data}")
            if results is not None:
                self.assign(op.results, [results] if isinstance(results, Tile) else results)

    def all(self, values: Iterable[SSAValue]) -> list[Tile]:
        return [self.tiles[value] for value in values]

    def assign(self, values: Sequence[SSAValue], tiles: Sequence[Tile]) -> None:
        self.tiles.update(zip(values, tiles, strict=True))

    def word(self, value: SSAValue) -> Word:
        return Word(self.tiles[value].at(0))

    def thread_in(self, layout: Layout) -> Thread:
        first = self.role.first_warp * self.isa.warp
        number = self.thread_id - first if first else self.thread_id
        if self.kernel.tile_per_warp:
            number %= self.isa.warp
        if not isinstance(layout, Mma):
            return Thread(layout, number)
        if layout.ctas > 1:
            number += self.cluster_rank * (layout.warps * self.isa.warp)
        return Thread(layout, number, None if self.isa.hides_whole_addresses else self.isa.opaque)

    def thread_of(self, tile: Attribute) -> Thread:
        return self.thread_in(encoding_as(Layout, tile))

    def shared_offset(self, tile: SSAValue) -> Word:
        """In bytes, from the start of shared memory."""
        return self.word(tile) * buffer_of(tile).stage_bytes + offset_in_first_stage(tile)


def offset_in_first_stage(tile: SSAValue) -> int:
    buffer = buffer_of(tile)
    return buffer.number("offset") + sum(map(shared_bytes, buffer.tile_types[: origin_of(tile).index]))
