"""Dynamic sizes as products, which is enough to prove what a tensor.reshape does."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TypeGuard

from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from attn_dialect.base import name_of
from attn_dialect.types import DYNAMIC, shape_of
from attn_passes.build.values import INT_PREDICATES, constant_of
from attn_passes.transforms.fold.views import collapse_of


@dataclass(frozen=True)
class Size:
    """Equal ones are the same number at run time. Unequal ones may be too."""

    factor: int = 1
    unknowns: Counter[Hashable] = field(default_factory=Counter)


def product(sizes: Iterable[Size]) -> Size:
    total = Size()
    for size in sizes:
        total = Size(total.factor * size.factor, total.unknowns + size.unknowns)
    return total


def size_of_axis(tensor: SSAValue, axis: int) -> Size:
    shape = shape_of(tensor.type)
    if shape[axis] != DYNAMIC:
        return Size(shape[axis])
    if isinstance(tensor, OpResult):
        op, name = tensor.op, name_of(tensor.op)
        if name in ("tensor.empty", "tensor.expand_shape"):
            return _size_in(op.operands[-shape[axis:].count(DYNAMIC)])
        if name.startswith("linalg."):
            return size_of_axis(op.operands[tensor.index - len(op.results)], axis)
        if name == "tensor.reshape" and name_of(listed := op.operands[1].owner) == "tensor.from_elements":
            return _size_in(listed.operands[axis])  # type: ignore[union-attr]
        if collapse := collapse_of(tensor):
            return product(size_of_axis(collapse[0], inner) for inner in collapse[1][axis])
    if isinstance(tensor, BlockArgument):
        for other, other_axis in _asserted_equal(tensor, axis):
            if isinstance(other, BlockArgument) and (other.index, other_axis) < (tensor.index, axis):
                return size_of_axis(other, other_axis)
    return Size(1, Counter([(tensor, axis)]))


def _asserted_equal(argument: BlockArgument, axis: int) -> Iterator[tuple[SSAValue, int]]:
    """The axes that the function asserts to be as long as this one."""
    for op in takewhile(lambda op: not name_of(op).startswith("linalg."), argument.block.ops):
        if name_of(op) == "cf.assert" and _is_comparison(test := op.operands[0].owner, "eq"):
            sides = list(map(_axis_measured, test.operands))
            if (argument, axis) in sides:
                yield from filter(None, sides)


def _is_comparison(op: object, predicate: str) -> TypeGuard[Operation]:
    if not isinstance(op, Operation) or name_of(op) != "arith.cmpi":
        return False
    return bool(op.properties["predicate"].value.data == INT_PREDICATES[predicate])  # type: ignore[attr-defined]


def _tests_for_a_negative_size(op: object) -> bool:
    return _is_comparison(op, "lt") and constant_of(op.operands[1]) == 0 and bool(_axis_measured(op.operands[0]))


def _axis_measured(number: SSAValue) -> tuple[SSAValue, int] | None:
    if isinstance(number, OpResult):
        name, operands = name_of(number.op), number.op.operands
        if name in ("arith.index_cast", "arith.extsi"):
            return _axis_measured(operands[0])
        if name == "tensor.dim" and isinstance(axis := constant_of(operands[1]), int):
            return operands[0], axis
    return None


def _size_in(number: SSAValue) -> Size:
    if isinstance(known := constant_of(number), int):
        return Size(known)
    if isinstance(number, OpResult):
        name, operands = name_of(number.op), number.op.operands
        if name in ("arith.index_cast", "arith.muli"):
            return product(map(_size_in, operands))
        if name == "arith.select" and _tests_for_a_negative_size(operands[0].owner):  # As a view does, for its -1.
            return _size_in(operands[2])
    measured = _axis_measured(number)
    return size_of_axis(*measured) if measured else Size(1, Counter([number]))
