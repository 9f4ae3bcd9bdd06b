"""Splits an iteration dimension into the axes that a `tensor.collapse_shape` joined, to expose a broadcast in them."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.indexed import Indexed
from attn_dialect.attn.regions import DimensionOp, ExtentOp, IndexOp
from attn_dialect.types import shape_of
from attn_passes.build.insertion import after, before, insert, replace
from attn_passes.build.linalg import sizes_of
from attn_passes.build.values import Int, Val
from attn_passes.transforms.fold.operands import declare_sequence_dims, set_operands
from attn_passes.transforms.fold.reshapes import cast_to, collapsed, expanded, groups_for
from attn_passes.transforms.fold.views import collapse_of, repeats

Cuts = Mapping[int, Sequence[Int]]
"""The sizes that each split dimension is cut into."""


def split_repeated_dim(op: BaseAttentionOp, name: str) -> bool:
    operands = op.indexed()
    collapse = collapse_of(operands[name].value)
    if collapse is None or operands.keys() & {"page_table", "query_offsets"} or "split_dim" in op.attributes:
        return False
    source, groups = collapse
    axes, batch = dict(zip(operands[name].dims, groups, strict=True)), op.roles().batch
    joined = {dim: group for dim, group in axes.items() if len(group) > 1}
    batch_axes = [axis for dim in batch for axis in axes.get(dim, ())]
    if not joined or not set(joined) <= set(batch) or not repeats(source, batch_axes):
        return False
    _split(op, {dim: sizes_of(source, group) for dim, group in joined.items()}, {name: source})
    return True


def _split(op: BaseAttentionOp, cuts: Cuts, ready: Mapping[str, SSAValue]) -> None:
    """`ready` holds the operands that are at hand in their expanded shape."""
    declare_sequence_dims(op)
    parts, old = groups_for(range(op.rank), cuts), op.indexed()
    set_operands(
        op,
        sum(map(len, parts)),
        {
            name: Indexed(ready.get(name) or _expand(it, cuts), tuple(part for dim in it.dims for part in parts[dim]))
            for name, it in old.items()
        },
    )
    if op.sequence_dims:
        renumbered = [parts[dim][0] for dim in op.sequence_dims.get_values()]
        op.attributes["sequence_dims"] = DenseArrayBase.from_list(i64, renumbered)
    for inner in [it for it in op.walk() if isinstance(it, DimensionOp)]:
        with before(inner):
            replace(inner, [_joined(type(inner), parts[inner.dim.value.data]).ssa])

    for result, out, name in zip(op.results, op.clause("outs"), op.OUTS, strict=False):
        uses, shape = list(result.uses), shape_of(result.type)
        whole = Rewriter.replace_value_with_new_type(result, out.type)
        with after(op):
            joined = cast_to(collapsed(whole, groups_for(old[name].dims, cuts)), shape)
        for use in uses:
            use.operation.operands[use.index] = joined


def _expand(operand: Indexed, cuts: Cuts) -> SSAValue:
    parts = {axis: cuts[dim] for axis, dim in enumerate(operand.dims) if dim in cuts}
    return expanded(operand.value, parts) if parts else operand.value


def _joined(kind: type[DimensionOp], dims: Sequence[int]) -> Val:
    """The index along, or the extent of, the dimension that was split into these."""
    value = Val(insert(kind.along(dims[0])).result)
    for dim in dims[1:]:
        value *= Val(insert(ExtentOp.along(dim)).result)
        if kind is IndexOp:
            value += Val(insert(IndexOp.along(dim)).result)
    return value
