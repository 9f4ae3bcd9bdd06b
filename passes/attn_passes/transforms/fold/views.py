"""Recognises the ops that only repeat, reorder or regroup a tensor's elements."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, TensorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr

from attn_dialect.base import name_of
from attn_dialect.types import element_of, has_encoding, shape_of

Groups = list[list[int]]
"""For each axis on the collapsed side of a reshape, its axes on the expanded side."""


@dataclass(frozen=True)
class View:
    """A tensor that is `source`, repeated along each of its own axes that `axes` leaves out."""

    source: SSAValue
    axes: tuple[int | None, ...]
    """The axis that each of the source's follows. None is an axis of size 1 that follows none."""


def view_of(tensor: SSAValue) -> View | None:
    op = tensor.owner
    if not isinstance(op, Operation) or not op.operands or len(op.results) != 1:
        return None
    source = op.operands[0]
    if not (_is_plain(source.type) and _is_plain(tensor.type)) or element_of(source.type) != element_of(tensor.type):
        return None
    axes = _followed_axes(op, shape_of(source.type), shape_of(tensor.type))
    return None if axes is None else View(source, tuple(axes))


def _is_plain(type_: Attribute) -> bool:
    return isinstance(type_, TensorType) and not has_encoding(type_)


def _followed_axes(op: Operation, source: tuple[int, ...], result: tuple[int, ...]) -> Iterable[int | None] | None:
    everything = range(len(result))
    match name_of(op):
        case "tensor.cast" | "linalg.copy":
            return everything
        case "linalg.transpose":
            return map(_numbers(op, "permutation").index, everything)
        case "linalg.broadcast":
            return [axis for axis in everything if axis not in _numbers(op, "dimensions")]
        case "linalg.generic":
            return _copied_axes(op, source)
        case "tensor.expand_shape":
            kept = [[axis for axis in group if result[axis] != 1] or group[:1] for group in groups_of(op)]
            return [axes[0] for axes in kept] if all(len(axes) == 1 for axes in kept) else None
    return None


def _numbers(op: Operation, name: str) -> tuple[int, ...]:
    return op.properties[name].get_values()  # type: ignore[attr-defined]


def _copied_axes(op: Operation, source: tuple[int, ...]) -> list[int | None] | None:
    block, maps = op.regions[0].block, op.properties["indexing_maps"]
    copies = block.last_op is block.first_op and block.last_op and list(block.last_op.operands) == [block.args[0]]
    if not copies or len(op.operands) != 2 or not isinstance(maps, ArrayAttr):
        return None
    if not all(isinstance(map_, AffineMapAttr) for map_ in maps):
        return None
    read, written = (map_.data for map_ in maps)
    if sorted(map(str, written.results)) != sorted(str(AffineDimExpr(dim)) for dim in range(written.num_dims)):
        return None
    axes: list[int | None] = []
    for expr, size in zip(read.results, source, strict=True):
        if isinstance(expr, AffineDimExpr) and read.results.count(expr) == 1:
            axes.append(written.results.index(expr))
        elif expr == AffineConstantExpr(0) and size == 1:
            axes.append(None)
        else:
            return None
    return axes


def groups_of(reshape: Operation) -> Groups:
    return [[axis.value.data for axis in group] for group in reshape.properties["reassociation"]]  # type: ignore[attr-defined]


def collapse_of(tensor: SSAValue) -> tuple[SSAValue, Groups] | None:
    op = tensor.owner
    if isinstance(op, Operation) and name_of(op) == "tensor.collapse_shape" and _is_plain(op.operands[0].type):
        return op.operands[0], groups_of(op)
    return None


def repeats(tensor: SSAValue, axes: Iterable[int]) -> bool:
    """Whether a broadcast made the tensor repeat along one of these axes, or along a part of one."""
    axes = {axis for axis in axes if shape_of(tensor.type)[axis] != 1}
    if view := view_of(tensor):
        return not axes <= set(view.axes) or repeats(view.source, map(view.axes.index, axes))
    if collapse := collapse_of(tensor):
        source, groups = collapse
        return repeats(source, [inner for axis in axes for inner in groups[axis]])
    return False
