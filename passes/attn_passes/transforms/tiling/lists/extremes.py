"""The grid that finds the least and greatest of values such as `doc[q]` in each tile of queries or keys."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import IntegerType, f32, f64, i1, i32, i64
from xdsl.ir import Attribute, SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.regions import DimensionOp, IndexOp
from attn_dialect.types import bits_of, is_float
from attn_passes.build.control import loop
from attn_passes.build.lifting import lifted
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, column_numbers, grid, read, reduce_rows, row_numbers
from attn_passes.build.values import (
    INDEX,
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
from attn_passes.transforms.tiling.cuts import Cut
from attn_passes.transforms.tiling.items import flatten, unflatten
from attn_passes.transforms.tiling.lists.dependence import Dependence
from attn_passes.transforms.tiling.lists.intervals import Interval, anything, hull

_ROWS_PER_ITEM = 4
_PART = -1
"""Stands for the dimension that counts tiles, and after them stretches of several tiles."""
_DIGIT_BITS = 22
"""An f32 holds a digit exactly, and three of them make an i64."""


@dataclass
class _Side:
    """The queries or the keys. Each row of its table holds each value's least and greatest in some tiles."""

    values: list[SSAValue]
    dim: int | None
    length: Int
    pack: int
    cut: Cut
    stretches: Sequence[Int]
    """The parts come in levels. Those of the first are single tiles, and these many make one of each later level."""
    others: dict[int, Int]
    """How many rows of the table lie along each other dimension."""

    @property
    def tiles(self) -> Int:
        return self.cut.count(self.length)

    def first_part(self, level: int) -> Int:
        return sum(ceil_div(self.tiles, size) for size in [1, *self.stretches][:level])

    def tiles_in(self, part: Val) -> tuple[Int, Int]:
        """The first, and how many."""
        first: Int = part
        count: Int = 1
        for level, size in enumerate(self.stretches, 1):
            number = part - self.first_part(level)
            first, count = select(number >= 0, number * size, first), select(number >= 0, size, count)
        return first, count

    @property
    def counts(self) -> dict[int, Int]:
        return {_PART: self.first_part(len(self.stretches) + 1)} | self.others

    @property
    def rows(self) -> Int:
        return math.prod(self.counts.values())  # type: ignore[arg-type]


