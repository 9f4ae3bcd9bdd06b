"""Reverse-mode differentiation of a region's `arith` and `math` code."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from attn_dialect.base import OpError, name_of
from attn_dialect.types import is_float
from attn_passes.build.values import Number, Val, cast, compare, constant_of, elementwise, select, value_of

_LN_2 = math.log(2)


def _math(name: str, *operands: Number) -> Val:
    return elementwise(f"math.{name}", *operands)


def _one_minus_square(x: Val) -> Val:
    return _math("fma", elementwise("arith.negf", x), x, 1.0)


def _if_chosen(r: Val, own: Val, other: Val) -> Val:
    """The slope of a minimum or maximum. A tie is shared, as in PyTorch."""
    return select(compare("eq", own, other), 0.5, select(compare("eq", own, r), 1.0, 0.0))


Slope = Callable[..., Number]
"""From an op's result and operands to the result's derivative by one operand."""

_BOUNDED: dict[str, tuple[float | Slope, ...]] = {
    **dict.fromkeys(["arith.extf", "arith.truncf"], (1.0,)),
    "arith.negf": (-1.0,),
    "arith.addf": (1.0, 1.0),
    "arith.subf": (1.0, -1.0),
    **dict.fromkeys(
        [f"arith.{name}f" for name in ("maximum", "minimum", "maxnum", "minnum")],
        (_if_chosen, lambda r, a, b: _if_chosen(r, b, a)),
    ),
    "math.absf": (lambda r, x: select(x > 0.0, 1.0, select(x < 0.0, -1.0, 0.0)),),
    "math.tanh": (lambda r, x: _one_minus_square(r),),
    "math.erf": (lambda r, x: _math("exp", x * x * -1.0) * (2 / math.sqrt(math.pi)),),
    "math.atan": (lambda r, x: 1.0 / (x * x + 1.0),),
}
_UNBOUNDED: dict[str, tuple[float | Slope, ...]] = {
    "arith.mulf": (lambda r, a, b: b, lambda r, a, b: a),
    "math.fma": (lambda r, a, b, c: b, lambda r, a, b, c: a, 1.0),
    "arith.divf": (lambda r, a, b: 1.0 / b, lambda r, a, b: r / b * -1.0),
    "arith.remf": (1.0, lambda r, a, b: _math("trunc", a / b) * -1.0),
    "math.exp": (lambda r, x: r,),
    "math.exp2": (lambda r, x: r * _LN_2,),
    "math.expm1": (lambda r, x: r + 1.0,),
    "math.log": (lambda r, x: 1.0 / x,),
    "math.log2": (lambda r, x: (1 / _LN_2) / x,),
    "math.log10": (lambda r, x: (1 / math.log(10)) / x,),
    "math.log1p": (lambda r, x: 1.0 / (x + 1.0),),
    "math.sqrt": (lambda r, x: 0.5 / r,),
    "math.rsqrt": (lambda r, x: r * r * r * -0.5,),
    "math.powf": (
        lambda r, a, b: select(compare("eq", b, 0.0), 0.0, b * _math("powf", a, b - 1.0)),
        lambda r, a, b: select(compare("eq", a, 0.0), 0.0, r * _math("log", a)),
    ),
    "math.sin": (lambda r, x: _math("cos", x),),
    "math.cos": (lambda r, x: _math("sin", x) * -1.0,),
    "math.tan": (lambda r, x: r * r + 1.0,),
}
"""These slopes can be infinite or NaN where no gradient comes, as in 1 / (1 + exp(100)). That must give zero."""
_STEPS = {f"math.{name}" for name in ("floor", "ceil", "trunc", "round", "roundeven")}


class _Gradient(NamedTuple):
    """`value` times `factor`. Constants gather in the factor, where those of c · tanh(x / c) cancel."""

    value: Val
    factor: float = 1.0

    def whole(self, type_: Attribute) -> Val:
        is_one = math.isclose(self.factor, 1, rel_tol=2e-7 if type_ == f32 else 4e-16)
        return cast(self.value, type_) * (1 if is_one else self.factor)


def _precision(value: SSAValue) -> Attribute:
    """Terms that cancel in f64, as in w · t[j] - w · t[i], do so in the gradient too."""
    return f64 if value.type == f64 else f32


def varying_values(block: Block, tensors: Collection[SSAValue]) -> set[SSAValue]:
    """The floats that change smoothly with the block's argument or with an element of one of the tensors."""
    varying: set[SSAValue] = {*block.args, *tensors}
    for op in block.ops:
        name = name_of(op)
        if name not in _STEPS and any(map(is_float, op.result_types)) and not varying.isdisjoint(op.operands):
            if name not in (*_BOUNDED, *_UNBOUNDED, "arith.select", "tensor.extract"):
                raise OpError(op, "has no derivative that attnc knows")
            varying.update(op.results)
    return varying


def pull_back(
    block: Block, values: Mapping[SSAValue, Val], gradient: Val, tensors: Collection[SSAValue] = ()
) -> dict[SSAValue, Val]:
    """From the gradient of what the block yields to those of its argument and of its reads from the tensors, in f32.

    `values` holds what each value of the block came to: scalars or tiles. What no gradient reaches is left out.
    """
    varying = varying_values(block, tensors)
    *ops, end = block.ops
    pending = {result: _Gradient(gradient) for result in end.operands if result in varying}
    for op in reversed(ops):
        if name_of(op) != "tensor.extract" and (incoming := pending.pop(op.results[0], None)):
            for number, operand in enumerate(op.operands):
                if operand in varying:
                    part = _through(op, number, values, incoming)
                    if operand in pending:
                        type_ = _precision(operand)
                        part = _Gradient(pending[operand].whole(type_) + part.whole(type_))
                    pending[operand] = part
    return {value: total.whole(f32) for value, total in pending.items()}


def _through(op: Operation, number: int, values: Mapping[SSAValue, Val], incoming: _Gradient) -> _Gradient:
    """The part of its result's gradient that goes to one operand."""
    name, (value, factor) = name_of(op), incoming
    if name == "arith.select":
        choices = (value, 0.0) if number == 1 else (0.0, value)
        return _Gradient(select(values[op.operands[0]], *choices), factor)
    rule = (_BOUNDED | _UNBOUNDED)[name][number]
    type_ = _precision(op.results[0])
    slope = rule(*(cast(values[it], type_) for it in (*op.results, *op.operands))) if callable(rule) else rule
    known = constant_of(slope.ssa) if isinstance(slope, Val) else slope
    if known is not None and 2**-40 < abs(factor * known) < 2**40:
        return _Gradient(value, factor * known)
    value = cast(value, type_)
    product = value * cast(value_of(slope, type_), type_)
    return _Gradient(select(compare("eq", value, 0.0), 0.0, product) if name in _UNBOUNDED else product, factor)
