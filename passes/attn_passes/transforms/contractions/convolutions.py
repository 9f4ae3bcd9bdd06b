"""Convolutions as matmuls (im2col): a row holds the patch of the input that one position of the result sees."""

import math
import re

from xdsl.ir import Operation

from attn_dialect.attn.indexed import Indexed
from attn_dialect.base import name_of
from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.insertion import before, replace
from attn_passes.build.linalg import generic, position, sizes_of
from attn_passes.build.tensors import empty, extract, filled
from attn_passes.build.values import Val, cast, product_of
from attn_passes.transforms.contractions.matching import is_worth_tiling
from attn_passes.transforms.fold.reshapes import collapsed, expanded

_NAME = re.compile(r"linalg\.conv_\dd_(n[cdhw]+)_(f[cdhw]+|[cdhw]+f)")
"""It spells the axes of the input and of the filters: batch, channels, filters, and depth, height and width."""


def convolution_to_matmul(op: Operation) -> None:
    """Leaves any other op as it is, and so a convolution with groups, or one whose matmul would not be tiled."""
    if not (found := _NAME.fullmatch(name_of(op))) or len(op.results) != 1:
        return
    (image_axes, filter_axes), (image, filters, initial) = found.groups(), op.operands
    window = dict(zip(filter_axes, shape_of(filters.type), strict=True))
    if DYNAMIC in window.values():
        return
    columns = window.pop("f")
    if not is_worth_tiling(op.operand_types, columns, math.prod(window.values())):
        return
    spatial = [axis for axis in image_axes if axis in "dhw"]
    row_axes = ["n", *spatial]
    with before(op):
        sizes = dict(zip(image_axes, sizes_of(initial), strict=True))
        rows = [sizes[axis] for axis in row_axes]
        strides, dilations = (_for_each(spatial, op, name) for name in ("strides", "dilations"))

        def patch_element(_: Val) -> Val:
            at = {axis: position(number) for number, axis in enumerate(row_axes)}
            offsets = {axis: position(number) for number, axis in enumerate(window, len(rows))}
            at |= {axis: at[axis] * strides[axis] + offsets[axis] * dilations[axis] for axis in spatial}
            return extract(image, [(offsets | at)[axis] for axis in image_axes])

        dims = list(range(len(rows) + len(window)))
        blank = empty([*rows, *window.values()], element_of(image.type))
        patches = generic([], Indexed(blank, tuple(dims)), patch_element)
        lhs = Indexed(collapsed(patches, [dims[: len(rows)], dims[len(rows) :]]), (0, 2))
        if filter_axes.startswith("f"):
            rhs = Indexed(collapsed(filters, [[0], dims[1 : len(filter_axes)]]), (1, 2))
        else:
            rhs = Indexed(collapsed(filters, [dims[: len(window)], [len(window)]]), (2, 1))
        element = element_of(initial.type)
        zeros = Indexed(filled([product_of(rows), columns], 0, element), (0, 1))
        matrix = generic([lhs, rhs], zeros, lambda a, b, total: total + cast(a, element) * cast(b, element))

        result_dims = tuple([*row_axes, "c"].index(axis) for axis in image_axes)
        terms = [Indexed(expanded(matrix, {0: rows}), tuple(dims[: len(image_axes)])), Indexed(initial, result_dims)]
        out = Indexed(empty(list(sizes.values()), element), result_dims)
        replace(op, [generic(terms, out, lambda total, bias, _: total + bias)])


def _for_each(axes: list[str], op: Operation, name: str) -> dict[str, int]:
    """The strides or the dilations."""
    given = (op.attributes | op.properties).get(name)
    return dict(zip(axes, given.get_values() if given else [1] * len(axes), strict=True))  # type: ignore[attr-defined]
