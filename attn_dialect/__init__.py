"""The `attn` and `attn_gpu` dialects. Ops of every other dialect are carried unregistered, and MLIR verifies them."""

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.ir import Dialect, Operation
from xdsl.utils.exceptions import VerifyException

from attn_dialect import gpu
from attn_dialect.attn.attention import AttentionOp, OnlineAttentionOp
from attn_dialect.attn.backward import AttentionBackwardOp, MatmulAddOp
from attn_dialect.attn.band import BandAttr
from attn_dialect.attn.regions import ExtentOp, IndexOp, YieldOp
from attn_dialect.attn.state import FinalizeOp, MergeOp
from attn_dialect.attn.tiles import (
    AnyOp,
    BroadcastOp,
    FetchAddOp,
    GatherOp,
    GridOp,
    IotaOp,
    LoadOp,
    MatmulOp,
    ReduceOp,
    RotateRowsOp,
    ScanOp,
    ScatterAddOp,
    StoreOp,
)
from attn_dialect.base import AttnOp, OpError
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.verify import verify_kernel

_ATTN_OPS: list[type[AttnOp]] = [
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
    FetchAddOp,
    IotaOp,
    BroadcastOp,
    ReduceOp,
    ScanOp,
    RotateRowsOp,
    AnyOp,
    MatmulOp,
    MatmulAddOp,
]

OPS = [*_ATTN_OPS, *gpu.OPS]

Attn = Dialect("attn", list(_ATTN_OPS), [BandAttr])


def new_context() -> Context:
    context = Context(allow_unregistered=True)
    context.load_dialect(Builtin)
    context.load_dialect(Attn)
    context.load_dialect(gpu.AttnGpu)
    return context


def verify(root: Operation) -> None:
    """Raises OpError at the first invalid `attn` op."""
    kernels: list[KernelOp] = []
    for op in root.walk():
        if isinstance(op, AttnOp):
            try:
                op.verify(verify_nested_ops=False)
            except VerifyException as error:  # xDSL's checks of the op's place in its block.
                raise OpError(op, str(error)) from None
            op.verify_axes()
            op.verify_order()
            kernels += [op] if isinstance(op, KernelOp) else []
    for kernel in kernels:
        verify_kernel(kernel)
