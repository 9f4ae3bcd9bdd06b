"""Matmuls whose 8-bit second tile widens in registers. It widens to f16 in one instruction, and to bf16 in several."""

import math

from xdsl.dialects.builtin import bf16, f32, i32
from xdsl.ir import Operation

from attn_dialect.attn.config import WIDEN_IN_REGISTERS, Tuning
from attn_dialect.attn.tiles import LoadOp, MatmulOp
from attn_dialect.base import OpError
from attn_dialect.types import bytes_of, element_of, shape_of
from attn_passes.backends.gpu.passes.layouts.plan import Plan
from attn_passes.backends.gpu.passes.slices import end_of
from attn_passes.build.insertion import before, replace
from attn_passes.build.tiles import matmul, reduce_rows
from attn_passes.build.values import Val, cast, clamp, elementwise, value_of
from attn_passes.targets import Target

_EXPONENT_BIT = 23
_LARGEST_EXPONENT = 254
"""Of an f32, with its bias."""
_SCALED_EXPONENT = 14
"""A row's largest element comes to lie just under f16's limit. Any within 2^-31 of it then keeps all of its bits."""
_RESIDENT_WARPS = 12
"""On an SM. Each thread then has 168 registers."""
_MOST_RESULTS = 16 * 160
"""Of a warp's matmuls together, for which those registers are enough."""


def widens_in_registers(kernel: Operation, matmuls: list[MatmulOp], target: Target) -> bool:
    if Tuning.of(kernel).widen != WIDEN_IN_REGISTERS or not matmuls:
        return False
    if target.is_portable:
        raise OpError(kernel, f"has widen = {WIDEN_IN_REGISTERS}, which takes ldmatrix; {target.name} has none")
    for op in matmuls:
        lhs, rhs = op.ins
        if bytes_of(rhs.type) != 1 or (isinstance(lhs.owner, LoadOp) and bytes_of(lhs.type) > 2):
            raise OpError(op, f"must multiply at most 16 bits by 8 for widen = {WIDEN_IN_REGISTERS}")
    return True


def resident_ctas(plan: Plan) -> int:
    """Left alone, ptxas takes a few registers too many, and a third fewer warps keep the memory busy."""
    results = sum(math.prod(shape_of(op.result.type)) for op in plan.products) // plan.layout.warps
    return max(_RESIDENT_WARPS // plan.layout.warps, 1) if results <= _MOST_RESULTS else 1


def scale_into_f16(op: MatmulOp) -> None:
    """Each row of a bf16 first tile is scaled by a power of two, so that f16 holds it, and the product back."""
    lhs, rhs = map(Val, op.ins)
    if not isinstance(load := lhs.ssa.owner, LoadOp) or element_of(lhs.type) != bf16 or load.parent is None:
        return
    with before(load.next_op or end_of(load.parent)):
        rows = cast(lhs, f32)
        largest = elementwise("arith.bitcast", reduce_rows("max", elementwise("math.absf", rows)), to=i32)
        exponent = (largest >> _EXPONENT_BIT) - _SCALED_EXPONENT
        exponent = value_of(clamp(exponent, 1, _LARGEST_EXPONENT - 1))
        scaled, unscale = rows * _power_of_two(_LARGEST_EXPONENT - exponent), _power_of_two(exponent).named("unscale")
    with before(op):
        product = matmul(scaled, rhs, None, bool(op.transpose_rhs), {}) * unscale
        replace(op, [(product + Val(op.plus) if op.plus else product).ssa])


def _power_of_two(biased_exponent: Val) -> Val:
    return elementwise("arith.bitcast", biased_exponent << _EXPONENT_BIT, to=f32)
