"""Questions about types that the verifiers and the passes both ask."""

from typing import get_args

from xdsl.dialects.builtin import DYNAMIC_INDEX, AnyFloat, NoneAttr, TensorType
from xdsl.ir import Attribute

DYNAMIC = DYNAMIC_INDEX
_FLOATS = frozenset(get_args(AnyFloat))
"""`isinstance` would ask each of these abstract classes in turn."""


def shape_of(type_: Attribute) -> tuple[int, ...]:
    """A tensor's shape; () for a scalar."""
    return type_.get_shape() if isinstance(type_, TensorType) else ()


def element_of(type_: Attribute) -> Attribute:
    return type_.element_type if isinstance(type_, TensorType) else type_


def has_encoding(type_: Attribute) -> bool:
    return isinstance(type_, TensorType) and not isinstance(type_.encoding, NoneAttr)


def is_float(type_: Attribute) -> bool:
    return type(element_of(type_)) in _FLOATS


def bits_of(type_: Attribute) -> int:
    """The width of an element. `index` has 64 bits on every target."""
    return getattr(element_of(type_), "bitwidth", 64)


def bytes_of(type_: Attribute) -> int:
    """The size of an element in memory."""
    return -(-bits_of(type_) // 8)


def tile_shape(type_: Attribute) -> tuple[int, int]:
    """The (rows, columns) of a tile. A tile of rank 1 has one value for each row."""
    rows, columns, *_ = (*shape_of(type_), 1, 1)
    return rows, columns
