"""Marks the gathers that mostly read adjacent elements, as those of an additive mask or a bias do."""

from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import BroadcastOp, GatherOp, IotaOp
from attn_dialect.base import name_of
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.lanes import Lanes
from attn_dialect.gpu.layouts import Mma
from attn_dialect.gpu.registers import VECTOR
from attn_dialect.gpu.shared import CHUNK
from attn_dialect.types import bytes_of, tile_shape
from attn_passes.backends.gpu.passes.building import set_attributes

_KEEP_STEPS = ("arith.addi", "arith.minsi", "arith.maxsi")


def coalesce_gathers(kernel: KernelOp) -> None:
    for op in kernel.walk():
        if isinstance(op, GatherOp) and (width := gather_width(op)) > 1:
            set_attributes(op, **{VECTOR: width})


def gather_width(op: GatherOp) -> int:
    """In elements. NVIDIA's four lanes of a row can each read a chunk of 16-bit pairs, and then swap them.

    Pairs of f32 would spill registers.
    """
    layout, columns, size = encoding_of(op.result.type), tile_shape(op.result.type)[1], bytes_of(op.result.type)
    if not (isinstance(layout, Mma) and layout.lanes == Lanes(per_row=4, run=2) and size == 2 and op.at):
        return 1
    *outer, last = op.at
    if any(tile_shape(position.type)[1] > 1 for position in outer) or not _counts_columns(last, columns):
        return 1
    widths = CHUNK // size, layout.run
    return next((width for width in widths if columns % (width * layout.lanes_per_row) == 0), 1)


def _counts_columns(position: SSAValue, columns: int) -> bool:
    """Whether it is the column's number, shifted and clamped by scalars."""
    op = position.owner
    if not isinstance(op, Operation) or tile_shape(position.type) != (1, columns):
        return False
    if name_of(op) in _KEEP_STEPS:
        varying = [operand for operand in op.operands if not _is_uniform(operand)]
        return len(varying) == 1 and _counts_columns(varying[0], columns)
    return isinstance(op, IotaOp)


def _is_uniform(tile: SSAValue) -> bool:
    return isinstance(tile.owner, BroadcastOp) and tile_shape(tile.owner.source.type) == (1, 1)
