"""The stand-ins that a user's function is called with, and the record of what it does to them."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from attnc._frontend.tracing.dtypes import FLOATS, INTEGERS, PYTHON, SCORE, STORED_AS, computed_in, name_of
from attnc._frontend.tracing.errors import Untraceable
from attnc._frontend.tracing.graph import Node

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""What can be traced, under each name that torch and NumPy give it. `functions.py` fills it."""


class MetNumpy(BaseException):
    """The function must be traced again with its NumPy arrays exposed. Its own `except Exception` lets this by."""


class Recording:
    def __init__(self, exposed: bool) -> None:
        self.exposed = exposed
        self.nodes: dict[Node, int] = {}
        self.captures: list[Any] = []
        self.capture_types: list[tuple[str, int]] = []
        torch = sys.modules.get("torch")
        self.keeps_gradients = torch.is_grad_enabled if torch and torch.is_grad_enabled() else lambda: True
        """False within a `torch.no_grad()` of the function's own."""

    def capture(self, array: Any, dtype: str) -> int:
        for number, known in enumerate(self.captures):
            if known is array:
                return number
        self.captures.append(array)
        self.capture_types.append((STORED_AS[dtype], array.ndim))
        return len(self.captures) - 1


recording: ContextVar[Recording] = ContextVar("recording")


def _refuse(problem: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Untraceable(problem)

    return refuse


class Tracer:
    """One scalar of a score_mod or mask_mod: creating it records its node. `functions.py` adds its operators."""

    __slots__ = ("kind", "number", "owner")
    shape, ndim, device = (), 0, "cpu"

    def __init__(self, *node: Any) -> None:
        self.owner = recording.get()
        nodes = self.owner.nodes
        self.kind: str = node[1]
        self.number = nodes.setdefault(node, len(nodes))
        if self.kind in FLOATS and not self.owner.keeps_gradients():
            self.number = nodes.setdefault(("detach", self.kind, self.number), len(nodes))

    @property
    def dtype(self) -> Any:
        name = "float32" if self.kind == SCORE else self.kind
        return getattr(sys.modules["torch"], name) if "torch" in sys.modules else np.dtype(name)

    def __repr__(self) -> str:
        return f"<traced {self.kind}>"

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _call("torch", function.__name__, args, kwargs or {})

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _call("numpy", function.__name__, args, kwargs)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return _call("numpy", ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}", args, kwargs)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        if not self.owner.exposed:
            raise MetNumpy
        raise Untraceable(
            "a traced value cannot be made into a NumPy array, nor index one that is out of the tracer's reach; "
            "convert with x.astype(...), and give the array a name outside the function"
        )

    __bool__ = _refuse(
        "a traced value has no truth value, since it stands for every query and key at once; instead of `if`, `and`, "
        "`or`, `not`, `a < b < c`, min() and max(), write where(), &, |, ~, (a < b) & (b < c), minimum() and maximum()"
    )
    __float__ = __complex__ = item = _refuse(
        "a traced value is not a Python number; instead of float(x), x.item() and the math module, write x.float() "
        "and the functions of torch or NumPy, such as torch.exp(x) or np.exp(x)"
    )
    __int__ = __index__ = _refuse(
        "a traced value is not a Python integer; instead of int(x) write x.long(), and instead of a list, a slice or "
        "a range, index a torch tensor or a NumPy array one element at a time"
    )


def _call(library: str, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    if name not in FUNCTIONS:
        raise Untraceable(
            f"{library}'s {name} cannot be traced; write it with arithmetic, where(), exp(), log() and so on"
        )
    return FUNCTIONS[name](*args, **kwargs)


class PartlyIndexed:
    """A captured array that still has axes left, such as `bias[h]` in `bias[h][q]`."""

    def __init__(self, array: Any, indices: list[Any]) -> None:
        self.array, self.indices = array, indices

    def __getitem__(self, key: Any) -> Any:
        return load(self.array, key, self.indices)


def load(array: Any, key: Any, earlier: list[Any] | None = None) -> Any:
    """`array[key]`. `earlier` has the indices given so far, and None for each axis that is left."""
    indices = [None] * array.ndim if earlier is None else list(earlier)
    left = [axis for axis, index in enumerate(indices) if index is None]
    keys = key if type(key) is tuple else (key,)
    for place, part in enumerate(keys):
        if part is Ellipsis:
            keys = (*keys[:place], *[slice(None)] * (len(left) - len(keys) + 1), *keys[place + 1 :])
            break
    if len(keys) > len(left):
        raise Untraceable(f"an array with {len(left)} axes got {len(keys)} indices")
    for axis, part in zip(left, keys, strict=False):
        if type(part) is not slice:
            index = as_tracer(part)
            if index.kind not in INTEGERS:
                raise Untraceable(f"an array's index must be an integer, got {index.kind}; convert it with x.long()")
            indices[axis] = index.number
        elif part != slice(None):
            raise Untraceable("a slice cannot be mixed with traced indices; slice first: array[2:][q_idx]")
    if None in indices:
        return PartlyIndexed(array, indices)
    dtype = name_of(array.dtype)
    return Tracer("load", computed_in(dtype), recording.get().capture(array, dtype), *indices)


def operand(value: Any) -> Any:
    """A tracer or a Python number. An array of one element is read at each call, like any other."""
    if type(value) is Tracer:
        if value.owner is not recording.get():
            raise Untraceable("a traced value was kept from an earlier call; the function must not store its arguments")
        return value
    if type(value) in PYTHON:
        return value
    if isinstance(value, np.generic):
        if not recording.get().exposed:
            raise MetNumpy  # It may be an array's element, whose new values must not recompile.
        return constant(value.item(), computed_in(name_of(value.dtype))) if value.dtype.kind in "iu" else value.item()
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, np.ndarray) or hasattr(value, "__torch_function__"):
        if all(size == 1 for size in value.shape):
            return load(value, (0,) * value.ndim)
        raise Untraceable(f"an array of shape {tuple(value.shape)} is used whole; index it down to one element")
    if isinstance(value, PartlyIndexed):
        raise Untraceable(f"an array of shape {tuple(value.array.shape)} needs an index for each of its axes")
    raise Untraceable(f"expected a number or an array's element, got {value.__class__.__name__}")


def kind_of(value: Any) -> str:
    return value.kind if type(value) is Tracer else PYTHON[type(value)]


def as_tracer(value: Any) -> Tracer:
    value = operand(value)
    return value if type(value) is Tracer else constant(value, computed_in(PYTHON[type(value)]))


def constant(number: float, dtype: str) -> Tracer:
    if dtype in FLOATS:
        return Tracer("constant", dtype, repr(float(number)))
    if dtype != "bool" and not -(2**63) <= number < 2**63:
        raise Untraceable(f"{number} does not fit a 64-bit integer")
    return Tracer("constant", dtype, bool(number) if dtype == "bool" else int(number))


def number_as(value: Any, dtype: str) -> int:
    """The node that holds an operand in the type that it was promoted to. A narrower integer does as it is."""
    if type(value) is not Tracer:
        return constant(value, dtype).number
    if value.kind == dtype or (value.kind in INTEGERS and dtype in INTEGERS):
        return value.number
    return Tracer("cast", dtype, value.number).number
