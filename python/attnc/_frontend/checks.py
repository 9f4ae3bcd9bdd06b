"""Checks of plain arguments. Each error names the argument, what came and what was expected."""

import math
import numbers
from collections.abc import Collection
from typing import Any

_TYPE_SPELLINGS = {
    "f64": ("float64",),
    "f32": ("float32", "fp32"),
    "f16": ("float16", "fp16"),
    "bf16": ("bfloat16",),
    "f8E4M3FN": ("float8_e4m3fn", "fp8", "e4m3"),
    "f8E5M2": ("float8_e5m2",),
    "f8E4M3FNUZ": ("float8_e4m3fnuz",),
    "f8E5M2FNUZ": ("float8_e5m2fnuz",),
    "i1": ("bool",),
    "i8": ("int8",),
    **{f"uint{bits}": (f"uint{bits}",) for bits in (8, 16, 32, 64)},
    "i16": ("int16",),
    "i32": ("int32",),
    "i64": ("int64",),
}
_TYPE_NAMES = {spelling: name for name, spellings in _TYPE_SPELLINGS.items() for spelling in (name, *spellings)}


def mismatch(name: str, got: object, expected: str) -> str:
    return f"{name}: got {got}, expected {expected}"


def shown(value: object) -> str:
    """A value for a message, without an array's contents."""
    is_plain = value is None or isinstance(value, str | tuple | numbers.Number)
    return repr(value) if is_plain else f"a value of type {type(value).__name__}"


def type_name(dtype: Any) -> str:
    """MLIR's name for a NumPy or torch type, or for a spelling of one. A type that has none keeps its own."""
    spelling = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    return _TYPE_NAMES.get(spelling, spelling)


def library_name(type_: str) -> str:
    """What NumPy and torch call a type of MLIR's."""
    return _TYPE_SPELLINGS[type_][0]


def element_type(name: str, dtype: object, allowed: Collection[str]) -> str:
    if (found := type_name(dtype)) not in allowed:
        got, *expected = ("bool" if type_ == "i1" else type_ for type_ in (found, *allowed))
        raise TypeError(mismatch(name, f"type {got}", " or ".join(expected)))
    return found


def integer(name: str, value: Any, least: int, most: float = math.inf) -> int:
    expected = f"an integer of at least {least}" if most == math.inf else f"an integer from {least} to {most}"
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(mismatch(name, shown(value), expected))
    if not least <= int(value) <= most:
        raise ValueError(mismatch(name, value, expected))
    return int(value)


def real(name: str, value: Any, least: float = -3.4e38, most: float = 3.4e38) -> float:
    """The default range is that of f32."""
    expected = f"a number from {least:g} to {most:g}"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(mismatch(name, shown(value), expected))
    if not least <= value <= most:  # type: ignore[operator]
        raise ValueError(mismatch(name, value, expected))
    return float(value)


def one_of(name: str, value: Any, allowed: Collection[object]) -> Any:
    if not isinstance(value, str | int) or value not in allowed:
        raise ValueError(mismatch(name, shown(value), " or ".join(map(repr, allowed))))
    return value
