"""Where a kept dS lies under a `visible` region. Only the device knows which tiles that keeps.

So small grids deal out the workspace, which is [slot, key, query]: a slot for each tile in a list of dQ's.
"""

from enum import IntEnum

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.types import bytes_of, element_of
from attn_passes.build.control import branch, loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, fetch_add, grid, load_item_count
from attn_passes.build.values import Int, Val, broadcast, constant, maximum, minimum, select, value_of
from attn_passes.transforms.decompose.backward.spaces import GradientSpace
from attn_passes.transforms.decompose.backward.strips import PANEL_QUERIES
from attn_passes.transforms.tiling.items import Item, flatten, item_at
from attn_passes.transforms.tiling.keys import BandWalk, KeyTile
from attn_passes.transforms.tiling.lists import TileLists, walk_for

_NO_SLOT = -1


class Way(IntEnum):
    """To dQ. All items take the same, so their bits do not depend on the order in which they asked for slots."""

    STREAMED = 0
    RECOMPUTED = 1


class Slots:
    def __init__(self, by_queries: GradientSpace, by_keys: GradientSpace, lists: TileLists | None) -> None:
        self.space, self.writer, self.lists = by_queries, by_keys, lists
        items, self.key_tiles = by_queries.item_count, by_keys.query_tiles
        self.shape, element = [by_queries.block_n, by_queries.block_m], element_of(by_keys.operands["key"].value.type)
        room = (by_keys.tuning.ds_kib or 0) * 1024 // (by_queries.block_n * by_queries.block_m * bytes_of(element))
        self.count = minimum(room, minimum(items, room) * minimum(self.key_tiles, room))

        [none] = grid(1, [empty([1], i32)], Tuning(), lambda _, out: Access([0]).store(value_of(0), out)).results
        outs = [empty([self.key_tiles + 1, items], i32), none]
        self.table, self.taken = grid(items, outs, Tuning(), self._deal, in_place=True).results
        """For each tile of keys and each item of dQ, the slot. A last row has each item's first."""
        [self.item_counts] = grid(1, [empty([len(Way)], i32)], Tuning(), self._choose_way).results
        workspace = empty([maximum(self.count, 1), *self.shape], element)
        [self.workspace] = grid(items, [workspace], Tuning(), self._clear_partial_tiles).results

    def is_taken(self, way: Way) -> Val:
        return Access([int(way)]).load(self.item_counts) > 0

    def has_items(self, way: Way) -> Val:
        """The same, for that way's own grid, which a back end may then leave out."""
        return load_item_count(Access([int(way)]), self.item_counts) > 0

    def by_keys(self, item: Item, tile: KeyTile, is_streamed: Val) -> Access:
        """For an item whose rows are keys. A tile that dQ's lists show to be hidden has no slot, and no live rows."""
        slot = Access([item.slot, self._number_at(item.at | tile.at)]).load(self.table)
        live = select(is_streamed & (slot >= 0), item.live_queries, 0)
        # The rounding changes nothing in a live tile, but shows the alignment.
        query = tile.first_key % self.space.block_m // self.writer.block_n * self.writer.block_n
        return Access([select(live > 0, slot, 0), 0, query], [1], columns=[2], live=live)

    def first_of(self, item: Item) -> Val:
        """The slots of an item of dQ follow each other."""
        return Access([self.key_tiles, self._number_at(item.at)]).load(self.table)

    def _number_at(self, at: dict[int, Int]) -> Int:
        space = self.space
        assert space.query is not None
        return flatten(at, space.steps) * space.query_tiles + at[space.query] // space.block_m

    def _walk_numbered(self, number: Val) -> BandWalk:
        tiles = maximum(self.space.query_tiles, 1)
        return walk_for(self.space, item_at(self.space, number // tiles, number % tiles), self.lists)

    def _deal(self, number: Val, table: SSAValue, taken: SSAValue) -> None:
        walk = self._walk_numbered(number)
        first = fetch_add(value_of(walk.count), taken, [0])

        def note(key_tile: Int, slot: Int) -> list[Val]:
            Access([key_tile, number]).store(value_of(slot), table)
            return []

        loop(0, self.key_tiles, [], lambda key_tile: note(key_tile, _NO_SLOT))
        loop(0, walk.count, [], lambda step: note(walk.tile(step).first_key // self.space.block_n, first + step))
        note(self.key_tiles, first)

    def _choose_way(self, _: Val, item_counts: SSAValue) -> None:
        space, band = self.space, self.space.band
        fits = Access([0]).load(self.taken) <= self.count
        if band.right is not None:
            # A walk over queries starts at the first that sees its keys, and its tiles must not straddle two slots.
            lag = band.right + (space.key_count - space.query_count if band.align_end else 0)
            fits = fits & ((value_of(lag) & PANEL_QUERIES - 1) < 1)
        streamed = select(fits, space.item_count, 0)
        Access([int(Way.STREAMED)]).store(streamed, item_counts)
        Access([int(Way.RECOMPUTED)]).store(space.item_count - streamed, item_counts)

    def _clear_partial_tiles(self, number: Val, workspace: SSAValue) -> None:
        """The grid over keys has narrower tiles, and may pass over parts of these."""
        walk, first = self._walk_numbered(number), Access([self.key_tiles, number]).load(self.table)

        def clear(step: Val) -> list[Val]:
            def store() -> list[Val]:
                zeros = broadcast(constant(0, f32), self.shape)
                Access([first + step, 0, 0], [1], columns=[2]).store(zeros, workspace)
                return []

            partial = walk.tile(step).partial
            assert partial is not None
            return branch(partial, store)

        loop(0, select(self.is_taken(Way.STREAMED), walk.count, 0), [], clear)
