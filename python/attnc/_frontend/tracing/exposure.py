"""Runs a function where the tracer can see what it reaches for.

Indexing a torch tensor asks the index what to do; indexing a NumPy or JAX array does not, and neither do JAX's
functions. So the function is run as a copy that sees its surroundings through proxies, which do ask. They also notice
a random generator. Nothing of the user's is changed. An array that gets to the function some other way still meets
`Traceable.__array__`, which raises.
"""

import builtins
import dis
import operator
import sys
from collections.abc import Callable
from enum import Enum
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from attnc._frontend.tracing.errors import PACKAGES
from attnc._frontend.tracing.randomness import refuse_generator
from attnc._frontend.tracing.rows import indexed
from attnc._frontend.tracing.tracer import Traceable, call, is_array, name_in_jax, recording


class ExposedArray(np.ndarray):
    def __getitem__(self, key: Any) -> Any:
        keys = key if type(key) is tuple else (key,)
        if has_tracer(keys):
            return indexed(self, keys)
        return view_at(self, key)


def view_at(array: np.ndarray, key: Any) -> np.ndarray:
    """An element stays a view, so that it is read at each call instead of compiled in."""
    keys = key if type(key) is tuple else (key,)
    return np.ndarray.__getitem__(array, keys if any(part is Ellipsis for part in keys) else (*keys, ...))


class Exposure:
    """The proxies of one trace. An object has one proxy, so that `is` keeps its meaning."""

    def __init__(self) -> None:
        self.known: dict[int, tuple[Any, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if type(value) in _PLAIN or issubclass(type(value), Traceable):
            return value
        if id(value) not in self.known:
            self.known[id(value)] = value, self._expose(value)
        return self.known[id(value)][1]

    def _expose(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.view(ExposedArray)
        if type(value) is tuple:
            return tuple(map(self, value))
        if _is_torchs(value):
            recording.get().sees_torch = True
            return value
        return value if _is_left_alone(value) else _Proxy(value, self)

    def call(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        refuse_generator(target)
        if str(getattr(target, "__module__", "")).partition(".")[0] == "jax":
            args, kwargs = _unwrapped_arguments(args, kwargs)
            is_traced = has_tracer((*args, *kwargs.values()))
            return call("jax", name_in_jax(target), args, kwargs) if is_traced else target(*args, **kwargs)
        if _applies_autograd_function(target):
            from attnc._frontend.tracing.custom import apply_function

            if has_tracer(args) and not kwargs:
                return apply_function(target.__self__, tuple(map(unwrapped, args)), self)
            return target(*map(unwrapped, args), **kwargs)
        if isinstance(target, partial):
            keywords = {name: self(value) for name, value in target.keywords.items()}
            return self.call(target.func, (*self(target.args), *args), keywords | kwargs)
        if isinstance(target, MethodType):
            return self.call(target.__func__, (self(target.__self__), *args), kwargs)
        if isinstance(target, FunctionType) and not dispatches(target):
            return self._rebound(target)(*args, **kwargs)
        method = type(target).__call__
        if isinstance(method, FunctionType) and not isinstance(target, type) and not dispatches(method):
            return self.call(method, (self(target), *args), kwargs)
        args, kwargs = _unwrapped_arguments(args, kwargs)
        return target(*args, **kwargs)

    def _rebound(self, function: FunctionType) -> FunctionType:
        code, scope = function.__code__, SEE_THROUGH | function.__globals__
        scope |= {name: self(scope[name]) for name in instructions_in(code).get("LOAD_GLOBAL", ()) if name in scope}
        if "IMPORT_NAME" in instructions_in(code):
            scope["__builtins__"] = vars(builtins) | {"__import__": lambda *args: self(builtins.__import__(*args))}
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

    def __getitem__(self, key: Any) -> Any:
        target, exposure = _get(self, "parts")
        keys = tuple(map(unwrapped, key)) if type(key) is tuple else unwrapped(key)
        is_load = is_array(target) and has_tracer(keys if type(keys) is tuple else (keys,))
        return indexed(target, keys) if is_load else exposure(target[keys])

    def __iter__(self) -> Any:
        target, exposure = _get(self, "parts")
        return map(exposure, target)


def _forwarded(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: _get(args[0], "parts")[1](function(*map(unwrapped, args)))


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    return _forwarded(lambda a, b: function(b, a))


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
for _name in (*_ARITHMETIC, "setitem", "contains", "eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert", "index"):
    setattr(_Proxy, f"__{_name}__", _forwarded(getattr(operator, f"__{_name}__")))
for _name in _ARITHMETIC:
    setattr(_Proxy, f"__r{_name}__", _reflected(getattr(operator, f"__{_name}__")))
for _function in (len, bool, hash, str, repr, int, float, next, reversed, setattr):
    setattr(_Proxy, f"__{_function.__name__}__", _forwarded(_function))

_get, _set = object.__getattribute__, object.__setattr__
_PLAIN = {type(None), bool, int, float, str, slice, range, type(...), object, ExposedArray, _Proxy}
_SCALARS = (Enum, int, float, str, np.generic, np.dtype)
SEE_THROUGH = {builtin.__name__: builtin for builtin in (type, isinstance, issubclass, callable, id)}
"""Exposed like globals, so that they are called with the objects themselves."""
_EMPTY_CELL = CellType()
_NAMING = {*dis.hasname, *dis.hasfree}
_DISPATCHING = ("numpy", "torch.functional", "torch.nn.functional", "torch._ops", "attnc._frontend.tracing")


def unwrapped(value: Any) -> Any:
    return _get(value, "parts")[0] if type(value) is _Proxy else value


def _unwrapped_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return tuple(map(unwrapped, args)), {name: unwrapped(value) for name, value in kwargs.items()}


def has_tracer(values: tuple[Any, ...]) -> bool:
    return any(isinstance(value, Traceable) for value in values)


def dispatches(function: Any) -> bool:
    """Whether it hands a tracer over by itself."""
    return str(getattr(function, "__module__", "")).startswith(_DISPATCHING)


def _applies_autograd_function(target: Any) -> bool:
    owner = getattr(target, "__self__", None)
    is_class = isinstance(target, MethodType) and isinstance(owner, type) and "torch" in sys.modules
    return (
        is_class and issubclass(target.__self__, sys.modules["torch"].autograd.Function) and target.__name__ == "apply"
    )


def _is_torchs(value: Any) -> bool:
    """These take tracers as they are."""
    is_instance = type(value).__module__ == "torch" or hasattr(type(value), "__torch_function__")
    return is_instance or value is sys.modules.get("torch", _EMPTY_CELL)


def _is_left_alone(value: Any) -> bool:
    """What holds no array, and is apt to be passed to code that would not take a proxy."""
    if not isinstance(value, type):
        return isinstance(value, _SCALARS)
    if value is type or "random" in value.__module__.split("."):
        return False
    return value.__module__.partition(".")[0] in (*PACKAGES, "builtins", "ml_dtypes")


@lru_cache(maxsize=1024)
def instructions_in(code: CodeType) -> dict[str, list[str]]:
    """The names that each kind of instruction is used with, here and in the functions that are defined here."""
    found: dict[str, list[str]] = {}
    pending = [code]
    while pending:
        inner = pending.pop()
        pending += [constant for constant in inner.co_consts if isinstance(constant, CodeType)]
        for instruction in dis.get_instructions(inner):
            if instruction.opcode in _NAMING and instruction.argval not in found.setdefault(instruction.opname, []):
                found[instruction.opname].append(instruction.argval)
    return found
