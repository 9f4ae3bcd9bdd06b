"""The order and the splits of a mixed batch's work tiles, planned on the device, where its lengths are.

A small grid sorts the sequences: those with many queries first, then the decoding ones, each by falling length. It also
splits the keys of those that would keep a worker busy for too long. The main grid looks its work tile up in that table.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr, f32, i32, i64
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_passes.build.control import loop
from attn_passes.build.insertion import upstream
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, column_numbers, grid, read, reduce_rows, row_numbers
from attn_passes.build.values import (
    Int,
    Val,
    broadcast,
    cast,
    ceil_div,
    clamp,
    compare,
    constant,
    elementwise,
    maximum,
    minimum,
    select,
    value_of,
)
from attn_passes.targets.calls import FEW_QUERIES
from attn_passes.transforms.tiling.items import (
    Item,
    Part,
    head_and_tile,
    heads_per_section,
    item_at,
    last_that_starts_by,
    packed_part,
)
from attn_passes.transforms.tiling.shares import MIN_TILES_PER_SHARE, WAVES, long_share, shares_worth_merging
from attn_passes.transforms.tiling.space import Space

_ROWS = 4
_COLUMNS = 128
"""The planning grid compares that many sequences with that many others at once."""
_EXACT_IN_F32 = 2**24
_MOST_DECODING_PER_PREFILL = 2
_PREFILL = 2**30
"""More than any number of keys."""


class _Field(IntEnum):
    """The rows of the table. It has a column for each `Part`, in their order of work, and a last one for the totals."""

    PART = 0
    SHARES = 1
    FIRST_SLOT = 2
    """A slot is one share of one tile of queries, and has a work tile for each head."""
    FIRST_STATE = 3
    """A split sequence has a softmax state for each share and query."""
    FIRST_MERGED = 4
    """Counts the queries of split sequences."""
    PREFILL_SLOTS = 5
    """The same in every column."""


class Share(NamedTuple):
    """Which share of its keys a work tile takes."""

    number: Val
    total: Val
    first_state: Val
    """Where the states of this share's queries start."""


class SplitQuery(NamedTuple):
    token: Val
    shares: Val
    first_state: Val
    state_step: Int
    """From its state in one share to that in the next."""


class _Size(NamedTuple):
    """Of some sequences."""

    queries: Val
    tiles: Val
    keys: Val
    """That one tile sees, at most."""
    is_prefill: Val


