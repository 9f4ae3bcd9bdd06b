"""Runs a function so that all it learns of its surroundings comes through reads, which `memo.py` can repeat.

It runs as a copy that holds plain values and proxies. Whatever it does to a proxy without a tracer is a read: an
attribute, an item, even `table.exp()`. A function that could learn something in any other way is `Unwatchable`, and is
traced at every call.
"""

import builtins
import operator
import sys
from collections.abc import Callable, Hashable
from functools import partial, reduce
from types import CellType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from attnc._frontend.tracing.dtypes import LIBRARIES, default_float_of
from attnc._frontend.tracing.exposure import SEE_THROUGH, dispatches, has_tracer, instructions_in, view_at
from attnc._frontend.tracing.memo import Read, answer_of, is_plain
from attnc._frontend.tracing.randomness import refuse_generator
from attnc._frontend.tracing.tracer import FUNCTIONS, call, is_array, name_in_jax

_PURE_BUILTINS = {
    *("abs", "all", "any", "bool", "dict", "divmod", "enumerate", "filter", "float", "getattr", "int", "len", "list"),
    *("map", "max", "min", "pow", "range", "reversed", "round", "slice", "sorted", "str", "sum", "tuple", "zip"),
    *(name for name, value in vars(builtins).items() if isinstance(value, type) and issubclass(value, Exception)),
}
_ESCAPES = {"IMPORT_NAME", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"}


class Unwatchable(BaseException):
    """The function's own `except Exception` lets this by."""


class _Answer(NamedTuple):
    """Stands for an earlier answer among the arguments of a call."""

    position: int


class Watch:
    def __init__(self, function: Any, library: str) -> None:
        self.path: list[tuple[Read, Hashable]] = []
        self._values = [function]
        self._positions = {id(function): 0}
        self._watched: dict[Hashable, Any] = {}
        """By position, and by the reads that need not be repeated."""
        self.function = self._watch(0)
        self.read(_settings, 0, library)

    def read(self, function: Callable[[Any, Any], Any], source: int | None, argument: Any = None) -> Any:
        read = Read(function, source, argument)
        is_lookup = source is not None and function in (getattr, _library_name)
        if is_lookup and read in self._watched:
            return self._watched[read]
        try:
            value = function(self._values if source is None else self._values[source], argument)
        except Exception:  # The function might catch it, and so learn something.
            raise Unwatchable from None
        self.path.append((read, answer_of(value, len(self._values), self._positions)))
        self._values.append(value)
        watched = self._watch(len(self._values) - 1)
        if is_lookup:
            self._watched[read] = watched
        return watched

    def _watch(self, position: int) -> Any:
        value = self._values[position]
        if type(value) is tuple:
            return tuple(self.read(operator.getitem, position, index) for index in range(len(value)))
        if is_plain(value) and not _has_attributes(value):
            return value
        # An object has one proxy, so that `is` keeps its meaning.
        return self._watched.setdefault(id(value), Watched(self, position, value))

    def repeat(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A call that no tracer takes part in."""
        return self.read(_call, None, _encoded((function, args, tuple(kwargs.items()))))

    def call(self, proxy: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        _, position, target = parts_of(proxy)
        refuse_generator(target)
        package = str(getattr(target, "__module__", "")).partition(".")[0]
        if type(target) is partial:
            return proxy.func(*proxy.args, *args, **{name: proxy.keywords[name] for name in proxy.keywords} | kwargs)
        if type(target) is MethodType:
            return proxy.__func__(proxy.__self__, *args, **kwargs)
        if type(target) is FunctionType and not dispatches(target) and package != "jax":
            return self._rebound(position, target)(*args, **kwargs)
        if not has_tracer((*args, *kwargs.values())) and target is not reduce:
            return self.repeat(proxy, args, kwargs)
        if type(target).__module__ == "torch._ops":  # Its kernel would run out of sight.
            raise Unwatchable
        library, name = self.read(_library_name, position).split()
        if library in LIBRARIES:
            return call(library, name, args, kwargs)
        if library == "_operator" or target is reduce:
            return target(*args, **kwargs)
        if target is isinstance:
            return isinstance(args[0], _unwatched_classes(args[1]))
        if type(type(target).__call__) is FunctionType:
            return self.read(_type, position).__call__(proxy, *args, **kwargs)
        raise Unwatchable

    def _rebound(self, position: int, function: FunctionType) -> FunctionType:
        if (known := self._watched.get(function)) is not None:
            return known  # type: ignore[no-any-return]
        code, instructions = function.__code__, instructions_in(function.__code__)
        if instructions.keys() & _ESCAPES or set(instructions.get("STORE_DEREF", ())) & set(code.co_freevars):
            raise Unwatchable
        scope = {}
        for name in instructions.get("LOAD_GLOBAL", ()):
            if name not in function.__globals__ and name not in _PURE_BUILTINS and name not in SEE_THROUGH:
                raise Unwatchable
            value = self.read(_global, position, name)
            if name in function.__globals__ or name in SEE_THROUGH:
                scope[name] = value
        cells = tuple(CellType(self.read(_cell, position, index)) for index in range(len(code.co_freevars)))
        defaults = function.__defaults__ and self.read(getattr, position, "__defaults__")
        copy = self._watched[function] = FunctionType(code, scope, function.__name__, defaults, cells)
        if function.__kwdefaults__ is not None:
            named = self.read(getattr, position, "__kwdefaults__")
            copy.__kwdefaults__ = {name: named[name] for name in named}
        return copy


class Watched:
    __slots__ = ("parts",)

    def __init__(self, watch: Watch, position: int, target: Any) -> None:
        object.__setattr__(self, "parts", (watch, position, target))

    def __getattribute__(self, name: str) -> Any:
        watch, position, target = parts_of(self)
        return type(target) if name == "__class__" else watch.read(getattr, position, name)

    def __setattr__(self, name: str, value: Any) -> None:
        raise Unwatchable

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return parts_of(self)[0].call(self, args, kwargs)

    def __getitem__(self, key: Any) -> Any:
        watch, _, target = parts_of(self)
        if is_array(target) and has_tracer(key if type(key) is tuple else (key,)):
            return FUNCTIONS["__getitem__"](self, key)
        return watch.repeat(view_at if isinstance(target, np.ndarray) else operator.getitem, (self, key), {})

    def __iter__(self) -> Any:
        watch, position, target = parts_of(self)
        if not hasattr(target, "__len__"):  # It might be used up.
            raise Unwatchable
        return iter(watch.read(_items, position))


def parts_of(proxy: Watched) -> tuple[Watch, int, Any]:
    """The watch, the position of the proxy's value among the answers, and that value."""
    return object.__getattribute__(proxy, "parts")  # type: ignore[no-any-return]


def _operator(name: str, function: Callable[..., Any], is_reflected: bool = False) -> None:
    def apply(*args: Any) -> Any:
        operands = args[::-1] if is_reflected else args
        if has_tracer(args):
            return FUNCTIONS[f"__{name}__"](*operands)
        return parts_of(args[0])[0].repeat(function, operands, {})

    setattr(Watched, f"__{'r' * is_reflected}{name}__", apply)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"):
    _operator(_name, getattr(operator, f"__{_name}__"))
    _operator(_name, getattr(operator, f"__{_name}__"), is_reflected=True)
for _name in ("contains", "eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert", "index"):
    _operator(_name, getattr(operator, f"__{_name}__"))
for _function in (len, bool, hash, str, repr, int, float):
    _operator(_function.__name__, _function)


def _has_attributes(value: Any) -> bool:
    """A class is known by its identity, but may hold anything. Those that name a type of number do not."""
    if not isinstance(value, type):
        return False
    is_jax_type = value.__module__.startswith("jax") and hasattr(value, "dtype")
    return not (value in (bool, int, float) or issubclass(value, np.generic) or is_jax_type)


def _unwatched_classes(classes: Any) -> Any:
    if type(classes) is tuple:
        return tuple(map(_unwatched_classes, classes))
    if type(classes) is Watched and isinstance(target := parts_of(classes)[2], type):
        return target
    if type(classes) is Watched:
        raise Unwatchable
    return classes


def _encoded(value: Any) -> Any:
    if type(value) is Watched:
        return _Answer(parts_of(value)[1])
    if type(value) in (tuple, list):
        return type(value)(map(_encoded, value))
    if type(value) is slice and all(map(is_plain, (value.start, value.stop, value.step))):
        return value
    if is_plain(value) or value is view_at or getattr(value, "__module__", None) in ("_operator", "builtins"):
        return value
    raise Unwatchable


# The reads.


def _decoded(values: list[Any], value: Any) -> Any:
    if type(value) is _Answer:
        return values[value.position]
    return type(value)([_decoded(values, part) for part in value]) if type(value) in (tuple, list) else value


def _call(values: list[Any], encoded: Any) -> Any:
    function, args, kwargs = _decoded(values, encoded)
    return function(*args, **dict(kwargs))


def _global(function: FunctionType, name: str) -> Any:
    scope = function.__globals__
    return scope[name] if name in scope else getattr(builtins, name)


def _cell(function: Any, index: int) -> Any:
    return function.__closure__[index].cell_contents


def _items(container: Any, _: None) -> tuple[Any, ...]:
    return tuple(container)


def _type(value: Any, _: None) -> type:
    return type(value)


def _library_name(function: Any, _: None) -> str:
    """Such as "torch where". A method of an array belongs to no library, since its array is not among the arguments."""
    package = "numpy" if type(function) is np.ufunc else str(getattr(function, "__module__", None)).partition(".")[0]
    return f"{package} {name_in_jax(function) if package == 'jax' else getattr(function, '__name__', None)}"


def _settings(_: Any, library: str) -> str:
    """What the tracer itself heeds."""
    torch = sys.modules.get("torch")
    return default_float_of(library) + ("" if torch is None or torch.is_grad_enabled() else " without gradients")
