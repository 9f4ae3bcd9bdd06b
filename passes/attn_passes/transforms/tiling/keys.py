"""Which key tiles a tile of queries visits, and which of them need masking."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import and_, mul, or_

from xdsl.ir import SSAValue

from attn_passes.build.values import Int, Val, ceil_div, clamp, maximum, minimum, select, value_of
from attn_passes.transforms.tiling.items import Item, unflatten
from attn_passes.transforms.tiling.space import Space


@dataclass(frozen=True)
class Gather:
    """The keys of a tile that are not neighbours."""

    listed: Callable[[Val], Val]
    """The key at a place in the tile."""
    first: Int
    last: Int
    """Of the keys that may be read. Any other is hidden, and the nearest of these is read in its place."""


@dataclass(frozen=True)
class KeyTile:
    at: dict[int, Int]
    """The first position along each K2 dimension; the keys' counts from the sequence's start."""
    first_key: Int
    live: Int | None
    """How many of its keys exist, or None if all do."""
    partial: Val | None
    """Whether some of its scores may be hidden, or None if the band and the lengths hide none."""
    gather: Gather | None = None

    def position(self, place: Val) -> Val:
        """Of the key at each of these places in the tile."""
        if self.gather is None:
            return place + self.first_key
        return value_of(clamp(self.gather.listed(place), self.gather.first, self.gather.last))


class BandWalk:
    """Walks the keys that the band shows to an item, from the first, so that no key outside it is ever read."""

    knows_whole_tiles = False
    """Whether a tile's `partial` also speaks for the `visible` region and a boolean mask."""

    def __init__(self, space: Space, item: Item) -> None:
        self.space, self.band = space, space.band
        self.first_position = item.first_query + (item.keys.length - item.queries.length if self.band.align_end else 0)
        self.last_position = self.first_position + item.live_queries - 1
        self.begin = item.first_key(space)
        self.end = item.keys.length
        if self.band.left is not None:
            self.begin = maximum(self.first_position - self.band.left, self.begin)
        if self.band.right is not None:
            self.end = clamp(self.last_position + (self.band.right + 1), 0, self.end)
        if space.packed is not None or "query_lengths" in space.operands:
            self.end = select(value_of(item.live_queries) > 0, self.end, 0)
        self.first_read: Int | None = None
        """If tiles may start before the band. Their earlier keys are hidden, and read this one in their place."""
        if self.band.left is not None and space.is_invariant:
            self.first_read = value_of(self.begin)
            self.begin = select(self.first_read < self.end, self.begin // space.block_n * space.block_n, self.begin)
        width = self.end if isinstance(self.begin, int) and not self.begin else maximum(self.end - self.begin, 0)
        self.ragged = not isinstance(width, int) or width % space.block_n != 0
        self.tiles = ceil_div(width, space.block_n)

    @property
    def count(self) -> Int:
        """The steps of the key loop: each tile, at each position along the other K2 dimensions."""
        return reduce(mul, self.space.outer_keys().values(), self.tiles)

    @property
    def has_one_tile(self) -> bool:
        """At most, as far as the IR shows."""
        limits = (self.space.key_count, self.space.most_keys_in_band)
        return any(isinstance(keys, int) and keys <= self.space.block_n for keys in limits)

    def uniform(self, tile: KeyTile) -> dict[SSAValue, Val]:
        """Values of the `visible` region that are the same for all of the tile's scores."""
        return {}

    def mask_shows(self, tile: KeyTile, query: Val, column: Val) -> Val | None:
        """As `shows`, and for a boolean mask too. None if the walk has no quicker way than to read the mask."""
        return None

    def tile(self, step: Val) -> KeyTile:
        at = unflatten(step, {_TILE: self.tiles} | self.space.outer_keys())
        return self.numbered(at.pop(_TILE), at)

    def numbered(self, number: Int, at: dict[int, Int]) -> KeyTile:
        return self.tile_from(number * self.space.block_n + self.begin, at)

    def tile_of_cut(self, number: Int, at: dict[int, Int]) -> KeyTile:
        """A tile of the space's `key_cut`. The band may shorten the first."""
        cut = self.space.key_cut
        start, size = cut.bounds(number)
        if self.band.left is None or self.first_read is not None:
            return self.tile_from(start, at, most=None if cut.is_regular else size)
        first = maximum(start, self.begin)
        return self.tile_from(first, at, most=start + size - first)

    def tile_from(self, first: Int, at: dict[int, Int], most: Int | None = None) -> KeyTile:
        """The tile that starts at key `first` and holds at most `most` keys."""
        block, first = self.space.block_n, value_of(first).named("first_key")
        live, edges = None, []
        if self.ragged or most is not None:
            live = value_of(minimum(self.end - first, block if most is None else most)).named("live_keys")
            edges.append(live < block)
        if self.band.left is not None:
            edges.append(first < self.last_position - self.band.left)
        if self.band.right is not None:
            edges.append(first > self.first_position + (self.band.right - block + 1))
        at = at if self.space.key is None else at | {self.space.key: first}
        return KeyTile(at, first, live, reduce(or_, edges).named("partial") if edges else None)

    def shows(self, tile: KeyTile, query: Val, column: Val) -> Val | None:
        """Whether the item's `query`-th query sees a column of the tile. Only the comparisons span rows and columns."""
        own_column = query + (self.first_position - tile.first_key)
        ends = [] if tile.live is None else [tile.live]
        if self.band.right is not None:
            ends.append(own_column + (self.band.right + 1))
        tests = [column < minimum(*ends)] if ends else []
        if self.band.left is not None:
            tests.append(column >= own_column - self.band.left)
        return reduce(and_, tests) if tests else None


_TILE = -1
"""Stands for the dimension that counts tiles of keys."""


def share_of(steps: Int, part: Int, parts: Int) -> tuple[Int, Int]:
    """The range of steps that one of several even parts takes."""
    each = steps // parts
    spare = steps - each * parts
    return each * part + minimum(part, spare), each * (part + 1) + minimum(part + 1, spare)