class Extremes:
    def __init__(self, dependence: Dependence, stretches: Sequence[Int]) -> None:
        """`stretches` counts the tiles in each kind of stretch of keys that will be looked up, shortest first."""
        space = dependence.space
        self.dependence, self.space = dependence, space
        self.sides = []
        for along, dim, length, pack, cut, sizes in (
            (dependence.row_dims, space.query, space.query_count, space.pack, space.cut_of(space.query_count), ()),
            (dependence.column_dims, space.key, space.key_count, 1, space.key_cut, stretches),
        ):
            if values := dependence.worth_evaluating(along):
                others = {dim: count for dim, count in space.steps.items() if dim in dependence.dims_of(*values)}
                self.sides.append(_Side(values, dim, length, pack, cut, sizes, others))
        self.tables = self._build_grid() if self.sides else ()

    def look_up(
        self, digits: Mapping[int, Int], query_tile: Int, key_tile: Int, level: int
    ) -> dict[SSAValue, Interval]:
        """The bounds in a tile of queries, and in that level's part of the keys. `digits` has the other dimensions."""
        found = {}
        for side, table in zip(self.sides, self.tables, strict=True):
            part = key_tile // [1, *side.stretches][level] + side.first_part(level) if side.stretches else query_tile
            row = flatten({**digits, _PART: part}, side.counts)
            for number, value in enumerate(side.values):
                ends = [_from_ordered(read(table, [row, 2 * number + end]), value.type) for end in (0, 1)]
                # A NaN sorts to one end; the hull spreads it to both.
                found[value] = hull(ends) if is_float(value.type) else Interval(*ends)
        return found

    def _build_grid(self) -> Sequence[SSAValue]:
        def body(item: Val, *tables: SSAValue) -> None:
            first = item * _ROWS_PER_ITEM
            for side, table in zip(self.sides, tables, strict=True):
                live = clamp(side.rows - first, 0, _ROWS_PER_ITEM)
                for column, end in enumerate(self._in_rows(side, first)):
                    Access([first, column], rows=[0], live=live).store(end, table)

        items = ceil_div(maximum(*(side.rows for side in self.sides)), _ROWS_PER_ITEM)
        # With no scores, the arrays that the region reads may be empty too.
        items = items * minimum(self.space.item_count, self.space.query_count, self.space.key_count, 1)
        tables = [empty([side.rows, 2 * len(side.values)], i64) for side in self.sides]
        return grid(items, tables, Tuning(), body).results

    def _in_rows(self, side: _Side, first_row: Val) -> list[Val]:
        """Each value's least and then its greatest, for some rows of the table."""
        shape, group = (_ROWS_PER_ITEM, side.cut.tile * side.pack), self.space.group
        digits = unflatten(minimum(row_numbers(_ROWS_PER_ITEM) + first_row, side.rows - 1), side.counts)
        first_tile, tile_count = side.tiles_in(value_of(digits[_PART]))

        def in_tile(tile: Int) -> list[Val]:
            """Flipping every bit reverses the order, so the least is found as a greatest."""
            column, at = column_numbers(shape[1]), dict(digits)
            if side.dim is not None:
                first, size = side.cut.bounds(tile)
                at[side.dim] = clamp(minimum(column // side.pack, size - 1) + first, 0, side.length - 1)
            if group is not None and group in digits:
                at[group] = column % side.pack + digits[group] * self.space.pack
            numbers = [broadcast(_ordered(value), shape) for value in self._evaluate(side.values, at)]
            return [end for number in numbers for end in (number ^ -1, number)]

        def widen(step: Val, *greatest: Val) -> list[Val]:
            tile = minimum(step, tile_count - 1) + first_tile
            return [value_of(maximum(*pair)) for pair in zip(greatest, in_tile(tile), strict=True)]

        if side.stretches:
            last_part = unflatten(minimum(first_row + _ROWS_PER_ITEM, side.rows) - 1, side.counts)[_PART]
            types = [_ordered_type(value.type) for value in side.values for _ in range(2)]
            least = [broadcast(anything(type_).low, shape) for type_ in types]
            greatest = loop(0, side.tiles_in(value_of(last_part))[1], least, widen)
        else:
            greatest = in_tile(first_tile)
        return [end if place % 2 else end ^ -1 for place, end in enumerate(map(_row_maximum, greatest))]

    def _evaluate(self, wanted: Sequence[SSAValue], at: Mapping[int, Int]) -> list[Val]:
        """Ops that are not behind the wanted values come out unused, and are dropped later."""
        values: dict[SSAValue, Val] = {}
        for op in self.dependence.ops:
            if isinstance(op, DimensionOp):
                dim = op.dim.value.data
                results = [cast(value_of(at.get(dim, 0) if isinstance(op, IndexOp) else self.space.sizes[dim]), INDEX)]
            else:
                results = lifted(op, [values.get(operand, Val(operand)) for operand in op.operands])
            values.update(zip(op.results, results, strict=True))
        return [values[value] for value in wanted]


def _ordered_type(type_: Attribute) -> IntegerType:
    return i32 if bits_of(type_) <= 32 else i64


def _ordered(value: Val) -> Val:
    """An integer that sorts as the value does."""
    if is_float(value.type):
        wide = cast(value, f64 if value.element == f64 else f32)
        return _negatives_reversed(elementwise("arith.bitcast", wide, to=_ordered_type(wide.type)))
    return cast(value, _ordered_type(value.type))


def _from_ordered(number: Val, type_: Attribute) -> Val:
    if is_float(type_):
        bits = _negatives_reversed(cast(number, i64 if type_ == f64 else i32))
        number = elementwise("arith.bitcast", bits, to=f64 if type_ == f64 else f32)
    return cast(number, type_)


def _negatives_reversed(bits: Val) -> Val:
    return select(bits < 0, bits ^ (2 ** (bits_of(bits.type) - 1) - 1), bits)


def _row_maximum(numbers: Val) -> Val:
    """Exact, although tiles reduce in f32: it goes digit by digit, among the numbers that have tied so far."""
    shifts = range(0, bits_of(numbers.type), _DIGIT_BITS)[::-1]
    total, tied = value_of(0, i64), value_of(1, i1)
    for shift in shifts:
        digit = cast(elementwise("arith.shrsi", numbers, shift), i32)
        digit = select(tied, cast(digit if shift == shifts[0] else digit & (2**_DIGIT_BITS - 1), f32), -math.inf)
        best = reduce_rows("max", digit)
        total, tied = total * 2**_DIGIT_BITS + cast(cast(best, i32), i64), compare("eq", digit, best)
    return total
