"""Calls a function with tracers, in as many ways as it takes to learn what it does."""

from collections.abc import Callable, Hashable
from typing import Any

from attnc._frontend.tracing import activations, reductions  # noqa: F401 (they give tracers their methods)
from attnc._frontend.tracing.dtypes import LIBRARIES, SCORE
from attnc._frontend.tracing.errors import Untraceable, located
from attnc._frontend.tracing.exposure import Exposure
from attnc._frontend.tracing.randomness import Draw, refusing_torch_draws
from attnc._frontend.tracing.tape import MAX_REMEMBERED, Tape
from attnc._frontend.tracing.tracer import NeedsExposure, Recording, Tracer, number_as, operand, promoted, recording

_INDICES = ("b", "h", "q_idx", "kv_idx")
_PARAMETERS = {"score_mod": ("score", *_INDICES), "mask_mod": _INDICES}
_MAX_AUDITS = 3
"""Of one function that differs only in its numbers. A draw shows in the first run that makes it."""
_audited: dict[Hashable, set[tuple[Any, ...]]] = {}


def source_of(function: Any) -> Any:
    """What stays the same when a closure, a partial or an object is made again."""
    function = getattr(function, "func", function)
    return getattr(function, "__code__", type(function))


def recorded(role: str, function: Callable[..., Any], library: str) -> tuple[Recording, Tape]:
    """`library` gives the rules for a function that uses none itself."""
    parameters = _PARAMETERS[role]
    if not callable(function):
        raise TypeError(f"{role} must be a function of ({', '.join(parameters)}), got {type(function).__name__}")
    try:
        # JAX's rules narrow the indices, so a function gets them only by using JAX. torch's are the nearest.
        record, tape = _settle(role, function, "torch" if library == "jax" else library)
        return (record, tape) if record.exposed else _audit(role, function, record, tape)
    except (TypeError, AttributeError) as error:
        problem = str(error)
        if isinstance(error, AttributeError) and type(error.obj) is Tracer:
            problem = f"a traced value has no .{error.name}; it is one number, with the methods of arithmetic only"
        raise located(f"cannot trace {role}({', '.join(parameters)}): {problem}", function, error) from error


def _settle(role: str, function: Callable[..., Any], library: str) -> tuple[Recording, Tape]:
    """Runs the function as it is, then exposed if it needs that, and again if it turns out to use another library."""
    record, failure = Recording(library, exposed=False, differentiable=role == "score_mod"), None
    try:
        tape = _attempt(role, function, record)
    except (NeedsExposure, Exception) as error:  # JAX has errors of its own for a tracer.
        failure = error
    if failure is not None:
        record = Recording(_library_used(record, library), exposed=True, differentiable=record.differentiable)
        try:
            tape = _attempt(role, function, record)
        except Exception as error:
            got_further = isinstance(failure, NeedsExposure) or "jax" in record.libraries or _is_real(error, record)
            raise error if got_further else failure from None
        finally:
            del failure  # Its traceback holds this frame, and the cycle would keep the caller's arrays alive.
    if (used := _library_used(record, library)) != record.rules.library:
        record = Recording(used, record.exposed, record.differentiable)
        tape = _attempt(role, function, record)
    return record, tape


def _library_used(record: Recording, otherwise: str) -> str:
    return next((library for library in LIBRARIES if library in record.libraries), otherwise)


def _audit(role: str, function: Callable[..., Any], record: Recording, tape: Tape) -> tuple[Recording, Tape]:
    """Runs a function that does something new once more, exposed, where a random draw or its own backward shows."""
    if len(_audited) >= MAX_REMEMBERED:
        _audited.clear()
    seen, constants = _audited.setdefault((source_of(function), tape), set()), tuple(record.constants)
    if constants in seen or len(seen) >= _MAX_AUDITS:
        return record, tape
    exposed = Recording(record.rules.library, exposed=True, differentiable=record.differentiable)
    try:
        exposed_tape = _attempt(role, function, exposed)
    except Exception as error:
        if _is_real(error, exposed):
            raise
        with refusing_torch_draws():  # This much can be seen without proxies.
            run(role, function, Recording(record.rules.library, exposed=False, differentiable=record.differentiable))
    else:
        if exposed.has_own_backward:
            return exposed, exposed_tape
    seen.add(constants)
    return record, tape


def _is_real(error: Exception, exposed: Recording) -> bool:
    """Whether an exposed run has found what a plain one cannot. For any other error the proxies may be to blame."""
    return isinstance(error, Draw) or exposed.has_own_backward


def _attempt(role: str, function: Callable[..., Any], record: Recording) -> Tape:
    if not record.exposed:
        return run(role, function, record)
    with refusing_torch_draws():
        return run(role, lambda *arguments: Exposure()(function)(*arguments), record)


def run(role: str, function: Callable[..., Any], record: Recording) -> Tape:
    token = recording.set(record)
    try:
        kinds = [SCORE if name == "score" else record.rules.default_int for name in _PARAMETERS[role]]
        returned = function(*[Tracer("argument", kind, position) for position, kind in enumerate(kinds)])
        if returned is None:
            raise Untraceable("it returns None; add a return statement")
        value = operand(returned)
        if role == "mask_mod" and (kind := promoted(value)) != "bool":
            raise Untraceable(f"it must return a boolean, got {kind}; write a comparison such as x != 0")
        result = number_as(value, SCORE if role == "score_mod" else "bool")
    finally:
        recording.reset(token)
    return Tape(tuple(record.nodes), result, tuple(record.capture_types))
