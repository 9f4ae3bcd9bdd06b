"""Folds one copy into one indexing map."""

from collections.abc import Hashable

from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.rewriter import Rewriter

from attn_dialect.attn.attention import SEQUENCE_OPERANDS, AttentionOp, BaseAttentionOp
from attn_dialect.attn.indexed import Indexed, indexing_maps
from attn_dialect.base import OpError, name_of
from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.insertion import replace
from attn_passes.build.linalg import sizes_of
from attn_passes.build.tensors import empty
from attn_passes.build.values import INDEX, value_of
from attn_passes.transforms.fold.leftovers import erase_unused, forward_sizes
from attn_passes.transforms.fold.reshapes import without_axes
from attn_passes.transforms.fold.views import view_of


def set_operands(op: BaseAttentionOp, rank: int, operands: dict[str, Indexed]) -> None:
    op.operands = [operand.value for operand in operands.values()]
    op.attributes["indexing_maps"] = indexing_maps(rank, [operand.dims for operand in operands.values()])


def declare_sequence_dims(op: BaseAttentionOp) -> None:
    """A band's meaning rests on which dimensions count queries and keys, and a fold may add other candidates."""
    query, key = op.position_dims()
    if query is not None and key is not None and (op.band or op.indexed().keys() & SEQUENCE_OPERANDS):
        op.attributes["sequence_dims"] = DenseArrayBase.from_list(i64, [query, key])


def fold_producer(op: BaseAttentionOp, name: str) -> bool:
    operands = op.indexed()
    dims, view = operands[name].dims, view_of(operands[name].value)
    if view is None:
        return False
    kept = tuple(dims[axis] for axis in view.axes if axis is not None)
    # Offsets and page tables address such an axis by its own length, which the view holds and the maps do not.
    if any(not op.is_sized_by(name, dim) or op.packed_dim() is not None for dim in set(dims) - set(kept)):
        return False

    attributes, essentials, query = dict(op.attributes), _essentials(op), op.position_dims()[0]
    has_rows = query is not None and op.static_size(query) != 1
    declare_sequence_dims(op)
    source = without_axes(view.source, [axis for axis, followed in enumerate(view.axes) if followed is None])
    set_operands(op, op.rank, operands | {name: Indexed(source, kept)})
    # The verifier knows which roles each operand and region needs, so it judges what the fold made of them.
    if _is_valid(op) and essentials <= _essentials(op) and (not has_rows or query in op.roles().m):
        return True
    op.operands, op.attributes = [operand.value for operand in operands.values()], attributes
    erase_unused([source])
    return False


def _is_valid(op: BaseAttentionOp) -> bool:
    try:
        op.verify(verify_nested_ops=False)
    except OpError:
        return False
    return True


def _essentials(op: BaseAttentionOp) -> set[Hashable]:
    """What tiling relies on, and a fold must keep: the output's columns, and the sizes that are compiled in."""
    roles, column = op.roles(), op.column_dim()
    compiled_in = [dim for dim in (*roles.k1, *roles.m, column) if dim is not None and (op.static_size(dim) or 1) > 1]
    return {("column", column), *(("static", dim) for dim in compiled_in)}


def fold_consumer(op: AttentionOp) -> bool:
    result, operands = op.results[0], op.indexed()
    users = [use.operation for use in result.uses if name_of(use.operation) != "tensor.dim"]
    if len(users) != 1 or not name_of(users[0]).startswith("linalg.") or not users[0].results:
        return False
    copy, output = users[0].results[0], operands["output"]
    view, shape = view_of(copy), shape_of(copy.type)
    if view is None or view.source is not result or set(view.axes) != set(range(len(shape))) or None in view.axes:
        return False

    order = [view.axes.index(axis) for axis in range(len(shape))]
    sizes = zip(shape, sizes_of(output.value, order), strict=True)
    init = empty([value_of(size, INDEX) if known == DYNAMIC else known for known, size in sizes], element_of(copy.type))
    forward_sizes(result, output.value)
    set_operands(op, op.rank, operands | {"output": Indexed(init, tuple(output.dims[axis] for axis in order))})
    copy_init = users[0].operands[1]
    replace(users[0], [Rewriter.replace_value_with_new_type(result, copy.type)])
    erase_unused([copy_init])
    return True
