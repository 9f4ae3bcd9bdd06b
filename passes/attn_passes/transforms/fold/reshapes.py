"""Builds reshapes, which copy nothing, and skips those that would undo another."""

import math
from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import count, islice, pairwise

from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, IntegerAttr, TensorType, i64
from xdsl.ir import Attribute, SSAValue

from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.insertion import upstream
from attn_passes.build.linalg import sizes_of
from attn_passes.build.values import Int, Val
from attn_passes.transforms.fold.views import Groups, collapse_of, view_of


def _reassociation(groups: Groups) -> Attribute:
    return ArrayAttr(ArrayAttr(IntegerAttr(axis, i64) for axis in group) for group in groups)


def _product(sizes: Sequence[int]) -> int:
    return DYNAMIC if DYNAMIC in sizes else math.prod(sizes)


def groups_for(axes: Iterable[int], parts: Mapping[int, Sized]) -> Groups:
    """Numbers the axes that remain when some are cut into parts."""
    numbers = count()
    return [list(islice(numbers, len(parts[axis]) if axis in parts else 1)) for axis in axes]


def cast_to(tensor: SSAValue, shape: Sequence[int]) -> SSAValue:
    type_ = TensorType(element_of(tensor.type), shape)
    return tensor if tensor.type == type_ else upstream("tensor.cast", [tensor], [type_]).results[0]


def collapsed(tensor: SSAValue, groups: Groups) -> SSAValue:
    shape = shape_of(tensor.type)
    type_ = TensorType(element_of(tensor.type), [_product([shape[axis] for axis in group]) for group in groups])
    return upstream("tensor.collapse_shape", [tensor], [type_], reassociation=_reassociation(groups)).results[0]


def without_axes(tensor: SSAValue, dropped: Sequence[int]) -> SSAValue:
    """The dropped axes have size 1."""
    rank = len(shape_of(tensor.type))
    kept = tuple(axis for axis in range(rank) if axis not in dropped)
    if len(kept) == rank:
        return tensor
    if (view := view_of(tensor)) and view.axes == kept:
        return view.source
    starts = [0, *kept[1:], rank] if kept else []
    return collapsed(tensor, [list(range(start, end)) for start, end in pairwise(starts)])


def with_unit_axes(tensor: SSAValue, added: Sequence[int]) -> SSAValue:
    """The result has axes of size 1 at these positions."""
    if not added:
        return tensor
    kept = [axis for axis in range(len(shape_of(tensor.type)) + len(added)) if axis not in added]
    starts = [0, *kept[1:], len(kept) + len(added)]
    parts = {
        axis: [sizes_of(tensor, [axis])[0] if it == kept[axis] else 1 for it in range(start, end)]
        for axis, (start, end) in enumerate(pairwise(starts))
    }
    return expanded(tensor, parts)


def expanded(tensor: SSAValue, parts: Mapping[int, Sequence[Int]]) -> SSAValue:
    """Cuts each axis in `parts` into axes of those sizes."""
    shape = shape_of(tensor.type)
    groups = groups_for(range(len(shape)), parts)
    if (collapse := collapse_of(tensor)) and collapse[1] == groups:
        source = shape_of(collapse[0].type)
        if all(_must_match([source[it] for it in groups[axis]], sizes) for axis, sizes in parts.items()):
            return collapse[0]

    sizes = [size for axis in range(len(shape)) for size in parts.get(axis) or sizes_of(tensor, [axis])]
    static = [size if isinstance(size, int) else DYNAMIC for size in sizes]
    source_value = cast_to(tensor, [_product([static[axis] for axis in group]) for group in groups])
    op = upstream(
        "tensor.expand_shape",
        [source_value, *(size.ssa for size in sizes if isinstance(size, Val))],
        [TensorType(element_of(tensor.type), static)],
        reassociation=_reassociation(groups),
        static_output_shape=DenseArrayBase.from_list(i64, static),
    )
    return op.results[0]


def _must_match(shape: Sequence[int], sizes: Sequence[Int]) -> bool:
    """Two cuts of one axis are the same if all their sizes but one are known to be."""
    return sum(not isinstance(size, int) or size != known for known, size in zip(shape, sizes, strict=True)) <= 1
