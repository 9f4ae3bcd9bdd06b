"""Finds the ops of `linalg` that are matmuls, however they are spelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.builtin import bf16, f16, f32
from xdsl.ir import Attribute, Operation, SSAValue

from attn_dialect.base import name_of
from attn_dialect.types import DYNAMIC, element_of, has_encoding, shape_of
from attn_passes.build.tensors import size_of
from attn_passes.build.values import Int
from attn_passes.transforms.fold.views import view_of
from attn_passes.transforms.recognise.elements import Loops

_LEAST_SIZE = 16
"""Of the columns and of the depth. A smaller matmul is mostly padding, and IREE fuses it with its neighbours."""


class Factor(NamedTuple):
    tensor: SSAValue
    loops: list[int | None]
    """For each axis. None is an axis of size 1."""


@dataclass(frozen=True)
class Contraction:
    """result[..., row, column] += lhs[..., row, depth] · rhs[..., column, depth], in the op's own numbers for loops."""

    op: Operation
    lhs: Factor
    rhs: Factor
    batch: list[int | None]
    row: int | None
    column: int | None
    depth: int | None

    @staticmethod
    def of(op: Operation) -> "Contraction | None":
        loops = Loops.of(op)
        if not loops or len(op.operands) != 3 or len(loops.maps[2]) < 2 or not adds_a_product(op):
            return None
        *batch, row, column = result = loops.maps[2]
        reduced = {loop for map_ in loops.maps for loop in map_} - {*result, None}
        if len(reduced) != 1 or None in result or any(len(set(map_)) < len(map_) for map_ in loops.maps):
            return None
        [depth] = reduced
        factors = [Factor(op.operands[number], list(loops.maps[number])) for number in (0, 1)]
        lhs, rhs = sorted(factors, key=lambda factor: column in factor.loops)
        if {row, column, depth} & set(lhs.loops) != {row, depth}:
            return None
        if {row, column, depth} & set(rhs.loops) != {column, depth}:
            return None
        lhs, rhs = _source(lhs, {depth}, {row, depth}), _source(rhs, {depth, column}, {column, depth})
        found = Contraction(op, lhs, rhs, batch, row, column, depth)
        return found if found._is_worth_tiling() else None

    def size(self, loop: int | None) -> Int:
        result = Factor(self.op.operands[2], [*self.batch, self.row, self.column])
        first = next(factor for factor in (self.lhs, self.rhs, result) if loop in factor.loops)
        return size_of(first.tensor, first.loops.index(loop))

    def static_size(self, loop: int | None) -> int:
        """Of the columns or the depth."""
        return shape_of(self.rhs.tensor.type)[self.rhs.loops.index(loop)]

    def has_dynamic_rows(self) -> bool:
        return shape_of(self.op.result_types[0])[-2] == DYNAMIC

    def _is_worth_tiling(self) -> bool:
        types = [self.lhs.tensor.type, self.rhs.tensor.type, self.op.result_types[0]]
        is_static = shape_of(types[0])[self.lhs.loops.index(self.depth)] != DYNAMIC
        return is_static and is_worth_tiling(types, self.static_size(self.column), self.static_size(self.depth))


def is_worth_tiling(types: Sequence[Attribute], columns: int, depth: int) -> bool:
    """`types` are those of the two factors and of the result."""
    elements = list(map(element_of, types))
    is_float = elements[0] == elements[1] and all(element in (f16, bf16, f32) for element in elements)
    is_plain = not any(has_encoding(type_) or 0 in shape_of(type_) for type_ in types)
    return is_float and is_plain and DYNAMIC not in (columns, depth) and min(columns, depth) >= _LEAST_SIZE


def adds_a_product(op: Operation) -> bool:
    """Whether its body is `sum + a * b`, but for changes of float type."""
    block = op.regions[0].block
    if len(block.args) != 3 or block.last_op is None:
        return False

    def operands(value: SSAValue, name: str) -> set[SSAValue]:
        return set(map(widened_from, value.owner.operands)) if name_of(value.owner) == name else set()  # type: ignore[union-attr]

    def widened_from(value: SSAValue) -> SSAValue:
        return next(iter(operands(value, "arith.extf")), value)

    terms = operands(block.last_op.operands[0], "arith.addf")
    products = terms - {block.args[2]}
    return len(terms) == 2 and len(products) == 1 and operands(products.pop(), "arith.mulf") == set(block.args[:2])


def _source(factor: Factor, innermost: set[int | None], needed: set[int | None]) -> Factor:
    """Before any transposes and broadcasts, as far as its last axis is then one that tiles can be read along."""
    best = factor
    while view := view_of(factor.tensor):
        factor = Factor(view.source, [None if axis is None else factor.loops[axis] for axis in view.axes])
        if needed <= set(factor.loops) and factor.loops[-1] in innermost:
            best = factor
    return best
