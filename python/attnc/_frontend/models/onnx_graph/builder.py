"""Builds an ONNX graph node by node, knowing the type and shape of each tensor so far."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from attnc._frontend.models.onnx_graph import shapes, values
from attnc._frontend.models.onnx_graph.shapes import Known
from attnc._frontend.models.onnx_graph.sizes import Shape, Size, Sizes, count_of, spelled
from attnc._frontend.models.onnx_graph.values import INTEGERS, MOST_ELEMENTS, Unknown

OWN_OPSET = 25
"""Of the nodes that attnc writes."""


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


class Builder:
    """A tensor is its name. Shapes that prove to be constant become constants, and the others are written plainly.

    Exporters work them out at run time, where IREE cannot see a head's size, or that an axis is 1.
    """

    def __init__(self, declared: Iterable[onnx.ValueInfoProto], opset: int) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.sizes, self.opset = Sizes(), opset
        self.place = ""
        """What errors call the file's node that is being built. Each new node has it as its name."""
        self._declared = {value.name: value.type for value in declared}
        self._types: dict[str, onnx.TypeProto] = {}
        self._shapes: dict[str, Shape] = {}
        self._values: dict[str, np.ndarray] = {}
        self._data: dict[str, onnx.TensorProto] = {}
        self._formula_named: dict[int | str, Size] = {}
        self._reshaped: dict[str, str] = {}
        self._names = (f"attnc/{number}" for number in count())

    def shape(self, tensor: str) -> Shape:
        return tuple(map(self.sizes.simplest, self._shapes[tensor]))

    def element_type(self, tensor: str) -> int:
        return int(self._types[tensor].tensor_type.elem_type)

    def type_of(self, tensor: str) -> onnx.TypeProto:
        """With the sizes that were known when it was made, and the formula of each other one as its name."""
        return self._types[tensor]

    def value(self, tensor: str) -> np.ndarray | None:
        if tensor not in self._values:
            return None
        return np.array(np.frompyfunc(self.sizes.simplest, 1, 1)(self._values[tensor]), object)

    def before_reshapes(self, tensor: str) -> str:
        return self._reshaped.get(tensor, tensor)

    def new_name(self) -> str:
        return next(self._names)

    def add_input(self, value: onnx.ValueInfoProto) -> None:
        """Two axes of one name get two symbols, since runtimes do not hold a caller to the names."""
        self._define(value.name, value.type, None)

    def add_constant(self, tensor: onnx.TensorProto) -> None:
        self.constants.append(tensor)
        self._data[tensor.name] = tensor
        self._define(tensor.name, helper.make_tensor_type_proto(tensor.data_type, tensor.dims), None)
        if tensor.data_type in INTEGERS and math.prod(tensor.dims) <= MOST_ELEMENTS:
            self._values[tensor.name] = values.formulas(numpy_helper.to_array(tensor))

    def constant(self, value: Any, like: str | None = None) -> str:
        """Of the type of the tensor `like`, or else of 64-bit integers."""
        dtype = helper.tensor_dtype_to_np_dtype(self.element_type(like)) if like else np.int64
        self.add_constant(numpy_helper.from_array(np.array(value, dtype), name := self.new_name()))
        return name

    def op(self, op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """An input is a tensor, None, a size, or a list of sizes. Returns a tensor, or a list of several."""
        names = [self.new_name() for _ in range(outputs)]
        self.add(helper.make_node(op_type, list(map(self._tensor_of, inputs)), names, **attributes), OWN_OPSET)
        return names[0] if outputs == 1 else names

    def add(self, node: onnx.NodeProto, opset: int) -> None:
        if missing := [name for name in node.input if name and name not in self._types]:
            raise ValueError(f"no earlier node gives its input {missing[0]!r}")
        formulas = self._formulas(node)
        types = self._inferred_types(node, opset)
        for number, name in enumerate(node.output):
            if name:
                self._define(name, types.get(name, onnx.TypeProto()), formulas[number] if formulas else None)
        with suppress(Unknown):
            self._fold(node)
        if node.output[0] in self._data:
            return
        if node.op_type in ("Reshape", "Flatten", "Identity"):
            self._reshaped[node.output[0]] = self.before_reshapes(node.input[0])
        if node.op_type in ("Reshape", "Flatten", "Expand") and formulas:
            node = self._with_plain_shape(node)
        node.name = self.place
        self.nodes.append(node)

    def _tensor_of(self, given: Any) -> str:
        if given is None or isinstance(given, str):
            return given or ""
        if isinstance(given, list | tuple):
            parts = [self.op("Unsqueeze", size, self.constant([0])) for size in given]
            return self.op("Concat", *parts, axis=0) if parts else self.constant([])  # type: ignore[no-any-return]
        operators = {name: partial(self.op, name) for name in ("Add", "Mul", "Div", "Min", "Max")}
        return spelled(self.sizes.simplest(given), self._leaf, operators)  # type: ignore[no-any-return]

    def _leaf(self, size: Size) -> str:
        if isinstance(size, int):
            return self.constant(size)
        tensor, axis = self.sizes.origins[size]
        return self.op("Gather", self.op("Shape", tensor), axis)  # type: ignore[no-any-return]

    def _formulas(self, node: onnx.NodeProto) -> list[Shape] | None:
        if (
            not node.domain
            and node.op_type in shapes.RULES
            and all(name in self._shapes for name in node.input if name)
        ):
            inputs = [Known(self.shape(name), self.value(name)) if name else None for name in node.input]
            with suppress(Unknown):
                return shapes.RULES[node.op_type](self.sizes, *inputs, **attributes_of(node))
        return None

    def _inferred_types(self, node: onnx.NodeProto, opset: int) -> dict[str, onnx.TypeProto]:
        if node.op_type == "Attention" and not node.domain:  # Its shapes have a rule, and it may be newer than `opset`.
            return {name: self._types[node.input[like]] for name, like in zip(node.output, (0, 1, 2, 0), strict=False)}
        if node.domain or any(attribute.HasField("g") for attribute in node.attribute):
            return {}
        if not onnx.defs.has(node.op_type, opset):
            raise ValueError(f"opset {opset} has no such operator")
        types = {name: self._types[name] for name in node.input if name} | {"": onnx.TypeProto()}
        data = {name: self._data[name] for name in node.input if name in self._data}
        try:
            return onnx.shape_inference.infer_node_outputs(onnx.defs.get_schema(node.op_type, opset), node, types, data)  # type: ignore[no-any-return]
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise ValueError(str(error)) from None

    def _define(self, name: str, type_: onnx.TypeProto, shape: Shape | None) -> None:
        declared = self._declared.get(name, onnx.TypeProto())
        if shape is None and not type_.tensor_type.HasField("shape") and declared.WhichOneof("value"):
            type_ = declared
        if not type_.HasField("tensor_type") and type_.WhichOneof("value"):  # A sequence, say.
            self._types[name] = type_
            return
        if shape is None:
            if not type_.tensor_type.HasField("shape"):
                raise ValueError(f"the type and the number of axes of {name!r} are unknown")
            shape = tuple(
                self._size_of(name, axis, dim, declared) for axis, dim in enumerate(type_.tensor_type.shape.dim)
            )
        self._shapes[name] = shape = tuple(map(self.sizes.simplest, shape))
        dims = [int(size) if size.is_Integer else f"attnc/{size}" for size in shape]
        self._formula_named.update(zip(dims, shape, strict=True))
        self._types[name] = helper.make_tensor_type_proto(type_.tensor_type.elem_type, dims)

    def _size_of(self, tensor: str, axis: int, inferred: Any, declared: onnx.TypeProto) -> Size:
        if inferred.dim_param in self._formula_named:
            return self._formula_named[inferred.dim_param]
        for dim in (inferred, *declared.tensor_type.shape.dim[axis : axis + 1]):
            if dim.HasField("dim_value") and dim.dim_value >= 0:
                return dim.dim_value
        return self.sizes.new(tensor, axis)

    def _fold(self, node: onnx.NodeProto) -> None:
        name, attributes = node.output[0], attributes_of(node)
        if node.domain or name not in self._shapes or self.element_type(name) not in INTEGERS:
            raise Unknown
        shape = values.numbers(values.formulas(self.shape(name)))
        if math.prod(shape) > MOST_ELEMENTS:
            raise Unknown
        if node.op_type == "Shape":
            value: Any = self.shape(node.input[0])[attributes.get("start") : attributes.get("end")]
        elif node.op_type == "Size":
            value = count_of(self.shape(node.input[0]))
        elif node.op_type in values.RULES and all(name in self._values for name in node.input if name):
            value = values.RULES[node.op_type](*map(self.value, node.input), **attributes)
        else:
            raise Unknown
        self._values[name] = np.resize(values.formulas(value), shape)
        dtype = helper.tensor_dtype_to_np_dtype(self.element_type(name))
        numbers = np.array(values.numbers(self._values[name]), dtype).reshape(shape)
        self.add_constant(numpy_helper.from_array(numbers, name))

    def _with_plain_shape(self, node: onnx.NodeProto) -> onnx.NodeProto:
        shape = self.shape(node.output[0])
        source = node.input[0] if node.op_type == "Expand" else self.before_reshapes(node.input[0])
        if self.type_of(source) == self.type_of(node.output[0]):
            return helper.make_node("Identity", [source], node.output)
        op_type = "Expand" if node.op_type == "Expand" else "Reshape"
        if not (measured := self.sizes.tensors_in([*shape, *self.shape(source)])):
            options = {"allowzero": 1} if op_type == "Reshape" else {}
            return helper.make_node(op_type, [source, self.constant(shape)], node.output, **options)
        plain = helper.make_node(
            f"Attnc{op_type}", [source, *measured], node.output
        )  # See `lowering/onnx_reshapes.py`.
        formulas = [self.sizes.in_python(size, measured) for size in shape]
        plain.attribute.append(helper.make_attribute("sizes", formulas, attr_type=onnx.AttributeProto.STRINGS))
        return plain
