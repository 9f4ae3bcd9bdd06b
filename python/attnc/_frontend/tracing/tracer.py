"""The stand-ins that a user's function is called with, and the record of what it does to them."""

import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from copy import copy
from typing import Any, NoReturn

import numpy as np

from attnc._frontend.tracing import dtypes
from attnc._frontend.tracing.dtypes import FLOATS, HALVES, INTEGERS, PYTHON, SCORE, STORED_AS, computed_in, name_of
from attnc._frontend.tracing.errors import Untraceable
from attnc._frontend.tracing.graph import Node
from attnc._frontend.tracing.randomness import refuse_torch_draw

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""What can be traced, under each name that torch, NumPy and JAX give it. `functions.py` fills it.

A name such as "numpy.sign" is for a library whose function differs from the others'.
"""


class NeedsExposure(BaseException):
    """The function must be traced again, through `exposure.py`. Its own `except Exception` lets this by."""


class Recording:
    def __init__(self, library: str, exposed: bool, differentiable: bool) -> None:
        self.rules, self.exposed, self.differentiable = dtypes.rules_of(library), exposed, differentiable
        self.libraries: set[str] = set()
        """Those whose arrays, functions or methods the function has used."""
        self.sees_torch = not exposed
        """Whether the function may have torch itself at hand."""
        self.has_own_backward = False
        """Whether it calls a `torch.autograd.Function`, which only an exposed run can see."""
        self.nodes: list[Node] = []
        self.constants: list[Any] = []
        self.captures: list[Any] = []
        self.capture_types: list[tuple[str, int]] = []
        torch = sys.modules.get("torch")
        self.keeps_gradients = torch.is_grad_enabled if torch and torch.is_grad_enabled() else lambda: True
        """False within a `torch.no_grad()` of the function's own."""

    def capture(self, array: Any, dtype: str) -> int:
        for number, known in enumerate(self.captures):
            if known is array:
                return number
        self.libraries.add(dtypes.library_of(array))
        self.captures.append(array)
        self.capture_types.append((STORED_AS[dtype], array.ndim))
        return len(self.captures) - 1


recording: ContextVar[Recording] = ContextVar("recording")


def _refuse(problem: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Untraceable(problem)

    return refuse


class Traceable:
    """Takes over the functions of torch and NumPy that it is given to. `functions.py` adds operators and methods."""

    __slots__ = ()
    device = "cpu"

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if type(function).__module__ == "torch._ops" and not str(function).startswith("aten."):
            from attnc._frontend.tracing.custom import call_op

            return call_op(function, args, kwargs or {})
        return call("torch", function.__name__.partition(".")[0], args, kwargs or {})

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return call("numpy", function.__name__, args, kwargs)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return call("numpy", ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}", args, kwargs)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        if not recording.get().exposed:
            raise NeedsExposure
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


class Tracer(Traceable):
    """One scalar of a score_mod or mask_mod: creating it records its node."""

    __slots__ = ("kind", "number", "owner")
    shape, ndim = (), 0

    def __init__(self, operation: str, kind: str, *operands: Any) -> None:
        self.owner, self.kind = recording.get(), kind
        nodes = self.owner.nodes
        nodes.append((operation, computed_in(kind), *operands))
        if kind in FLOATS and not self.owner.keeps_gradients():
            nodes.append(("detach", computed_in(kind), len(nodes) - 1))
        self.number = len(nodes) - 1

    @property
    def dtype(self) -> Any:
        """torch's, unless the function has shown that it wants NumPy's."""
        if "torch" in sys.modules and self.owner.sees_torch:
            return getattr(sys.modules["torch"], "float32" if self.kind == SCORE else self.kind)
        return dtypes.numpy_dtype(self.kind)

    def __getitem__(self, key: Any) -> "Tracer":
        """As in `x[..., None]`: a number broadcasts against a row as it is."""
        if not all(part is None or part is Ellipsis for part in (key if type(key) is tuple else (key,))):
            raise Untraceable("a traced value is one number, and cannot be indexed")
        return self

    def __repr__(self) -> str:
        return f"<traced {self.kind}>"


def name_in_jax(function: Any) -> str:
    """jax.lax uses some of NumPy's names for other things, so its own stay apart."""
    return f"lax.{function.__name__}" if "lax" in function.__module__.split(".") else str(function.__name__)


def call(library: str, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    recording.get().libraries.add(library)
    if function := FUNCTIONS.get(f"{library}.{name}") or FUNCTIONS.get(name):
        return function(*args, **kwargs)
    if library == "torch":
        refuse_torch_draw(name, kwargs)
    raise Untraceable(f"{library}'s {name} cannot be traced; write it with arithmetic, where(), exp(), log() and so on")


class PartlyIndexed(Traceable):
    """A captured array that still has axes left, such as `bias[h]` in `bias[h][q]`."""

    def __init__(self, array: Any, indices: list[Any]) -> None:
        self.array, self.indices = array, indices

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape[axis] for axis, index in enumerate(self.indices) if index is None)

    @property
    def ndim(self) -> int:
        return self.indices.count(None)

    @property
    def dtype(self) -> Any:
        return self.array.dtype

    def __getitem__(self, key: Any) -> Any:
        return FUNCTIONS["__getitem__"](self.array, key, self.indices)

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(self.shape[0]))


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
    return Tracer("load", dtype, recording.get().capture(array, dtype), *indices)


