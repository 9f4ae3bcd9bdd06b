"""Conversions of 8-bit floats, on scalars or vectors. LLVM has no such types, so they are held as their bits."""

from typing import NamedTuple

from iree.compiler import ir

from attn_passes.backends.emit import constant, create
from attn_passes.build.values import INT_PREDICATES

_SIGN = 0x80
_F32_MANTISSA, _F32_BIAS, _F32_INFINITY = 23, 127, 0x7F800000
_F16_MANTISSA, _F16_BIAS, _F16_NAN = 10, 15, 0x7E00


class _Format(NamedTuple):
    mantissa: int
    """Bits."""
    bias: int
    nan: int
    overflow: int
    """The bits of what is too large: an infinity, or a NaN where there is none."""

    @property
    def has_unsigned_zero(self) -> bool:
        """Then the negative zero's bits are the only NaN."""
        return self.nan == _SIGN


_FORMATS = {
    "f8E4M3FN": _Format(mantissa=3, bias=7, nan=0x7F, overflow=0x7F),
    "f8E5M2": _Format(mantissa=2, bias=15, nan=0x7E, overflow=0x7C),
    "f8E4M3FNUZ": _Format(mantissa=3, bias=8, nan=_SIGN, overflow=_SIGN),
    "f8E5M2FNUZ": _Format(mantissa=2, bias=16, nan=_SIGN, overflow=_SIGN),
}


def _format_named(name: str) -> _Format:
    if name not in _FORMATS:
        raise ValueError(f"8-bit floats must be one of {', '.join(_FORMATS)}, got {name}")
    return _FORMATS[name]


def with_element(like: ir.Type, element: ir.Type) -> ir.Type:
    return ir.VectorType.get(like.shape, element) if isinstance(like, ir.VectorType) else element


def _convert(name: str, value: ir.Value, element: ir.Type | str) -> ir.Value:
    type_ = with_element(value.type, ir.Type.parse(str(element)))
    return value if type_ == value.type else create(f"arith.{name}", [value], [type_]).result


def _like(value: ir.Value, other: ir.Value | float) -> ir.Value:
    if isinstance(other, ir.Value):
        return other
    if not isinstance(value.type, ir.VectorType):
        return constant(other, value.type)
    return create("vector.broadcast", [constant(other, value.type.element_type)], [value.type]).result


def _apply(name: str, value: ir.Value, other: ir.Value | float) -> ir.Value:
    return create(f"arith.{name}", [value, _like(value, other)], [value.type]).result


def _where(value: ir.Value, predicate: str, number: int, then: ir.Value | int, otherwise: ir.Value) -> ir.Value:
    flags = with_element(value.type, ir.IntegerType.get_signless(1))
    holds = create("arith.cmpi", [value, _like(value, number)], [flags], predicate=f"{INT_PREDICATES[predicate]} : i64")
    return create("arith.select", [holds.result, _like(otherwise, then), otherwise], [otherwise.type]).result


def widen_fp8(bits: ir.Value, name: str, to: ir.Type) -> ir.Value:
    """An 8-bit float's exponent and mantissa, put in an f16's place, are the same number but for the bias."""
    format_, signed = _format_named(name), _convert("extsi", bits, "i16")
    moved = _apply("shli", signed, _F16_MANTISSA - format_.mantissa)
    if format_.bias < _F16_BIAS:
        moved = _apply("andi", moved, ~0x4000)
    elif format_.bias > _F16_BIAS:
        # Halved as bits, since the top exponent would be an f16's infinity. A subnormal result is a plain shift.
        magnitude = _apply("andi", moved, 0x7FFF)
        halved = _apply("maxsi", _apply("subi", magnitude, 1 << _F16_MANTISSA), _apply("shrui", magnitude, 1))
        moved = _apply("ori", _apply("xori", moved, magnitude), halved)
    if format_.overflow == format_.nan:
        code = _apply("andi", signed, 0xFF if format_.has_unsigned_zero else 0x7F)
        moved = _where(code, "eq", format_.nan, _apply("ori", moved, _F16_NAN), moved)
    half = _convert("bitcast", moved, "f16")
    if format_.bias < _F16_BIAS:
        half = _apply("mulf", half, 2.0 ** (_F16_BIAS - format_.bias))
    if to == ir.F16Type.get():
        return half
    return _convert("extf" if to.width > 32 else "truncf", _convert("extf", half, "f32"), to)


def narrow_to_fp8(value: ir.Value, name: str) -> ir.Value:
    """To the nearest, and a tie to even. As in MLIR, what is too large becomes an infinity, or else a NaN."""
    format_ = _format_named(name)
    is_double = value.type == with_element(value.type, ir.F64Type.get())
    bits = _convert("bitcast", _convert("truncf" if is_double else "extf", value, "f32"), "i32")
    magnitude, dropped = _apply("andi", bits, 2**31 - 1), _F32_MANTISSA - format_.mantissa
    is_odd = _apply("andi", _apply("shrui", magnitude, dropped), 1)
    rounded = _apply("shrui", _apply("addi", _apply("addi", magnitude, is_odd), 2 ** (dropped - 1) - 1), dropped)
    normal = _apply("subi", rounded, _F32_BIAS - format_.bias << format_.mantissa)
    # Added to a float whose last place is the smallest step, a subnormal is rounded and lands in the low bits.
    least_exponent = 1 - format_.bias
    shifted = _apply("addf", _convert("bitcast", magnitude, "f32"), 2.0 ** (least_exponent + dropped))
    subnormal = _apply("andi", _convert("bitcast", shifted, "i32"), 0xFF)
    code = _where(magnitude, "lt", _F32_BIAS + least_exponent << _F32_MANTISSA, subnormal, normal)
    code = _where(magnitude, "gt", _F32_INFINITY, format_.nan, _apply("minsi", code, format_.overflow))
    signed = _apply("ori", code, _apply("andi", _apply("shrui", bits, 24), _SIGN))
    return _convert("trunci", _where(code, "eq", 0, 0, signed) if format_.has_unsigned_zero else signed, "i8")
