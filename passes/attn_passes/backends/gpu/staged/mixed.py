"""Kernels whose matmuls use instructions with different layouts.

The first matmul's layout is the kernel's own. Another's result stays in its layout through elementwise ops, loops and
branches, so that an accumulator never moves. Whatever meets such a tile is shuffled into that layout for the one op.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from iree.compiler import ir
from xdsl.ir import Operation, SSAValue

from attn_dialect.base import name_of
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends.elementwise import is_elementwise
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.entry import Entry
from attn_passes.backends.gpu.lanes import Lanes
from attn_passes.backends.gpu.layouts import MatrixLayout
from attn_passes.backends.gpu.matmuls import sole_matmul_of
from attn_passes.backends.gpu.staged.plan import Plan
from attn_passes.backends.gpu.staged.program import StagedProgram
from attn_passes.backends.gpu.staged.unit import Unit
from attn_passes.backends.gpu.tiles import MatrixOperand, Tile


class MixedProgram(StagedProgram):
    def __init__(self, entry: Entry, plan: Plan, unit: Unit) -> None:
        super().__init__(entry, plan, unit)
        self.own = self.layout
        made = [*plan.held.items(), *((op.result, product) for op, product in plan.products.items())]
        self.foreign: dict[SSAValue, Lanes] = {
            value: it.instruction.lanes for value, it in made if it.instruction.lanes != self.own.lanes
        }
        flows = [flow for op in plan.grid.walk() for flow in _flows(op)]
        while found := {to: self.foreign[it] for it, to in flows if it in self.foreign and to not in self.foreign}:
            self.foreign |= found

    def emit(self, op: Operation) -> None:
        if op.regions or (op.results and op.results[0] in self.copiers):
            return super().emit(op)
        with self._viewed_in(self.foreign.get(op.results[0]) if op.results else None, op.operands):
            super().emit(op)

    def held(self, value: SSAValue, as_: SSAValue, op: Operation) -> Tile:
        matmul = sole_matmul_of(as_)
        with self._viewed_in(self.foreign.get(as_ if matmul is None else matmul.result), [value]):
            return super().held(value, as_, op)

    @contextmanager
    def _viewed_in(self, lanes: Lanes | None, values: Iterable[SSAValue]) -> Iterator[None]:
        self.layout = replace(self.own, lanes=lanes or self.own.lanes)
        tiles = {it: self.tiles[it] for it in values if shape_of(it.type) and it in self.tiles}
        for value, tile in tiles.items():
            source = replace(self.own, lanes=self.foreign.get(value, self.own.lanes))
            if source.lanes != self.layout.lanes and not isinstance(tile, MatrixOperand):
                self.tiles[value] = _shuffled(tile, tile_shape(value.type), source, self.layout)
        yield
        self.layout = self.own
        self.tiles |= tiles


def _flows(op: Operation) -> Iterator[tuple[SSAValue, SSAValue]]:
    """Pairs of values of which the second takes its layout from the first."""
    parent = op.parent_op()
    if is_elementwise(op):
        yield from ((operand, op.results[0]) for operand in op.operands)
    elif name_of(op) == "scf.yield" and parent is not None:
        yield from zip(op.operands, parent.results, strict=True)
    elif name_of(op) == "scf.for":
        for pair in zip(op.results, op.regions[0].block.args[1:], strict=True):
            yield from (pair, pair[::-1])


def _shuffled(tile: Tile, shape: tuple[int, int], source: MatrixLayout, target: MatrixLayout) -> Tile:
    isa, old, new = target.isa, source.lanes, target.lanes
    lines, rows = isa.warp // old.per_row, target.row_offsets(shape[0]) or [0]
    columns = target.column_offsets(shape[1]) if tile.shape[1] > 1 else [0]

    def origin(lane: Any, row_offset: int, column_offset: int) -> tuple[Any, Any]:
        """The lane that holds what this one needs, and the register, counted row after row."""
        row, column = new.row(lane) + row_offset, new.place(lane) * new.run * (len(columns) > 1) + column_offset
        slot = column // old.period * old.run + column % old.run
        return old.lane(row % lines, column // old.run % old.per_row), row // lines * stride + slot

    def element(row: int, column: int) -> ir.Value:
        lane, wanted = origin(target.thread % isa.warp, rows[row], columns[column])
        candidates = sorted({origin(it, rows[row], columns[column])[1] for it in range(isa.warp)})
        # A register that does not exist would hold padding.
        values = [tile.at(it // stride, min(it % stride, tile.shape[1] - 1)) for it in candidates]
        return _picked(wanted, candidates, [isa.shuffle(it, "idx", lane) for it in values])

    stride = shape[1] + new.period
    return Tile.build(len(rows), len(columns), element)


def _picked(key: Word, keys: Sequence[int], values: Sequence[ir.Value]) -> ir.Value:
    result = values[0]
    for candidate, value in zip(keys[1:], values[1:], strict=True):
        result = key.compare("eq", candidate).choose(value, result)
    return result
