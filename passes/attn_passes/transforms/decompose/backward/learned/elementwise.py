"""Grids that fill a tensor element by element."""

from collections.abc import Callable

from xdsl.ir import Attribute, SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.types import DYNAMIC, shape_of
from attn_passes.build.control import loop
from attn_passes.build.tensors import empty, size_of
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import Int, Val, ceil_div, clamp, maximum, product_of, value_of
from attn_passes.transforms.tiling.items import unflatten

_ELEMENTS_PER_ITEM = 32
_LEAST_LANES = 32


def sizes_of(tensor: SSAValue) -> list[Int]:
    return [
        value_of(size_of(tensor, axis)) if size == DYNAMIC else size for axis, size in enumerate(shape_of(tensor.type))
    ]


def tabulated(sizes: list[Int], type_: Attribute, element: Callable[[list[Int]], Val]) -> SSAValue:
    """A tensor with `element(positions)` everywhere. Neighbouring items take neighbouring elements."""
    *outer, length = sizes or [1]
    lanes = clamp(length, 1, maximum(ceil_div(length, _ELEMENTS_PER_ITEM), _LEAST_LANES))
    counts = dict(enumerate([*outer, lanes]))

    def body(number: Val, destination: SSAValue) -> None:
        digits = unflatten(number, counts)
        *line, lane = (digits[axis] for axis in counts)

        def write(step: Val) -> list[Val]:
            at = [*line, step * lanes + lane][: len(sizes)]
            Access(at).store(element(at), destination)
            return []

        loop(0, ceil_div(length - lane, lanes), [], write)

    return grid(product_of(counts.values()), [empty(sizes, type_)], Tuning(), body).results[0]
