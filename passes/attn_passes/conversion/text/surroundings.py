"""Faults around the `attn` ops that MLIR's verifiers let through, and that would crash a later pass."""

from xdsl.ir import Operation

from attn_dialect import AttnOp
from attn_dialect.base import OpError, name_of
from attn_dialect.types import shape_of
from attn_passes.build.values import constant_of

_NEED_TERMINATORS = ("func.", "util.", "scf.")


def verify_surroundings(root: Operation) -> None:
    for op in root.walk():
        if name_of(op) == "tensor.dim":
            _verify_axis(op)
        # To MLIR, an op that it does not know might be a terminator.
        elif isinstance(op, AttnOp) and op.next_op is None:
            parent = name_of(op.parent_op() or root)
            if parent.startswith(_NEED_TERMINATORS):
                raise OpError(op, f"cannot end a block of {parent}: a terminator is missing")


def _verify_axis(op: Operation) -> None:
    rank, axis = len(shape_of(op.operands[0].type)), constant_of(op.operands[1])
    if axis is not None and rank and not 0 <= axis < rank:
        raise OpError(op, f"asks for axis {axis} of a tensor of rank {rank}")
