"""Races on an attn_gpu.buffer. Every thread writes a part of a tile and reads the others', so a barrier must come
between a write and a read, either way round. All warps do the same, so each can check this by itself."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.ir import Operation

from attn_dialect.base import OpError

_HINT = "; it may need more stages"


@dataclass
class _Tile:
    group: int | None = None
    """Of the asynchronous copy that is writing it."""
    written_at: int | None = None
    read_at: int | None = None
    """Times are counted in barriers."""


class Buffers:
    def __init__(self) -> None:
        self.barriers = self.groups = 0
        self._tiles: defaultdict[Hashable, _Tile] = defaultdict(_Tile)

    def write(self, op: Operation, place: Hashable, is_asynchronous: bool) -> None:
        tile = self._tiles[place]
        if tile.read_at == self.barriers:
            raise OpError(op, f"overwrites a tile that other warps may still read, with no barrier between{_HINT}")
        if tile.group is not None:
            raise OpError(op, f"overwrites a tile whose copy is still in flight{_HINT}")
        tile.group, tile.written_at = self.groups if is_asynchronous else None, self.barriers

    def wait(self, in_flight: int) -> None:
        for tile in self._tiles.values():
            if tile.group is not None and tile.group < self.groups - in_flight:
                tile.group, tile.written_at = None, self.barriers

    def read(self, op: Operation, place: Hashable) -> None:
        tile = self._tiles[place]
        if tile.written_at is None:
            raise OpError(op, "reads a stage that nothing has written")
        if tile.group is not None:
            raise OpError(op, f"reads a tile whose copy no attn_gpu.wait_group has waited for{_HINT}")
        if tile.written_at == self.barriers:
            raise OpError(op, f"reads a tile that other warps may still write, with no barrier between{_HINT}")
        tile.read_at = self.barriers
