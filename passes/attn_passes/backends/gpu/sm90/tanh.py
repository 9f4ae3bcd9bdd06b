"""tanh, in part by a polynomial."""

from collections.abc import Sequence
from functools import reduce

from iree.compiler import ir

from attn_dialect.gpu.registers import TanhOp
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import intrinsic
from attn_passes.backends.gpu.sm80 import ptx

_REACH = 0.75
_COEFFICIENTS = (0.9999889964, -0.3326968319, 0.1274272189, -0.0354528505)
"""Of x, x³, x⁵ and x⁷. This minimax fit errs by 1.1e-5 of the result within its reach; tanh.approx may by 4.9e-4."""
_LARGEST_FACTOR = 2.0**14
"""The factor goes into the coefficients, so its seventh power must fit an f32, and so must that of its inverse."""
_CHAINS = 4


def _number(number: float) -> ir.Value:
    return emit.constant(number, ir.F32Type.get())


def _product(a: ir.Value, b: ir.Value) -> ir.Value:
    return emit.create("arith.mulf", [a, b], [a.type]).result


def _larger(a: ir.Value, b: ir.Value) -> ir.Value:
    return emit.create("arith.maxnumf", [a, b], [a.type]).result


def _exceeds(a: ir.Value, b: float) -> Word:
    return Word(emit.create("arith.cmpf", [a, _number(b)], [emit.integer(1)], predicate="2 : i64").result)


def _is_out_of_reach(values: Sequence[ir.Value], factor: ir.Value) -> Word:
    sizes, factor_size = [intrinsic("fabs", value) for value in values], intrinsic("fabs", factor)
    largest = reduce(_larger, (reduce(_larger, sizes[first::_CHAINS]) for first in range(min(_CHAINS, len(sizes)))))
    is_extreme = _exceeds(factor_size, _LARGEST_FACTOR) | _exceeds(factor_size, 1 / _LARGEST_FACTOR) ^ True
    return _exceeds(_product(largest, factor_size), _REACH) | is_extreme


def _tanh(emitter: Emitter, op: TanhOp) -> Tile:
    tile, factor = emitter.tiles[op.source], emitter.tiles[op.times].at(0)
    values, power, coefficients = tile.flat(), factor, []
    for coefficient in _COEFFICIENTS:
        coefficients.append(_product(_number(coefficient), power))
        power = _product(power, _product(factor, factor))

    def by_polynomial(value: ir.Value) -> ir.Value:
        square = _product(value, value)
        return _product(value, reduce(lambda sum_, next_: intrinsic("fma", sum_, square, next_), coefficients[::-1]))

    def by_hardware(value: ir.Value) -> ir.Value:
        # Pinned, or LLVM would lift what both arms do out of the branch, away from the polynomials that it overlaps.
        [pinned] = ptx.asm("", updated=[value])
        return ptx.compute("tanh.approx.f32", _product(pinned, factor))

    eighths = op.number("eighths")
    chosen = [place for place in range(len(values)) if place * eighths % 8 < eighths]
    results = emit.branch_like(
        emitter.isa.any_lane(_is_out_of_reach([values[place] for place in chosen], factor)),
        lambda: list(map(by_hardware, values)),
        lambda: [by_polynomial(value) if place in chosen else by_hardware(value) for place, value in enumerate(values)],
    )
    return Tile.build(*tile.shape, lambda row, column: results[row * tile.shape[1] + column])


LOWERINGS: dict[str, Lowering] = {TanhOp.name: _tanh}
