"""The standard operators that IREE fails on or gets wrong, most with dynamic sizes, in terms of others."""

import math
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from attnc._frontend.models.onnx_graph.builder import Builder, attributes_of
from attnc._frontend.models.onnx_graph.sizes import Shape

_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)


def corrected(graph: Builder, node: onnx.NodeProto) -> Any:
    """The node's result, or None if IREE can have the node."""
    name, attributes = node.op_type, attributes_of(node)
    if name == "InstanceNormalization":
        return _instance_normalization(graph, *node.input, **attributes)
    if name == "DepthToSpace":
        return _depth_to_space(graph, *node.input, **attributes)
    if name in ("ArgMax", "ArgMin") and attributes.pop("select_last_index", 0):
        return _last_place(graph, name, *node.input, **attributes)
    if name == "GridSample" and attributes.pop("padding_mode", b"zeros") == b"zeros":
        return _grid_sample(graph, *node.input, **attributes)
    if name == "Pad" and attributes.get("mode") == b"reflect":
        return _reflected(graph, *node.input)
    if name == "Pad" and attributes.get("mode") == b"wrap":
        return _wrapped(graph, *node.input)
    if name == "Mod" and attributes.get("fmod") and graph.element_type(node.input[0]) in _FLOATS:
        # IREE's goes through the rounded quotient, but its other kind is exact.
        sizes = (graph.op("Abs", operand) for operand in node.input)
        return graph.op("Mul", graph.op("Sign", node.input[0]), graph.op("Mod", *sizes))
    if name == "Gemm" and len(node.input) == 3 and attributes.get("beta") == 0:  # IREE would let a NaN through.
        return graph.op(name, *node.input[:2], **attributes)
    if name.endswith("Pool") and attributes.get("auto_pad", b"").startswith(b"SAME"):
        pads = _same_padding(graph.shape(node.input[0])[2:], attributes)
        if name == "MaxPool" and len(node.output) == 1 and graph.element_type(node.input[0]) == TensorProto.FLOAT:
            lowest = graph.constant(np.finfo(np.float32).min, node.input[0])
            del attributes["auto_pad"]
            return graph.op(name, graph.op("Pad", node.input[0], graph.constant(pads), lowest), **attributes)
    elif name == "AveragePool" and attributes.pop("ceil_mode", 0):
        return _average_pool_with_ceiling(graph, *node.input, **attributes)
    return None