class WorkList:
    """Builds the planning grid at the insertion point."""

    def __init__(self, space: Space) -> None:
        assert space.packed is not None
        self.space = space
        self.parts = space.sizes[space.packed] + 2
        self.workers = space.tuning.workers or 1
        self.max_shares = space.tuning.max_splits or 1
        self.few_queries = min(FEW_QUERIES, space.block_queries)
        self.most_keys = space.widest_key_range()
        self.most_slots = space.query_tiles
        self.most_states: Int = 0
        if self.max_shares > 1:
            # A share is never shorter than its limit in `_shares`, which bounds how many there are in all.
            heads = maximum(space.heads, 1)
            states_per_worker = max(space.block_queries, WAVES * self.few_queries)
            most_states = self.workers * states_per_worker // heads + space.block_queries
            self.most_states = minimum(most_states, space.query_count * self.max_shares)
            self.most_slots += WAVES * self.workers // heads
        fits = compare("lt", maximum(self.most_slots, self.most_states), _EXACT_IN_F32)
        upstream("cf.assert", [fits.ssa], msg=StringAttr(f"a mixed batch must have under {_EXACT_IN_F32} query tiles"))
        self.work_tiles = space.heads * self.most_slots
        """At most. The rest of the grid finds no queries."""
        table = empty([len(_Field), self.parts + 1], i32)
        [self.table] = grid(ceil_div(self.parts + 1, _ROWS), [table], Tuning(), self._plan).results

    # The planning grid

    def _plan(self, number: Val, table: SSAValue) -> None:
        part = row_numbers(_ROWS) + number * _ROWS
        fair_keys = self._keys_per_worker() if self.max_shares > 1 else None
        size = self._size(part)
        shares = self._shares(size, fair_keys)
        priority = self._priority(part, size, shares)

        def counts(other: Val) -> list[Val]:
            its_size = self._size(other)
            its_shares = self._shares(its_size, fair_keys)
            its_priority = self._priority(other, its_size, its_shares)
            is_earlier = (its_priority > priority) | (compare("eq", its_priority, priority) & (other < part))
            slots = its_size.tiles * its_shares
            merged = select(is_earlier & (its_shares > 1), its_size.queries, 0)
            earlier = [cast(is_earlier, i32), select(is_earlier, slots, 0), merged * its_shares, merged]
            return [*earlier, select(its_size.is_prefill, slots, 0)]

        # Offsets that fall could give more than the bounds allow.
        bounds = [self.parts, self.most_slots, self.most_states, self.most_states, self.most_slots]
        rank, *sums = (
            cast(elementwise("arith.minnumf", total, _as_float(bound)), i32)
            for total, bound in zip(self._sum_over_parts(len(bounds), counts), bounds, strict=True)
        )
        live = minimum(self.parts + 1 - number * _ROWS, _ROWS)
        for field, value in zip(_Field, (part, shares, *sums), strict=True):
            Access([field.value, rank], live=live).store(broadcast(value, [_ROWS]), table)

    def _sum_over_parts(self, count: int, terms: Callable[[Val], list[Val]]) -> list[Val]:
        """Numbers past the last part stand for parts with no queries."""

        def add(step: Val, *sums: Val) -> list[Val]:
            tiles = terms(column_numbers(_COLUMNS) + step * _COLUMNS)
            totals = [reduce_rows("add", broadcast(cast(tile, f32), [_ROWS, _COLUMNS])) for tile in tiles]
            return [before + total for before, total in zip(sums, totals, strict=True)]

        return loop(0, ceil_div(self.parts, _COLUMNS), [broadcast(constant(0, f32), [_ROWS])] * count, add)

    def _size(self, number: Val) -> _Size:
        part = packed_part(self.space, number)
        queries = value_of(part.queries.length)
        tiles = value_of(self.space.query_cut.count(queries))
        return _Size(queries, tiles, value_of(self._keys_seen(part)), queries > self.few_queries)

    def _keys_seen(self, part: Part) -> Int:
        return minimum(part.keys_to_fold(self.space), self.most_keys)

    def _keys_per_worker(self) -> Val:
        def work(part: Val) -> list[Val]:
            size = self._size(part)
            return [cast(size.tiles, f32) * cast(size.keys, f32)]

        [total] = self._sum_over_parts(1, work)
        return total * (_as_float(self.space.heads) / self.workers)

    def _shares(self, size: _Size, fair_keys: Val | None) -> Val:
        """A tile of a prompt has many states to merge, so it is split only to occupy idle workers."""
        if fair_keys is None:
            return value_of(1)
        one_wave = elementwise("arith.minnumf", fair_keys, long_share(self.space))
        decoding = _largest(fair_keys * (1 / WAVES), one_wave, MIN_TILES_PER_SHARE * self.space.block_n)
        least_keys = select(size.is_prefill, _largest(fair_keys, long_share(self.space)), decoding)
        shares = cast(cast(size.keys, f32) / least_keys, i32)
        return value_of(clamp(minimum(shares, shares_worth_merging(self.space, size.keys)), 1, self.max_shares))

    def _priority(self, part: Val, size: _Size, shares: Val) -> Val:
        return select(part < self.parts, size.keys // shares + select(size.is_prefill, _PREFILL, 0), -1)

    # Looking work up

    def _read(self, field: _Field, rank: Int) -> Val:
        return read(self.table, [field.value, rank])

    def _rank_of(self, field: _Field, position: Val) -> Val:
        return last_that_starts_by(position, self.parts, lambda rank: self._read(field, rank))

    def locate(self, number: Val) -> tuple[Item, Share]:
        space = self.space
        place = self._interleaved(number)
        rank = self._rank_of(_Field.FIRST_SLOT, place // maximum(space.heads, 1))
        part, shares = packed_part(space, self._read(_Field.PART, rank)), self._read(_Field.SHARES, rank)
        slots = maximum(space.query_cut.count(part.queries.length) * shares, 1)
        within = clamp(place - self._read(_Field.FIRST_SLOT, rank) * space.heads, 0, slots * space.heads - 1)
        # A late chunk's tiles cost about the same. Head by head, their keys stay cached while decoding streams by.
        keys = value_of(self._keys_seen(part))
        section_heads = select(keys // 2 >= part.queries.length, 1, heads_per_section(space, slots, keys))
        head, slot = head_and_tile(space, section_heads, value_of(within), slots)
        tile = slot // shares
        share = slot - tile * shares
        first_state = self._read(_Field.FIRST_STATE, rank) + share * part.queries.length
        # The work tiles past the last have no tile of their own, and borrow an empty one.
        own_tile = value_of(minimum(part.first_slot + tile, space.query_tiles - 1))
        return item_at(space, head, own_tile, part), Share(share, shares, first_state)

    def _interleaved(self, number: Val) -> Val:
        """Prefill waits for the tensor cores and decoding for memory, so decoding tiles go evenly among the others.

        A wave of them is left for the end, where the workers become free one by one. So are any that would make a long
        tile of prefill start late.
        """
        prefill = self._read(_Field.PREFILL_SLOTS, 0) * self.space.heads
        decoding = self._read(_Field.FIRST_SLOT, self.parts) * self.space.heads - prefill
        mixed_in = value_of(clamp(decoding - self.workers, 0, _MOST_DECODING_PER_PREFILL * prefill))

        def mixed_in_before(place: Val) -> Val:
            both = value_of(maximum(prefill + mixed_in, 1))
            return cast(cast(place, i64) * cast(mixed_in, i64) // cast(both, i64), i32)

        earlier = mixed_in_before(number)
        mixed = select(mixed_in_before(number + 1) > earlier, prefill + earlier, number - earlier)
        return select(number < prefill + mixed_in, mixed, number)

    def split_queries(self) -> Val:
        return self._read(_Field.FIRST_MERGED, self.parts)

    def split_query(self, number: Val) -> SplitQuery:
        rank = self._rank_of(_Field.FIRST_MERGED, number)
        queries = packed_part(self.space, self._read(_Field.PART, rank)).queries
        position = number - self._read(_Field.FIRST_MERGED, rank)
        token = value_of(clamp(position + queries.start, 0, self.space.query_count - 1))
        first_state = self._read(_Field.FIRST_STATE, rank) + position
        return SplitQuery(token, self._read(_Field.SHARES, rank), first_state, queries.length)


def _as_float(number: Int) -> Val:
    return cast(value_of(number), f32)


def _largest(first: Val, *others: Val | float) -> Val:
    for other in others:
        first = elementwise("arith.maxnumf", first, other)
    return first