def is_array(value: Any) -> bool:
    """Of any library. JAX's tracers count."""
    return hasattr(value.__class__, "__dlpack__") and not isinstance(value, np.generic)


def operand(value: Any) -> Any:
    """A tracer or a Python number. An array of one element is read at each call, like any other."""
    if type(value) is Tracer:
        if value.owner is not recording.get():
            raise Untraceable("a traced value was kept from an earlier call; the function must not store its arguments")
        return value
    if type(value) in PYTHON:
        return value
    if isinstance(value, np.generic):
        record = recording.get()
        if not record.exposed:
            raise NeedsExposure  # It may be an array's element, whose new values must not recompile.
        # torch takes it for a Python number.
        return value.item() if record.rules.library == "torch" else constant(value.item(), name_of(value.dtype))
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if is_array(value):
        if all(size == 1 for size in value.shape):
            return load(value, (0,) * value.ndim)
        raise Untraceable(f"an array of shape {tuple(value.shape)} is used whole; index it down to one element")
    if isinstance(value, PartlyIndexed):
        raise Untraceable(f"an array of shape {tuple(value.array.shape)} needs an index for each of its axes")
    if isinstance(value, Traceable):
        raise Untraceable("an array's axis is used whole; index it, or reduce it with sum(-1), any(-1) or the like")
    raise Untraceable(f"expected a number or an array's element, got {value.__class__.__name__}")


def kind_of(value: Any) -> str:
    return value.kind if type(value) is Tracer else PYTHON[type(value)]


def promoted(*operands: Any) -> str:
    return dtypes.promoted(recording.get().rules, *map(kind_of, operands))


def as_tracer(value: Any) -> Tracer:
    value = operand(value)
    return value if type(value) is Tracer else constant(value, promoted(value))


def constant(number: float, dtype: str) -> Tracer:
    constants = recording.get().constants
    if dtype in HALVES:
        with np.errstate(over="ignore"):
            number = dtypes.numpy_dtype(dtype).type(number)
    if dtype in FLOATS:
        constants.append(repr(float(number)))
    elif dtype == "bool" or -(2**63) <= number < 2**63:
        constants.append(bool(number) if dtype == "bool" else int(number))
    else:
        raise Untraceable(f"{number} does not fit a 64-bit integer")
    return Tracer("constant", dtype, len(constants) - 1)


def converted(value: Any, dtype: str) -> Tracer:
    """An operand in that type. A tracer is made a boolean by comparing it, and not here."""
    if type(value) is not Tracer:
        return constant(value, dtype)
    if value.kind == dtype:
        return value
    wide = Tracer("cast", computed_in(dtype), value.number) if computed_in(value.kind) != computed_in(dtype) else value
    if dtype in HALVES:
        return Tracer(f"round_to_{dtype}", dtype, wide.number)
    if wide.kind in HALVES:  # The graph holds it in f32 already.
        wide = copy(wide)
        wide.kind = dtype
    return wide


def number_as(value: Any, dtype: str) -> int:
    """The node that holds an operand in the type that it was promoted to. A narrower integer does as it is."""
    if type(value) is Tracer and (value.kind == dtype or (value.kind in INTEGERS and dtype in INTEGERS)):
        return value.number
    return converted(value, dtype).number
