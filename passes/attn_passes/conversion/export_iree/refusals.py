"""What stock IREE cannot express, or would compute wrongly."""

import math

from attn_dialect.attn.attention import (
    RESUMING_OPERANDS,
    ROPE_OPERANDS,
    SAVED,
    SEQUENCE_OPERANDS,
    BaseAttentionOp,
    OnlineAttentionOp,
)
from attn_dialect.attn.regions import IndexOp
from attn_dialect.attn.state import FinalizeOp
from attn_dialect.base import AttnOp, OpError
from attn_dialect.types import bits_of
from attn_passes.conversion.export_iree.masks import score_is_bias

LARGEST_CPU_HEAD = 128
"""On a CPU, IREE 3.14 cuts a larger or a dynamic head into parts, and takes a softmax of each part's product."""


def require_exportable(op: AttnOp, for_gpu: bool) -> None:
    if isinstance(op, FinalizeOp):
        return
    reason = _reason(op, for_gpu) if isinstance(op, BaseAttentionOp) else "export before splitting and tiling"
    if reason:
        raise OpError(op, f"cannot be exported: {reason}")


def _reason(op: BaseAttentionOp, for_gpu: bool) -> str | None:
    operands, (score, _, weight) = op.indexed(), op.regions
    ours = (*SEQUENCE_OPERANDS, *RESUMING_OPERANDS, *ROPE_OPERANDS, "partial", "split_dim", "batch_invariant")
    extras = [name for name in ours if name in operands | op.attributes]
    if op.has_value_in_key():
        return "IREE's attention takes all of the value's columns"
    if SAVED[0] in operands:
        return "IREE's attention has no backward pass"
    if extras or weight.blocks:
        return f"IREE's attention has no {extras[0] if extras else 'weight region'}"
    if not score_is_bias(op) and any(isinstance(inner, IndexOp) for inner in score.ops):
        return "IREE's indices go stale when it tiles, and this score region does more than add a bias by position"
    if bits_of(operands["query"].value.type) <= 8 and (isinstance(op, OnlineAttentionOp) or not score_is_bias(op)):
        return "with 8-bit queries, IREE scales the score after its region and shifts the maximum"
    held = {dim for name in ("query", "key", "value") for dim in operands[name].dims}
    if missing := sorted(set(range(op.rank)) - held):
        return f"IREE needs each dimension in Q, K or V, and d{missing[0]} is only in the output"
    sizes = [op.static_size(dim) for dim in op.roles().k1]
    if not for_gpu and (None in sizes or math.prod(filter(None, sizes)) > LARGEST_CPU_HEAD):
        return (
            f"on a CPU, IREE gives wrong values for a head size that is dynamic or over {LARGEST_CPU_HEAD}; "
            "for a GPU, pass for-gpu=true"
        )
    return None
