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
from attn_passes.build.tiles import Access, column_numbers, grid, load_item_count, read, reduce_rows, row_numbers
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
    Span,
    head_and_tile,
    heads_per_section,
    item_at,
    last_that_starts_by,
    packed_part,
)
from attn_passes.transforms.tiling.merge_cut import MergeCut
from attn_passes.transforms.tiling.segments import most_segments
from attn_passes.transforms.tiling.shares import MIN_TILES_PER_SHARE, WAVES, long_share, shares_worth_merging
from attn_passes.transforms.tiling.space import Space

_ROWS = 4
_COLUMNS = 32
"""The planning grid compares that many sequences with that many others at once. More make its code slower to fetch."""
_SECTION = 16 * _COLUMNS
"""Sequences are sorted by length only among so many neighbours, since each is compared with every other."""
_COUNTS = 5
_EXACT_IN_F32 = 2**24
_MOST_DECODING_PER_PREFILL = 2
_LEAST_PREFILL_SHARE = 320.0
"""In keys."""
_TOLERATED_LENGTH = 1.25
"""A tile that is only so many times its fair length stays whole."""
_PREFILL = 2**30
"""More than any number of keys."""


class _Field(IntEnum):
    """The rows of the table. It has a column for each `Part`, in their order of work, and a last one for the totals."""

    PART = 0
    SHARES = 1
    FIRST_WORK_TILE = 2
    """Each share of each tile of queries has one for each head."""
    FIRST_STATE = 3
    """A split sequence has a softmax state for each share and query."""
    FIRST_MERGED = 4
    """Counts the tiles in which those states are merged."""
    PREFILL_WORK_TILES = 5
    """The same in every column."""


class Share(NamedTuple):
    """Which share of its keys a work tile takes."""

    number: Val
    total: Val
    first_state: Val
    """Where the states of this share's queries start."""


class MergeTile(NamedTuple):
    number: Val
    """Among those of its sequence."""
    queries: Span
    shares: Val
    first_state: Val


class _Size(NamedTuple):
    """Of some sequences."""

    queries: Val
    tiles: Val
    keys: Val
    """That one tile sees, at most."""
    is_prefill: Val


class _FairKeys(NamedTuple):
    """What each worker would walk if the work were divided evenly."""

    of_all: Val
    of_prefill: Val


