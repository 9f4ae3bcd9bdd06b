"""The `math` ops that IREE lacks on CPUs, or gets wrong somewhere, written with those that it gets right."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from iree.compiler import ir

from attn_passes.backends.cpu.vectors import add, apply, compare, element_type, f32, like, select
from attn_passes.backends.emit import integer

MISSING = ("math.erfc", "math.cbrt", "math.acosh", "math.sincos")
_ERF_SATURATES = 6.0
_BEYOND_F64 = 1100.0


def _converted(x: ir.Value, to: ir.Type) -> ir.Value:
    name = "arith.extf" if to.width > element_type(x).width else "arith.truncf"
    return x if element_type(x) == to else apply(name, x, to=to)


def _in_f32(name: str, *operands: ir.Value) -> ir.Value:
    """For functions with a bounded result, of which IREE has only the f32 version."""
    return _converted(apply(name, *(_converted(it, f32()) for it in operands)), element_type(operands[0]))


def _half_difference(name: str, x: ir.Value) -> ir.Value:
    return apply("arith.mulf", apply("arith.subf", apply(name, x), apply(name, apply("arith.negf", x))), 0.5)


def _within_a_turn(x: ir.Value) -> ir.Value:
    """In f64, since IREE's own reduction loses a digit for each one of x. From about 1e15 on, no digit is left."""
    turns = apply("arith.mulf", _converted(x, ir.F64Type.get()), 1 / math.tau)
    angle = apply("arith.mulf", apply("arith.subf", turns, apply("math.roundeven", turns)), math.tau)
    return _converted(angle, element_type(x))


def _fitted(function: Callable[[float], float], limit: float, terms: int, x: ir.Value) -> ir.Value:
    """An odd function up to `limit`, to f64's precision: x times a Chebyshev series in x², by Clenshaw's recurrence."""
    import numpy as np  # Few kernels need it.

    def ratios(points: Any) -> Any:
        return np.array([function(size) / size for size in limit * np.sqrt((points + 1) / 2)])

    first, *coefficients = np.polynomial.chebyshev.chebinterpolate(ratios, terms - 1).tolist()
    point = apply("math.fma", apply("arith.mulf", x, x), 2 / limit**2, -1.0)
    twice = add(point, point)
    current = previous = like(x, 0.0)
    for coefficient in reversed(coefficients):
        rest = apply("arith.subf", like(x, coefficient), previous)
        current, previous = apply("math.fma", twice, current, rest), current
    return apply("arith.mulf", x, apply("math.fma", point, current, apply("arith.subf", like(x, first), previous)))


def _sin_f64(x: ir.Value) -> ir.Value:
    return _fitted(math.sin, math.pi, 12, _within_a_turn(x))


def _cos_f64(x: ir.Value) -> ir.Value:
    sine = _sin_f64(apply("arith.mulf", x, 0.5))
    return apply("math.fma", apply("arith.mulf", sine, -2.0), sine, 1.0)


def _erf_f64(x: ir.Value) -> ir.Value:
    is_saturated = compare("gt", apply("math.absf", x), _ERF_SATURATES)
    return select(is_saturated, apply("math.copysign", like(x, 1.0), x), _fitted(math.erf, _ERF_SATURATES, 42, x))


def _atan2(y: ir.Value, x: ir.Value) -> ir.Value:
    """IREE's is NaN at the origin."""
    is_origin = apply("arith.andi", compare("eq", y, 0.0), compare("eq", x, 0.0))
    return _in_f32("math.atan2", y, select(is_origin, apply("math.copysign", like(x, 1.0), x), x))


def _atan2_f64(y: ir.Value, x: ir.Value) -> ir.Value:
    """The f32 angle, plus the tangent of what it is off by, which is too small to differ from that angle."""
    size = apply("arith.maximumf", apply("math.absf", x), apply("math.absf", y))
    is_scalable = compare("gt", size, 0.0)

    def scaled(side: ir.Value) -> ir.Value:
        is_longer = compare("eq", apply("math.absf", side), size)  # It may be infinite.
        ratio = select(is_longer, apply("math.copysign", like(side, 1.0), side), apply("arith.divf", side, size))
        return select(is_scalable, ratio, side)

    y, x = scaled(y), scaled(x)
    angle = _atan2(y, x)
    sine, cosine = _sin_f64(angle), _cos_f64(angle)
    across = apply("arith.subf", apply("arith.mulf", y, cosine), apply("arith.mulf", x, sine))
    along = apply("math.fma", x, cosine, apply("arith.mulf", y, sine))
    return select(is_scalable, add(angle, apply("arith.divf", across, along)), angle)


def _other_leg(x: ir.Value) -> ir.Value:
    """√(1 − x²)."""
    return apply("math.sqrt", apply("math.fma", apply("arith.negf", x), x, 1.0))


def _sin(x: ir.Value) -> ir.Value:
    angle = _within_a_turn(x)
    return apply("math.copysign", _in_f32("math.sin", apply("math.absf", angle)), angle)


def _cos(x: ir.Value) -> ir.Value:
    return _in_f32("math.cos", _within_a_turn(x))


