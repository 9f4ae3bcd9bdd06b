"""The values of a kernel as it is being built: scalars in registers, tiles in scratch, and lazy tiles."""

import math
from collections.abc import Callable, Sequence
from functools import reduce

from iree.compiler import ir
from xdsl.ir import Operation, OpResult, SSAValue

from attn_dialect.attn.tiles import BroadcastOp, GatherOp, IotaOp, ReduceOp
from attn_dialect.base import OpError
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends.arguments import Buffer
from attn_passes.backends.cpu.gather import gather
from attn_passes.backends.cpu.numbers import compute
from attn_passes.backends.cpu.scratch import COLUMNS, ROWS, Point, Scratch, Tile
from attn_passes.backends.cpu.storage import Storage, is_tile
from attn_passes.backends.cpu.vectors import (
    Index,
    add,
    apply,
    chunks,
    compare,
    f32,
    first_lanes,
    folded,
    lane_numbers,
    least,
    repeat,
    select,
    splat,
    vector_of,
    wide,
)
from attn_passes.backends.emit import Word, constant, load
from attn_passes.targets.cpus import Cpu

Source = Callable[[Point], ir.Value]

_REDUCTIONS: dict[str, tuple[float, Callable[[ir.Value, ir.Value], ir.Value]]] = {
    "add": (0.0, add),
    # One instruction on x86, where arith.maxnumf takes three.
    "max": (-math.inf, lambda total, new: select(compare("gt", new, total), new, total)),
}
_CHAINS = 4
"""A loop that only reduces keeps this many totals, so that it does not wait for each step's result."""


class Values:
    def __init__(self, cpu: Cpu, storage: Storage, scratch: Scratch, buffers: dict[SSAValue, Buffer]) -> None:
        self.cpu, self.storage, self.scratch, self.buffers = cpu, storage, scratch, buffers
        self.scalars: dict[SSAValue, ir.Value] = {}
        self.tiles: dict[SSAValue, Tile] = {}
        self.is_first_step: dict[Operation, Word] = {}
        """For each loop."""
        self.splits_floats = False
        """The schedule's `bf16_split`."""

    def rows_needed(self, value: SSAValue) -> Index:
        rows, live = tile_shape(value.type)[ROWS], self.storage.live_rows
        # A value of one row may be broadcast to all.
        if live is None or live not in self.scalars or value in self.storage.needs_all_rows or rows == 1:
            return rows
        return self.clamped(live, rows)

    def clamped(self, count: SSAValue | None, most: int) -> Index:
        return most if count is None else wide(least(Word(self.scalars[count]), most)).apply("maxsi", 0)

    def is_first_use(self, op: Operation, value: SSAValue) -> Word | None:
        """Whether the op's loop is in its first step, if that loop does not change the value."""
        parent = op.parent_op()
        return None if parent is None or parent.is_ancestor(value.owner) else self.is_first_step.get(parent)

    def zero_accumulators(self, count: int) -> list[ir.Value]:
        """Each is its own value. Given one constant, LLVM may confine them all to 16 registers, and spill."""
        return [
            load(self.scratch.zero_row, vector_of(self.cpu.lanes, f32()), 1, volatile_="unit") for _ in range(count)
        ]

    def at(self, value: SSAValue, point: Point) -> ir.Value:
        if not is_tile(value):
            return splat(self.scalars[value], self.cpu.lanes)
        if value in self.tiles:
            return self.tiles[value].read(point)
        if not isinstance(value, OpResult) or not self.storage.knows(value):
            raise ValueError("uses a tensor from outside the grid as a tile: read it with attn.load")
        known: dict[SSAValue, ir.Value] = {}
        for step in self.storage.recipe(value):
            inputs = step.op.at if isinstance(step.op, GatherOp) else step.op.operands
            operands = [known[it] if it in known else self.at(it, point) for it in inputs]
            try:
                known[step] = self._compute(step, operands, point)
            except ValueError as error:
                raise OpError(step.op, str(error)) from None
        return known[value]

    def _compute(self, value: OpResult, operands: list[ir.Value], point: Point) -> ir.Value:
        op, lanes = value.op, self.cpu.lanes
        if isinstance(op, BroadcastOp):
            return operands[0]
        if isinstance(op, GatherOp):
            return gather(op, self.buffers[op.source], operands, point, lanes)
        if isinstance(op, IotaOp):
            axis = len(shape_of(value.type)) - 1
            if tile_shape(value.type)[axis] == 1:
                return splat(Word(0).value, lanes)
            first = splat(Word((point.row, point.column)[axis]).to(32).value, lanes)
            return apply("arith.addi", first, lane_numbers(lanes)) if axis == point.along else first
        result = compute(value, operands, self.cpu)
        return result if operands else splat(result, lanes)

    def assign(self, into: Tile, value: SSAValue, rows: Index) -> None:
        if self.tiles.get(value) is not into:
            self.sweep(into.shape, rows, lambda point: self.at(value, point), into)

    def sweep(
        self,
        shape: tuple[int, int],
        rows: Index,
        source: Source,
        into: Tile | None,
        reductions: Sequence[ReduceOp] = (),
    ) -> None:
        """One pass over the first `rows` of a tile, which writes it `into` memory, or reduces it, or both."""
        lanes, along = self.cpu.lanes, self.scratch.lane_axis(shape) if into is None else into.along
        kinds = [_REDUCTIONS[op.kind.data] for op in reductions]
        results = [self.scratch.tile_for(op.result.type) for op in reductions]
        width = 1 if along == ROWS else lanes
        chains = _CHAINS if into is None and shape[COLUMNS] >= 2 * _CHAINS * width else 1

        def row_of_vectors(row: Word) -> None:
            def step(start: Word, count: int, *carried: ir.Value) -> list[ir.Value]:
                totals = list(carried)
                for chain, offset in enumerate(range(0, count, width)):
                    used = wide(rows) - row if along == ROWS else min(count - offset, lanes)
                    point = Point(row, start + offset, along, used)
                    vector = source(point)
                    if into is not None:
                        into.write(point, vector)
                    for number, (neutral, combine) in enumerate(kinds):
                        is_ragged = isinstance(used, int) and used < lanes
                        new = select(first_lanes(used, lanes), vector, neutral) if is_ragged else vector
                        totals[number * chains + chain] = combine(totals[number * chains + chain], new)
                return totals

            initial = [splat(constant(neutral, f32()), lanes) for neutral, _ in kinds for _ in range(chains)]
            totals = chunks(shape[COLUMNS], chains * width, step, initial)
            for number, ((_, combine), result) in enumerate(zip(kinds, results, strict=True)):
                total = reduce(combine, totals[number * chains : (number + 1) * chains])
                result.write(Point(row, 0, along, 1), total if along == ROWS else folded(total, 1, combine))

        repeat(rows, row_of_vectors, lanes if along == ROWS else 1)
        self.tiles.update({op.result: result for op, result in zip(reductions, results, strict=True)})
