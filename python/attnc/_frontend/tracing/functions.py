"""The operators, functions and methods that can be traced, written with the few operations that a graph has."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from attnc._frontend.tracing import dtypes
from attnc._frontend.tracing.dtypes import FLOATS, HALVES, INTEGERS, SCORE, computed_in, name_of
from attnc._frontend.tracing.errors import Untraceable
from attnc._frontend.tracing.rows import indexed, over_rows
from attnc._frontend.tracing.tracer import (
    FUNCTIONS,
    Traceable,
    Tracer,
    as_tracer,
    constant,
    converted,
    kind_of,
    number_as,
    operand,
    promoted,
    recording,
)

Function = Callable[..., Any]
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_BITWISE = ("and", "or", "xor", "shl", "shr")
_ON_BOOLS = {"add": "or", "max": "or", "mul": "and", "min": "and", "and": "and", "or": "or", "xor": "xor"}


def register(names: str, function: Function) -> None:
    """Makes it a function of the libraries and a method, under each name. An operator gets its reflection too."""
    for name in names.split():
        FUNCTIONS[name] = function
        if "." not in name:
            setattr(Traceable, name, _method(name, function))
        if name.startswith("__") and name.strip("_") not in (*_COMPARISONS, "neg", "pos", "abs", "invert", "round"):
            FUNCTIONS[f"__r{name[2:]}"] = lambda a, b: function(b, a)
            setattr(Traceable, f"__r{name[2:]}", FUNCTIONS[f"__r{name[2:]}"])


def define(names: str, function: Function) -> Function:
    """Registers a function of single numbers, which applies to each element of a row."""
    register(names, over_rows(function))
    return function


def defined(names: str) -> Callable[[Function], Function]:
    return lambda function: define(names, function)


def _method(name: str, function: Function) -> Function:
    """A method that only one library has shows whose rules the function expects."""
    if name.startswith("__") or (name != "astype" and hasattr(np.ndarray, name)):
        return function

    def method(*args: Any, **kwargs: Any) -> Any:
        recording.get().libraries.add("numpy" if name == "astype" else "torch")
        return function(*args, **kwargs)

    return method


def _binary(name: str) -> Function:
    def apply(a: Any, b: Any) -> Tracer:
        a, b = operand(a), operand(b)
        dtype, operation = promoted(a, b), name
        if name == "div" and dtype not in FLOATS:
            dtype = promoted(1.0) if _library() == "numpy" else _real_type(a, b)
        elif dtype == "bool" and name in _ON_BOOLS:
            operation = _ON_BOOLS[name]
        elif dtype == "bool":
            dtype = promoted(1)
        elif dtype in FLOATS and name in _BITWISE:
            raise Untraceable("bitwise operators need booleans or integers, got a float; write (a < b) & (c < d)")
        if dtype in HALVES and name not in _COMPARISONS:
            wide = _widened(a, dtype, name), _widened(b, dtype, name)
            return converted(Tracer(operation, "float32", *wide), dtype)
        return Tracer(operation, "bool" if name in _COMPARISONS else dtype, number_as(a, dtype), number_as(b, dtype))

    return apply


def _widened(value: Any, half: str, operation: str) -> int:
    """torch scales a 16-bit float by a Python number without rounding the number first."""
    stays_wide = type(value) is not Tracer and operation in ("mul", "div") and _library() == "torch"
    return number_as(value, "float32" if stays_wide else half)


def _library() -> str:
    return recording.get().rules.library


def _real_type(*operands: Any) -> str:
    return dtypes.real_type(recording.get().rules, *map(kind_of, operands))


def real(formula: Function) -> Function:
    """A function of one real number. The formula sees f32 or f64, and a 16-bit result is rounded once."""

    def apply(x: Any, *options: Any, **named: Any) -> Tracer:
        dtype = _real_type(x := operand(x))
        return converted(formula(converted(x, computed_in(dtype)), *options, **named), dtype)

    return apply


def _elementary(name: str) -> Function:
    return real(lambda x: Tracer(name, x.kind, x.number))


def _rounding(name: str) -> Function:
    return lambda x: Tracer(name, x.kind, x.number) if x.kind in FLOATS else x


def _with_an_axis(x: Any, *_: Any, **__: Any) -> Tracer:
    """A number broadcasts against a row as it is. A row with another axis would be a matrix, and is refused."""
    return as_tracer(x)


add = define("__add__ add", _binary("add"))
sub = define("__sub__ sub subtract", _binary("sub"))
mul = define("__mul__ mul multiply", _binary("mul"))
true_divide = define("__truediv__ true_divide", _binary("div"))
minimum = define("minimum lax.min", _binary("min"))
maximum = define("maximum lax.max", _binary("max"))
bitwise_and = define("__and__ bitwise_and", _binary("and"))
bitwise_or = define("__or__ bitwise_or", _binary("or"))
bitwise_xor = define("__xor__ bitwise_xor", _binary("xor"))
shift_left = define("__lshift__ left_shift bitwise_left_shift", _binary("shl"))
define("__rshift__ right_shift bitwise_right_shift", _binary("shr"))
eq = define("__eq__ eq equal", _binary("eq"))
ne = define("__ne__ ne not_equal", _binary("ne"))
lt = define("__lt__ lt less", _binary("lt"))
gt = define("__gt__ gt greater", _binary("gt"))
define("__le__ le less_equal", _binary("le"))
define("__ge__ ge greater_equal", _binary("ge"))
Traceable.__hash__ = None  # type: ignore[assignment]

exp, exp2, log, log2, log1p, sqrt, tanh = (
    define(f"{name} lax.{name}", _elementary(name)) for name in ("exp", "exp2", "log", "log2", "log1p", "sqrt", "tanh")
)
expm1 = define("expm1", _elementary("expm1"))
for _name in ("log10", "rsqrt", "sin", "cos", "tan"):
    define(f"{_name} lax.{_name}", _elementary(_name))
erf = define("erf special_erf lax.erf", _elementary("erf"))
define("atan arctan", _elementary("atan"))
floor, trunc = define("floor", _rounding("floor")), define("trunc", _rounding("trunc"))
define("ceil", _rounding("ceil"))
roundeven = define("__round__ round around", _rounding("roundeven"))
define("rint", real(roundeven))

FUNCTIONS["__getitem__"] = indexed
define("__pos__ positive clone copy contiguous", lambda x: x)
register("unsqueeze expand_dims", _with_an_axis)
define("view_as", lambda x, other: x)
detach = define("detach lax.stop_gradient", lambda x: Tracer("detach", x.kind, x.number) if x.kind in FLOATS else x)
neg = define("__neg__ neg negative", lambda x: mul(x, -1.0) if x.kind in FLOATS else sub(0, x))
define("__invert__ invert bitwise_not", lambda x: bitwise_xor(x, True if x.kind == "bool" else -1))
define("logical_not", lambda x: bitwise_xor(to(x, bool), True))
define("logical_and", lambda a, b: bitwise_and(to(a, bool), to(b, bool)))
define("logical_or", lambda a, b: bitwise_or(to(a, bool), to(b, bool)))
define("logical_xor", lambda a, b: bitwise_xor(to(a, bool), to(b, bool)))
define("masked_fill", lambda x, mask, value: where(mask, to(value, x), x))
define("clamp_min", lambda x, min: clamp(x, min=min))
define("clamp_max", lambda x, max: clamp(x, max=max))
define("square", lambda x: mul(x, x))
define("reciprocal", lambda x: true_divide(1.0, x))
define("numpy.reciprocal", lambda x: divide(1, x, None if x.kind in FLOATS else "trunc"))
isnan = define("isnan", lambda x: ne(x, x))
define("isinf", lambda x: eq(magnitude(x), math.inf))
isfinite = define("isfinite", lambda x: lt(magnitude(x), math.inf))


def magnitude(x: Tracer) -> Tracer:
    """It has no gradient at 0."""
    return x if x.kind == "bool" else Tracer("abs", x.kind, x.number)


@defined("__abs__ abs absolute lax.abs")
def absolute(x: Tracer) -> Tracer:
    return where(eq(x, 0), add(x, 0), magnitude(x)) if has_jax_gradient(x) else magnitude(x)


define("fabs", real(absolute))


@defined("where lax.select")
def where(condition: Any, input: Any, other: Any) -> Tracer:
    a, b = operand(input), operand(other)
    dtype = promoted(a, b)
    return Tracer("where", dtype, to(condition, bool).number, number_as(a, dtype), number_as(b, dtype))


Traceable.where = _method("where", lambda x, condition, other: FUNCTIONS["where"](condition, x, other))  # type: ignore[attr-defined]


def has_gradient(*operands: Any) -> bool:
    """If not, a minimum or maximum can stand for a choice, which gives tighter bounds on a tile."""
    return recording.get().differentiable and promoted(*operands) in FLOATS


def has_jax_gradient(*operands: Any) -> bool:
    """At a kink, JAX often takes another side than torch."""
    return _library() == "jax" and has_gradient(*operands)


@defined("sign sgn")
def sign(x: Tracer) -> Tracer:
    """torch's is 0 for a NaN."""
    rest = x if x.kind not in FLOATS else constant(0, x.kind) if _library() == "torch" else detach(x)
    return where(gt(x, 0), 1, where(lt(x, 0), -1, rest))


