"""Ops on whole tensors."""

from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr, TensorType, i32
from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.indexed import IndexedOp
from attn_dialect.base import AttnOp, name_of
from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.insertion import upstream
from attn_passes.build.values import INDEX, Int, Val, cast, compare, constant, value_of


def size_of(tensor: SSAValue, axis: int) -> Int:
    shape, op = shape_of(tensor.type), tensor.owner
    if shape[axis] != DYNAMIC:
        return shape[axis]
    # Asking the sizes that made a tensor, rather than the tensor, lets an unread one be dropped.
    if isinstance(op, Operation) and name_of(op) in ("tensor.empty", "tensor.splat"):
        return cast(Val(op.operands[-shape[axis:].count(DYNAMIC)]), i32)
    if isinstance(op, AttnOp) and isinstance(tensor, OpResult) and "outs" in op.clause_names():
        return size_of(op.clause("outs")[tensor.index], axis)
    return cast(Val(upstream("tensor.dim", [tensor, constant(axis, INDEX).ssa], [INDEX]).results[0]), i32)


def size_along(op: IndexedOp, dim: int) -> Int:
    """The size of one of an op's iteration dimensions, from the first operand that has it."""
    if (size := op.static_size(dim)) is not None:
        return size
    _, tensor, axis = op.axes_along(dim)[0]
    return size_of(tensor, axis)


def assert_sizes_agree(op: IndexedOp) -> None:
    """Checks at run time what the verifier could not, so that no tile reads past a shorter operand."""
    for dim in range(op.rank):
        axes = sorted(op.axes_along(dim), key=lambda it: shape_of(it[1].type)[it[2]] == DYNAMIC)
        for name, tensor, axis in axes[1:]:
            size, expected = size_of(tensor, axis), size_along(op, dim)
            if isinstance(size, Val):
                message = f"axis {axis} of {name} must be as long as axis {axes[0][2]} of {axes[0][0]}"
                _assert(compare("eq", size, expected), message)
    if isinstance(op, BaseAttentionOp) and (offsets := op.indexed().get("query_offsets")):
        sequences = size_of(offsets.value, 0) - 1
        if isinstance(sequences, Val):
            _assert(sequences >= 0, "query_offsets is empty, but needs one entry more than there are sequences")
        for name, tensor, axis, more in op.per_packed_sequence():
            if isinstance(fits := size_of(tensor, axis) - more >= sequences, Val):
                _assert(fits, f"{name} has too few entries for the sequences of query_offsets")


def _assert(condition: Val, message: str) -> None:
    upstream("cf.assert", [condition.ssa], msg=StringAttr(message))


def _typed(sizes: Sequence[Int], element: Attribute) -> tuple[TensorType, list[SSAValue]]:
    type_ = TensorType(element, [size if isinstance(size, int) else DYNAMIC for size in sizes])
    return type_, [cast(size, INDEX).ssa for size in sizes if isinstance(size, Val)]


def empty(sizes: Sequence[Int], element: Attribute) -> SSAValue:
    type_, dynamic = _typed(sizes, element)
    return upstream("tensor.empty", dynamic, [type_]).results[0]


def filled(sizes: Sequence[Int], number: float, element: Attribute) -> SSAValue:
    type_, dynamic = _typed(sizes, element)
    return upstream("tensor.splat", [constant(number, element).ssa, *dynamic], [type_]).results[0]


def extract(tensor: SSAValue, positions: Sequence[Int]) -> Val:
    indices = [cast(value_of(position, INDEX), INDEX).ssa for position in positions]
    return Val(upstream("tensor.extract", [tensor, *indices], [element_of(tensor.type)]).results[0])
