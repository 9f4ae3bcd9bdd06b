"""Traces a `score_mod` or `mask_mod` ahead of the calls that use it, also within `torch.compile`.

Dynamo cannot follow the tracer, nor hand it a closure over the graph's tensors. So there the function first writes its
steps on a tape, with code that Dynamo can follow. The tape is constant, and the tracer reads it at compile time.
"""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import has_static_value
from torch.overrides import TorchFunctionMode

from attnc._frontend.dispatch import trace
from attnc._frontend.tracing import Graph, TraceError
from attnc._frontend.tracing.rows import MAX_ROW
from attnc._frontend.variant import graph_text

_ARITY = {"score_mod": 5, "mask_mod": 4}
_REFLECTED = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift")
_OTHER_OPERATORS = ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert", "getitem", "matmul")


class TracedFunction(NamedTuple):
    text: str
    """The graph, as JSON: Dynamo takes a string for a constant, whereas it makes symbols of integers that change."""
    captures: tuple[Any, ...]


@lru_cache(maxsize=256)
def graph_of(text: str) -> Graph:
    return Graph.from_json(json.loads(text))


_text_of = lru_cache(maxsize=256)(graph_text)


def trace_function(name: str, function: Callable[..., Any]) -> TracedFunction:
    if not torch.compiler.is_dynamo_compiling():
        traced = trace(name, function)
        return TracedFunction(_text_of(traced.graph), traced.captures)
    tape = _Tape()
    with _Taping(tape):
        returned = function(*[_Taped(tape, ("argument", position)) for position in range(_ARITY[name])])
    result = tape.operand(returned)
    kinds = tuple((tensor.dtype, tuple(map(_stand_in_size, tensor.shape))) for tensor in tape.tensors)
    text, *captured = _trace_tape(name, tuple(tape.steps), result, kinds)
    return TracedFunction(text, tuple(tape.tensors[number] for number in captured))


def _stand_in_size(size: int) -> int:
    """A row is unrolled, so one whose length is dynamic must be refused."""
    return size if has_static_value(size) else MAX_ROW + 1


class _Tape:
    def __init__(self) -> None:
        self.steps: list[tuple[Any, ...]] = []
        self.tensors: list[torch.Tensor] = []

    def record(self, callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "_Taped":
        """`callee` is a function, or the name of a method of the first argument."""
        keywords = tuple((name, self.operand(value)) for name, value in kwargs.items())
        self.steps.append((callee, self.operand(args), keywords))
        return _Taped(self, ("step", len(self.steps) - 1))

    def operand(self, value: Any) -> tuple[str, Any]:
        if isinstance(value, _Taped):
            return value.reference
        if isinstance(value, tuple):
            return "tuple", tuple(self.operand(part) for part in value)
        if isinstance(value, int) and not has_static_value(value):  # A dynamic size.
            value = torch.full((), value, dtype=torch.int64)
        if not isinstance(value, torch.Tensor):
            return "constant", value
        for number, known in enumerate(self.tensors):
            if known is value:
                return "tensor", number
        self.tensors.append(value)
        return "tensor", len(self.tensors) - 1


class _Taped:
    """Stands for an argument of the function, or for what a step gives."""

    device = "cpu"

    def __init__(self, tape: _Tape, reference: tuple[str, int]) -> None:
        self.tape = tape
        self.reference = reference

    @property
    def dtype(self) -> "_Taped":
        return self.tape.record("__getattribute__", (self, "dtype"), {})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *args, **kwargs: self.tape.record(name, (self, *args), kwargs)

    def __bool__(self) -> bool:
        raise TraceError("a traced value has no truth value; write where(), & and |")


def _operator(name: str) -> Callable[..., _Taped]:
    return lambda self, *others: self.tape.record(name, (self, *others), {})


for _name in (*_REFLECTED, *(f"r{name}" for name in _REFLECTED), *_OTHER_OPERATORS):
    setattr(_Taped, f"__{_name}__", _operator(f"__{_name}__"))


class _Taping(TorchFunctionMode):
    """Records torch's functions of taped values. Dynamo shows `tensor[b, q_idx]` to a mode, but not to the indices."""

    def __init__(self, tape: _Tape) -> None:
        self.tape = tape

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if _holds_taped((*args, *kwargs.values())):
            return self.tape.record(function, tuple(args), kwargs)
        return function(*args, **kwargs)


def _holds_taped(value: Any) -> bool:
    return any(_holds_taped(part) for part in value) if isinstance(value, tuple) else isinstance(value, _Taped)


@torch.compiler.assume_constant_result
def _trace_tape(name: str, steps: Any, result: Any, tensor_kinds: Any) -> tuple[Any, ...]:
    """The graph's text, and then the number on the tape of each tensor that it captures."""
    tensors = [torch.empty(shape, dtype=dtype, device="meta") for dtype, shape in tensor_kinds]

    def replay(*arguments: Any) -> Any:
        values: dict[str, Any] = {"argument": arguments, "tensor": tensors, "step": []}

        def read(kind: str, content: Any) -> Any:
            if kind == "tuple":
                return tuple(read(*part) for part in content)
            return content if kind == "constant" else values[kind][content]

        for callee, operands, keywords in steps:
            first, *others = read(*operands)
            kwargs = {keyword: read(*operand) for keyword, operand in keywords}
            function = getattr(first, callee) if isinstance(callee, str) else partial(callee, first)
            values["step"].append(function(*others, **kwargs))
        return read(*result)

    traced = trace(name, replay)
    numbers = {id(tensor): number for number, tensor in enumerate(tensors)}
    return graph_text(traced.graph), *(numbers[id(tensor)] for tensor in traced.captures)
