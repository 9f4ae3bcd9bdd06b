"""The key loop over the blocks that `key_indices` picks. By keys, it walks the blocks of queries that pick them."""

from functools import reduce
from operator import and_

from xdsl.dialects.builtin import i1

from attn_passes.build.tensors import extract
from attn_passes.build.tiles import read
from attn_passes.build.values import Int, Val, ceil_div, clamp, maximum, minimum, select, value_of
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.keys import BandWalk, Gather, KeyTile
from attn_passes.transforms.tiling.lists.indices import IndexLists
from attn_passes.transforms.tiling.lists.inverse import InverseLists
from attn_passes.transforms.tiling.space import Space


class IndexWalk(BandWalk):
    """Takes each block in one tile or more."""

    def __init__(self, space: Space, item: Item, lists: IndexLists | InverseLists) -> None:
        super().__init__(space, item)
        self.lists = lists
        self.row, self.start, self.entries = lists.range_of(item)
        self.rows_per_block, self.block_size = space.index_block
        self.tiles = select(value_of(self.end) > self.begin, self._tiles_for(self.entries), 0)

    @property
    def has_one_tile(self) -> bool:
        return False

    def _tiles_for(self, entries: Val) -> Int:
        return entries * ceil_div(self.block_size, self.space.block_n)

    def numbered(self, number: Int, at: dict[int, Int]) -> KeyTile:
        block_n = self.space.block_n
        tiles_per_block = ceil_div(self.block_size, block_n)
        place = value_of(number) // tiles_per_block
        offset = value_of(number) % tiles_per_block * block_n
        first = read(self.lists.lists, [self.row, self.start + place]).named("entry") * self.block_size + offset
        stop = first + minimum(self.block_size - offset, block_n)
        # The band may leave little or nothing of the tile, which must still start in bounds.
        first = value_of(maximum(first, self.begin if self.first_read is None else 0))
        live = maximum(minimum(stop, self.end) - first, 0)
        return self.tile_from(minimum(first, self.end - 1), at, most=live)


class GatherWalk(IndexWalk):
    """Gathers several small blocks into each tile."""

    def _tiles_for(self, entries: Val) -> Int:
        return ceil_div(entries * self.block_size, self.space.block_n)

    @property
    def _lists_are_exact(self) -> bool:
        """Whether each listed key is one that all of the item's queries see."""
        has_band = self.band.left is not None or self.band.right is not None
        return self.block_size == 1 and (self.rows_per_block == 1 or not has_band) and not self.space.is_invariant

    def numbered(self, number: Int, at: dict[int, Int]) -> KeyTile:
        block_n, size = self.space.block_n, self.block_size
        live = value_of(clamp(self.entries * size - number * block_n, 0, block_n)).named("live_keys")

        def listed(column: Val) -> Val:
            """In a region a column is a scalar, and an op of that region reads its entry."""
            place = column + number * block_n
            entry = (read if column.shape else extract)(self.lists.lists, [self.row, self.start + place // size])
            return entry if size == 1 else entry * size + place % size

        assert self.space.key is not None
        first_readable = self.begin if self.first_read is None else self.first_read
        gather = Gather(listed, first_readable, self.end - 1)
        partial = live < block_n if self._lists_are_exact else value_of(1, i1)
        return KeyTile(at | {self.space.key: 0}, 0, live, partial.named("partial"), gather)

    def shows(self, tile: KeyTile, query: Val, column: Val) -> Val | None:
        assert tile.live is not None and tile.gather is not None
        tests = [column < tile.live]
        if not self._lists_are_exact:
            key, own_key = tile.gather.listed(column), query + self.first_position
            tests.append(key < self.end)
            if self.band.right is not None:
                tests.append(key <= own_key + self.band.right)
            if self.band.left is not None:
                tests.append(key >= own_key - self.band.left)
        return reduce(and_, tests)
