"""Lets a function index NumPy arrays with tracers.

Indexing a torch tensor asks the index what to do; indexing an ndarray does not. So the function is run as a copy that
sees its surroundings through proxies, which hand it each ndarray as a view that does ask. Nothing of the user's is
changed. An array that gets to the function some other way still meets `Tracer.__array__`, which raises.
"""

import operator
import sys
from collections.abc import Callable
from enum import Enum
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from attnc._frontend.tracing.errors import LIBRARIES
from attnc._frontend.tracing.tracer import Tracer, load


class ExposedArray(np.ndarray):
    def __getitem__(self, key: Any) -> Any:
        keys = key if type(key) is tuple else (key,)
        if any(type(part) is Tracer for part in keys):
            return load(self, keys)
        # An element stays a view, so that it is read at each call instead of compiled in.
        return super().__getitem__(keys if any(part is Ellipsis for part in keys) else (*keys, ...))


class Exposure:
    """The proxies of one trace. An object has one proxy, so that `is` keeps its meaning."""

    def __init__(self) -> None:
        self.known: dict[int, tuple[Any, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if id(value) not in self.known:
            self.known[id(value)] = value, self._expose(value)
        return self.known[id(value)][1]

    def _expose(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.view(ExposedArray)
        if type(value) is tuple:
            return tuple(map(self, value))
        return value if _is_left_alone(value) else _Proxy(value, self)

    def call(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if isinstance(target, partial):
            keywords = {name: self(value) for name, value in target.keywords.items()}
            return self.call(target.func, (*self(target.args), *args), keywords | kwargs)
        if isinstance(target, MethodType):
            return self.call(target.__func__, (self(target.__self__), *args), kwargs)
        if isinstance(target, FunctionType) and not str(target.__module__).startswith("numpy"):
            return self._rebound(target)(*args, **kwargs)
        if isinstance(method := type(target).__call__, FunctionType) and not isinstance(target, type):
            return self.call(method, (self(target), *args), kwargs)
        return target(*map(_unwrapped, args), **{name: _unwrapped(value) for name, value in kwargs.items()})

    def _rebound(self, function: FunctionType) -> FunctionType:
        code, scope = function.__code__, _SEE_THROUGH | function.__globals__
        scope |= {name: self(scope[name]) for name in _names_in(code) if name in scope}
        cells = tuple(map(self._cell, code.co_freevars, function.__closure__ or ()))
        copy = FunctionType(code, scope, function.__name__, self(function.__defaults__), cells)
        copy.__kwdefaults__ = {name: self(value) for name, value in (function.__kwdefaults__ or {}).items()}
        return copy

    def _cell(self, name: str, cell: CellType) -> CellType:
        return cell if name == "__class__" or cell == _EMPTY_CELL else CellType(self(cell.cell_contents))


class _Proxy:
    def __init__(self, target: Any, exposure: Exposure) -> None:
        _set(self, "parts", (target, exposure))

    def __getattribute__(self, name: str) -> Any:
        target, exposure = _get(self, "parts")
        return type(target) if name == "__class__" else exposure(getattr(target, name))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        target, exposure = _get(self, "parts")
        return exposure(exposure.call(target, args, kwargs))

    def __iter__(self) -> Any:
        target, exposure = _get(self, "parts")
        return map(exposure, target)


def _forwarded(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: _get(args[0], "parts")[1](function(*map(_unwrapped, args)))


for _name in ("getitem", "setitem", "contains", "eq", "ne", "lt", "le", "gt", "ge", "add", "sub", "mul", "and", "or"):
    setattr(_Proxy, f"__{_name}__", _forwarded(getattr(operator, f"__{_name}__")))
for _function in (len, bool, hash, str, repr, int, float, next, reversed, setattr):
    setattr(_Proxy, f"__{_function.__name__}__", _forwarded(_function))

_get, _set = object.__getattribute__, object.__setattr__
_PLAIN = {type(None), bool, int, float, str, slice, range, type(...), object, Tracer, ExposedArray, _Proxy}
_SCALARS = (Enum, int, float, str, np.generic, np.dtype)
_SEE_THROUGH = {builtin.__name__: builtin for builtin in (type, isinstance, issubclass, callable, id)}
"""Exposed like globals, so that they are called with the objects themselves."""
_EMPTY_CELL = CellType()


def _unwrapped(value: Any) -> Any:
    return _get(value, "parts")[0] if type(value) is _Proxy else value


def _is_left_alone(value: Any) -> bool:
    """What holds no array, and is apt to be passed to code that would not take a proxy."""
    if isinstance(value, type):
        return value is not type and value.__module__.partition(".")[0] in (*LIBRARIES, "builtins", "ml_dtypes")
    is_torchs = type(value).__module__ == "torch" or hasattr(type(value), "__torch_function__")
    return is_torchs or isinstance(value, _SCALARS) or value is sys.modules.get("torch")


@lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> frozenset[str]:
    """The globals that it, or a function defined in it, might read."""
    return frozenset(code.co_names).union(*(_names_in(it) for it in code.co_consts if isinstance(it, CodeType)))