def _same_padding(sizes: Shape, attributes: dict[str, Any]) -> list[int]:
    """What a pool's `auto_pad` comes to, as Pad takes it."""
    strides, dilations = (attributes.get(name, [1] * len(sizes)) for name in ("strides", "dilations"))
    totals = []
    for size, window, stride, dilation in zip(sizes, attributes["kernel_shape"], strides, dilations, strict=True):
        if stride > 1 and not size.is_Integer:
            raise ValueError("with auto_pad and a stride, its padding depends on a dynamic size")
        overhang = int(size - 1) % stride if stride > 1 else 0
        totals.append(max((window - 1) * dilation - overhang, 0))
    less, more = [0, 0, *(total // 2 for total in totals)], [0, 0, *(total - total // 2 for total in totals)]
    return less + more if attributes["auto_pad"] == b"SAME_UPPER" else more + less


def _reflected(graph: Builder, x: str, pads: str, _: str = "", axes: str = "") -> Any:
    amounts, shape = graph.value(pads), graph.shape(x)
    if amounts is None or axes:
        return None
    for axis, (size, front, back) in enumerate(zip(shape, amounts[: len(shape)], amounts[len(shape) :], strict=True)):
        if (front, back) != (0, 0):
            distances = graph.op("Sub", graph.op("Abs", graph.op("Range", -front, size + back, 1)), size - 1)
            x = graph.op("Gather", x, graph.op("Sub", size - 1, graph.op("Abs", distances)), axis=axis)
    return graph.op("Identity", x)


def _wrapped(graph: Builder, x: str, pads: str, _: str = "", axes: str = "") -> Any:
    """IREE's lowering would never end."""
    amounts, shape = graph.value(pads), graph.shape(x)
    padded = graph.value(axes) if axes else range(len(shape))
    if amounts is None or padded is None:
        raise ValueError("in the wrap mode, its padding must follow from constants and sizes")
    for axis, front, back in zip(map(int, padded), amounts[: len(padded)], amounts[len(padded) :], strict=True):
        if (front, back) != (0, 0):
            places = graph.op("Mod", graph.op("Range", -front, shape[axis] + back, 1), shape[axis])
            x = graph.op("Gather", x, places, axis=axis)
    return graph.op("Identity", x)


def _instance_normalization(graph: Builder, x: str, scale: str, bias: str, *, epsilon: float = 1e-5) -> Any:
    batch, channels, *_ = shape = graph.shape(x)
    element = graph.element_type(x)
    wide = TensorProto.DOUBLE if element == TensorProto.DOUBLE else TensorProto.FLOAT
    x, scale, bias = (graph.op("Cast", tensor, to=wide) for tensor in (x, scale, bias))
    rows = graph.op("Reshape", x, [batch, channels, math.prod(shape[2:])])
    centred = graph.op("Sub", rows, graph.op("ReduceMean", rows, graph.constant([2])))
    variance = graph.op("ReduceMean", graph.op("Mul", centred, centred), graph.constant([2]))
    deviation = graph.op("Sqrt", graph.op("Add", variance, graph.constant(epsilon, like=x)))
    scale, bias = (graph.op("Unsqueeze", tensor, graph.constant([1])) for tensor in (scale, bias))
    normalised = graph.op("Add", graph.op("Mul", graph.op("Div", centred, deviation), scale), bias)
    return graph.op("Cast", graph.op("Reshape", normalised, shape), to=element)


def _depth_to_space(graph: Builder, x: str, *, blocksize: int, mode: bytes = b"DCR") -> Any:
    batch, channels, height, width = graph.shape(x)
    kept, block = channels // blocksize**2, [blocksize, blocksize]
    parts, order = ([*block, kept], [0, 3, 4, 1, 5, 2]) if mode == b"DCR" else ([kept, *block], [0, 1, 4, 2, 5, 3])
    moved = graph.op("Transpose", graph.op("Reshape", x, [batch, *parts, height, width]), perm=order)
    return graph.op("Reshape", moved, [batch, kept, height * blocksize, width * blocksize])


def _last_place(graph: Builder, op_type: str, x: str, *, axis: int = 0, keepdims: int = 1) -> Any:
    last = graph.shape(x)[axis] - 1
    backwards = graph.op("Gather", x, graph.op("Sub", last, graph.op("Range", 0, last + 1, 1)), axis=axis)
    return graph.op("Sub", last, graph.op(op_type, backwards, axis=axis, keepdims=keepdims))


def _grid_sample(graph: Builder, x: str, grid: str, *, align_corners: int = 0, mode: bytes = b"linear") -> Any:
    """IREE reads no zeros outside the image. So this gives the image a border of them, and keeps the points on it."""
    if mode == b"nearest":
        raise ValueError("IREE does not pick the nearest element reliably")
    border, sizes, element = 2, graph.shape(x)[2:], graph.element_type(x)
    x, grid = (graph.op("Cast", tensor, to=TensorProto.FLOAT) for tensor in (x, grid))
    old, new = (
        graph.op("Cast", [size + more for size in reversed(sizes)], to=TensorProto.FLOAT)
        for more in (-align_corners, 2 * border - 1)
    )
    grid = graph.op(
        "Clip", graph.op("Mul", grid, graph.op("Div", old, new)), *(graph.constant(end, grid) for end in (-1, 1))
    )
    x = graph.op("Pad", x, graph.constant([0, 0, *[border] * len(sizes)] * 2))
    samples = graph.op("GridSample", x, grid, align_corners=1, mode=mode.replace(b"bi", b""))
    return graph.op("Cast", samples, to=element)


def _average_pool_with_ceiling(
    graph: Builder, x: str, *, kernel_shape: list[int], count_include_pad: int = 0, **attributes: Any
) -> Any:
    """With room for a last window, it is the mean of the elements over the mean of which ones count."""
    rank = len(kernel_shape)
    pads, strides = attributes.pop("pads", [0] * 2 * rank), attributes.get("strides", [1] * rank)
    if any(pad + stride > window for pad, stride, window in zip(pads[rank:], strides, kernel_shape, strict=True)):
        raise ValueError("with ceil_mode, its last window may lie wholly outside its input")

    def pooled(tensor: str, padding: int) -> Any:
        tensor = graph.op(
            "Pad", tensor, graph.constant([0, 0, *pads[:rank], 0, 0, *pads[rank:]]), graph.constant(padding, x)
        )
        tensor = graph.op("Pad", tensor, graph.constant([0] * (rank + 4) + [stride - 1 for stride in strides]))
        return graph.op("AveragePool", tensor, kernel_shape=kernel_shape, count_include_pad=1, **attributes)

    ones = graph.op("Expand", graph.constant(1, x), [1, 1, *graph.shape(x)[2:]])
    return graph.op("Div", pooled(x, 0), pooled(ones, count_include_pad))
