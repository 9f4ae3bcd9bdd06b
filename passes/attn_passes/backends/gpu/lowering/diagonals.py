"""Positions that depend only on column − row, as those of `table[q_idx - kv_idx + n]` or of its buckets do.

A thread's registers on one diagonal then share an address.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple

from iree.compiler import ir
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Attribute, Operation, SSAValue

from attn_dialect.attn.tiles import BroadcastOp, GatherOp, IotaOp
from attn_dialect.base import name_of
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends.elementwise import is_elementwise
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.emitter import Emitter
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.build.values import INT_PREDICATES

Slot = tuple[int, int]
"""A register's row and column in a `Tile`."""


class _Slope(NamedTuple):
    """Of a sum of row numbers, column numbers and scalars."""

    down: int = 0
    across: int = 0


class Run(NamedTuple):
    steps: list[int]
    """For each diagonal, how far its element lies from the first one's."""
    is_broken: Word
    """A clamp or a negative index falls among this thread's diagonals, so the steps do not hold."""


class _Motions:
    """How each tile of a kernel changes from row to row and from column to column."""

    def __init__(self, kernel: KernelOp) -> None:
        self._slopes: dict[SSAValue, _Slope] = {}
        self._diagonal: set[SSAValue] = set()
        for op in kernel.body.walk():
            if isinstance(op, IotaOp | BroadcastOp | GatherOp) or is_elementwise(op):
                self._visit(op)

    def slope(self, value: SSAValue) -> _Slope | None:
        return self._slopes.get(value) if shape_of(value.type) else _Slope()

    def is_uniform(self, value: SSAValue) -> bool:
        return self.slope(value) == _Slope()

    def is_diagonal(self, value: SSAValue) -> bool:
        slope = self.slope(value)
        return value in self._diagonal if slope is None else slope.down == -slope.across

    def _visit(self, op: Operation) -> None:
        operands = op.at if isinstance(op, GatherOp) else op.operands
        slopes = [slope for slope in map(self.slope, operands) if slope is not None]
        sign = {"arith.addi": 1, "arith.subi": -1}.get(name_of(op))
        if isinstance(op, IotaOp):
            rows, columns = tile_shape(op.result.type)
            self._slopes[op.result] = _Slope(int(rows > 1), int(columns > 1))
        elif isinstance(op, BroadcastOp) and slopes:
            self._slopes[op.result] = slopes[0]
        elif sign and len(slopes) == 2:
            self._slopes[op.results[0]] = _Slope(*(a + sign * b for a, b in zip(*slopes, strict=True)))
        elif all(map(self.is_uniform, operands)):
            self._slopes.update(dict.fromkeys(op.results, _Slope()))
        elif all(map(self.is_diagonal, operands)):
            self._diagonal.update(op.results)


_motions_of = lru_cache(maxsize=1)(_Motions)
"""Each gather asks, and a kernel no longer changes once it is being lowered."""


@dataclass(frozen=True)
class Diagonals:
    motions: _Motions
    distances: list[int]
    """Column − row of the thread's diagonals, counted from its first register's, in rising order."""
    slots: list[list[Slot]]
    """On each of them."""

    @staticmethod
    def of(emitter: Emitter, positions: Sequence[SSAValue], tile: Attribute) -> "Diagonals | None":
        rows, columns = tile_shape(tile)
        if not any(min(tile_shape(position.type)) > 1 for position in positions):
            return None
        if not all(map((motions := _motions_of(emitter.kernel)).is_diagonal, positions)):
            return None
        thread, slots = emitter.thread_of(tile), dict[int, list[Slot]]()
        layout = thread.layout
        if layout.is_padded(rows) or layout.may_pass(layout.column_offsets(columns)[-1], columns):
            return None  # Padding repeats the last row or column, so its positions are off their diagonals.
        for i, row in enumerate(thread.row_offsets(rows)):
            for j, column in enumerate(layout.column_offsets(columns)):
                slots.setdefault(column - row, []).append((i, j))
        return Diagonals(motions, sorted(slots), [slots[distance] for distance in sorted(slots)])

    def spread(self, elements: Sequence[ir.Value]) -> Tile:
        """From an element for each diagonal."""
        at = {slot: element for slots, element in zip(self.slots, elements, strict=True) for slot in slots}
        last_row, last_column = max(at)
        return Tile.build(last_row + 1, last_column + 1, lambda row, column: at[row, column])

    def run(self, emitter: Emitter, positions: Sequence[SSAValue]) -> Run | None:
        """If only the last position varies, as a sum that is shifted, clamped, or counted from the end if negative."""
        *outer, position = positions
        faults: list[Word] = []

        def at_ends(value: SSAValue) -> list[Word]:
            return [Word(emitter.tiles[value].at(*self.slots[end][0])) for end in (0, -1)]

        # What holds at both ends of a straight line holds between them.
        while (slope := self.motions.slope(position)) is None:
            op = position.owner
            if not isinstance(op, Operation) or (inner := self._shifted_or_clamped(op)) is None:
                return None
            (first, last), (inner_first, inner_last) = at_ends(position), at_ends(inner)
            faults.append((last - first).compare("ne", inner_last - inner_first))
            position = inner
        if not faults or not all(map(self.motions.is_uniform, outer)):
            return None
        steps = [(distance - self.distances[0]) * slope.across for distance in self.distances]
        return Run(steps, reduce(Word.__or__, faults))

    def _shifted_or_clamped(self, op: Operation) -> SSAValue | None:
        """The operand, if the op keeps every distance in a range whose length it keeps."""
        varying = [operand for operand in op.operands if not self.motions.is_uniform(operand)]
        if name_of(op) in ("arith.addi", "arith.minsi", "arith.maxsi") and len(varying) == 1:
            return varying[0]
        if name_of(op) != "arith.select":
            return None
        test, shift, inner = op.operands[0].owner, op.operands[1].owner, op.operands[2]

        def is_of_inner(step: object, name: str) -> bool:
            is_named = isinstance(step, Operation) and name_of(step) == name
            return is_named and step.operands[0] is inner and self.motions.is_uniform(step.operands[1])  # type: ignore[attr-defined]

        if not is_of_inner(test, "arith.cmpi") or not is_of_inner(shift, "arith.addi"):
            return None
        return inner if test.properties["predicate"] == IntegerAttr(INT_PREDICATES["lt"], i64) else None  # type: ignore[union-attr]
