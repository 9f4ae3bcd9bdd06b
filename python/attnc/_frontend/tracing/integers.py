"""Python's integer operations in `arith`, each in 32 bits wherever the ranges show that to give the same."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IntegerType, i32, i64

from attn_passes.build.values import Val, cast, compare, elementwise, select
from attnc._frontend.tracing.dtypes import INTEGERS
from attnc._frontend.tracing.ranges import Range, fits

_DIRECT = {"add": "addi", "sub": "subi", "mul": "muli", "min": "minsi", "max": "maxsi"}
_DIRECT |= {"and": "andi", "or": "ori", "xor": "xori"}


def type_holding(*ranges: Range | None) -> IntegerType:
    return i32 if all(it is not None and fits(it, "int32") for it in ranges) else i64


def wrapped(value: Val, dtype: str) -> Val:
    """Reduces a value to a dtype's range, as overflow does."""
    least, most = INTEGERS[dtype]
    narrow = cast(value, IntegerType((most - least).bit_length()))
    held_in = type_holding((least, most))
    return cast(narrow, held_in) if least else elementwise("arith.extui", narrow, to=held_in)


def integer_operation(name: str, operands: Sequence[Val], ranges: Sequence[Range]) -> Val:
    """The operands have one type, which also holds the result."""
    if name in _DIRECT:
        return elementwise(f"arith.{_DIRECT[name]}", *operands)
    if name == "cast":
        return operands[0]
    if name == "abs":
        return operands[0] if ranges[0][0] >= 0 else elementwise("math.absi", operands[0])
    a, b = operands
    return _shift(name, a, b, ranges[1]) if name in ("shl", "shr") else _division(name, a, b, *ranges)


def _shift(name: str, value: Val, amount: Val, range_: Range) -> Val:
    operation, most = "arith.shli" if name == "shl" else "arith.shrsi", 31 if value.type == i32 else 63
    if range_[0] >= 0 and range_[1] <= most:
        return elementwise(operation, value, amount)
    # In `arith` a longer shift is undefined; in torch and NumPy it shifts every bit out.
    valid = (amount >= 0) & (amount <= most)
    shifted = elementwise(operation, value, select(valid, amount, most))
    return select(valid, shifted, 0) if name == "shl" else shifted


def _division(name: str, a: Val, b: Val, dividends: Range, divisors: Range) -> Val:
    is_quotient, floors, (least, most) = name.endswith("div"), name in ("floordiv", "mod"), divisors
    if least <= 0 <= most:
        # Dividing by zero gives NumPy's answer, where torch would raise.
        is_zero = compare("eq", b, 0)
        divisor = select(is_zero, 1, b)
        result = _any_division(name, a, divisor) if least else _division(name, a, divisor, dividends, (1, most + 1))
        return select(is_zero, 0, result)
    if least > 0 and dividends[0] >= 0:
        return a // b if is_quotient else a % b
    if least > 0 and floors:
        # Written so that each step is monotonic, which lets interval analysis see through it.
        negative = a < 0
        quotient = select(negative, elementwise("arith.divsi", a + 1, b) - 1, elementwise("arith.divsi", a, b))
        return quotient if is_quotient else a - quotient * b
    return _any_division(name, a, b)


def _any_division(name: str, a: Val, b: Val) -> Val:
    # The least integer divided by -1 would trap.
    negates = compare("eq", b, -1)
    quotient = select(negates, 0 - a, elementwise("arith.divsi", a, select(negates, 1, b)))
    if name in ("floordiv", "mod"):
        rest = a - quotient * b
        quotient = select(compare("ne", rest, 0) & ((rest ^ b) < 0), quotient - 1, quotient)
    return quotient if name.endswith("div") else a - quotient * b
