"""Traces a function, or recalls its last trace."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from attnc._frontend.tracing.dtypes import library_of
from attnc._frontend.tracing.exposure import ExposedArray, unwrapped
from attnc._frontend.tracing.memo import Leaf, Memo, Traced
from attnc._frontend.tracing.recorder import recorded, run, source_of
from attnc._frontend.tracing.tape import Tape, graph_of, with_arguments
from attnc._frontend.tracing.tracer import NeedsExposure, Recording
from attnc._frontend.tracing.watch import Unwatchable, Watch, parts_of

_memo = Memo()


def trace_score_mod(function: Callable[..., Any]) -> Traced:
    return trace("score_mod", function)


def trace_mask_mod(function: Callable[..., Any]) -> Traced:
    return trace("mask_mod", function)


def trace(role: str, function: Callable[..., Any], q: Any = None) -> Traced:
    """With `q` it is for an eager call: numbers that have changed become captures, and q's library is the default.

    Without, it is for a program, which has numbers compiled in and torch for its default.
    """
    context: tuple[str, Any] = role, type(q)
    if not isinstance(recalled := _memo.recall(context, function), bool):
        return recalled
    record, tape = recorded(role, function, "torch" if q is None else library_of(q))
    constants = tuple(record.constants)
    graph, numbers = (
        (graph_of(tape, constants), ()) if q is None else with_arguments(source_of(function), tape, constants)
    )
    if recalled:
        with suppress(Unwatchable, NeedsExposure, Exception):  # It is then traced at every call.
            _remember(context, function, record, tape, Leaf(graph, (), tuple(numbers)))
    arrays = (np.asarray(array) if type(array) is ExposedArray else unwrapped(array) for array in record.captures)
    return Traced(graph, (*arrays, *numbers))


def _remember(context: tuple[str, Any], function: Any, record: Recording, tape: Tape, leaf: Leaf) -> None:
    """The watched run counts only if it does exactly what the function did by itself."""
    watch = Watch(function, record.rules.library)
    watched = Recording(record.rules.library, record.exposed, record.differentiable)
    watched.sees_torch = record.sees_torch
    if run(context[0], watch.function, watched) == tape and watched.constants == record.constants:
        arrays = tuple(parts_of(array)[1] for array in watched.captures)
        _memo.remember(context, function, watch.path, leaf._replace(arrays=arrays))
