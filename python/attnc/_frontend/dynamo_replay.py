"""Hands the tracer what `dynamo_tracing.py` has recorded. Dynamo runs this at compile time, without following it."""

import operator
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor

from attnc._frontend.dispatch import trace
from attnc._frontend.tracing import Traced, TraceError
from attnc._frontend.tracing.tracer import as_tracer, call
from attnc._frontend.variant import graph_text


@torch.compiler.assume_constant_result
def trace_tape(name: str, steps: Any, result: Any, tensor_kinds: Any) -> tuple[Any, ...] | str:
    """The graph's text, and then the number on the tape of each tensor that it captures. Or what went wrong."""
    tensors = [torch.empty(shape, dtype=dtype, device="meta") for dtype, shape in tensor_kinds]
    try:
        return _numbered(trace(name, partial(_replay, steps, result, tensors)), tensors)
    except TraceError as error:
        return str(error)


def _replay(steps: Any, result: Any, tensors: list[Tensor], *arguments: Any) -> Any:
    values: dict[str, Any] = {"argument": arguments, "tensor": tensors, "step": []}

    def read(kind: str, content: Any, *, floats: torch.dtype = torch.float32) -> Any:
        if kind == "tuple":
            return tuple(read(part_kind, part, floats=floats) for part_kind, part in content)
        if kind == "float":
            return call("torch", "to", (as_tracer(tensors[content]), floats), {})
        return content if kind == "constant" else values[kind][content]

    for name, operands, keywords, is_detached in steps:
        # A Python float takes the type of what it meets.
        meets_f64 = any(getattr(operand, "dtype", None) is torch.float64 for operand in read(*operands))
        floats = torch.float64 if meets_f64 else torch.float32
        args = read(*operands, floats=floats)
        kwargs = {keyword: read(*operand, floats=floats) for keyword, operand in keywords}
        with torch.no_grad() if is_detached else nullcontext():
            values["step"].append(_step(name, args, kwargs))
    return read(*result)


def _step(name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    if name == "__getitem__" or name.startswith("operator."):
        return getattr(operator, name.removeprefix("operator."))(*args)
    return call("torch", name, args, kwargs)


@torch.compiler.assume_constant_result
def trace_constant_function(name: str, function: Callable[..., Any], *tensors: Tensor) -> tuple[Any, ...] | str:
    """Dynamo hands over only a function that holds none of the graph's own tensors. Any other breaks the graph."""
    return _numbered(trace(name, function), tensors)


def _numbered(traced: Traced, tensors: Sequence[Tensor]) -> tuple[Any, ...] | str:
    numbers = {id(tensor): number for number, tensor in enumerate(tensors)}
    if not all(id(capture) in numbers for capture in traced.captures):
        return "under torch.compile, a function that applies an autograd.Function may read only the graph's inputs"
    return graph_text(traced.graph), *(numbers[id(capture)] for capture in traced.captures)