class WorkList:
    """Builds the planning grid at the insertion point."""

    def __init__(self, space: Space) -> None:
        assert space.packed is not None
        self.space, self.merge_cut = space, MergeCut(space)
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
            states_per_worker = space.block_queries + WAVES * self.few_queries
            most_states = self.workers * states_per_worker // heads + space.block_queries
            self.most_states = minimum(most_states, space.query_count * self.max_shares)
            self.most_slots += (1 + WAVES) * self.workers // heads
        self.most_merge_tiles = self.merge_cut.most_tiles(self.most_states)
        fits = compare("lt", maximum(self.most_slots, self.most_states, self.most_merge_tiles), _EXACT_IN_F32)
        upstream("cf.assert", [fits.ssa], msg=StringAttr(f"a mixed batch must have under {_EXACT_IN_F32} query tiles"))
        self.work_tiles = space.heads * self.most_slots
        """At most. The rest of the grid finds no queries."""
        table = empty([len(_Field), self.parts + 1], i32)
        sections = ceil_div(self.parts + 1, _SECTION)
        blocks = ceil_div(minimum(self.parts + 1, _SECTION), _ROWS)
        self.planners_per_section = clamp(self.workers // sections, 1, blocks)
        [self.table] = grid(sections * self.planners_per_section, [table], Tuning(), self._plan).results

    # The planning grid

    def _plan(self, number: Val, table: SSAValue) -> None:
        """One of a section's planners, which take its blocks of rows in turn."""
        section, first_block = number // self.planners_per_section, number % self.planners_per_section
        fair_keys = self._fair_keys() if self.max_shares > 1 else None
        first_part = section * _SECTION
        own_steps = ceil_div(minimum(self.parts - first_part, _SECTION), _COLUMNS)

        def in_other_sections(other: Val) -> list[Val]:
            other = select(other < first_part, other, other + _SECTION)
            size = self._size(other)
            shares, is_before = self._shares(size, fair_keys), other < first_part
            before_decoding = is_before | size.is_prefill
            return [
                *self._counts(size, shares, is_before & size.is_prefill),
                *self._counts(size, shares, before_decoding),
            ]

        outside = _sum_over_parts(ceil_div(self.parts, _COLUMNS) - own_steps, 2 * _COUNTS, in_other_sections)

        def plan_block(lap: Val) -> list[Val]:
            first = first_part + (first_block + lap * self.planners_per_section) * _ROWS
            part = row_numbers(_ROWS) + first
            size = self._size(part)
            shares = self._shares(size, fair_keys)
            priority = self._priority(part, size, shares)

            def in_own_section(other: Val) -> list[Val]:
                other = other + first_part
                its_size = self._size(other)
                its_shares = self._shares(its_size, fair_keys)
                its_priority = self._priority(other, its_size, its_shares)
                is_earlier = (its_priority > priority) | (compare("eq", its_priority, priority) & (other < part))
                return self._counts(its_size, its_shares, is_earlier)

            parts = zip(_sum_over_parts(own_steps, _COUNTS, in_own_section), outside, outside[_COUNTS:], strict=False)
            totals = [own + select(size.is_prefill, prefill, decoding) for own, prefill, decoding in parts]
            # Offsets that fall could give more than the bounds allow.
            bounds = [self.parts, self.most_slots, self.most_states, self.most_merge_tiles, self.most_slots]
            rank, slots, states, merged, prefill_slots = (
                cast(elementwise("arith.minnumf", total, _as_float(bound)), i32)
                for total, bound in zip(totals, bounds, strict=True)
            )
            heads = self.space.heads
            values = part, shares, slots * heads, states, merged, prefill_slots * heads
            for field, value in zip(_Field, values, strict=True):
                access = Access([field.value, rank], live=minimum(self.parts + 1 - first, _ROWS))
                access.store(broadcast(value, [_ROWS]), table)
            return []

        blocks = ceil_div(minimum(self.parts + 1 - first_part, _SECTION), _ROWS)
        loop(0, ceil_div(maximum(blocks - first_block, 0), self.planners_per_section), [], plan_block)

    def _size(self, number: Val) -> _Size:
        part = packed_part(self.space, number)
        queries = value_of(part.queries.length)
        tiles = value_of(self.space.query_cut.count(queries))
        return _Size(queries, tiles, value_of(self._keys_seen(part)), queries > self.few_queries)

    def _keys_seen(self, part: Part) -> Int:
        return minimum(part.keys_to_fold(self.space), self.most_keys)

    def _fair_keys(self) -> _FairKeys:
        def work(part: Val) -> list[Val]:
            size = self._size(part)
            keys = cast(size.tiles, f32) * cast(size.keys, f32)
            return [keys, select(size.is_prefill, keys, 0.0)]

        totals = _sum_over_parts(ceil_div(self.parts, _COLUMNS), 2, work)
        return _FairKeys(*(total * (_as_float(self.space.heads) / self.workers) for total in totals))

    def _shares(self, size: _Size, fair: _FairKeys | None) -> Val:
        """A tile of a prompt has many states to merge. It is split only if it would end late, and within one wave."""
        if fair is None:
            return value_of(1)
        space, keys = self.space, cast(size.keys, f32)
        # Whole waves, since a few CTAs in a last one could not keep the memory busy.
        waves = clamp(cast(fair.of_all * (1 / long_share(space, rows=space.pack)), i32), 1, WAVES)
        for_decoding = keys / _largest(fair.of_all / _as_float(waves), MIN_TILES_PER_SHARE * space.block_n)
        in_one_wave = keys / _largest(fair.of_prefill, _LEAST_PREFILL_SHARE)
        fair_shares = keys / _largest(fair.of_all, 1.0)
        in_time = _largest(fair_shares, fair_shares * (1 / _TOLERATED_LENGTH) + 1.0)
        for_prefill = elementwise("arith.minnumf", in_one_wave, in_time)
        shares = cast(select(size.is_prefill, for_prefill, for_decoding), i32)
        useful = (most_segments if space.segment else shares_worth_merging)(space, size.keys)
        return value_of(clamp(minimum(shares, useful), 1, self.max_shares))

    def _counts(self, size: _Size, shares: Val, is_earlier: Val) -> list[Val]:
        """What some parts add to another's rank, and to its fields from `FIRST_WORK_TILE` on. Slots are of one head."""
        slots = size.tiles * shares
        merged = select(shares > 1, size.queries, 0)
        if_earlier: list[Int] = [1, slots, merged * shares, self.merge_cut.count(merged, shares)]
        return [*(select(is_earlier, count, 0) for count in if_earlier), select(size.is_prefill, slots, 0)]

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
        rank = self._rank_of(_Field.FIRST_WORK_TILE, place)
        part, shares = packed_part(space, self._read(_Field.PART, rank)), self._read(_Field.SHARES, rank)
        slots = maximum(space.query_cut.count(part.queries.length) * shares, 1)
        within = clamp(place - self._read(_Field.FIRST_WORK_TILE, rank), 0, slots * space.heads - 1)
        # A late chunk's tiles cost about the same. Head by head, their keys stay cached while decoding streams by.
        keys = value_of(self._keys_seen(part))
        section_heads = select(keys // 2 >= part.queries.length, 1, heads_per_section(space, slots, keys))
        # Decoding reads each key once, and a page's heads lie side by side in memory.
        section_heads = select(value_of(part.queries.length) <= self.few_queries, space.heads, section_heads)
        head, slot = head_and_tile(space, section_heads, value_of(within), slots)
        tile = slot // shares
        share = slot - tile * shares
        first_state = self._read(_Field.FIRST_STATE, rank) + share * part.queries.length
        # The work tiles past the last have no tile of their own, and borrow an empty one.
        own_tile = value_of(minimum(part.first_slot + tile, space.query_tiles - 1))
        return item_at(space, head, own_tile, part), Share(share, shares, first_state)

    def _count_work_tiles(self) -> Val:
        return load_item_count(Access([_Field.FIRST_WORK_TILE.value, self.parts]), self.table)

    def _interleaved(self, number: Val) -> Val:
        """Prefill waits for the tensor cores and decoding for memory, so decoding tiles go evenly among the others.

        A wave of them is left for the end, where the workers become free one by one. So are any that would make a long
        tile of prefill start late.
        """
        prefill = self._read(_Field.PREFILL_WORK_TILES, 0)
        decoding = self._count_work_tiles() - prefill
        later_prefill = maximum(prefill - self.workers, 0)
        mixed_in = value_of(clamp(decoding - self.workers, 0, _MOST_DECODING_PER_PREFILL * later_prefill))

        def mixed_in_before(place: Val) -> Val:
            both = value_of(maximum(prefill + mixed_in, 1))
            return cast(cast(place, i64) * cast(mixed_in, i64) // cast(both, i64), i32)

        earlier = mixed_in_before(number)
        mixed = select(mixed_in_before(number + 1) > earlier, prefill + earlier, number - earlier)
        return select(number < prefill + mixed_in, mixed, number)

    def count_merge_tiles(self) -> Val:
        return self._read(_Field.FIRST_MERGED, self.parts)

    def merge_tile(self, number: Val) -> MergeTile:
        rank = self._rank_of(_Field.FIRST_MERGED, number)
        return MergeTile(
            number - self._read(_Field.FIRST_MERGED, rank),
            packed_part(self.space, self._read(_Field.PART, rank)).queries,
            self._read(_Field.SHARES, rank),
            self._read(_Field.FIRST_STATE, rank),
        )


def _sum_over_parts(steps: Int, count: int, terms: Callable[[Val], list[Val]]) -> list[Val]:
    """Numbers past the last part stand for parts with no queries."""

    def add(step: Val, *sums: Val) -> list[Val]:
        tiles = terms(column_numbers(_COLUMNS) + step * _COLUMNS)
        totals = [reduce_rows("add", broadcast(cast(tile, f32), [_ROWS, _COLUMNS])) for tile in tiles]
        return [before + total for before, total in zip(sums, totals, strict=True)]

    return loop(0, steps, [broadcast(constant(0, f32), [_ROWS])] * count, add)


def _as_float(number: Int) -> Val:
    return cast(value_of(number), f32)


def _largest(first: Val, *others: Val | float) -> Val:
    for other in others:
        first = elementwise("arith.maxnumf", first, other)
    return first
