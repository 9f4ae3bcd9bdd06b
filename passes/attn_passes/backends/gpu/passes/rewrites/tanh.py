"""Under a soft-cap, a score takes two special functions. With small heads, those set the pace, and not the matmuls."""

from xdsl.ir import Operation

from attn_dialect.base import name_of
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.matmuls import MmaOp, has_wgmma
from attn_dialect.gpu.registers import TanhOp
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends.gpu.passes.building import build, split_scalar
from attn_passes.build.insertion import before, replace

_EIGHTHS = {128: 6, 256: 3}
"""For up to so many products of a score. Hopper's tensor cores do 256 in the time of two special functions."""


def share_out_tanh(kernel: KernelOp) -> None:
    for op in list(kernel.body.walk()) if kernel.coarse_math and has_wgmma(kernel) else ():
        may_vary = name_of(op) == "math.tanh" and "reassoc" in str(op.properties.get("fastmath"))
        if may_vary and (parts := split_scalar(op.operands[0], "arith.mulf")) and (eighths := _share_of(op)):
            tile, factor = parts
            with before(op):
                replace(op, build(TanhOp, tile.type, source=tile, times=factor, eighths=eighths).results)


def _share_of(tanh: Operation) -> int:
    rows, scores = tile_shape(tanh.result_types[0])
    matmuls = [op for op in tanh.parent.ops if isinstance(op, MmaOp)] if tanh.parent and rows > 1 else []
    products = sum(shape_of(matmul.ins[0].type)[1] * matmul.columns for matmul in matmuls)
    return next((eighths for most, eighths in _EIGHTHS.items() if 0 < products <= most * scores), 0)
