"""Arithmetic on scalars and tiles. Operands broadcast, and Python numbers take the other operand's type."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import (
    AnyFloat,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    TensorType,
    f32,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, Data, Operation, SSAValue
from xdsl.parser import Parser

from attn_dialect.attn.tiles import BroadcastOp
from attn_dialect.base import name_of
from attn_dialect.types import bits_of, element_of, is_float, shape_of, tile_shape
from attn_passes.build.insertion import insert, upstream

INDEX = IndexType()
_SPLAT = re.compile(r"dense<([\w.+-]+)> : tensor<(?:\d+x)*(b?f16|f32|f64|i\d+|index)>")
# The numbers of MLIR's signed and ordered predicates. A NaN is unequal to everything, so "ne" is unordered.
INT_PREDICATES = {"eq": 0, "ne": 1, "lt": 2, "le": 3, "gt": 4, "ge": 5}
FLOAT_PREDICATES = {"eq": 1, "gt": 2, "ge": 3, "lt": 4, "le": 5, "ne": 13}


class Val:
    """An SSA value with operators. `//`, `%` and `>>` are for integers that are not negative."""

    def __init__(self, ssa: SSAValue) -> None:
        self.ssa = ssa

    @property
    def type(self) -> Attribute:
        return self.ssa.type

    @property
    def element(self) -> Attribute:
        return element_of(self.type)

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.type)

    def named(self, hint: str) -> "Val":
        self.ssa.name_hint = self.ssa.name_hint or hint
        return self

    def _op(self, on_ints: str, on_floats: str, a: "Number", b: "Number") -> "Val":
        return elementwise(f"arith.{on_floats if is_float(self.type) else on_ints}", a, b)

    def _is_int(self, other: "Number", number: int) -> bool:
        return isinstance(other, int) and other == number and not is_float(self.type)

    def __add__(self, other: "Number") -> "Val":
        return self if self._is_int(other, 0) else self._op("addi", "addf", self, other)

    def __sub__(self, other: "Number") -> "Val":
        return self if self._is_int(other, 0) else self._op("subi", "subf", self, other)

    def __rsub__(self, other: "Number") -> "Val":
        return self._op("subi", "subf", other, self)

    def __mul__(self, other: "Number") -> "Val":
        return self if isinstance(other, int | float) and other == 1 else self._op("muli", "mulf", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: "Number") -> "Val":
        return elementwise("arith.divf", self, other)

    def __rtruediv__(self, other: "Number") -> "Val":
        return elementwise("arith.divf", other, self)

    def __floordiv__(self, other: "Number") -> "Val":
        return self if self._is_int(other, 1) else elementwise("arith.divui", self, other)

    def __rfloordiv__(self, other: "Number") -> "Val":
        return elementwise("arith.divui", other, self)

    def __mod__(self, other: "Number") -> "Val":
        return constant(0, self.element) if self._is_int(other, 1) else elementwise("arith.remui", self, other)

    def __lshift__(self, other: "Number") -> "Val":
        return elementwise("arith.shli", self, other)

    def __rshift__(self, other: "Number") -> "Val":
        return elementwise("arith.shrui", self, other)

    def __and__(self, other: "Number") -> "Val":
        return elementwise("arith.andi", self, other)

    def __or__(self, other: "Number") -> "Val":
        return elementwise("arith.ori", self, other)

    def __xor__(self, other: "Number") -> "Val":
        return elementwise("arith.xori", self, other)

    def __lt__(self, other: "Number") -> "Val":
        return compare("lt", self, other)

    def __le__(self, other: "Number") -> "Val":
        return compare("le", self, other)

    def __gt__(self, other: "Number") -> "Val":
        return compare("gt", self, other)

    def __ge__(self, other: "Number") -> "Val":
        return compare("ge", self, other)

    def __bool__(self) -> bool:
        raise TypeError("the truth of an IR value is not known while the IR is being built")


Number = Val | int | float
Int = Val | int
"""An i32 that is known either now or at run time."""


def constant(number: float, type_: Any) -> Val:
    attribute = FloatAttr(float(number), type_) if isinstance(type_, AnyFloat) else IntegerAttr(int(number), type_)
    return Val(upstream("arith.constant", results=[type_], value=attribute).results[0])


def operands_of(value: SSAValue, name: str) -> tuple[SSAValue, ...]:
    """Of the op that makes it, if that has this name."""
    return tuple(value.owner.operands) if isinstance(value.owner, Operation) and name_of(value.owner) == name else ()


def poison(type_: Attribute) -> Val:
    """For a result that nothing will use, so that no instruction is spent on it."""
    return Val(upstream("ub.poison", results=[type_]).results[0])


def is_poison(value: SSAValue) -> bool:
    [scalar] = operands_of(value, "attn.broadcast") or [value]
    return name_of(scalar.owner) == "ub.poison"


def constant_of(value: SSAValue) -> int | float | None:
    """The number that a scalar is, or that fills a tensor, if the IR shows it."""
    op = value.owner
    if isinstance(op, Operation) and name_of(op) in ("attn.broadcast", "tensor.splat", "linalg.fill"):
        return constant_of(op.operands[0])
    if isinstance(op, Operation) and name_of(op) == "arith.constant":
        attribute = op.properties["value"]
        # The reader leaves a splat as text if it is large, or if MLIR writes it in hexadecimal, as it does -inf.
        if isinstance(attribute, Data) and (splat := _SPLAT.fullmatch(str(attribute.data))):
            attribute = Parser(Context(), f"{splat[1]} : {splat[2]}").parse_attribute()
        if isinstance(attribute, IntegerAttr | FloatAttr):
            return attribute.value.data
        if isinstance(attribute, DenseIntOrFPElementsAttr) and attribute.is_splat():
            return next(iter(attribute.iter_values()))  # type: ignore[return-value]
    return None


def value_of(number: Number, type_: Attribute = i32) -> Val:
    return number if isinstance(number, Val) else constant(number, type_)


def shaped(element: Attribute, shape: Sequence[int]) -> Attribute:
    return TensorType(element, shape) if shape else element


def common_shape(values: Sequence[Val]) -> tuple[int, ...]:
    rank = max(len(value.shape) for value in values)
    return tuple(map(max, zip(*(tile_shape(value.type) for value in values), strict=True)))[:rank]


def broadcast(value: Val, shape: Sequence[int]) -> Val:
    if value.shape == tuple(shape):
        return value
    source = value.ssa.owner.source if isinstance(value.ssa.owner, BroadcastOp) else value.ssa
    return Val(insert(BroadcastOp.of([TensorType(value.element, shape)], source=source)).result)


def _aligned(operands: Sequence[Number], element: Attribute) -> list[Val]:
    values = [value_of(operand, element) for operand in operands]
    shape = common_shape(values)
    return [broadcast(value, shape) for value in values]


def _element_among(operands: Sequence[Number]) -> Attribute:
    default = f32 if any(isinstance(operand, float) for operand in operands) else i32
    return next((operand.element for operand in operands if isinstance(operand, Val)), default)


def elementwise(name: str, *operands: Number, to: Attribute | None = None, **properties: Attribute) -> Val:
    """Any `arith` or `math` op. `to` is the result's element type, where it is not the operands'."""
    element = _element_among(operands)
    values = _aligned(operands, element)
    result = shaped(to or element, values[0].shape)
    return Val(upstream(name, [value.ssa for value in values], [result], (), **properties).results[0])


def compare(predicate: str, a: Number, b: Number) -> Val:
    floats = is_float(_element_among((a, b)))
    name, numbers = ("arith.cmpf", FLOAT_PREDICATES) if floats else ("arith.cmpi", INT_PREDICATES)
    return elementwise(name, a, b, to=i1, predicate=IntegerAttr(numbers[predicate], i64))


def select(condition: Val, if_true: Number, if_false: Number) -> Val:
    element = _element_among((if_true, if_false))
    return elementwise("arith.select", condition, value_of(if_true, element), value_of(if_false, element), to=element)


def minimum(*operands: Int) -> Int:
    return reduce(lambda a, b: _extreme("min", a, b), operands)


def maximum(*operands: Int) -> Int:
    return reduce(lambda a, b: _extreme("max", a, b), operands)


def _extreme(which: str, a: Int, b: Int) -> Int:
    if isinstance(a, int) and isinstance(b, int):
        return min(a, b) if which == "min" else max(a, b)
    return elementwise(f"arith.{which}si", a, b)


def clamp(value: Int, least: Int, most: Int) -> Int:
    """`least` wins where the bounds cross."""
    return maximum(minimum(value, most), least)


def ceil_div(dividend: Int, divisor: Int) -> Int:
    return (dividend + (divisor - 1)) // divisor


def product_of(factors: Iterable[Int]) -> Int:
    """The known ones are multiplied now."""
    return math.prod(sorted(factors, key=lambda factor: isinstance(factor, Val)))  # type: ignore[arg-type]


def cast(value: Val, to: Attribute) -> Val:
    """Converts the elements by value. Integers are signed, but for i1."""
    source, op = value.element, value.ssa.owner
    if source == to:
        return value
    if not value.shape and is_float(source) and to == f32 and (number := constant_of(value.ssa)) is not None:
        return constant(number, to)
    if source == INDEX and isinstance(op, Operation) and name_of(op) == "arith.index_cast":
        return cast(Val(op.operands[0]), to)
    if INDEX in (source, to):
        other = to if source == INDEX else source
        if is_float(other) or other == i1:
            return cast(cast(value, i64), to)
        name = "index_cast"
    elif is_float(source) and is_float(to):
        if bits_of(source) == bits_of(to):
            return cast(cast(value, f32), to)
        name = "extf" if bits_of(to) > bits_of(source) else "truncf"
    elif to == i1:
        return compare("ne", value, 0)
    elif is_float(to):
        name = "uitofp" if source == i1 else "sitofp"
    elif is_float(source):
        name = "fptosi"
    else:
        name = "trunci" if bits_of(to) < bits_of(source) else "extui" if source == i1 else "extsi"
    return elementwise(f"arith.{name}", value, to=to)