@defined("clamp clip")
def clamp(x: Any, min: Any = None, max: Any = None, *, a_min: Any = None, a_max: Any = None) -> Any:
    for bound, extreme, is_beyond in (
        (min, maximum, lt),
        (a_min, maximum, lt),
        (max, minimum, gt),
        (a_max, minimum, gt),
    ):
        if bound is None:
            continue
        x, bound = operand(x), operand(bound)
        if not has_gradient(x, bound) or has_jax_gradient(x, bound):
            x = extreme(x, bound)
        elif type(bound) is Tracer or math.isnan(bound):
            x = where(bitwise_or(is_beyond(x, bound), isnan(bound)), bound, x)
        else:  # At the bound itself x gets the whole gradient, where a maximum would share it.
            x = where(is_beyond(x, bound), bound, x)
    return x


@defined("lax.clamp")
def _strict_clamp(min: Any, x: Any, max: Any) -> Any:
    """Where x equals a bound, neither gets a gradient."""
    x = as_tracer(x)
    clamped = clamp(x, min, max)
    return where(bitwise_or(eq(x, min), eq(x, max)), detach(clamped), clamped) if has_gradient(x) else clamped


@defined("div divide")
def divide(a: Any, b: Any, rounding_mode: str | None = None) -> Tracer:
    if rounding_mode is None:
        return true_divide(a, b)
    if rounding_mode not in ("floor", "trunc"):
        raise Untraceable(f"rounding_mode must be None, 'floor' or 'trunc', got {rounding_mode!r}")
    if promoted(a := operand(a), b := operand(b)) not in FLOATS:
        return _binary(f"{rounding_mode}div")(a, b)
    if rounding_mode == "trunc":
        return trunc(true_divide(a, b))
    # As Python does it: the rounded quotient a / b can land on the wrong side of an integer.
    dtype = promoted(a, b)
    a, b = (converted(converted(value, dtype), computed_in(dtype)) for value in (a, b))
    quotient = roundeven(true_divide(sub(a, fmod(a, b)), b))
    quotient = where(_crosses_zero(fmod(a, b), b), sub(quotient, 1), quotient)
    return converted(where(eq(b, 0), floor(true_divide(a, b)), quotient), dtype)


