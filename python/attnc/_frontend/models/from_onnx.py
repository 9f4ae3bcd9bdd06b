"""ONNX models, by way of IREE's importer."""

import mmap
import os
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from iree.compiler import ir
from iree.compiler.extras import onnx_importer

from attnc._frontend.checks import mismatch
from attnc._frontend.models import Model
from attnc._frontend.models.archive import Archive, is_weight
from attnc._frontend.models.onnx_graph import rewritten
from attnc._frontend.models.weights import load_weight, mark_guards, to_bytecode
from attnc._runtime.compiler.job import Source

_PACKED = ("INT4", "UINT4", "INT2", "UINT2", "FLOAT4E2M1")


def import_onnx(program: Any) -> Model:
    if isinstance(program, onnx.ModelProto):
        name, model = "<input>", onnx.ModelProto()
        model.CopyFrom(program)
    else:
        name = os.fspath(program)
        model = _read(name)
    _constants_to_initializers(model.graph)
    entries, archive = _take_weights(model.graph, os.path.dirname(name))
    model, guards = rewritten(model, name)
    inputs = [value.name for value in model.graph.input if value.name not in entries]
    with ir.Context(), ir.Location.unknown():
        module = _import(model, entries, guards, name)
        return Model(Source(to_bytecode(module), name), archive, partial(_call, inputs))


def _call(inputs: list[str], run: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    rest = inputs[len(arguments) :]
    if named.keys() != set(rest):
        raise TypeError(mismatch("inputs", f"{len(arguments)} in order and {sorted(named)} by name", ", ".join(inputs)))
    return run(*arguments, *map(named.get, rest))


def _read(path: str) -> onnx.ModelProto:
    """From a mapping, where `onnx.load` would hold the file's bytes beside the parsed copy."""
    model = onnx.ModelProto()
    with open(path, "rb") as file:
        try:
            model.ParseFromString(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
        except (DecodeError, ValueError) as error:
            raise ValueError(f"{path} is truncated, damaged or not an ONNX model") from error
    if not model.graph.output:
        raise ValueError(f"{path} has no graph with an output")
    return model


def _constants_to_initializers(graph: onnx.GraphProto) -> None:
    for number, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            del graph.node[number]


def _take_weights(graph: onnx.GraphProto, folder: str) -> tuple[dict[str, str], Archive | None]:
    """Makes the weights the graph's last inputs, and returns the name that each has in the archive."""
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    entries: dict[str, str] = {}
    spans: dict[str, slice] = {}
    small = []
    # They wait in a file, so that no more than one is in memory twice.
    with tempfile.TemporaryFile() as spilled:
        for tensor in graph.initializer:
            copy = onnx.TensorProto()
            copy.CopyFrom(tensor)
            contents = onnx.numpy_helper.to_array(copy, folder)
            if not is_weight(contents.size, contents.nbytes):
                small.append(onnx.numpy_helper.from_array(contents, tensor.name))
                continue
            if onnx.TensorProto.DataType.Name(tensor.data_type) in _PACKED:
                raise ValueError(f"the weight {tensor.name} has the type {contents.dtype}, of less than a byte")
            entry = entries[tensor.name] = f"attnc_weight_{len(entries)}"
            spans[entry] = slice(spilled.tell(), spilled.tell() + contents.nbytes)
            spilled.write(contents.reshape(-1).view(np.uint8))
            inputs.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        spilled.flush()
        data = np.memmap(spilled, mode="r") if spans else np.empty(0)
        archive = Archive.of({entry: data[span] for entry, span in spans.items()})
    graph.CopyFrom(onnx.helper.make_graph(graph.node, "main", inputs, graph.output, small, value_info=graph.value_info))
    return entries, archive


def _import(model: onnx.ModelProto, entries: dict[str, str], guards: list[tuple[str, str]], file: str) -> ir.Operation:
    """The importer gets no weights to import: their values are there before it starts."""
    info = onnx_importer.ModelInfo(model)
    weights = {name: info.main_graph.input_map.pop(name) for name in entries}
    module = info.create_module(ir.Context.current).operation
    try:
        importer = onnx_importer.NodeImporter.define_function(info.main_graph, module)
        with ir.InsertionPoint(importer._b):
            for name, value in weights.items():
                importer._nv_map[name] = load_weight(module, entries[name], importer._cc.type_proto_to_type(value.type))
        with warnings.catch_warnings():  # An optional output that a node leaves out has no type, and needs none.
            warnings.filterwarnings("ignore", "Found a node without a valid type proto")
            importer.import_all()
    except onnx_importer.OnnxImportError as error:
        raise ValueError(f"{file}: error: IREE cannot import this: {error}") from error
    mark_guards(importer._p, guards)
    for op in importer._b:  # A node's name is its place, but only the name of a file would reach an error.
        if isinstance(op.location, ir.NameLoc) and op.location.name_str.endswith(file):
            op.location = ir.Location.file(op.location.name_str, 0, 0)
    return module
