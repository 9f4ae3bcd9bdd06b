"""Interval arithmetic, done at run time: from bounds on an op's operands to bounds on its result."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from operator import and_
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr, TensorType, f32, f64, i1
from xdsl.ir import Attribute, Operation

from attn_dialect.base import name_of
from attn_dialect.types import bits_of, is_float
from attn_passes.build.lifting import lifted
from attn_passes.build.values import (
    FLOAT_PREDICATES,
    INT_PREDICATES,
    Val,
    cast,
    compare,
    constant,
    elementwise,
    select,
)


class Interval(NamedTuple):
    """Integers are signed, and false is below true. A float that may be NaN has NaN for both bounds."""

    low: Val
    high: Val

    def ends(self) -> tuple[Val, ...]:
        return (self.low,) if self.low is self.high else self


Rule = Callable[..., Interval]
"""Takes the op, and an interval for each operand."""


def bound(op: Operation, operands: Sequence[Interval]) -> list[Interval]:
    rule = rule_for(op)
    return [rule(op, *operands)] if rule else _where_operands_are_known(op, operands)


def rule_for(op: Operation) -> Rule | None:
    name, types = name_of(op), (*op.operand_types, *op.result_types)
    if name == "arith.select":
        return _select
    if any(is_float(it) and it not in (f32, f64) for it in types):
        return None
    if i1 in op.operand_types:
        return _ON_BOOLEANS.get(name)
    if name in ("arith.cmpi", "arith.cmpf"):
        return _comparison if _predicate(op) else None
    return _RULES.get(name)


def anything(type_: Attribute) -> Interval:
    half = 2 ** (bits_of(type_) - 1)
    ends = (math.nan, math.nan) if is_float(type_) else (0, 1) if type_ == i1 else (-half, half - 1)
    return Interval(*(constant(end, type_) for end in ends))


def hull(values: Sequence[Val]) -> Interval:
    """The least interval that holds them all."""
    first = values[0]
    names = (
        ("minimumf", "maximumf")
        if is_float(first.type)
        else ("andi", "ori")
        if first.element == i1
        else ("minsi", "maxsi")
    )
    return Interval(*(_folded(name, values) for name in names))


def either(condition: Val, if_true: Interval, if_false: Interval) -> Interval:
    return Interval(select(condition, if_true.low, if_false.low), select(condition, if_true.high, if_false.high))


def _folded(name: str, values: Sequence[Val]) -> Val:
    return reduce(lambda a, b: elementwise(f"arith.{name}", a, b), values)


def _where_operands_are_known(op: Operation, operands: Sequence[Interval]) -> list[Interval]:
    """Any op, even a read of an array, is known wherever each of its operands can take only one integer."""
    unknown = list(map(anything, op.result_types))
    if any(is_float(it) and not isinstance(it, TensorType) for it in op.operand_types):
        return unknown
    known = reduce(and_, [compare("eq", *it) for it in operands if it.low is not it.high], constant(1, i1))
    # Elsewhere the op runs on ones, where it cannot trap.
    results = lifted(op, [it.low if it.low is it.high else select(known, it.low, 1) for it in operands])
    return [either(known, Interval(result, result), rest) for result, rest in zip(results, unknown, strict=True)]


def _provided(valid: Val, interval: Interval, op: Operation, *operands: Interval) -> Interval:
    return either(valid, interval, _where_operands_are_known(op, operands)[0])


def _rising(op: Operation, *operands: Interval) -> Interval:
    return Interval(*(lifted(op, ends)[0] for ends in zip(*operands, strict=True)))


def _corners(op: Operation, *operands: Interval) -> Interval:
    """For an op that is monotonic in each operand while the others stay put."""
    if name_of(op) in ("arith.addi", "arith.addf"):
        return _rising(op, *operands)
    if name_of(op) in ("arith.subi", "arith.subf"):
        return _rising(op, operands[0], Interval(*operands[1][::-1]))
    return hull([lifted(op, corner)[0] for corner in product(*(it.ends() for it in operands))])


def _magnitude(interval: Interval) -> Val:
    return hull([elementwise("math.absf", cast(end, f32)) for end in interval.ends()]).high


def _without_overflow(op: Operation, *operands: Interval) -> Interval:
    """The result's size is estimated in f32, which is far finer than the margin that is left."""
    size = _folded("mulf" if name_of(op) == "arith.muli" else "addf", list(map(_magnitude, operands)))
    return _provided(size < 0.999 * 2 ** (bits_of(op.results[0].type) - 1), _corners(op, *operands), op, *operands)


