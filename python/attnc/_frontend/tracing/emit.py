"""Builds a graph's scalar code, for a region of `attn.attention`."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import IntegerType, bf16, f16, f32, f64, i1
from xdsl.ir import SSAValue

from attn_passes.build.tensors import extract, size_of
from attn_passes.build.values import INT_PREDICATES, Val, cast, compare, constant, elementwise, select, value_of
from attnc._frontend.tracing.dtypes import FLOATS, INTEGERS
from attnc._frontend.tracing.graph import Graph, Node, operands_of
from attnc._frontend.tracing.integers import integer_operation, type_holding, wrapped
from attnc._frontend.tracing.ranges import Range, fits, ranges_of, unwrapped_range
from attnc._frontend.tracing.tape import rounded_to_f32

_ARITH = {
    "add": "addf",
    "sub": "subf",
    "mul": "mulf",
    "div": "divf",
    "min": "minimumf",
    "max": "maximumf",
    "fmod": "remf",
}
_MATH = {"abs": "absf", "pow": "powf"}
_ROUNDED_TO = {"round_to_float16": f16, "round_to_bfloat16": bf16}


def emit(graph: Graph, arguments: Sequence[Val], captures: Sequence[SSAValue]) -> Val:
    """`arguments` are the f32 score, for a score_mod, and the i32 b, h, q_idx and kv_idx."""
    emitter = _Emitter(graph, arguments, captures)
    for node in graph.nodes:
        emitter.values.append(emitter.build(node))
    return emitter.values[graph.result]


class _Emitter:
    """An integer is held in i32 if its range fits, and in i64 if not, whatever its dtype."""

    def __init__(self, graph: Graph, arguments: Sequence[Val], captures: Sequence[SSAValue]) -> None:
        self.arguments, self.captures = arguments, captures
        self.ranges = ranges_of(graph)
        self.values: list[Val] = []

    def build(self, node: Node) -> Val:
        name, dtype, numbers = node[0], node[1], operands_of(node)
        own_range = self.ranges[len(self.values)]
        type_: Any = (
            f64
            if dtype == "float64"
            else f32
            if dtype in FLOATS
            else i1
            if dtype == "bool"
            else type_holding(own_range)
        )
        operands = [self.values[number] for number in numbers]
        if name == "argument":
            return self.arguments[node[2]]
        if name == "number":
            return Val(self.captures[node[2]])
        if name == "constant":
            number = float(node[2]) if dtype in FLOATS else node[2]
            return constant(rounded_to_f32(number) if type_ == f32 else number, type_)
        if name == "load":
            tensor = self.captures[node[2]]
            element = extract(tensor, [self._index(tensor, axis, number) for axis, number in enumerate(numbers)])
            return wrapped(element, dtype) if dtype in INTEGERS else cast(element, type_)
        if name in INT_PREDICATES:
            is_float = self.ranges[numbers[0]] is None
            return compare(name, *(operands if is_float else self._in_one_type(numbers)))
        if dtype in INTEGERS:
            return self._integer(node, type_)
        if name == "where":
            return select(*operands)
        return integer_operation(name, operands, ()) if dtype == "bool" else _float_operation(name, operands, type_)

    def _in_one_type(self, numbers: Sequence[int], *also: Range | None) -> list[Val]:
        type_ = type_holding(*(self.ranges[number] for number in numbers), *also)
        return [cast(self.values[number], type_) for number in numbers]

    def _integer(self, node: Node, type_: Any) -> Val:
        name, dtype, *numbers = node
        exact = unwrapped_range(node, self.ranges)
        if name == "where":
            result = select(self.values[numbers[0]], *self._in_one_type(numbers[1:]))
        elif self.ranges[numbers[0]] is None:
            result = cast(self.values[numbers[0]], type_)
        else:
            ranges = [it for number in numbers if (it := self.ranges[number])]
            # An int32 sum or product wraps by itself, so it needs no wider type.
            wraps = dtype == "int32" and name in ("add", "sub", "mul")
            result = integer_operation(name, self._in_one_type(numbers, *([] if wraps else [exact])), ranges)
        return cast(result, type_) if exact and fits(exact, dtype) else wrapped(result, dtype)

    def _index(self, tensor: SSAValue, axis: int, number: int) -> Val:
        index, range_ = self.values[number], self.ranges[number]
        if range_ and range_[0] >= 0:
            return index
        return select(index < 0, index + cast(value_of(size_of(tensor, axis)), index.type), index)


def _float_operation(name: str, operands: Sequence[Val], type_: Any) -> Val:
    if name == "cast":
        return cast(operands[0], type_)
    if name == "detach":  # No gradient passes through an integer.
        return elementwise(
            "arith.bitcast", elementwise("arith.bitcast", *operands, to=IntegerType(type_.bitwidth)), to=type_
        )
    if name in _ROUNDED_TO:
        return cast(cast(operands[0], _ROUNDED_TO[name]), type_)
    return elementwise(f"arith.{_ARITH[name]}" if name in _ARITH else f"math.{_MATH.get(name, name)}", *operands)
