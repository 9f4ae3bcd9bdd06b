"""Removes what a fold leaves unused. Asking a tensor's size does not count as using it."""

from collections.abc import Iterable
from functools import reduce
from operator import mul

from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from attn_dialect.base import name_of
from attn_dialect.types import shape_of
from attn_passes.build.insertion import before, replace
from attn_passes.build.linalg import sizes_of
from attn_passes.build.values import INDEX, Int, constant_of, value_of
from attn_passes.transforms.cleanup import is_pure
from attn_passes.transforms.fold.views import collapse_of, view_of


def forward_sizes(tensor: SSAValue, same_shape: SSAValue) -> None:
    """Makes each `tensor.dim` of a tensor ask another."""
    for use in list(tensor.uses):
        if name_of(use.operation) == "tensor.dim":
            use.operation.operands[0] = same_shape


def erase_unused(values: Iterable[SSAValue]) -> None:
    """Erases the copies and pure ops that made these values, and so on upwards."""
    pending = list(values)
    while pending:
        value = pending.pop()
        op = value.owner
        if not isinstance(op, Operation) or op.parent is None:
            continue
        is_copy = name_of(op).startswith("linalg.") and view_of(value) is not None
        if all(name_of(use.operation) == "tensor.dim" for use in value.uses):
            if is_copy:
                forward_sizes(value, op.operands[1])
            elif view_of(value) or collapse_of(value):
                _ask_source_for_sizes(value)
        if (is_copy or is_pure(op)) and all(result.first_use is None for result in op.results):
            pending += op.operands
            Rewriter.erase_op(op)


def _ask_source_for_sizes(reshaped: SSAValue) -> None:
    for question in [use.operation for use in reshaped.uses]:
        axis = constant_of(question.operands[1])
        if isinstance(axis, int) and 0 <= axis < len(shape_of(reshaped.type)):
            with before(question):
                replace(question, [value_of(reduce(mul, _factors(reshaped, axis), 1), INDEX).ssa])


def _factors(reshaped: SSAValue, axis: int) -> list[Int]:
    if view := view_of(reshaped):
        return sizes_of(view.source, [own for own, followed in enumerate(view.axes) if followed == axis])
    collapse = collapse_of(reshaped)
    assert collapse is not None
    return sizes_of(collapse[0], collapse[1][axis])