def _crosses_zero(rest: Tracer, divisor: Any) -> Tracer:
    return bitwise_and(ne(rest, 0), ne(lt(rest, 0), lt(divisor, 0)))


define("__floordiv__ floor_divide", lambda a, b: divide(a, b, "floor"))
fmod = define("fmod", _binary("fmod"))


@defined("__mod__ mod remainder")
def remainder(a: Any, b: Any) -> Tracer:
    if promoted(a := operand(a), b := operand(b)) not in FLOATS:
        return _binary("mod")(a, b)
    rest = fmod(a, b)
    return where(_crosses_zero(rest, b), add(rest, b), rest)


@defined("__pow__ pow power")
def power(base: Any, exponent: Any) -> Tracer:
    base, exponent = operand(base), operand(exponent)
    dtype = promoted(base, exponent, 1)
    if dtype in HALVES:
        wide = [converted(value, "float32") if type(value) is Tracer else value for value in (base, exponent)]
        return converted(power(*wide), dtype)
    if type(exponent) is not Tracer:
        base = Tracer("cast", dtype, base.number)
        if exponent in range(64) or (dtype in FLOATS and exponent in range(-64, 0)):
            product = reduce(mul, [base] * abs(int(exponent))) if exponent else constant(1, dtype)
            return true_divide(1.0, product) if exponent < 0 else product
        if exponent == 0.5:
            return sqrt(base)
    elif type(base) is not Tracer:
        # exp2 is quicker than pow, but would miss 10 ** 2 by a little.
        if dtype in FLOATS and 0 < base < math.inf and base != 1 and (base % 1 or math.log2(base) % 1 == 0):
            exponent = converted(exponent, dtype)
            return exp2(exponent if base == 2 else mul(exponent, math.log2(base)))
        if dtype in INTEGERS and base == 2:
            return shift_left(1, exponent)
    if dtype in FLOATS:
        return Tracer("pow", dtype, number_as(base, dtype), number_as(exponent, dtype))
    raise Untraceable("an integer power needs a base of 2 or a constant exponent from 0 to 63; make the base a float")


