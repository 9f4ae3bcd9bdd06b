"""The standard operators that IREE lacks or gets wrong, in terms of others."""

from typing import Any

import numpy as np
import onnx
import onnx.inliner
from onnx import TensorProto, helper, numpy_helper

from attnc._frontend.models.onnx_graph.builder import OWN_OPSET, Builder, attributes_of
from attnc._frontend.models.onnx_graph.corrections import corrected

_NEWEST_IN_IREE = 22
"""It has no operator that came with a later opset, or has ONNX Runtime's under that name."""
_READ_BYTES_AS_SIGNED = ("Abs", "Clip", "Div", "Max", "MaxPool", "Min", "Mod", "Sign", "TopK")


def add_standard(graph: Builder, node: onnx.NodeProto, opset: int) -> None:
    attributes = attributes_of(node)
    if node.op_type == "Constant":
        graph.add_constant(_constant(node.output[0], *attributes.popitem()))
    elif node.op_type == "TensorScatter":
        give(graph, node, [tensor_scatter(graph, *node.input, **attributes)])
    elif node.op_type in _READ_BYTES_AS_SIGNED and graph.element_type(node.input[0]) == TensorProto.UINT8:
        _add_widened(graph, node, opset)
    elif result := corrected(graph, node):
        give(graph, node, [result])
    elif node.op_type == "MatMul" and len(graph.shape(node.input[0])) > len(graph.shape(node.input[1])) == 2:
        give(graph, node, [_one_matmul(graph, *node.input)])
    elif node.op_type == "Softmax" and _is_of_flattened_rows(graph, node):
        weights = graph.op("Softmax", graph.before_reshapes(node.input[0]), axis=-1)
        give(graph, node, [graph.op("Flatten", weights, axis=-1)])
    elif node.op_type == "CenterCropPad" or (node.op_type != "Attention" and _is_only_a_function(graph, node, opset)):
        _inline(graph, node, opset)
    else:
        graph.add(node, opset)


def standard_op(graph: Builder, op_type: str, *inputs: str, **attributes: Any) -> str:
    """For an operator that may be newer than IREE."""
    add_standard(graph, helper.make_node(op_type, inputs, [name := graph.new_name()], **attributes), OWN_OPSET)
    return name


def give(graph: Builder, node: onnx.NodeProto, results: list[str | None]) -> None:
    """Makes these tensors the node's outputs."""
    for result, name in zip(results, node.output, strict=False):
        if result and name:
            graph.add(helper.make_node("Identity", [result], [name]), OWN_OPSET)


def _constant(name: str, form: str, value: Any) -> onnx.TensorProto:
    if form == "value":
        value.name = name
        return value
    if not form.startswith(("value_int", "value_float")):
        raise ValueError(f"it is a constant in the form {form}")
    type_ = TensorProto.INT64 if form.startswith("value_int") else TensorProto.FLOAT
    return numpy_helper.from_array(np.array(value, helper.tensor_dtype_to_np_dtype(type_)), name)


def _add_widened(graph: Builder, node: onnx.NodeProto, opset: int) -> None:
    """For a node whose first input and first output are bytes."""
    wide = TensorProto.FLOAT if node.op_type == "MaxPool" else TensorProto.INT32
    inputs = [
        graph.op("Cast", name, to=wide) if name and graph.element_type(name) == TensorProto.UINT8 else name
        for name in node.input
    ]
    outputs = [graph.new_name(), *node.output[1:]]
    add_standard(graph, helper.make_node(node.op_type, inputs, outputs, **attributes_of(node)), opset)
    give(graph, node, [graph.op("Cast", outputs[0], to=TensorProto.UINT8)])


def _one_matmul(graph: Builder, x: str, weights: str) -> Any:
    """IREE would copy the weights for each sequence of the batch, in every call."""
    product = graph.op("MatMul", graph.op("Flatten", x, axis=-1), weights)
    return graph.op("Reshape", product, [*graph.shape(x)[:-1], graph.shape(weights)[1]])


def _is_of_flattened_rows(graph: Builder, softmax: onnx.NodeProto) -> bool:
    """onnx's converter puts an old Softmax between two reshapes, which would hide an attention."""
    rows, source = graph.shape(softmax.input[0]), graph.shape(graph.before_reshapes(softmax.input[0]))
    is_along_rows = len(rows) == 2 and attributes_of(softmax).get("axis", -1) in (1, -1)
    return is_along_rows and len(source) > 2 and source[-1] == rows[-1]


def _is_only_a_function(graph: Builder, node: onnx.NodeProto, opset: int) -> bool:
    if onnx.defs.has(node.op_type, min(graph.opset, _NEWEST_IN_IREE)) or not onnx.defs.has(node.op_type, opset):
        return False
    schema = onnx.defs.get_schema(node.op_type, opset)
    return bool(schema.has_function or schema.has_context_dependent_function)


def _inline(graph: Builder, node: onnx.NodeProto, opset: int) -> None:
    inputs = [helper.make_value_info(name, graph.type_of(name)) for name in dict.fromkeys(node.input) if name]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    alone = helper.make_model(
        helper.make_graph([node], "node", inputs, outputs), opset_imports=[helper.make_opsetid("", opset)]
    )
    inlined = onnx.inliner.inline_selected_functions(alone, [("", node.op_type)], inline_schema_functions=True)
    names = {name: name for name in ("", *node.input, *node.output)}
    for inner in inlined.graph.node:
        if inner.op_type == node.op_type:
            raise ValueError("onnx cannot expand it")
        inner.input[:] = [names[name] for name in inner.input]
        inner.output[:] = [names.setdefault(name, graph.new_name()) for name in inner.output]
        add_standard(graph, inner, opset)


def tensor_scatter(
    graph: Builder, cache: str, update: str, starts: str | None = None, *, axis: int = -2, mode: bytes = b"linear"
) -> str:
    """The cache with each sequence's `update` written from its own start along that axis."""
    shape = graph.shape(update)
    axis %= len(shape)

    def along(tensor: str, own_axis: int) -> str:
        return graph.op("Unsqueeze", tensor, [other for other in range(len(shape)) if other != own_axis])  # type: ignore[no-any-return]

    positions = along(graph.op("Range", 0, shape[axis], 1), axis)
    if starts:
        positions = graph.op("Add", positions, along(starts, 0))
    if mode == b"circular":
        positions = graph.op("Mod", positions, graph.shape(cache)[axis])
    return graph.op("ScatterElements", cache, graph.op("Expand", positions, shape), update, axis=axis)  # type: ignore[no-any-return]
