"""Applies a region's scalar code to a whole tile."""

from collections.abc import Sequence

from xdsl.dialects.builtin import UnregisteredAttr, f32
from xdsl.ir import Operation, Region, SSAValue

from attn_dialect.attn.regions import DimensionOp, IndexOp
from attn_dialect.attn.tiles import BroadcastOp
from attn_dialect.base import name_of
from attn_passes.build.insertion import upstream
from attn_passes.build.lifting import lifted
from attn_passes.build.tiles import column_numbers, row_numbers
from attn_passes.build.values import INDEX, Val, broadcast, cast, constant, constant_of
from attn_passes.transforms.tiling.regions import ROW

_FastMath = UnregisteredAttr.with_name_and_type("arith.fastmath", False)
_CONTRACT, APPROXIMATE, ANY_ORDER, _ANY_WAY = (
    _FastMath("arith.fastmath", False, False, flag) for flag in ("contract", "afn", "reassoc", "reassoc,afn")
)
_APPROXIMABLE = ("arith.divf", "math.exp", "math.log", "math.tanh")
_FUSABLE = ("arith.mulf", "arith.addf", "arith.subf")


class Vectorized(dict[SSAValue, Val]):
    """What each value of a region comes to on a tile.

    Each gets the least shape that holds it: work on a row's or a column's index is not repeated. With `may_vary`,
    the last bits of a tanh may depend on the other elements.
    """

    def __init__(self, region: Region, arguments: Sequence[Val], shape: Sequence[int], may_vary: bool = False) -> None:
        super().__init__(zip(region.block.args, arguments, strict=True))
        *ops, end = region.block.ops
        # What follows from the score is inexact already, but a function of indices may be floored or compared.
        rounded: set[SSAValue] = set(region.block.args)
        for op in ops:
            if not rounded.isdisjoint(op.operands):
                rounded.update(op.results)
        for op in ops:
            operands = [self[it] for it in op.operands]
            if name_of(op) in _APPROXIMABLE and op.results[0] in rounded:
                flags = _ANY_WAY if may_vary and name_of(op) == "math.tanh" else APPROXIMATE
                [self[op.results[0]]] = lifted(op, operands, fastmath=flags)
            elif name_of(op) in _FUSABLE and _feeds_only(rounded, op.results[0]):
                self[op.results[0]] = _fused(op, operands)
            else:
                self.update(zip(op.results, _vectorize_op(op, operands, shape), strict=True))
        self.result = broadcast(self[end.operands[0]], shape)

    def __missing__(self, outside: SSAValue) -> Val:
        return Val(outside)


def vectorize(region: Region, arguments: Sequence[Val], shape: Sequence[int]) -> Val:
    return Vectorized(region, arguments, shape).result


def _vectorize_op(op: Operation, operands: list[Val], shape: Sequence[int]) -> list[Val]:
    if isinstance(op, DimensionOp):
        is_row = op.dim.value.data == ROW
        size = shape[0 if is_row else 1]
        if isinstance(op, IndexOp):
            return [cast(row_numbers(size) if is_row else column_numbers(size), INDEX)]
        return [constant(size, INDEX)]
    return lifted(op, operands)


def _feeds_only(rounded: set[SSAValue], value: SSAValue) -> bool:
    """Anything else is computed as written: fused, `q * 0.1 - kv * 0.1 >= 0` could hide a query's own key."""
    return value in rounded or all(
        name_of(use.operation) in _FUSABLE and use.operation.results[0] in rounded for use in value.uses
    )


def _fused(op: Operation, operands: list[Val]) -> Val:
    tile_first = sorted(operands, key=lambda operand: not operand.shape)
    if name_of(op) == "arith.mulf" and (product := _regrouped(*tile_first)) is not None:
        return product
    return lifted(op, operands, fastmath=_CONTRACT)[0]


def scaled_tile(tile: Val, factor: Val) -> Val:
    """tile · factor, which may fuse into the addition that follows."""
    operands = [tile.ssa, broadcast(factor, tile.shape).ssa]
    return Val(upstream("arith.mulf", operands, [tile.type], fastmath=_CONTRACT).results[0])


def split_scalar_factor(value: Val) -> tuple[Val, Val] | None:
    """(tile, scalar), if the value is their product."""
    op = value.ssa.owner
    if isinstance(op, Operation) and name_of(op) == "arith.mulf":
        for tile, other in (op.operands, op.operands[::-1]):
            if isinstance(other.owner, BroadcastOp) and other.owner.source.type == f32:
                return Val(tile), Val(other.owner.source)
    return None


def _regrouped(tile: Val, factor: Val) -> Val | None:
    """(x · a) · c as x · (a · c) for scalars a and c, where c is a constant too moderate to overflow anything new."""
    inner, number = split_scalar_factor(tile), constant_of(factor.ssa)
    if inner is None or factor.shape or number is None or not 2**-20 < abs(number) < 2**20:
        return None
    return scaled_tile(inner[0], inner[1] * factor)
