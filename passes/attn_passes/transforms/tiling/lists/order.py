"""The order of the work tiles, from the lengths of their lists. Long ones start first, and short ones fill the end.

A grid sorts each head's lists. Heads go in sections that the cache holds, but for the last: that takes as many heads as
keep all workers busy until its longest work tile ends.
"""

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_passes.build.control import branch, loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, column_numbers, grid, reduce_rows, row_numbers
from attn_passes.build.values import (
    Int,
    Val,
    broadcast,
    cast,
    ceil_div,
    clamp,
    compare,
    elementwise,
    maximum,
    minimum,
    select,
    value_of,
)
from attn_passes.transforms.tiling.items import Item, first_of_head, head_and_tile, item_in_slot, slot_in_turn
from attn_passes.transforms.tiling.lists.sharing import Sharing
from attn_passes.transforms.tiling.space import Space

_LISTS_PER_ITEM = 16
_LISTS_PER_STEP = 32
_BATCH = 256
"""A head with more lists sorts them in batches of this many, which keeps the time linear."""


def room_for_lengths(sharing: Sharing) -> SSAValue:
    """An element for each list, and enough after the last for a whole batch to be loaded."""
    return empty([sharing.count + _BATCH], i32)


class LongestFirst:
    def __init__(self, space: Space, sharing: Sharing, lengths: SSAValue) -> None:
        self.sharing, self.lengths = sharing, lengths
        self.heads, self.tiles, self.workers = sharing.space.heads, space.query_tiles, space.tuning.workers or 1
        self.matters = clamp(minimum(space.item_count - self.workers, self.tiles - 1), 0, 1)
        """0 if all work tiles start at once, or a head has only one. The grid then has no items."""
        self.items_per_head = ceil_div(self.tiles, _LISTS_PER_ITEM)
        items = self.matters * (self.heads * self.items_per_head + 1)
        outs = [empty([self.heads, self.tiles], i32), empty([1], i32)]
        self.slots, self.last_section = grid(items, outs, Tuning(), self._plan).results

    def locate(self, space: Space, section_heads: Int, number: Val) -> Item:
        tiles = maximum(space.query_tiles, 1)
        last_heads = minimum(self._read(self.last_section, [0], value_of(1)), space.heads)
        earlier_heads = space.heads - last_heads
        is_last = number >= earlier_heads * tiles
        first_head, heads = select(is_last, earlier_heads, 0), select(is_last, last_heads, earlier_heads)
        section_heads = select(is_last, last_heads, section_heads)
        head, slot = head_and_tile(space, section_heads, number - first_head * tiles, tiles, heads)
        head += first_head
        # Where an item has a list for each head of its group, the first stands for all.
        row = self.sharing.head_of(dict.fromkeys(space.outer_keys(), 0) | first_of_head(space, head))
        return item_in_slot(space, head, self._read(self.slots, [row, slot], slot))

    def _read(self, table: SSAValue, at: list[Int], otherwise: Val) -> Val:
        return branch(compare("gt", self.matters, 0), lambda: [Access(at).load(table)], [otherwise])[0]

    def _plan(self, number: Val, slots: SSAValue, last_section: SSAValue) -> None:
        branch(number < 1, lambda: self._size_last_section(last_section))
        branch(number >= 1, lambda: self._sort(number - 1, slots))

    def _slot(self, turn: Val) -> Val:
        """It also gives a slot's turn."""
        return slot_in_turn(self.sharing.space, turn, self.tiles)

    def _lengths(self, head: Int, first_slot: Int, count: int) -> Val:
        """Of so many slots. Those past the head's last hold anything."""
        return Access([first_slot + head * self.tiles], columns=[0]).load(self.lengths, [1, count])

    def _sort(self, number: Val, slots: SSAValue) -> list[Val]:
        head, first_turn = number // self.items_per_head, number % self.items_per_head * _LISTS_PER_ITEM
        start, live = first_turn // _BATCH * _BATCH, minimum(self.tiles - first_turn, _LISTS_PER_ITEM)
        first_slot = maximum(minimum(self._slot(start), self._slot(start + (_BATCH - 1))), 0)
        turn, other = row_numbers(_LISTS_PER_ITEM) + first_turn, self._slot(column_numbers(_BATCH) + first_slot)
        length = Access([self._slot(turn) + head * self.tiles], live=live).load(self.lengths, [_LISTS_PER_ITEM])
        # No two keys of a batch are equal, and of two lists of one length, the earlier has the greater.
        key, its_key = length * _BATCH - turn, self._lengths(head, first_slot, _BATCH) * _BATCH - other
        its_key = select((other >= start) & (other < self.tiles), its_key, -(2**31))
        rank = cast(reduce_rows("add", cast(its_key > key, f32)), i32)
        Access([head, self._slot(rank + start)], live=live).store(self._slot(turn), slots)
        return []

    def _size_last_section(self, last_section: SSAValue) -> list[Val]:
        """The last head's lists stand for all."""

        def add(step: Val, longest: Val, total: Val) -> list[Val]:
            first = step * _LISTS_PER_STEP
            exists = column_numbers(_LISTS_PER_STEP) + first < self.tiles
            lengths = cast(select(exists, self._lengths(self.heads - 1, first, _LISTS_PER_STEP), 0), f32)
            return [elementwise("arith.maxnumf", longest, lengths), total + lengths]

        zeros = broadcast(value_of(0.0, f32), [1, _LISTS_PER_STEP])
        longest, total = loop(0, ceil_div(self.tiles, _LISTS_PER_STEP), [zeros, zeros], add)
        heads = reduce_rows("max", longest) / (reduce_rows("add", total) + 1) * self.workers
        Access([0]).store(value_of(maximum(cast(heads + 0.5, i32), 1)), last_section)
        return []
