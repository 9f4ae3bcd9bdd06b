"""Turns comparisons of the column number with a bound for each row into attn_gpu.column_mask."""

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import BroadcastOp, IotaOp
from attn_dialect.base import name_of
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.registers import ColumnMaskOp
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.passes.building import build
from attn_passes.build.insertion import before, replace
from attn_passes.build.values import INT_PREDICATES

_BOUND_OF_PREDICATE = {INT_PREDICATES["lt"]: "stop", INT_PREDICATES["ge"]: "start"}


def form_column_masks(kernel: KernelOp) -> None:
    for op in list(kernel.body.walk()):
        if bounds := _bounds_of_comparison(op) or _bounds_of_conjunction(op):
            with before(op):
                replace(op, build(ColumnMaskOp, op.result_types[0], **bounds).results)


def _bounds_of_comparison(op: Operation) -> dict[str, list[SSAValue]]:
    predicate = op.properties.get("predicate")
    if name_of(op) != "arith.cmpi" or not isinstance(predicate, IntegerAttr):
        return {}
    columns, bound = map(_unbroadcast, op.operands)
    is_column_number = isinstance(columns.owner, IotaOp) and _is_as_wide(columns, op)
    side = _BOUND_OF_PREDICATE.get(predicate.value.data)
    return {side: [bound]} if side and is_column_number and len(shape_of(bound.type)) < 2 else {}


def _bounds_of_conjunction(op: Operation) -> dict[str, list[SSAValue]]:
    if name_of(op) != "arith.andi":
        return {}
    sources = map(_unbroadcast, op.operands)
    masks = [source.owner for source in sources if isinstance(source.owner, ColumnMaskOp) and _is_as_wide(source, op)]
    if len(masks) != 2:
        return {}
    return {side: [bound for mask in masks for bound in mask.clause(side)] for side in ("start", "stop")}


def _is_as_wide(tile: SSAValue, op: Operation) -> bool:
    """As the op's result, which has columns."""
    return shape_of(tile.type)[1:] == shape_of(op.result_types[0])[1:] != ()


def _unbroadcast(value: SSAValue) -> SSAValue:
    return _unbroadcast(value.owner.source) if isinstance(value.owner, BroadcastOp) else value
