"""Where a kept dS lies.

The workspace is [head of Q, row, query]. Each tile of dQ has a strip of rows in it, with one row for each key that its
queries may see. So a causal band takes half the room, and a window's room is linear in the length.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.base import OpError
from attn_dialect.types import bytes_of, element_of
from attn_passes.build.control import loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access
from attn_passes.build.values import (
    Int,
    Val,
    broadcast,
    ceil_div,
    clamp,
    constant,
    maximum,
    minimum,
    product_of,
    select,
    value_of,
)
from attn_passes.transforms.decompose.backward.spaces import GradientSpace
from attn_passes.transforms.tiling.cuts import Cut
from attn_passes.transforms.tiling.items import Item, flatten, unflatten
from attn_passes.transforms.tiling.keys import BandWalk, KeyTile
from attn_passes.transforms.tiling.space import DEFAULTS, Space

PANEL_QUERIES = 64
"""A strip is read in whole panels of so many."""
_ROW, _QUERY = 1, 2
"""Axes of the workspace."""


class StripSpace(GradientSpace):
    """By queries. Its tiles lie `block_m` apart, so the grid over keys knows them too."""

    def cut_of(self, queries: Int) -> Cut:
        return self.query_cut


class StripWalk(BandWalk):
    """Over queries. Its tiles start at multiples of their size from `origin`, so that none lies in two strips."""

    def __init__(self, space: Space, item: Item, origin: Int) -> None:
        super().__init__(space, item)
        self.origin = origin
        if self.band.left is not None:
            has_tiles = value_of(self.begin) < self.end
            self.begin = select(has_tiles, self.begin - origin, 0) // space.block_n * space.block_n + origin
            self.end = select(has_tiles, self.end, origin)
            self.tiles = ceil_div(self.end - self.begin, space.block_n)


def suits_strips(by_queries: Tuning, by_keys: Tuning) -> bool:
    queries, keys = by_queries.over(DEFAULTS).chosen(), by_keys.over(DEFAULTS).chosen()
    return queries["block_m"] % math.lcm(keys["block_n"], PANEL_QUERIES) == 0 and queries["pack"] == 1


class Strips:
    def __init__(self, by_queries: GradientSpace, by_keys: GradientSpace) -> None:
        self.writer, self.band, self.width = by_keys, by_queries.band, by_queries.block_m
        if not suits_strips(by_queries.tuning, by_keys.tuning):
            multiple = f"a multiple of {PANEL_QUERIES} and of key_config's block_n, {by_keys.block_n}"
            raise OpError(by_queries.op, f"has ds_kib, so it needs pack = 1 and a block_m that is {multiple}")
        self.element = element_of(by_queries.operands["key"].value.type)
        self.group = product_of(by_keys.outer_keys().values())
        """The heads of Q that one item over keys walks."""
        self.overhang = by_keys.block_m
        """A tile of keys is stored whole, though a strip may need only one of them."""
        self.queries = by_queries.query_count
        self.has_origin = self.band.align_end and self.band.right is not None
        self.moves_strips = self.band.align_end and "query_lengths" in by_queries.operands
        """A short sequence's queries see as many keys as a long one's last, and so they take its last strips."""

        keys, band = by_queries.key_count, self.band
        self.most_rows = keys if band.width is None else minimum(keys, band.width + self.width + 2 * self.overhang)
        self.first_rows = self.most_rows
        """Each strip after the first has `width` more, up to the most."""
        if band.right is not None:
            shift = keys - self.queries + self.width * self.moves_strips if band.align_end else 0
            self.first_rows = minimum(maximum(shift + band.right, 0) + self.width + self.overhang, self.most_rows)
        self.growing_strips = ceil_div(self.most_rows - self.first_rows, self.width)
        self.rows = self._start_of(by_queries.query_tiles)

    def groups_in(self, kib: int) -> Int:
        rows = kib * 1024 // (self.width * bytes_of(self.element))
        return rows // maximum(self.rows, 1) // maximum(self.group, 1)

    def workspace(self, heads: Int) -> SSAValue:
        return empty([heads, self.rows, self.width], self.element)

    def origin(self, queries: Int, keys: Int) -> Int:
        """Where the first strip starts, in a sequence of those lengths.

        One starts at the first query that sees a key. So no tile holds an earlier one, whose dO may be anything.
        """
        return maximum(queries - keys - (self.band.right or 0), 0) % self.width if self.has_origin else 0

    def walk(self, space: Space, item: Item) -> StripWalk:
        """For an item whose rows are keys."""
        return StripWalk(space, item, self.origin(item.keys.length, item.queries.length))

    def from_origin(self, item: Item, query: int) -> tuple[Item, Item]:
        """An item of `StripSpace`, moved to its strip. Then the queries before the origin, for the first item only."""
        origin = self.origin(item.queries.length, item.keys.length)

        def rows(start: Int, most: Int) -> Item:
            live, stored = (clamp(length - start, 0, most) for length in (item.queries.length, self.queries))
            return replace(
                item, at=item.at | {query: start}, first_query=start, live_queries=live, stored_queries=stored
            )

        return rows(item.first_query + origin, self.width), rows(0, select(value_of(item.slot) < 1, origin, 0))

    def by_keys(self, first_head: Int, item: Item, at: Mapping[int, Int]) -> Access:
        """For an item whose rows are keys: the tile that starts `at` a query, in a head of the group."""
        assert self.writer.key is not None
        head, tile = first_head + flatten(at, self.writer.outer_keys()), math.gcd(self.writer.block_n, PANEL_QUERIES)
        # The rounding changes nothing, but shows the alignment.
        query = (at[self.writer.key] - self.origin(item.keys.length, item.queries.length)) // tile * tile
        row = self._row_of(item.first_query, query // self.width, item.keys.length, item.queries.length)
        return Access([head, row, query % self.width], [_ROW], columns=[_QUERY], live=item.live_queries)

    def by_queries(self, head: Int, item: Item, tile: KeyTile) -> Access:
        """The item's tile, transposed."""
        row = self._row_of(tile.first_key, item.slot, item.queries.length, item.keys.length)
        return Access([head, row, 0], [_ROW], columns=[_QUERY], live=tile.live)

    def clear_margins(self, first_head: Int, item: Item, walk: StripWalk, workspace: SSAValue) -> None:
        """Stores zeros for the tiles that a walk leaves out of its first and last strips."""
        space, key = self.writer, self.writer.key
        assert key is not None
        begin, end, length = (query - walk.origin for query in (walk.begin, walk.end, item.keys.length))
        start, before = begin // space.block_n, begin % self.width // space.block_n
        end = minimum(_round_up(end, self.width), _round_up(length, PANEL_QUERIES))
        margins = before + ceil_div(end, space.block_n) - (start + walk.tiles)

        def clear(step: Val) -> list[Val]:
            at = unflatten(step, {key: margins} | space.outer_keys())
            tile = start - before + at[key] + select(value_of(at[key]) < before, 0, walk.tiles)
            zeros = broadcast(constant(0, f32), [space.block_m, space.block_n])
            at[key] = tile * space.block_n + walk.origin
            self.by_keys(first_head, item, at).store(zeros, workspace, unordered=True)
            return []

        loop(0, margins * self.group, [], clear)

    def _start_of(self, strip: Int) -> Int:
        if self.band.right is None:
            return strip * self.most_rows
        grown = minimum(strip, self.growing_strips)
        growth = grown * maximum(grown - 1, 0) // 2 * self.width
        return grown * self.first_rows + growth + (strip - grown) * self.most_rows

    def _row_of(self, key: Int, strip: Int, queries: Int, keys: Int) -> Int:
        """In a sequence of those lengths."""
        start = self._start_of(strip + (self.queries - queries) // self.width if self.moves_strips else strip)
        if self.band.left is None or self.band.right is None:
            return start + key
        first_query = strip * self.width + self.origin(queries, keys)
        first_seen = first_query - self.band.left + (keys - queries if self.band.align_end else 0)
        return start + key - maximum(first_seen - self.overhang, 0)


def _round_up(number: Int, multiple: int) -> Int:
    return ceil_div(number, multiple) * multiple
