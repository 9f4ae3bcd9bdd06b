"""Lists of the key tiles that a `visible` region may show, which grids work out ahead of the attention's own.

Keys are cut into cells: one tile each, or more where a list would otherwise be too long. After `extremes.py`, one grid
classifies the cells, eight to an item, and another gathers those that are not hidden into the lists. A list is

    first step, last step + 1, entry...          entry = 2 · (cell - the band's first cell) + whether it is partial

where step s of the key loop takes tile s % tiles_per_cell of entry s / tiles_per_cell.
"""

import math
from copy import copy
from dataclasses import replace

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from attn_dialect.config import Tuning
from attn_dialect.regions import DimensionOp, IndexOp
from attn_passes.build.control import branch, loop
from attn_passes.build.lifting import lifted
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import (
    INDEX,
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
from attn_passes.tiling.dependence import Dependence
from attn_passes.tiling.extremes import Extremes
from attn_passes.tiling.intervals import Interval, bound
from attn_passes.tiling.items import Item, flatten, locate
from attn_passes.tiling.keys import BandWalk, KeyTile
from attn_passes.tiling.space import Space

MAX_CELLS = 1024
"""Bounds a list, so that memory and time for all of them stay linear in the length."""
_CELLS_PER_WORD = 8
"""A word has a bit for each cell that may be visible, then a bit for each that is partial."""
_HEADER = 2


def lists_for(space: Space) -> "TileLists | None":
    return TileLists(space) if space.op.regions[1].blocks and len(space.roles.k2) == 1 else None


def walk_for(space: Space, item: Item, lists: "TileLists | None") -> BandWalk:
    return BandWalk(space, item) if lists is None else ListWalk(space, item, lists)


class TileLists:
    """Builds the grids at the insertion point."""

    def __init__(self, space: Space) -> None:
        self.dependence = Dependence(space)
        # One list serves all the items that differ only in dimensions that neither the region nor the lengths use.
        lengths = space.operands.get("key_lengths")
        used = self.dependence.dims_of(self.dependence.result) | set(lengths.dims if lengths else ())
        self.space = shared = copy(space)
        shared.steps = {dim: count if dim in used else 1 for dim, count in space.steps.items()}
        shared.heads = math.prod(shared.steps.values())  # type: ignore[arg-type]
        shared.item_count = shared.heads * space.query_tiles * minimum(space.heads, 1)

        tiles = ceil_div(space.widest_key_range(), space.block_n)
        self.tiles_per_cell = _next_power_of_two(maximum(ceil_div(tiles, MAX_CELLS), 1))
        # A band's keys may start within a cell, and so reach into one more.
        cells = ceil_div(tiles, self.tiles_per_cell) + int(space.op.get_band().left is not None)
        self.words = maximum(ceil_div(cells, _CELLS_PER_WORD), 1)
        self.extremes = Extremes(self.dependence, self.tiles_per_cell)
        count, rows = shared.item_count * self.words, shared.item_count
        [self.classes] = grid(count, [empty([rows, self.words], i32)], Tuning(), self._classify).results
        lists = empty([rows, self.words * _CELLS_PER_WORD + _HEADER], i32)
        [self.lists] = grid(count, [lists], Tuning(), self._gather).results

    def digits(self, item: Item) -> dict[int, Int]:
        return {dim: item.at[dim] // (self.space.pack if dim == self.space.group else 1) for dim in self.space.steps}

    def row(self, item: Item) -> Int:
        return flatten(self.digits(item), self.space.steps) * self.space.query_tiles + item.slot

    def _locate(self, number: Val) -> tuple["_Cells", Val]:
        return _Cells(self, locate(self.space, 1, number // self.words)), number % self.words

    def _classify(self, number: Val, classes: SSAValue) -> None:
        cells, word = self._locate(number)

        def add_cell(place: Val, bits: Val) -> list[Val]:
            is_whole, is_visible = self._bounds(cells.item, *cells.keys_of(word * _CELLS_PER_WORD + place))
            own = select(is_whole, 1, select(is_visible, 1 + 2**_CELLS_PER_WORD, 0))
            return [bits | elementwise("arith.shli", own, place)]

        [bits] = loop(0, clamp(cells.count - word * _CELLS_PER_WORD, 0, _CELLS_PER_WORD), [value_of(0)], add_cell)
        Access([cells.row, word]).store(bits, classes)

    def _bounds(self, item: Item, first_key: Int, last_key: Int) -> Interval:
        """The region's least and greatest answer, for the item's rows and these keys."""
        space, dependence = self.space, self.dependence
        lasts = {space.query: item.first_query + item.live_queries - 1, space.key: last_key}
        if space.group is not None and space.pack > 1:
            lasts[space.group] = item.at[space.group] + (space.pack - 1)
        exact = self.extremes.look_up(self.digits(item), item.first_query, first_key)
        known: dict[SSAValue, Interval] = {}

        def interval(value: SSAValue) -> Interval:
            return exact.get(value) or known.get(value) or _point(Val(value))

        for op in dependence.ops:
            operands = list(map(interval, op.operands))
            if isinstance(op, DimensionOp):
                dim = op.dim.value.data
                first = item.extent(space, dim) if not isinstance(op, IndexOp) else item.at.get(dim, first_key)
                ends = [cast(value_of(end), INDEX) for end in (first, lasts.get(dim, first))]
                results = [Interval(*ends) if dependence.varies(op.result) else _point(ends[0])]
            elif any(map(dependence.varies, op.operands)):
                results = bound(op, operands)
            else:
                results = list(map(_point, lifted(op, [operand.low for operand in operands])))
            known.update(zip(op.results, results, strict=True))
        return interval(dependence.result)

    def _gather(self, number: Val, lists: SSAValue) -> None:
        cells, word = self._locate(number)

        def word_at(place: Int) -> Val:
            return Access([cells.row, place]).load(self.classes)

        def visible_in(bits: Val) -> Val:
            return elementwise("math.ctpop", bits & (2**_CELLS_PER_WORD - 1))

        def add_entry(place: Val, left: Val) -> list[Val]:
            cell = elementwise("math.cttz", left)
            entry = (word * _CELLS_PER_WORD + cell) * 2 + _bit(bits, cell + _CELLS_PER_WORD)
            Access([cells.row, place + _HEADER]).store(entry, lists)
            return [left & (left - 1)]

        def write_header() -> list[Val]:
            # The first and the last cell may have tiles outside the band.
            before, after = cells.tiles_outside()
            start = before * _bit(word_at(0), 0)
            stop = (earlier + visible_in(bits)) * self.tiles_per_cell - after * _bit(bits, last % _CELLS_PER_WORD)
            for place, step in enumerate((start, stop)):
                Access([cells.row, place]).store(step, lists)
            return []

        bits, last = word_at(word), value_of(maximum(cells.count - 1, 0))
        is_last = compare("eq", word, last // _CELLS_PER_WORD)
        words_before = select(is_last | (bits > 0), word, 0)
        [earlier] = loop(0, words_before, [value_of(0)], lambda place, total: [total + visible_in(word_at(place))])
        loop(earlier, earlier + visible_in(bits), [bits], add_entry)
        branch(is_last, write_header)


class _Cells:
    """The cells that hold the keys which the band shows to an item."""

    def __init__(self, lists: TileLists, item: Item) -> None:
        self.item, self.row, self.band = item, lists.row(item), BandWalk(lists.space, item)
        self.block, self.size = lists.space.block_n, lists.tiles_per_cell * lists.space.block_n
        self.begin, self.end = value_of(self.band.begin), value_of(self.band.end)
        self.origin = self.begin - self.begin % self.size
        self.count = select(self.end > self.begin, ceil_div(self.end - self.origin, self.size), 0)

    def keys_of(self, cell: Val) -> tuple[Int, Int]:
        """The first and the last."""
        first = self.origin + cell * self.size
        return maximum(first, self.begin), minimum(first + self.size, self.end) - 1

    def tiles_outside(self) -> tuple[Val, Val]:
        return (self.begin - self.origin) // self.block, (self.origin + self.count * self.size - self.end) // self.block


class ListWalk(BandWalk):
    """Walks an item's list. Its tiles start at multiples of their size, but for the first, which the band may cut."""

    knows_whole_tiles = True

    def __init__(self, space: Space, item: Item, lists: TileLists) -> None:
        super().__init__(space, item)
        self.lists, self.cells = lists, _Cells(lists, item)
        self.first_step, stop = (Access([self.cells.row, place]).load(lists.lists) for place in range(_HEADER))
        self.count = stop - self.first_step
        self.shift = elementwise("math.cttz", lists.tiles_per_cell)

    def tile(self, step: Val) -> KeyTile:
        step, block = step + self.first_step, self.space.block_n
        place = elementwise("arith.shrui", step, self.shift)
        entry = Access([self.cells.row, place + _HEADER]).load(self.lists.lists).named("entry")
        first = entry // 2 * self.cells.size + (step & (self.lists.tiles_per_cell - 1)) * block
        if self.band.left is None:
            tile = self.tile_from(first, {})
        else:
            first += self.cells.origin
            cut = maximum(first, self.begin)
            tile = self.tile_from(cut, {}, most=first + block - cut)
        partial = compare("ne", entry & 1, 0)
        return replace(tile, partial=partial if tile.partial is None else partial | tile.partial)


def _point(value: Val) -> Interval:
    return Interval(value, value)


def _bit(bits: Val, place: Int) -> Val:
    return elementwise("arith.shrui", bits, place) & 1


def _next_power_of_two(number: Int) -> Int:
    """In the few ops that a launch plan can do."""
    below = number - 1
    for shift in (1, 2, 4, 8, 16):
        below = below | below // 2**shift  # type: ignore[operator]
    return below + 1
