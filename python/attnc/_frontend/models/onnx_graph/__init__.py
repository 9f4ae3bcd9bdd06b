"""Rewrites an ONNX graph into one that IREE can import: recent operators that it has, with every shape worked out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import onnx
import onnx.inliner
from onnx import helper

from attnc._frontend.models.onnx_graph import contrib
from attnc._frontend.models.onnx_graph.builder import Builder, attributes_of
from attnc._frontend.models.onnx_graph.sizes import Sizes
from attnc._frontend.models.onnx_graph.standard import add_standard
from attnc._frontend.models.onnx_graph.values import Unknown, numbers

_OLDEST_OPSET = 17
"""IREE lacks many operators of older ones."""


def rewritten(model: onnx.ModelProto, file: str) -> tuple[onnx.ModelProto, list[tuple[str, str]]]:
    """Also returns the conditions on the sizes of its inputs, as `export_guards.py` words them."""
    model = _upgraded(model, file)
    graph = model.graph
    builder = Builder([*graph.value_info, *graph.output], _opset_of(model))
    with _at(builder, file):
        for value in graph.input:
            builder.add_input(value)
        for tensor in graph.initializer:
            builder.add_constant(tensor)
    outputs = [value.name for value in graph.output]
    _add_nodes(builder, _needed(graph.node, outputs), {*outputs, *_inputs_of(graph.node)}, file)

    nodes = _needed(builder.nodes, outputs)
    used = {*outputs, *_inputs_of(nodes)}
    results = [name for node in nodes for name in node.output if name and name not in outputs]
    inputs = [value.name for value in graph.input]

    def typed(names: list[str]) -> list[onnx.ValueInfoProto]:
        return [helper.make_value_info(name, builder.type_of(name)) for name in names]

    constants = [tensor for tensor in builder.constants if tensor.name in used]
    graph.CopyFrom(
        helper.make_graph(nodes, "main", typed(inputs), typed(outputs), constants, value_info=typed(results))
    )
    return model, list(_guards(builder.sizes, inputs))


def _opset_of(model: onnx.ModelProto) -> int:
    return next((opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")), _OLDEST_OPSET)


def _upgraded(model: onnx.ModelProto, file: str) -> onnx.ModelProto:
    try:
        model = onnx.inliner.inline_local_functions(model)
        contrib.move_to_their_domain(model)
        if _opset_of(model) < _OLDEST_OPSET:
            model = onnx.version_converter.convert_version(model, _OLDEST_OPSET)
        return onnx.shape_inference.infer_shapes(model, data_prop=True)  # For the graphs inside loops and branches.
    except (RuntimeError, onnx.shape_inference.InferenceError, onnx.version_converter.ConvertError) as error:
        raise ValueError(f"{file}: error: onnx cannot bring this model up to date: {error}") from None


@contextmanager
def _at(builder: Builder, place: str) -> Iterator[None]:
    builder.place = place
    try:
        yield
    except (ValueError, TypeError, IndexError, KeyError) as error:  # A node's inputs and attributes may be anything.
        raise ValueError(f"{place}: error: attnc cannot compile this: {error}") from error


def _add_nodes(builder: Builder, nodes: Iterable[onnx.NodeProto], used: set[str], file: str) -> None:
    for node in nodes:
        node.domain = "" if node.domain == "ai.onnx" else node.domain
        op = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        if node.op_type == "If" and (branch := _branch_taken(builder, node)):
            for tensor in branch.initializer:
                builder.add_constant(tensor)
            results = [
                helper.make_node("Identity", [a.name], [b]) for a, b in zip(branch.output, node.output, strict=True)
            ]
            _add_nodes(builder, [*branch.node, *results], used | set(_inputs_of([*branch.node, *results])), file)
            continue
        with _at(builder, f"{op} (node {node.name or node.output[0]}) in {file}"):
            if node.domain:
                contrib.add_foreign(builder, node, used)
            else:
                add_standard(builder, node, builder.opset)


def _branch_taken(builder: Builder, node: onnx.NodeProto) -> onnx.GraphProto | None:
    with suppress(Unknown):
        [condition] = numbers(None if (value := builder.value(node.input[0])) is None else value.reshape(-1))
        return attributes_of(node)["then_branch" if condition else "else_branch"]
    return None


def _inputs_of(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    """Those of the graphs inside them too."""
    for node in nodes:
        yield from filter(None, node.input)
        for attribute in node.attribute:
            yield from _inputs_of(attribute.g.node)
            yield from (value.name for value in attribute.g.output)


def _needed(nodes: Iterable[onnx.NodeProto], outputs: list[str]) -> list[onnx.NodeProto]:
    needed, wanted = [], set(outputs)
    for node in reversed(list(nodes)):
        if wanted.intersection(node.output):
            needed.append(node)
            wanted.update(_inputs_of([node]))
    return needed[::-1]


def _guards(sizes: Sizes, inputs: list[str]) -> Iterator[tuple[str, str]]:
    for sides in sizes.equal:
        if set(sizes.tensors_in(sides)) <= set(inputs):
            message = " == ".join(sizes.in_python(side, inputs, "{name}.shape[{axis}]") for side in sides)
            yield " == ".join(sizes.in_python(side, inputs) for side in sides), f"the model needs {message}"
