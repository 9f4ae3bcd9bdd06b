"""Turns comparisons of the column number with a bound for each row into attn_gpu.column_mask."""

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects.builtin import IntegerAttr, TensorType, i1, i32
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import BroadcastOp, IotaOp
from attn_dialect.base import name_of
from attn_dialect.gpu.copies import LoadSharedOp
from attn_dialect.gpu.encodings import encoding_as, round_up
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.layouts import Layout
from attn_dialect.gpu.registers import ColumnMaskOp, VoteOp
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.passes.building import branch, broadcast_to, build, compare_tile
from attn_passes.backends.gpu.passes.slices import copy_op
from attn_passes.build.insertion import before, replace
from attn_passes.build.values import INT_PREDICATES, Val, compare, value_of

_BOUND_OF_PREDICATE = {INT_PREDICATES["lt"]: "stop", INT_PREDICATES["ge"]: "start"}
_GROUP = 8
"""Columns of which a thread holds a pair."""
_LEAST_SPARED = 64
"""Columns that are worth a vote and a branch."""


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


def mask_only_margins(kernel: KernelOp) -> None:
    """Where a lone tile has bounds on both sides, they mostly hide only the columns at its two ends."""
    ops = list(kernel.body.walk())
    held = [op for op in ops if isinstance(op, LoadSharedOp) and op.parent_op() is kernel]
    if not held or any(name_of(op) == "scf.for" for op in ops):
        return
    for mask in (op for op in ops if isinstance(op, ColumnMaskOp) and op.start and op.stop):
        rows, columns = shape_of(mask.result.type)
        # Such bounds move on by a column with each pack of rows, and the tile's width has been rounded up.
        margin = round_up(rows // held[0].pack_size, _GROUP) + _GROUP
        users = [use.operation for use in mask.result.uses]
        if 2 * margin <= columns - _LEAST_SPARED and list(map(name_of, users)) == ["arith.select"]:
            _branch_on_margins(mask, users[0], margin)


def _branch_on_margins(mask: ColumnMaskOp, select: Operation, margin: int) -> None:
    rows, columns = shape_of(mask.result.type)
    per_row = encoding_as(Layout, mask.result.type).tile(TensorType(i32, [rows]))

    def reaches_in(bound: SSAValue, predicate: str, limit: int) -> Val:
        if not shape_of(bound.type):
            return compare(predicate, Val(bound), limit)
        flags = compare_tile(predicate, bound, broadcast_to(per_row, value_of(limit).ssa))
        return Val(build(VoteOp, i1, source=flags).result)

    def selected(margin: int | None) -> Sequence[SSAValue]:
        flags = build(ColumnMaskOp, mask.result.type, start=mask.start, stop=mask.stop, margin=margin).result
        return copy_op(select, {mask.result: flags}).results

    with before(select):
        inward = [reaches_in(start, "gt", margin) for start in mask.start]
        inward += [reaches_in(stop, "lt", columns - margin) for stop in mask.stop]
        replace(
            select, branch(reduce(Val.__or__, inward).ssa, lambda: selected(None), lambda: selected(margin)).results
        )
