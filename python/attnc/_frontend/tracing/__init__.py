"""Turns a `score_mod` or `mask_mod` into a graph, by calling it with stand-ins for its arguments.

That must be quick, and so only `emit.py` and `integers.py` import the compiler.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from attnc._frontend.tracing import activations  # noqa: F401 (with `functions`, it gives tracers their methods)
from attnc._frontend.tracing.dtypes import LIBRARIES, SCORE, library_of
from attnc._frontend.tracing.errors import TraceError, Untraceable, located
from attnc._frontend.tracing.exposure import ExposedArray, Exposure, unwrapped
from attnc._frontend.tracing.graph import Graph
from attnc._frontend.tracing.randomness import Draw, refusing_torch_draws
from attnc._frontend.tracing.tape import MAX_REMEMBERED, Tape, graph_of, with_arguments
from attnc._frontend.tracing.tracer import NeedsExposure, Recording, Tracer, number_as, operand, promoted, recording

__all__ = ["Graph", "TraceError", "Traced", "trace", "trace_for_call", "trace_mask_mod", "trace_score_mod"]

_INDICES = ("b", "h", "q_idx", "kv_idx")
_PARAMETERS = {"score_mod": ("score", *_INDICES), "mask_mod": _INDICES}
_MAX_AUDITS = 3
"""Of one function that differs only in its numbers. A draw shows in the first run that makes it."""
_audited: dict[Hashable, set[tuple[Any, ...]]] = {}


class Traced(NamedTuple):
    graph: Graph
    captures: tuple[Any, ...]
    """The arrays that the function indexes, not copies of them. Then any numbers that are passed at each call."""


def trace_score_mod(function: Callable[..., Any]) -> Traced:
    return trace("score_mod", function)


def trace_mask_mod(function: Callable[..., Any]) -> Traced:
    return trace("mask_mod", function)


def trace(role: str, function: Callable[..., Any]) -> Traced:
    """Python numbers are compiled in, and a function that uses no library goes by torch's rules."""
    record, tape = _trace(role, function, "torch")
    return Traced(graph_of(tape, tuple(record.constants)), _arrays_of(record))


def trace_for_call(role: str, function: Callable[..., Any], q: Any) -> Traced:
    """Numbers that have changed since an earlier call become captures, and the default rules are q's library's."""
    record, tape = _trace(role, function, library_of(q))
    graph, numbers = with_arguments(_source_of(function), tape, tuple(record.constants))
    return Traced(graph, (*_arrays_of(record), *numbers))


def _arrays_of(record: Recording) -> tuple[Any, ...]:
    return tuple(np.asarray(array) if type(array) is ExposedArray else unwrapped(array) for array in record.captures)


def _source_of(function: Any) -> Any:
    """What stays the same when a closure, a partial or an object is made again."""
    function = getattr(function, "func", function)
    return getattr(function, "__code__", type(function))


def _trace(role: str, function: Callable[..., Any], library: str) -> tuple[Recording, Tape]:
    """`library` gives the rules for a function that uses none itself."""
    parameters = _PARAMETERS[role]
    if not callable(function):
        raise TypeError(f"{role} must be a function of ({', '.join(parameters)}), got {type(function).__name__}")
    try:
        # JAX's rules narrow the indices, so a function gets them only by using JAX. torch's are the nearest.
        record, tape = _settle(role, function, "torch" if library == "jax" else library)
        if not record.exposed:
            _audit(role, function, record, tape)
        return record, tape
    except (TypeError, AttributeError) as error:
        problem = str(error)
        if isinstance(error, AttributeError) and type(error.obj) is Tracer:
            problem = f"a traced value has no .{error.name}; it is one number, with the methods of arithmetic only"
        raise located(f"cannot trace {role}({', '.join(parameters)}): {problem}", function, error) from error


def _settle(role: str, function: Callable[..., Any], library: str) -> tuple[Recording, Tape]:
    """Runs the function as it is, then exposed if it needs that, and again if it turns out to use another library."""
    record, failure = Recording(library, exposed=False, differentiable=role == "score_mod"), None
    try:
        tape = _run(role, function, record)
    except (NeedsExposure, Exception) as error:  # JAX has errors of its own for a tracer.
        failure = error
    if failure is not None:
        record = Recording(_library_used(record, library), exposed=True, differentiable=record.differentiable)
        try:
            tape = _run(role, function, record)
        except Exception as error:
            got_further = isinstance(failure, NeedsExposure) or isinstance(error, Draw) or "jax" in record.libraries
            raise error if got_further else failure from None
    if (used := _library_used(record, library)) != record.rules.library:
        record = Recording(used, record.exposed, record.differentiable)
        tape = _run(role, function, record)
    return record, tape


def _library_used(record: Recording, otherwise: str) -> str:
    return next((library for library in LIBRARIES if library in record.libraries), otherwise)


def _audit(role: str, function: Callable[..., Any], record: Recording, tape: Tape) -> None:
    """Runs a function that does something new once more, exposed, where a random draw shows."""
    if len(_audited) >= MAX_REMEMBERED:
        _audited.clear()
    seen, constants = _audited.setdefault((_source_of(function), tape), set()), tuple(record.constants)
    if constants in seen or len(seen) >= _MAX_AUDITS:
        return
    try:
        _run(role, function, Recording(record.rules.library, exposed=True, differentiable=record.differentiable))
    except Draw:
        raise
    except Exception:  # It ran without the proxies, so they are to blame.
        pass
    seen.add(constants)


def _run(role: str, function: Callable[..., Any], record: Recording) -> Tape:
    token = recording.set(record)
    try:
        kinds = [SCORE if name == "score" else record.rules.default_int for name in _PARAMETERS[role]]
        arguments = [Tracer("argument", kind, position) for position, kind in enumerate(kinds)]
        if record.exposed:
            with refusing_torch_draws():
                returned = Exposure()(function)(*arguments)
        else:
            returned = function(*arguments)
        if returned is None:
            raise Untraceable("it returns None; add a return statement")
        value = operand(returned)
        if role == "mask_mod" and (kind := promoted(value)) != "bool":
            raise Untraceable(f"it must return a boolean, got {kind}; write a comparison such as x != 0")
        result = number_as(value, SCORE if role == "score_mod" else "bool")
    finally:
        recording.reset(token)
    return Tape(tuple(record.nodes), result, tuple(record.capture_types))
