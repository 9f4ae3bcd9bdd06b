"""attn.matmul_add. A tile that has its rows in the lanes is already transposed, so nothing needs turning."""

from contextlib import nullcontext
from functools import partial
from math import prod

from iree.compiler import ir

from attn_dialect.attn.backward import MatmulAddOp
from attn_dialect.types import tile_shape
from attn_passes.backends.cpu import amx, memory, pieces
from attn_passes.backends.cpu.memory import Rows
from attn_passes.backends.cpu.operands import kept
from attn_passes.backends.cpu.scratch import COLUMNS, ROWS, Point, Tile
from attn_passes.backends.cpu.values import Values
from attn_passes.backends.cpu.vectors import (
    Index,
    add,
    apply,
    chunks,
    f32,
    first_lanes,
    fold,
    repeat,
    select,
    splat,
    wide,
)
from attn_passes.backends.emit import Word, loop, when

_HEIGHTS = (6, 4, 1)
"""Of a block of accumulators. Each takes the rows that those before it leave."""


def matmul_add(values: Values, op: MatmulAddOp, loaded: Rows | None) -> None:
    """`loaded` is the second tile where it lies in its tensor."""
    if loaded is None:
        raise ValueError("needs its second tile to come straight from an attn.load")
    lhs, lanes = kept(values, op.ins[0]), values.cpu.lanes
    target = memory.locate(values, op, op.into, op.shape, op.shape[ROWS])
    terms = values.clamped(op.terms, lhs.shape[ROWS])
    is_in_blocks = lhs.shape[ROWS] % pieces.SPAN == 0 and op.shape[COLUMNS] % lanes == 0
    if is_in_blocks and amx.can_read(values, loaded):
        return _on_amx(values, op, lhs, loaded, terms, target)
    rhs = _widened(values, op, loaded)
    vectors = max(prod(values.cpu.block) // _HEIGHTS[0], 2)

    def block(height: int, left: Word, count: int, top: Word) -> list[ir.Value]:
        parts = [(left + start, min(count - start, lanes)) for start in range(0, count, lanes)]
        for row in range(height):
            target.prefetch(top + row, left, count)

        def step(term: Word, *sums: ir.Value) -> list[ir.Value]:
            row = [rhs.read(Point(term, column, COLUMNS, used)) for column, used in parts]
            factors = [splat(lhs.scalar(term, top + i), lanes) for i in range(height)]
            pairs = [(factor, vector) for factor in factors for vector in row]
            return [apply("math.fma", *pair, total) for pair, total in zip(pairs, sums, strict=True)]

        sums = iter(fold(terms, values.zero_accumulators(height * len(parts)), step))
        for address in [target.address(top + i) for i in range(height)]:
            for column, used in parts:
                target.write(address, column, used, add(target.read(address, column, used), next(sums)))
        return []

    def panel(left: Word, count: int) -> None:
        done, live = wide(0), wide(target.live)
        for height in _HEIGHTS:
            if height * vectors <= prod(values.cpu.block):
                end = done + (live - done) // height * height
                loop(done, end, [], partial(block, height, left, count), wide(height))
                done = end

    chunks(op.shape[COLUMNS], vectors * lanes, panel)


def _on_amx(values: Values, op: MatmulAddOp, lhs: Tile, rhs: Rows, terms: Index, target: Rows) -> None:
    """It finds the product transposed: the lanes then run along the destination's rows."""
    scratch, lanes, count = values.scratch, values.cpu.lanes, pieces.COUNTS[rhs.element]

    def of_rhs(column: Word, term: Word) -> ir.Value:
        return select(splat((term < wide(terms)).value, lanes), rhs.read(rhs.address(term), column, lanes), 0.0)

    def of_lhs(term: Word, row: Word) -> ir.Value:
        return select(first_lanes(wide(terms) - term, lanes), lhs.rows_from(term, row), 0.0)

    def add_to_target(point: Point, total: ir.Value) -> None:
        address = target.address(point.column)
        target.write(address, point.row, lanes, add(target.read(address, point.row, lanes), total))

    is_first_step = values.is_first_use(op, op.ins[1]) and values.is_first_use(op, op.terms)
    firsts = pieces.of_first(scratch, rhs.shape[::-1], rhs.shape[COLUMNS], of_rhs, count, is_first_step)
    repeat(target.live, target.prefetch)
    seconds = pieces.of_second(scratch, lhs.shape, terms, of_lhs, count)
    shape = rhs.shape[COLUMNS], target.live
    amx.multiply(scratch, firsts, seconds, shape, lambda _: pieces.pairs_for(terms), add_to_target)


def _widened(values: Values, op: MatmulAddOp, loaded: Rows) -> Tile:
    """Once in a loop that does not change it. A spare vector in each row spreads a panel over the cache's sets."""
    rows, columns = tile_shape(op.ins[1].type)
    copy = values.scratch.tile((rows, columns + values.cpu.lanes), f32(), COLUMNS)
    is_first_step = values.is_first_use(op, op.ins[1])
    with when(is_first_step) if is_first_step else nullcontext():
        values.sweep((rows, columns), rows, loaded.source, copy)
    return copy