def to(x: Any, *targets: Any, dtype: Any = None, **_: Any) -> Tracer:
    """A target is a dtype, a value to take the type of, or a device, which changes nothing."""
    for target in (dtype, *targets):
        is_device = type(target).__name__ == "device" or (type(target) is str and target.startswith(("cpu", "cuda")))
        if target is not None and not is_device:
            if type(target) is Tracer:
                return _converted(x, "float32" if target.kind == SCORE else target.kind)
            return _converted(x, name_of(target if isinstance(target, type) else getattr(target, "dtype", target)))
    return as_tracer(x)


def _converted(x: Any, name: str) -> Tracer:
    x, name = operand(x), dtypes.available(recording.get().rules, name)
    if name == "bool" and kind_of(x) != "bool":
        return ne(x, 0)
    return converted(x, SCORE if kind_of(x) == SCORE and name == "float32" else name)


def _conversion(name: str) -> Function:
    return lambda x: _converted(x, name)


register("to astype type type_as jax.asarray jax.array", over_rows(to, first_only=True))
_CONVERSIONS = {"float": "float32", "double": "float64", "half": "float16", "long": "int64", "int": "int32"}
for _alias, _name in (_CONVERSIONS | {"bool": "bool", "bfloat16": "bfloat16"}).items():
    define(_alias, _conversion(_name))


def _filled(like: Any, size: Any, number: Any, dtype: Any) -> Tracer:
    if tuple(size) not in ((), (1,)):
        raise Untraceable(f"a traced function works on single elements, but asks for shape {tuple(size)}")
    return to(number, like if dtype is None else dtype)


define("new_ones", lambda x, size=(), dtype=None, **_: _filled(x, size, 1, dtype))
define("new_zeros", lambda x, size=(), dtype=None, **_: _filled(x, size, 0, dtype))
define("new_full", lambda x, size, fill_value, dtype=None, **_: _filled(x, size, fill_value, dtype))
define("new_tensor", lambda x, data, dtype=None, **_: _filled(x, (), data, dtype))
define("ones_like", lambda x, dtype=None, **_: _filled(x, (), 1, dtype))
define("zeros_like", lambda x, dtype=None, **_: _filled(x, (), 0, dtype))
define("full_like", lambda x, fill_value, dtype=None, **_: _filled(x, (), fill_value, dtype))
