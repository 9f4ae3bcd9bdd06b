"""The `attn` dialect. Ops of every other dialect are carried unregistered, and MLIR verifies them."""

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.ir import Dialect, Operation
from xdsl.utils.exceptions import VerifyException

from attn_dialect.attn.attention import AttentionOp, OnlineAttentionOp
from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.band import BandAttr
from attn_dialect.attn.regions import ExtentOp, IndexOp, YieldOp
from attn_dialect.attn.state import FinalizeOp, MergeOp
from attn_dialect.attn.tiles import (
    AnyOp,
    BroadcastOp,
    GatherOp,
    GridOp,
    IotaOp,
    LoadOp,
    MatmulOp,
    ReduceOp,
    ScatterAddOp,
    StoreOp,
)
from attn_dialect.base import AttnOp, OpError

OPS: list[type[AttnOp]] = [
    AttentionOp,
    OnlineAttentionOp,
    AttentionBackwardOp,
    MergeOp,
    FinalizeOp,
    IndexOp,
    ExtentOp,
    YieldOp,
    GridOp,
    LoadOp,
    StoreOp,
    GatherOp,
    ScatterAddOp,
    IotaOp,
    BroadcastOp,
    ReduceOp,
    AnyOp,
    MatmulOp,
]

Attn = Dialect("attn", list(OPS), [BandAttr])


def new_context() -> Context:
    context = Context(allow_unregistered=True)
    context.load_dialect(Builtin)
    context.load_dialect(Attn)
    return context


def verify(root: Operation) -> None:
    """Raises OpError at the first invalid `attn` op."""
    for op in root.walk():
        if isinstance(op, AttnOp):
            try:
                op.verify(verify_nested_ops=False)
            except VerifyException as error:  # xDSL's checks of the op's place in its block.
                raise OpError(op, str(error)) from None
            op.verify_axes()
            op.verify_order()
