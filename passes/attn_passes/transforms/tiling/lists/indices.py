"""The grids that copy `key_indices` without the entries that show nothing. A list is

    count, entry...          entry = the number of a block of keys

An item takes a span of one list. The first grid counts what it keeps, and the second writes that where the counts say.
"""

from xdsl.dialects.builtin import StringAttr, i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_passes.build.control import loop
from attn_passes.build.insertion import upstream
from attn_passes.build.tensors import empty, size_of
from attn_passes.build.tiles import Access, clamped_i32, grid, read
from attn_passes.build.values import Int, Val, cast, ceil_div, compare, maximum, minimum, select, value_of
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.keys import BandWalk
from attn_passes.transforms.tiling.lists.sharing import Sharing
from attn_passes.transforms.tiling.lists.spans import store_if
from attn_passes.transforms.tiling.space import Space

_SPAN = 16


class Picks:
    """One item's row of `key_indices`."""

    def __init__(self, space: Space, item: Item) -> None:
        self.space, self.indices = space, space.operands["key_indices"]
        queries_per_block, self.block_size = space.op.get_index_block()
        self.query_block = item.first_query // queries_per_block
        self.row = [*(item.at[dim] for dim in self.indices.dims[:-2]), self.query_block]
        self.band = BandWalk(space, item)
        has_scores = (value_of(item.live_queries) > 0) & (value_of(self.band.end) > self.band.begin)
        self.count = select(has_scores, top_k_of(space), 0)

    def at(self, place: Val) -> tuple[Val, Val]:
        """The block, and whether to keep it."""
        index = read(self.indices.value, [*self.row, place])
        # An index that is too large becomes the block past the last.
        block = clamped_i32(index, ceil_div(self.space.key_count, self.block_size))
        if self.space.is_invariant:  # Which keys share a tile must not depend on the band of the tile's other queries.
            return block, index >= 0
        first = block * self.block_size
        return block, (index >= 0) & (first < self.band.end) & (first + self.block_size > self.band.begin)


class IndexLists:
    def __init__(self, space: Space) -> None:
        assert_rows_agree(space)
        self.sharing = Sharing(space, set(space.operands["key_indices"].dims))
        self.spans = maximum(ceil_div(top_k_of(space), _SPAN), 1)
        lists, items = self.sharing.count, self.sharing.count * self.spans
        [self.counts] = grid(items, [empty([lists, self.spans], i32)], Tuning(), self._count).results
        [self.lists] = grid(items, [empty([lists, top_k_of(space) + 1], i32)], Tuning(), self._write).results

    def range_of(self, item: Item, at: dict[int, Int]) -> tuple[Int, Int, Val]:
        """The row of `lists` that holds the item's entries, the first of them, and their count."""
        row = self.sharing.list_of(item)
        return row, 1, Access([row, 0]).load(self.lists)

    def _locate(self, number: Val) -> tuple[Picks, Int, Val]:
        item = self.sharing.item(number // self.spans)
        return Picks(self.sharing.space, item), self.sharing.list_of(item), number % self.spans

    def _count(self, number: Val, counts: SSAValue) -> None:
        picks, row, span = self._locate(number)
        [kept] = loop(*_places(picks, span), [value_of(0)], lambda place, kept: [kept + cast(picks.at(place)[1], i32)])
        Access([row, span]).store(kept, counts)

    def _write(self, number: Val, lists: SSAValue) -> None:
        picks, row, span = self._locate(number)

        def add(place: Val, kept: Val) -> list[Val]:
            block, is_kept = picks.at(place)
            store_if(is_kept, block, lists, [row, kept + 1])
            return [kept + cast(is_kept, i32)]

        earlier = loop(0, span, [value_of(0)], lambda other, kept: [kept + Access([row, other]).load(self.counts)])
        [kept] = loop(*_places(picks, span), earlier, add)
        store_if(compare("eq", span + 1, self.spans), kept, lists, [row, 0])


def _places(picks: Picks, span: Val) -> tuple[Int, Int]:
    return span * _SPAN, minimum(span * _SPAN + _SPAN, picks.count)


def top_k_of(space: Space) -> Int:
    indices = space.operands["key_indices"]
    return size_of(indices.value, len(indices.dims) - 1)


def assert_rows_agree(space: Space) -> None:
    """One row may serve all blocks. Packed sequences are of unknown length, so their last row serves the rest."""
    indices = space.operands["key_indices"]
    rows = value_of(size_of(indices.value, len(indices.dims) - 2))
    if space.packed is None:
        blocks = ceil_div(space.query_count, space.op.get_index_block()[0])
        agree = compare("eq", select(compare("eq", rows, 1), blocks, rows), blocks)
    else:
        agree = compare("ge", rows, minimum(space.query_count, 1))
    upstream("cf.assert", [agree.ssa], msg=StringAttr("key_indices must have a row for each block of queries, or one"))