def _asinh(x: ir.Value) -> ir.Value:
    """log1p(a + a² / (1 + √(1 + a²))) for a = |x|, with the quotient divided by a so that nothing overflows."""
    size = apply("math.absf", x)
    inverse = apply("arith.divf", like(x, 1.0), size)
    rest = apply("arith.divf", size, add(inverse, apply("math.sqrt", apply("math.fma", inverse, inverse, 1.0))))
    return apply("math.copysign", apply("math.log1p", add(size, rest)), x)


def _snapped(x: ir.Value) -> ir.Value:
    """A power or a logarithm that is within its own error of a whole number is that number. It may be floored next."""
    whole = apply("math.roundeven", x)
    error = apply("arith.mulf", apply("math.absf", whole), 2.0**-20 if element_type(x) == f32() else 2.0**-48)
    return select(compare("lt", apply("math.absf", apply("arith.subf", x, whole)), error), whole, x)


def _pow(x: ir.Value, y: ir.Value) -> ir.Value:
    """IREE's is exp(y · log x), which is NaN for every negative x and for 0^0."""

    def is_whole(value: ir.Value) -> ir.Value:
        return compare("eq", apply("math.floor", value), value)

    base = apply("math.absf", x)
    is_one = apply("arith.ori", compare("eq", y, 0.0), compare("eq", base, 1.0))
    size = select(is_one, like(x, 1.0), _snapped(apply("math.powf", base, y)))
    signed = select(is_whole(apply("arith.mulf", y, 0.5)), size, apply("math.copysign", size, x))
    has_no_root = apply("arith.andi", compare("lt", x, 0.0), compare("gt", x, -math.inf))
    return select(is_whole(y), signed, select(has_no_root, like(x, math.nan), size))


def _remainder(x: ir.Value, y: ir.Value) -> ir.Value:
    """An FMA takes a multiple of y off exactly. Each round finds 52 bits of the quotient, so this holds to 2^104."""
    rest, step = apply("math.absf", x), apply("math.absf", y)
    is_below = compare("lt", rest, step)
    for _ in range(2):
        quotient = apply("math.roundeven", apply("arith.divf", rest, step))
        rest = apply("math.fma", apply("arith.negf", quotient), step, rest)
    rest = select(compare("lt", rest, 0.0), add(rest, step), rest)
    return select(is_below, x, apply("math.copysign", rest, x))


def _log(base: float, x: ir.Value) -> ir.Value:
    return _snapped(apply("arith.divf", apply("math.log", x), math.log(base)))


def _exp2_f64(x: ir.Value) -> ir.Value:
    """Exact for whole numbers, which IREE's is not. The power of two comes in halves, so that each has an exponent."""
    whole = apply("math.roundeven", x)
    whole = select(compare("lt", whole, _BEYOND_F64), whole, _BEYOND_F64)
    whole = select(compare("gt", whole, -_BEYOND_F64), whole, -_BEYOND_F64)
    result = apply("math.exp", apply("arith.mulf", apply("arith.subf", x, whole), math.log(2)))
    half = apply("math.floor", apply("arith.mulf", whole, 0.5))
    for part in (half, apply("arith.subf", whole, half)):
        # Adding 2^52 leaves an integer in the low bits of the mantissa.
        exponent = apply("arith.bitcast", apply("arith.addf", part, 2.0**52 + 1023), to=integer(64))
        power = apply("arith.bitcast", apply("arith.shli", exponent, 52), to=element_type(x))
        result = apply("arith.mulf", result, power)
    return result


def _tanh(x: ir.Value) -> ir.Value:
    less = apply("math.expm1", apply("arith.mulf", apply("math.absf", x), -2.0))
    return apply("math.copysign", apply("arith.divf", less, apply("arith.addf", less, 2.0)), x)


FORMULAS: dict[str, Callable[..., ir.Value]] = {
    "math.sin": _sin,
    "math.cos": _cos,
    "math.tan": lambda x: apply("arith.divf", _sin(x), _cos(x)),
    "math.sinh": partial(_half_difference, "math.expm1"),
    "math.atanh": partial(_half_difference, "math.log1p"),
    "math.asinh": _asinh,
    "math.atan2": _atan2,
    "math.powf": _pow,
    "math.log10": partial(_log, 10),
    **{f"math.{name}": partial(_in_f32, f"math.{name}") for name in ("erf", "asin", "acos", "atan")},
}
F64_FORMULAS: dict[str, Callable[..., ir.Value]] = FORMULAS | {
    "math.log2": partial(_log, 2),
    "math.exp2": _exp2_f64,
    "math.tanh": _tanh,
    "arith.remf": _remainder,
    "math.sin": _sin_f64,
    "math.cos": _cos_f64,
    "math.tan": lambda x: apply("arith.divf", _sin_f64(x), _cos_f64(x)),
    "math.atan2": _atan2_f64,
    "math.atan": lambda x: _atan2_f64(x, like(x, 1.0)),
    "math.asin": lambda x: _atan2_f64(x, _other_leg(x)),
    "math.acos": lambda x: _atan2_f64(_other_leg(x), x),
    "math.erf": _erf_f64,
}
