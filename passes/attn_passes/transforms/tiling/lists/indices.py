"""The grids that copy `key_indices` without the entries that show nothing. A list is

    count, entry...          entry = the number of a block of keys

The first grid marks the entries to keep, with a bit for each. The second writes each behind those marked before it.
"""

from xdsl.dialects.builtin import StringAttr, i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_passes.build.control import branch, loop
from attn_passes.build.insertion import upstream
from attn_passes.build.tensors import empty, size_of
from attn_passes.build.tiles import Access, clamped_i32, grid, read
from attn_passes.build.values import (
    Int,
    Val,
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
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.keys import BandWalk
from attn_passes.transforms.tiling.lists.sharing import Sharing
from attn_passes.transforms.tiling.space import Space

_WORD_BITS = 32
_ENTRIES_PER_WRITER = 8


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
        lists, top_k = self.sharing.count, top_k_of(space)
        self.words = maximum(ceil_div(top_k, _WORD_BITS), 1)
        self.stride = clamp(ceil_div(top_k, _ENTRIES_PER_WRITER), 1, _WORD_BITS)
        """Between one writer's entries. Its neighbours take those between, so a GPU's accesses coalesce."""
        self.writers = maximum(ceil_div(top_k, self.stride * _ENTRIES_PER_WRITER), 1) * self.stride
        [self.marks] = grid(lists * self.words, [empty([lists, self.words], i32)], Tuning(), self._mark).results
        [self.lists] = grid(lists * self.writers, [empty([lists, top_k + 1], i32)], Tuning(), self._write).results

    def range_of(self, item: Item) -> tuple[Int, Int, Val]:
        """The row of `lists` that holds the item's entries, the first of them, and their count."""
        row = self.sharing.list_of(item)
        return row, 1, Access([row, 0]).load(self.lists)

    def _locate(self, number: Val, items_per_list: Int) -> tuple[Picks, Int, Val]:
        item = self.sharing.item(number // items_per_list)
        return Picks(self.sharing.space, item), self.sharing.list_of(item), number % items_per_list

    def _mark(self, number: Val, marks: SSAValue) -> None:
        picks, row, word = self._locate(number, self.words)
        first = word * _WORD_BITS

        def mark(place: Val, bits: Val) -> list[Val]:
            return [bits | cast(picks.at(place)[1], i32) << (place - first)]

        [bits] = loop(first, minimum(first + _WORD_BITS, picks.count), [value_of(0)], mark)
        Access([row, word]).store(bits, marks)

    def _write(self, number: Val, lists: SSAValue) -> None:
        picks, row, writer = self._locate(number, self.writers)
        first = writer // self.stride * (self.stride * _ENTRIES_PER_WRITER) + writer % self.stride

        def marks_in(word: Val) -> Val:
            return select(word < self.words, read(self.marks, [row, word]), 0)

        def write() -> list[Val]:
            """Gives the count up to its last word. All reads come first, so that a GPU waits for them only once."""
            places = [first + step * self.stride for step in range(_ENTRIES_PER_WRITER)]
            entries = [(place, marks_in(place // _WORD_BITS), picks.at(place)[0]) for place in places]
            [kept] = loop(0, first // _WORD_BITS, [value_of(0)], lambda word, kept: [kept + _count(marks_in(word))])
            for place, marks, block in entries:
                bit = elementwise("arith.shli", 1, place % _WORD_BITS)
                _store_if(compare("ne", marks & bit, 0), block, lists, [row, kept + _count(marks & bit - 1) + 1])
                total = kept + _count(marks)
                kept = select(place % _WORD_BITS + self.stride < _WORD_BITS, kept, total)
            return [total]

        [total] = branch(picks.count > 0, write, [value_of(0)])
        _store_if(compare("eq", writer + 1, self.writers), total, lists, [row, 0])


def _store_if(condition: Val, value: Int, into: SSAValue, at: list[Int]) -> None:
    Access(at, live=select(condition, 1, 0)).store(value_of(value), into)


def _count(marks: Val) -> Val:
    return elementwise("math.ctpop", marks)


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
