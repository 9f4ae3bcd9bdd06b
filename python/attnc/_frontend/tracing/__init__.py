"""Turns a `score_mod` or `mask_mod` into a graph, by calling it with stand-ins for its arguments.

Every call of `attention` traces again, so nothing that the function captures can go stale. That must be quick, and so
only `emit.py` and `integers.py` import the compiler.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from attnc._frontend.tracing import functions  # noqa: F401 (it gives Tracer its operators)
from attnc._frontend.tracing.dtypes import SCORE
from attnc._frontend.tracing.errors import TraceError, Untraceable, located
from attnc._frontend.tracing.exposure import ExposedArray, Exposure
from attnc._frontend.tracing.graph import Graph
from attnc._frontend.tracing.tracer import MetNumpy, Recording, Tracer, as_tracer, number_as, recording

__all__ = ["Graph", "TraceError", "Traced", "trace_mask_mod", "trace_score_mod"]

_INDICES = {"b": "int64", "h": "int64", "q_idx": "int64", "kv_idx": "int64"}


class Traced(NamedTuple):
    graph: Graph
    captures: tuple[Any, ...]
    """The arrays that the function indexes, not copies of them."""


def trace_score_mod(function: Callable[..., Any]) -> Traced:
    return _trace("score_mod", function, {"score": SCORE} | _INDICES, SCORE)


def trace_mask_mod(function: Callable[..., Any]) -> Traced:
    return _trace("mask_mod", function, _INDICES, "bool")


def _trace(role: str, function: Callable[..., Any], parameters: dict[str, str], result: str) -> Traced:
    if not callable(function):
        raise TypeError(f"{role} must be a function of ({', '.join(parameters)}), got {type(function).__name__}")
    dtypes = tuple(parameters.values())
    try:
        try:
            return _record(function, dtypes, result, exposed=False)
        except MetNumpy:
            pass
        return _record(Exposure()(function), dtypes, result, exposed=True)
    except (TypeError, AttributeError) as error:
        problem = str(error)
        if isinstance(error, AttributeError) and type(error.obj) is Tracer:
            problem = f"a traced value has no .{error.name}; it is one number, with the methods of arithmetic only"
        raise located(f"cannot trace {role}({', '.join(parameters)}): {problem}", function, error) from error


def _record(function: Callable[..., Any], dtypes: Sequence[str], result: str, exposed: bool) -> Traced:
    record = Recording(exposed)
    token = recording.set(record)
    try:
        returned = function(*[Tracer("argument", dtype, position) for position, dtype in enumerate(dtypes)])
        if returned is None:
            raise Untraceable("it returns None; add a return statement")
        value = as_tracer(returned)
        if result == "bool" and value.kind != "bool":
            raise Untraceable(f"it must return a boolean, got {value.kind}; write a comparison such as x != 0")
        number = number_as(value, result)
    finally:
        recording.reset(token)
    captures = tuple(np.asarray(it) if type(it) is ExposedArray else it for it in record.captures)
    return Traced(Graph(tuple(record.nodes), number, tuple(record.capture_types)), captures)
