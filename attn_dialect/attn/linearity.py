"""The `weight` region sees weights before they are normalised, so only a linear one has a meaning."""

from xdsl.dialects.builtin import FloatAttr
from xdsl.ir import Operation, Region, SSAValue

from attn_dialect.base import OpError, name_of

_ADDITIVE = ("arith.addf", "arith.subf", "arith.negf", "arith.extf", "arith.truncf")


def verify_linear(region: Region) -> None:
    """Every value that depends on the region's argument, and its result, must be a multiple of that argument."""
    multiples: set[SSAValue] = set(region.block.args)
    *ops, end = region.block.ops
    for op in ops:
        if multiples.intersection(op.operands):
            if not _keeps_linear(op, multiples):
                raise OpError(op, "makes the weight region nonlinear: it may only scale the weight, or drop it")
            multiples.update(op.results)
    if end.operands[0] not in multiples and not _is_zero(end.operands[0]):
        raise OpError(end, "must give a multiple of the weight in a weight region")


def _keeps_linear(op: Operation, multiples: set[SSAValue]) -> bool:
    dependent = [operand in multiples for operand in op.operands]
    linear = [operand in multiples or _is_zero(operand) for operand in op.operands]
    match name_of(op):
        case "arith.mulf":
            return sum(dependent) == 1
        case "arith.divf":
            return not dependent[1]
        case "arith.select":
            return all(linear[1:])
        case "math.fma":
            return sum(dependent[:2]) <= 1 and any(linear[:2]) and linear[2]
    return name_of(op) in _ADDITIVE and all(linear)


def _is_zero(value: SSAValue) -> bool:
    op = value.owner
    number = op.properties.get("value") if isinstance(op, Operation) and name_of(op) == "arith.constant" else None
    return isinstance(number, FloatAttr) and number.value.data == 0
