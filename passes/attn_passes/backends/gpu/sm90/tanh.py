"""tanh, in part by a polynomial."""

from functools import reduce

from iree.compiler import ir

from attn_dialect.gpu.registers import BaseTanhOp, TanhOp, TanhReachesOp
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.registers import reduce_registers
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import intrinsic
from attn_passes.backends.gpu.sm80 import ptx

_REACH = 0.75
_COEFFICIENTS = (0.9999889964, -0.3326968319, 0.1274272189, -0.0354528505)
"""Of x, x³, x⁵ and x⁷. This minimax fit errs by 1.1e-5 of the result within its reach; tanh.approx may by 4.9e-4."""
_LARGEST_FACTOR = 2.0**14
"""The factor goes into the coefficients, so its seventh power must fit an f32, and so must that of its inverse."""


def _number(number: float) -> ir.Value:
    return emit.constant(number, ir.F32Type.get())


def _product(a: ir.Value, b: ir.Value) -> ir.Value:
    return emit.create("arith.mulf", [a, b], [a.type]).result


def _exceeds(a: ir.Value, b: float) -> Word:
    return Word(emit.create("arith.cmpf", [a, _number(b)], [emit.integer(1)], predicate="2 : i64").result)


def _takes_polynomial(op: BaseTanhOp, place: int) -> bool:
    return place * op.number("eighths") % 8 < op.number("eighths")


def _reaches(emitter: Emitter, op: TanhReachesOp) -> Tile:
    values, factor = emitter.tiles[op.source].flat(), intrinsic("fabs", emitter.tiles[op.times].at(0))
    sizes = [intrinsic("fabs", value) for place, value in enumerate(values) if _takes_polynomial(op, place)]
    largest = reduce_registers(emitter, sizes, "max")
    is_extreme = _exceeds(factor, _LARGEST_FACTOR) | _exceeds(factor, 1 / _LARGEST_FACTOR) ^ True
    return Tile.of(emitter.isa.any_lane(_exceeds(_product(largest, factor), _REACH) | is_extreme) ^ True)


def _tanh(emitter: Emitter, op: TanhOp) -> Tile:
    tile, factor = emitter.tiles[op.source], emitter.tiles[op.times].at(0)
    power, coefficients = factor, []
    for coefficient in _COEFFICIENTS:
        coefficients.append(_product(_number(coefficient), power))
        power = _product(power, _product(factor, factor))

    def element(row: int, column: int) -> ir.Value:
        value = tile.at(row, column)
        if _takes_polynomial(op, row * tile.shape[1] + column):
            square = _product(value, value)
            return _product(value, reduce(lambda sum_, term: intrinsic("fma", sum_, square, term), coefficients[::-1]))
        # Pinned, or LLVM would lift it out of the branch, together with the other arm's.
        [pinned] = ptx.asm("", updated=[value])
        return ptx.compute("tanh.approx.f32", _product(pinned, factor))

    return Tile.build(*tile.shape, element)


LOWERINGS: dict[str, Lowering] = {TanhOp.name: _tanh, TanhReachesOp.name: _reaches}
