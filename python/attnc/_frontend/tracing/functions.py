"""The operators, functions and methods that can be traced, written with the few operations that a graph has."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from attnc._frontend.tracing.dtypes import FLOATS, INTEGERS, SCORE, computed_in, name_of, promoted
from attnc._frontend.tracing.errors import Untraceable
from attnc._frontend.tracing.tracer import FUNCTIONS, Tracer, as_tracer, constant, kind_of, load, number_as, operand

Function = Callable[..., Any]
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_BITWISE = ("and", "or", "xor", "shl", "shr")
_ON_BOOLS = {"add": "or", "max": "or", "mul": "and", "min": "and", "and": "and", "or": "or", "xor": "xor"}


def define(names: str, function: Function) -> Function:
    """Makes it a function of torch and NumPy and a method, under each name. An operator gets its reflection too."""
    for name in names.split():
        FUNCTIONS[name] = function
        setattr(Tracer, name, function)
        if name.startswith("__") and name.strip("_") not in (*_COMPARISONS, "neg", "pos", "abs", "invert", "round"):
            FUNCTIONS[f"__r{name[2:]}"] = lambda a, b: function(b, a)
            setattr(Tracer, f"__r{name[2:]}", FUNCTIONS[f"__r{name[2:]}"])
    return function


def defined(names: str) -> Callable[[Function], Function]:
    return lambda function: define(names, function)


def _binary(name: str, at_least: str = "bool") -> Function:
    def apply(a: Any, b: Any) -> Tracer:
        a, b = operand(a), operand(b)
        dtype, operation = promoted(kind_of(a), kind_of(b), at_least), name
        if dtype == "bool":
            operation, dtype = (_ON_BOOLS[name], dtype) if name in _ON_BOOLS else (name, "int64")
        elif dtype in FLOATS and name in _BITWISE:
            raise Untraceable("bitwise operators need booleans or integers, got a float; write (a < b) & (c < d)")
        return Tracer(operation, "bool" if name in _COMPARISONS else dtype, number_as(a, dtype), number_as(b, dtype))

    return apply


def _real(name: str) -> Function:
    """A function that is evaluated in f32."""

    def apply(*values: Any) -> Tracer:
        tracers = list(map(as_tracer, values))
        dtype = SCORE if any(it.kind == SCORE for it in tracers) else "float32"
        return Tracer(name, dtype, *(number_as(it, dtype) for it in tracers))

    return apply


def _rounding(name: str) -> Function:
    return lambda x: Tracer(name, x.kind, x.number) if x.kind in FLOATS else x


add = define("__add__ add", _binary("add"))
sub = define("__sub__ sub subtract", _binary("sub"))
mul = define("__mul__ mul multiply", _binary("mul"))
true_divide = define("__truediv__ true_divide", _binary("div", at_least="float"))
minimum = define("minimum min", _binary("min"))
maximum = define("maximum max", _binary("max"))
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
Tracer.__hash__ = None  # type: ignore[assignment]

exp, exp2, log, log2, log1p, sqrt, tanh = (
    define(it, _real(it)) for it in ("exp", "exp2", "log", "log2", "log1p", "sqrt", "tanh")
)
for _name in ("expm1", "rsqrt", "sin", "cos", "erf"):
    define(_name, _real(_name))
floor, trunc = define("floor", _rounding("floor")), define("trunc", _rounding("trunc"))
define("ceil", _rounding("ceil"))
define("__round__ round rint around", _rounding("roundeven"))

FUNCTIONS["__getitem__"] = load
define("__pos__ positive clone copy contiguous", lambda x: x)
define("detach", lambda x: Tracer("detach", x.kind, x.number) if x.kind in FLOATS else x)
neg = define("__neg__ neg negative", lambda x: mul(x, -1.0) if x.kind in FLOATS else sub(0, x))
absolute = define("__abs__ abs absolute fabs", lambda x: x if x.kind == "bool" else Tracer("abs", x.kind, x.number))
define("__invert__ invert bitwise_not", lambda x: bitwise_xor(x, True if x.kind == "bool" else -1))
define("logical_not", lambda x: bitwise_xor(to(x, bool), True))
define("logical_and", lambda a, b: bitwise_and(to(a, bool), to(b, bool)))
define("logical_or", lambda a, b: bitwise_or(to(a, bool), to(b, bool)))
define("logical_xor", lambda a, b: bitwise_xor(to(a, bool), to(b, bool)))
define("masked_fill", lambda x, mask, value: where(mask, value, x))
define("clamp_min", lambda x, min: maximum(x, min))
define("clamp_max", lambda x, max: minimum(x, max))
define("relu", lambda x, inplace=False: maximum(x, 0))
define("sign", lambda x: where(gt(x, 0), 1, where(lt(x, 0), -1, x)))
define("square", lambda x: mul(x, x))
define("reciprocal", lambda x: true_divide(1.0, x))
define("log10", lambda x: mul(log2(x), math.log10(2)))
sigmoid = define("sigmoid", lambda x: true_divide(1.0, add(exp(mul(x, -1.0)), 1.0)))
define("silu", lambda x, inplace=False: mul(x, sigmoid(x)))
softplus = define("softplus", lambda x: add(maximum(x, 0.0), log1p(exp(mul(absolute(x), -1.0)))))
define("log_sigmoid", lambda x: neg(softplus(mul(x, -1.0))))
define("isnan", lambda x: ne(x, x))
define("isinf", lambda x: eq(absolute(x), math.inf))
define("isfinite", lambda x: lt(absolute(x), math.inf))


@defined("where")
def where(condition: Any, input: Any, other: Any) -> Tracer:
    a, b = operand(input), operand(other)
    dtype = promoted(kind_of(a), kind_of(b))
    return Tracer("where", dtype, to(condition, bool).number, number_as(a, dtype), number_as(b, dtype))


Tracer.where = lambda x, condition, other: where(condition, x, other)  # type: ignore[attr-defined]


@defined("clamp clip")
def clamp(x: Any, min: Any = None, max: Any = None, *, a_min: Any = None, a_max: Any = None) -> Any:
    for limit, bound in ((maximum, min), (maximum, a_min), (minimum, max), (minimum, a_max)):
        x = x if bound is None else limit(x, bound)
    return x


@defined("div divide")
def divide(a: Any, b: Any, rounding_mode: str | None = None) -> Tracer:
    if rounding_mode is None:
        return true_divide(a, b)
    if rounding_mode not in ("floor", "trunc"):
        raise Untraceable(f"rounding_mode must be None, 'floor' or 'trunc', got {rounding_mode!r}")
    if promoted(kind_of(operand(a)), kind_of(operand(b))) not in FLOATS:
        return _binary(f"{rounding_mode}div")(a, b)
    # As Python does it: the rounded quotient a / b can land on the wrong side of an integer.
    rest = remainder(a, b) if rounding_mode == "floor" else fmod(a, b)
    return _rounding("roundeven")(true_divide(sub(a, rest), b))


define("__floordiv__ floor_divide", lambda a, b: divide(a, b, "floor"))
fmod = define("fmod", _binary("fmod"))


@defined("__mod__ mod remainder")
def remainder(a: Any, b: Any) -> Tracer:
    if promoted(kind_of(operand(a)), kind_of(operand(b))) not in FLOATS:
        return _binary("mod")(a, b)
    rest = fmod(a, b)
    return where(bitwise_and(ne(rest, 0), ne(lt(rest, 0), lt(b, 0))), add(rest, b), rest)


@defined("__pow__ pow power")
def power(base: Any, exponent: Any) -> Tracer:
    base, exponent = operand(base), operand(exponent)
    dtype = promoted(kind_of(base), kind_of(exponent), "int")
    if type(exponent) is not Tracer:
        base = Tracer("cast", dtype, base.number)
        if exponent in range(64) or (dtype in FLOATS and exponent in range(-64, 0)):
            product = reduce(mul, [base] * abs(int(exponent))) if exponent else constant(1, dtype)
            return true_divide(1.0, product) if exponent < 0 else product
        if exponent == 0.5:
            return sqrt(base)
    elif type(base) is not Tracer:
        if dtype in FLOATS and 0 < base < math.inf and base != 1:
            return exp2(exponent if base == 2 else mul(exponent, math.log2(base)))
        if dtype in INTEGERS and base == 2:
            return shift_left(1, exponent)
    if dtype in FLOATS:
        return _real("pow")(base, exponent)
    raise Untraceable("an integer power needs a base of 2 or a constant exponent from 0 to 63; make the base a float")


@defined("to astype type")
def to(x: Any, *targets: Any, dtype: Any = None, **_: Any) -> Tracer:
    """A target is a dtype, a value to take the type of, or a device, which changes nothing."""
    for target in (dtype, *targets):
        is_device = type(target).__name__ == "device" or (type(target) is str and target.startswith(("cpu", "cuda")))
        if target is not None and not is_device:
            name = name_of(target if isinstance(target, type) else getattr(target, "dtype", target))
            return _converted(as_tracer(x), name)
    return as_tracer(x)


def _converted(x: Tracer, name: str) -> Tracer:
    if name == "bool":
        return x if x.kind == "bool" else ne(x, 0)
    dtype = SCORE if x.kind == SCORE and name not in INTEGERS else computed_in(name)
    x = x if x.kind == dtype else Tracer("cast", dtype, x.number)
    return Tracer(f"round_to_{name}", dtype, x.number) if name in ("float16", "bfloat16") else x


def _conversion(name: str) -> Function:
    return lambda x: _converted(x, name)


define("type_as", to)
_CONVERSIONS = {"float": "float32", "double": "float64", "half": "float16", "long": "int64", "int": "int32"}
for _method, _name in (_CONVERSIONS | {"bool": "bool", "bfloat16": "bfloat16"}).items():
    define(_method, _conversion(_name))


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
