"""2^x in f32, the one function that runs on every score."""

from collections.abc import Sequence

from iree.compiler import ir

from attn_passes.backends.cpu.vectors import apply, compare, f32, intrinsic, like, select
from attn_passes.backends.emit import Word, integer
from attn_passes.targets.cpus import Cpu

_EXP2 = (1.0, 0.69315131, 0.24016445, 0.055799913, 0.0090170303, 0.0018671301)
"""2^f for f from 0 to 1, lowest power first, fitted for the least relative error (under 1e-7) with 2^0 exact."""

_ROUND_DOWN_QUIETLY, _CURRENT_ROUNDING = 9, 4


def _polynomial(x: ir.Value, coefficients: Sequence[float]) -> ir.Value:
    total = like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = apply("math.fma", total, x, coefficient)
    return total


def exp2(x: ir.Value, cpu: Cpu) -> ir.Value:
    """2^floor(x) times a polynomial of the fraction. It gives exactly 0 for −inf and 1 for 0, and keeps a NaN."""
    if cpu.lanes == 16:
        every_lane = [Word(-1, 16).value, Word(_CURRENT_ROUNDING).value]
        mode = Word(_ROUND_DOWN_QUIETLY).value
        fraction = intrinsic("x86.avx512.mask.reduce.ps.512", [x, mode, x, *every_lane], x.type)
        return intrinsic("x86.avx512.mask.scalef.ps.512", [_polynomial(fraction, _EXP2), x, x, *every_lane], x.type)
    # These bounds have the exponent fields of zero and of infinity. A NaN fails both comparisons, and so stays.
    x = select(compare("lt", x, -127.0), like(x, -127.0), x)
    x = select(compare("gt", x, 128.0), like(x, 128.0), x)
    whole = apply("math.floor", x)
    # Adding 2^23 leaves an integer in the low bits of the mantissa.
    exponent = apply("arith.bitcast", apply("arith.addf", whole, 2.0**23 + 127), to=integer(32))
    power = apply("arith.bitcast", apply("arith.shli", exponent, 23), to=f32())
    return apply("arith.mulf", _polynomial(apply("arith.subf", x, whole), _EXP2), power)