def _finite(op: Operation, *operands: Interval) -> Interval:
    """Between infinite corners, inf - inf or 0 · inf may hide a NaN."""
    result = _corners(op, *operands)
    valid = _magnitude(result) < math.inf
    if name_of(op) == "arith.divf":
        valid &= (operands[1].low > 0) | (operands[1].high < 0)
    return _provided(valid, result, op, *operands)


def _positive(divisor: Interval) -> Interval:
    ends = [elementwise("arith.maxsi", end, 1) for end in divisor.ends()]
    return Interval(ends[0], ends[-1])


def _quotient(op: Operation, a: Interval, b: Interval) -> Interval:
    valid = (b.low > 0) & (a.low >= 0) if name_of(op) == "arith.divui" else b.low > 0
    return _provided(valid, _corners(op, a, _positive(b)), op, a, b)


def _remainder(op: Operation, a: Interval, b: Interval) -> Interval:
    divisor = _positive(b).high
    in_one_period = compare("eq", *b) & compare("eq", a.low // divisor, a.high // divisor)
    whole_period = Interval(constant(0, divisor.element), divisor - 1)
    result = either(in_one_period, Interval(a.low % divisor, a.high % divisor), whole_period)
    return _provided((a.low >= 0) & (b.low > 0), result, op, a, b)


def _shifted_right(op: Operation, a: Interval, b: Interval) -> Interval:
    return _provided((b.low >= 0) & (b.high < bits_of(a.low.type)), _corners(op, a, b), op, a, b)


def _absolute(op: Operation, a: Interval) -> Interval:
    result = _corners(op, a)
    result = Interval(select((a.low < 0) & (a.high > 0), 0, result.low), result.high)
    # The least integer is its own absolute value.
    return result if is_float(a.low.type) else _provided(a.low > anything(a.low.element).low, result, op, a)


def _index_cast(op: Operation, a: Interval) -> Interval:
    return _rising(op, a) if bits_of(op.results[0].type) >= bits_of(a.low.type) else _narrowed(op, a)


def _narrowed(op: Operation, a: Interval) -> Interval:
    result = _rising(op, a)
    low_fits, high_fits = (compare("eq", cast(new, old.element), old) for new, old in zip(result, a, strict=True))
    return _provided(low_fits & high_fits, result, op, a)


def _select(op: Operation, condition: Interval, a: Interval, b: Interval) -> Interval:
    return either(condition.low, a, either(condition.high, hull([*a.ends(), *b.ends()]), b))


def _predicate(op: Operation) -> str | None:
    number, numbers = op.properties["predicate"], FLOAT_PREDICATES if name_of(op) == "arith.cmpf" else INT_PREDICATES
    return next(
        (name for name, it in numbers.items() if isinstance(number, IntegerAttr) and it == number.value.data), None
    )


def _comparison(op: Operation, a: Interval, b: Interval) -> Interval:
    """With NaN for bounds, every test here fails, which leaves the answer open."""
    predicate = _predicate(op)
    if predicate in ("gt", "ge"):
        a, b = b, a
    if predicate in ("lt", "gt"):
        always, never = a.high < b.low, a.low >= b.high
    elif predicate in ("le", "ge"):
        always, never = a.high <= b.low, a.low > b.high
    else:
        equal, apart = (a.high <= b.low) & (a.low >= b.high), (a.high < b.low) | (a.low > b.high)
        always, never = (equal, apart) if predicate == "eq" else (apart, equal)
    return Interval(always, never ^ 1)


def _by_name(rules: dict[str, Rule]) -> dict[str, Rule]:
    return {name: rule for names, rule in rules.items() for name in names.split()}


_RULES = _by_name(
    {
        "arith.addi arith.subi arith.muli arith.fptosi": _without_overflow,
        "arith.addf arith.subf arith.mulf arith.divf arith.negf": _finite,
        "arith.minsi arith.maxsi arith.minimumf arith.maximumf": _rising,
        "arith.extsi arith.sitofp arith.extf arith.truncf math.floor math.ceil math.trunc math.roundeven": _rising,
        "arith.divsi arith.divui arith.floordivsi arith.ceildivsi": _quotient,
        "arith.remsi arith.remui": _remainder,
        "arith.shrsi": _shifted_right,
        "math.absi math.absf": _absolute,
        "arith.index_cast": _index_cast,
        "arith.trunci": _narrowed,
    }
)
_ON_BOOLEANS = _by_name({"arith.andi arith.ori arith.extui arith.uitofp": _rising, "arith.xori": _corners})
