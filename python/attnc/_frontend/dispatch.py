"""The path that every call takes. It checks arguments only when it meets new shapes, strides, types or options."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from attnc._frontend import arrays, tracing
from attnc._frontend.binding import Values
from attnc._frontend.bound_calls import BoundCalls
from attnc._frontend.checks import mismatch, shown
from attnc._frontend.tracing.graph import FloatArgument, Graph, IntArgument
from attnc._frontend.variant import capture_name
from attnc.description import Schedule

FUNCTIONS = ("score_mod", "mask_mod")
_PLAIN = frozenset((bool, int, float, str, type(None), Schedule))
_ARRAY_KEYS = arrays.KEYS
_NDARRAY = np.ndarray


class Dispatcher:
    def __init__(self, bind: Callable[..., Callable[[Values], Any]], precompiled: bool = False) -> None:
        """`bind` sees arrays of NumPy or torch, plain values, and a graph in place of each function.

        Functions that are `precompiled` are traced as they were then, with no regard to the arrays or to earlier calls.
        """
        self._bind, self._precompiled = bind, precompiled
        self._bound = BoundCalls()

    def __call__(self, values: Values, *context: Any) -> Any:
        """Takes `values` over. `context` goes to `bind` ahead of them, and must be the same in every call."""
        key: list[Any] = [*values]
        tensors: list[arrays.Array] = []
        foreign = None
        for name in tuple(key):
            kind = type(value := values[name])
            if kind in _PLAIN:
                key.append((kind, name == "seed" or value))  # With the type, because True == 1.
            elif kind in _ARRAY_KEYS and kind is not _NDARRAY:
                key.append(None)
                tensors.append(value)
            elif name in FUNCTIONS:
                inputs = values[key[0]] if foreign is None else foreign
                key.append(_trace(name, values, None if self._precompiled else inputs, tensors))
            else:
                foreign = value if name is key[0] and kind is not _NDARRAY else foreign
                key.append(_normalise(name, values, tensors))
        rest, bound = tuple(key), self._bound
        call = bound.latest(rest, tensors) or bound.find(rest, tensors, partial(self._bind, *context, values))
        return call(values) if foreign is None else arrays.like(foreign, call(values))

    def forget(self) -> None:
        self._bound.clear()


def normalised(values: Values) -> Values:
    """Takes `values` over, and makes them what `bind` would see."""
    q = values["q"]
    for name, value in tuple(values.items()):
        if type(value) in _PLAIN:
            continue
        if name in FUNCTIONS:
            _trace(name, values, q, [])
        else:
            _normalise(name, values, [])
    return values


def _normalise(name: str, values: Values, tensors: list[arrays.Array]) -> Any:
    """Replaces the value with what `bind` expects, and returns its part of the key, or adds it to `tensors`."""
    value = values[name]
    if type(value) is _NDARRAY:
        return _ARRAY_KEYS[_NDARRAY](value)
    if type(value) in _ARRAY_KEYS:
        tensors.append(value)
        return None
    if type(value) in (IntArgument, FloatArgument):
        return type(value)
    if name in ("window", "index_block") and isinstance(value, tuple | list):
        if not all(side is None or isinstance(side, int | np.integer) for side in value):
            raise TypeError(mismatch(name, repr(value), "integers or None"))
        values[name] = tuple(value)
        return *value, *map(type, value)
    if name == "schedule":
        raise TypeError(mismatch(name, shown(value), "an attnc.Schedule"))
    if isinstance(value, np.generic):
        values[name] = value = value.item()
        return type(value), name == "seed" or value
    values[name] = arrays.adopt(name, value)
    return _normalise(name, values, tensors)


def trace(name: str, function: Any, q: Any = None) -> "tracing.Traced":
    if not callable(function):
        raise TypeError(mismatch(name, shown(function), "a function"))
    return tracing.trace(name, function, q)


def _trace(name: str, values: Values, q: Any, tensors: list[arrays.Array]) -> Hashable:
    if isinstance(values[name], Graph):  # Traced by a forward pass, and so its captures are among the values.
        return values[name]
    graph, captures = trace(name, values[name], q)
    values[name], key = graph, [graph]
    for number, capture in enumerate(captures):
        values.setdefault(argument := capture_name(name, number), capture)
        key.append(_normalise(argument, values, tensors))
    return tuple(key)
