"""The shapes of results, for the operators whose formulas onnx's own inference would lose."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy

from attnc._frontend.models.onnx_graph.sizes import Shape, Size, Sizes, count_of
from attnc._frontend.models.onnx_graph.values import Unknown, numbers

_NO_END = 2**31 - 1
"""Exporters write this, or more, for a slice that runs to the end."""


class Known(NamedTuple):
    shape: Shape
    value: np.ndarray | None = None

    @property
    def items(self) -> list[Size]:
        if self.value is None:
            raise Unknown
        return list(self.value.flat)


def _elementwise(sizes: Sizes, *inputs: Known, **_: Any) -> list[Shape]:
    return [sizes.broadcast(known.shape for known in inputs)]


def _matmul(sizes: Sizes, a: Known, b: Known) -> list[Shape]:
    if min(len(a.shape), len(b.shape)) < 2:
        raise Unknown
    sizes.same(a.shape[-1], b.shape[-2])
    return [(*sizes.broadcast([a.shape[:-2], b.shape[:-2]]), a.shape[-2], b.shape[-1])]


def _reshape(sizes: Sizes, x: Known, target: Known, allowzero: int = 0) -> list[Shape]:
    shape = [x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(target.items)]
    if -1 in shape:
        shape[shape.index(-1)] = sympy.floor(sympy.cancel(count_of(x.shape) / -count_of(shape)))
    sizes.same(count_of(x.shape), count_of(shape))
    return [tuple(shape)]


def _flatten(_: Sizes, x: Known, axis: int = 1) -> list[Shape]:
    return [(count_of(x.shape[:axis]), count_of(x.shape[axis:]))]


def _concat(sizes: Sizes, *inputs: Known, axis: int) -> list[Shape]:
    axes = list(zip(*(known.shape for known in inputs), strict=True))
    return [tuple(sum(it) if number == axis % len(axes) else reduce(sizes.same, it) for number, it in enumerate(axes))]


def _range(_: Sizes, start: Known, limit: Known, step: Known) -> list[Shape]:
    if step.items != [1]:
        raise Unknown
    return [(sympy.Max(limit.items[0] - start.items[0], 0),)]


def _slice(
    sizes: Sizes, x: Known, starts: Known, ends: Known, axes: Known | None = None, steps: Known | None = None
) -> list[Shape]:
    shape = list(x.shape)
    for number, (start, end) in enumerate(zip(starts.items, ends.items, strict=True)):
        axis, step = numbers(axes.value)[number] if axes else number, numbers(steps.value)[number] if steps else 1
        size = shape[axis]
        if step < 0:
            raise Unknown
        if start.is_Integer and start == -1 and end.is_Integer and end >= _NO_END:
            length = sizes.same(sympy.Min(size, 1), 1)
        else:
            length = sympy.Max(_position(end, size) - _position(start, size), 0)
        shape[axis] = sympy.floor((length + step - 1) / step)
    return [tuple(shape)]


def _position(index: Size, size: Size) -> Size:
    if index.is_nonnegative:
        return size if index.is_Integer and index >= _NO_END else sympy.Min(index, size)
    if index.is_negative:
        return sympy.Max(size + index, 0)
    raise Unknown


def _attention(sizes: Sizes, q: Known, k: Known, v: Known, *optional: Known | None, **attributes: Any) -> list[Shape]:
    _, past, *_ = (*optional, None, None)
    is_flat = len(q.shape) == 3
    if is_flat and not (attributes.get("q_num_heads") and attributes.get("kv_num_heads")):
        raise ValueError("with inputs of three axes, it needs q_num_heads and kv_num_heads")

    def split(shape: Shape, name: str) -> Shape:
        return (shape[0], attributes[name], shape[1], sympy.floor(shape[2] / attributes[name])) if is_flat else shape

    batch, heads, queries, _ = split(q.shape, "q_num_heads")
    keys, values = (split(known.shape, "kv_num_heads") for known in (k, v))
    length = keys[2] + (past.shape[2] if past else 0)
    out = (batch, queries, heads * values[3]) if is_flat else (batch, heads, queries, values[3])
    return [out, *((*shape[:2], length, shape[3]) for shape in (keys, values)), (batch, heads, queries, length)]


_BROADCASTING = "Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mod Mul Or Pow Sub Sum Where Xor"
RULES: dict[str, Callable[..., list[Shape]]] = {
    **dict.fromkeys(_BROADCASTING.split(), _elementwise),
    "Attention": _attention,
    "Concat": _concat,
    "ConstantOfShape": lambda _, shape, **__: [tuple(shape.items)],
    "Expand": lambda sizes, x, shape: [sizes.broadcast([x.shape, tuple(shape.items)])],
    "Flatten": _flatten,
    "MatMul": _matmul,
    "Range": _range,
    "Reshape": _reshape,
    "Slice": _slice,
    "Tile": lambda _, x, repeats: [tuple(size * times for size, times in zip(x.shape, repeats.items, strict=True))],
}
"""Each takes the `Sizes`, the node's inputs and its attributes, and raises `Unknown` to leave the node to onnx."""
