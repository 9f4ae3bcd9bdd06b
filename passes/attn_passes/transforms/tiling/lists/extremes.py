"""The grid that finds the least and greatest of values such as `doc[q]` in each block of queries or keys."""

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
from attn_passes.transforms.tiling.items import flatten, unflatten
from attn_passes.transforms.tiling.lists.dependence import Dependence
from attn_passes.transforms.tiling.lists.intervals import Interval, hull

_BLOCKS_PER_ITEM = 4
_BLOCK = -1
"""Stands for the dimension that counts blocks."""
_DIGIT_BITS = 22
"""An f32 holds a digit exactly, and three of them make an i64."""


@dataclass
class _Side:
    """The queries or the keys. Its table has a row for each block, holding each value's least and greatest."""

    values: list[SSAValue]
    dim: int | None
    length: Int
    pack: int
    tile: int
    """Positions in a tile."""
    tiles: Int
    """In a block."""
    lead: Int
    """Positions that the first block lacks."""
    counts: dict[int, Int]
    """How many rows of the table lie along each dimension."""

    @property
    def rows(self) -> Int:
        return math.prod(self.counts.values())  # type: ignore[arg-type]


class Extremes:
    def __init__(self, dependence: Dependence, tiles_per_cell: Int) -> None:
        self.dependence, self.space, self.sides = dependence, (space := dependence.space), []
        query_lead = space.lead(space.query_count)
        for along, dim, length, pack, tile, tiles, lead in (
            (dependence.row_dims, space.query, space.query_count, space.pack, space.block_queries, 1, query_lead),
            (dependence.column_dims, space.key, space.key_count, 1, space.block_n, tiles_per_cell, 0),
        ):
            if values := dependence.worth_evaluating(along):
                counts = {it: count for it, count in space.steps.items() if it in dependence.dims_of(*values)}
                counts[_BLOCK] = ceil_div(length, tile * tiles)
                self.sides.append(_Side(values, dim, length, pack, tile, tiles, lead, counts))
        self.tables = self._build_grid() if self.sides else ()

    def look_up(self, digits: Mapping[int, Int], first_query: Int, first_key: Int) -> dict[SSAValue, Interval]:
        """The bounds in the blocks that hold these positions. `digits` counts items along the other dimensions."""
        found = {}
        for side, table in zip(self.sides, self.tables, strict=True):
            first = first_key if side.dim == self.space.key else first_query
            row = flatten({**digits, _BLOCK: value_of(first + side.lead) // (side.tile * side.tiles)}, side.counts)
            for number, value in enumerate(side.values):
                ends = [_from_ordered(read(table, [row, 2 * number + end]), value.type) for end in (0, 1)]
                # A NaN sorts to one end; the hull spreads it to both.
                found[value] = hull(ends) if is_float(value.type) else Interval(*ends)
        return found

    def _build_grid(self) -> Sequence[SSAValue]:
        def body(item: Val, *tables: SSAValue) -> None:
            first = item * _BLOCKS_PER_ITEM
            for side, table in zip(self.sides, tables, strict=True):
                live = clamp(side.rows - first, 0, _BLOCKS_PER_ITEM)
                digits = unflatten(minimum(row_numbers(_BLOCKS_PER_ITEM) + first, side.rows - 1), side.counts)
                for column, end in enumerate(self._in_blocks(side, digits)):
                    Access([first, column], rows=[0], live=live).store(end, table)

        items = ceil_div(maximum(*(side.rows for side in self.sides)), _BLOCKS_PER_ITEM)
        # With no scores, the arrays that the region reads may be empty too.
        items = items * minimum(self.space.item_count, self.space.query_count, self.space.key_count, 1)
        return grid(
            items, [empty([side.rows, 2 * len(side.values)], i64) for side in self.sides], Tuning(), body
        ).results

    def _in_blocks(self, side: _Side, digits: Mapping[int, Int]) -> list[Val]:
        """Each value's least and then its greatest, in the block of each row."""
        shape, group = (_BLOCKS_PER_ITEM, side.tile * side.pack), self.space.group

        def in_tile(tile: Int) -> list[Val]:
            """Flipping every bit reverses the order, so the least is found as a greatest."""
            column, at = column_numbers(shape[1]), dict(digits)
            if side.dim is not None:
                first = (digits[_BLOCK] * side.tiles + tile) * side.tile - side.lead
                at[side.dim] = clamp(column // side.pack + first, 0, side.length - 1)
            if group is not None and group in digits:
                at[group] = column % side.pack + digits[group] * self.space.pack
            numbers = [broadcast(_ordered(value), shape) for value in self._evaluate(side.values, at)]
            return [it for number in numbers for it in (number ^ -1, number)]

        def widen(tile: Val, *greatest: Val) -> list[Val]:
            return [value_of(maximum(*pair)) for pair in zip(greatest, in_tile(tile), strict=True)]

        ends = list(map(_row_maximum, loop(1, side.tiles, in_tile(0), widen)))
        return [end if place % 2 else end ^ -1 for place, end in enumerate(ends)]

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


def _ordered(value: Val) -> Val:
    """An i32 or i64 that sorts as the value does."""
    if is_float(value.type):
        wide = cast(value, f64 if value.element == f64 else f32)
        return _negatives_reversed(elementwise("arith.bitcast", wide, to=IntegerType(bits_of(wide.type))))
    return cast(value, i32 if bits_of(value.type) <= 32 else i64)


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
