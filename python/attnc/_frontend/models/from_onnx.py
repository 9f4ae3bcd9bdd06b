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
from attnc._frontend.models.weights import load_weight, to_bytecode
from attnc._runtime.compiler.job import Source

_PACKED = ("INT4", "UINT4", "INT2", "UINT2", "FLOAT4E2M1")


def import_onnx(program: Any) -> Model:
    if isinstance(program, onnx.ModelProto):
        name, model = "<input>", onnx.ModelProto()
        model.CopyFrom(program)
    else:
        name = os.fspath(program)
        model = _read(name)
    for node in model.graph.node:
        if node.op_type == "Attention" and node.domain not in ("", "ai.onnx"):  # The importer drops the domain.
            raise ValueError(f"{name}: the node {node.name!r} is {node.domain}'s Attention, not the standard operator")
    _constants_to_initializers(model.graph)
    weights = _take_weights(model.graph, os.path.dirname(name))
    model.graph.name = "main"
    try:
        model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        with ir.Context(), ir.Location.unknown():
            info = onnx_importer.ModelInfo(model)
            module = info.create_module(ir.Context.current).operation
            _import_graph(info.main_graph, module)
            return Model(Source(to_bytecode(module), name), weights, partial(_call, list(info.main_graph.input_map)))
    except (onnx_importer.OnnxImportError, onnx.shape_inference.InferenceError) as error:
        raise ValueError(f"{name} cannot be imported: {error}") from error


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


def _take_weights(graph: onnx.GraphProto, folder: str) -> Archive | None:
    """Leaves each weight its shape, and its name in the archive as its external location."""
    spans: dict[str, slice] = {}
    # They wait in a file, so that no more than one is in memory twice.
    with tempfile.TemporaryFile() as spilled:
        for tensor in graph.initializer:
            copy = onnx.TensorProto()
            copy.CopyFrom(tensor)
            contents = onnx.numpy_helper.to_array(copy, folder)
            if not is_weight(contents.size, contents.nbytes):
                tensor.CopyFrom(onnx.numpy_helper.from_array(contents, tensor.name))
                continue
            if onnx.TensorProto.DataType.Name(tensor.data_type) in _PACKED:
                raise ValueError(f"the weight {tensor.name} has the type {contents.dtype}, of less than a byte")
            entry = f"attnc_weight_{len(spans)}"
            spans[entry] = slice(spilled.tell(), spilled.tell() + contents.nbytes)
            spilled.write(contents.reshape(-1).view(np.uint8))
            stub = onnx.TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
            stub.data_location = onnx.TensorProto.EXTERNAL
            stub.external_data.add(key="location", value=entry)
            tensor.CopyFrom(stub)
        spilled.flush()
        data = np.memmap(spilled, mode="r") if spans else np.empty(0)
        return Archive.of({entry: data[span] for entry, span in spans.items()})


def _import_graph(graph: Any, module: ir.Operation) -> None:
    """The importer gets no weights to import: their values are there before it starts."""
    importer = onnx_importer.NodeImporter.define_function(graph, module)
    for name, tensor in list(graph.initializer_map.items()):
        if tensor.external_data:
            with ir.InsertionPoint(importer._b):
                type_ = importer._cc.tensor_proto_to_type(tensor)
                importer._nv_map[name] = load_weight(module, tensor.external_data[0].value, type_)
            del graph.initializer_map[name]
    with warnings.catch_warnings():  # An optional output that a node leaves out has no type, and needs none.
        warnings.filterwarnings("ignore", "Found a node without a valid type proto")
        importer.import_all()
