"""The grids that invert `key_indices`: for each block of keys, they list the blocks of queries that pick it.

It is a counting sort. The blocks of queries go in chunks, each of which one item takes in order, so every run gives the
same lists. A chunk has about as many entries as there are blocks of keys, so the counts take memory like the indices.

    rank       for each entry, how many earlier ones in its chunk pick its block
    before     for each chunk and block, how many entries of earlier chunks pick it
    start      for each block, where its list starts
    write      each entry goes to start + before + rank
"""

from collections.abc import Callable

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.config import Tuning
from attn_passes.build.control import branch, loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, fetch_add, grid, read
from attn_passes.build.values import Int, Val, ceil_div, maximum, minimum, value_of
from attn_passes.transforms.tiling.cuts import Cut
from attn_passes.transforms.tiling.items import Item, Span
from attn_passes.transforms.tiling.lists.indices import Picks, assert_rows_agree, top_k_of
from attn_passes.transforms.tiling.lists.sharing import Sharing
from attn_passes.transforms.tiling.space import Space

_COUNTS_PER_ENTRY = 4
"""More make the chunks shorter, each of which is one GPU thread's work."""


class InverseLists:
    def __init__(self, op: BaseAttentionOp) -> None:
        queries_per_block, self.keys_per_block = op.get_index_block()
        self.space = space = Space(op)
        """Has a tile for each block of queries."""
        space.cut(Tuning(block_m=queries_per_block))
        assert_rows_agree(space)
        self.sharing = Sharing(space, set(space.operands["key_indices"].dims))
        heads, top_k = self.sharing.space.heads * minimum(space.heads, 1), top_k_of(space)
        self.key_cut = Cut(self.keys_per_block, self.keys_per_block)
        self.slots = self.key_cut.count(space.key_count)
        """The blocks of keys in one head, through all packed sequences."""
        if space.packed is not None:
            self.slots = self.key_cut.first_slot(space.key_count, space.sizes[space.packed] + 1)
        self.chunk = maximum(self.slots // maximum(top_k * _COUNTS_PER_ENTRY, 1), 1)
        self.chunks = ceil_div(space.query_tiles, self.chunk)

        def table(*sizes: Int) -> SSAValue:
            return empty(sizes, i32)

        outs = [table(self.sharing.count, top_k), table(heads, self.chunks, self.slots)]
        self.ranks, self.counts = grid(heads * self.chunks, outs, Tuning(), self._rank).results
        outs = [table(heads, self.chunks, self.slots), table(heads, self.slots)]
        self.before, self.totals = grid(heads * self.slots, outs, Tuning(), self._sum_chunks).results
        [self.starts] = grid(heads, [table(heads, self.slots + 1)], Tuning(), self._sum_slots).results
        [self.lists] = grid(
            self.sharing.count, [table(heads, space.query_tiles * top_k)], Tuning(), self._write
        ).results

    def range_of(self, item: Item) -> tuple[Int, Int, Val]:
        """As `IndexLists.range_of`, for an item whose rows are keys."""
        head = self.sharing.head_of(item.at)
        slot = self._first_slot(item, item.queries) + item.first_query // self.keys_per_block
        start, stop = (read(self.starts, [head, slot + end]) for end in (0, 1))
        return head, start, stop - start

    def _first_slot(self, item: Item, keys: Span) -> Int:
        return 0 if self.space.packed is None else self.key_cut.first_slot(keys.start, item.at[self.space.packed])

    def _rank(self, number: Val, ranks: SSAValue, counts: SSAValue) -> None:
        head, chunk = number // self.chunks, number % self.chunks

        def clear(slot: Val) -> list[Val]:
            Access([head, chunk, slot]).store(value_of(0), counts)
            return []

        def rank_row(tile: Val) -> list[Val]:
            row = head * self.space.query_tiles + tile

            def rank(place: Val, slot: Val, query_block: Int) -> None:
                Access([row, place]).store(fetch_add(value_of(1), counts, [head, chunk, slot]), ranks)

            self._for_each_pick(row, rank)
            return []

        loop(0, self.slots, [], clear)
        loop(chunk * self.chunk, minimum((chunk + 1) * self.chunk, self.space.query_tiles), [], rank_row)

    def _sum_chunks(self, number: Val, before: SSAValue, totals: SSAValue) -> None:
        head, slot = number // self.slots, number % self.slots

        def add(chunk: Val, total: Val) -> list[Val]:
            Access([head, chunk, slot]).store(total, before)
            return [total + Access([head, chunk, slot]).load(self.counts)]

        Access([head, slot]).store(loop(0, self.chunks, [value_of(0)], add)[0], totals)

    def _sum_slots(self, head: Val, starts: SSAValue) -> None:
        def add(slot: Val, total: Val) -> list[Val]:
            Access([head, slot]).store(total, starts)
            return [total + Access([head, slot]).load(self.totals)]

        Access([head, self.slots]).store(loop(0, self.slots, [value_of(0)], add)[0], starts)

    def _write(self, row: Val, lists: SSAValue) -> None:
        head, chunk = row // self.space.query_tiles, row % self.space.query_tiles // self.chunk

        def write(place: Val, slot: Val, query_block: Int) -> None:
            start = Access([head, slot]).load(self.starts) + Access([head, chunk, slot]).load(self.before)
            Access([head, start + Access([row, place]).load(self.ranks)]).store(value_of(query_block), lists)

        self._for_each_pick(row, write)

    def _for_each_pick(self, row: Val, body: Callable[[Val, Val, Int], None]) -> None:
        """`body` takes the pick's place in its row, the slot of its keys, and its block of queries."""
        item = self.sharing.item(row)
        picks = Picks(self.sharing.space, item)

        def visit(place: Val) -> list[Val]:
            block, is_kept = picks.at(place)

            def use() -> list[Val]:
                body(place, block + self._first_slot(item, item.keys), picks.query_block)
                return []

            return branch(is_kept, use)

        loop(0, picks.count, [], visit)
