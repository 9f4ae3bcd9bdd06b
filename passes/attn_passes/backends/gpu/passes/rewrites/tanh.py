"""With a tanh, a score takes two special functions. With small heads, those set the pace, and not the matmuls."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from attn_dialect.base import name_of
from attn_dialect.gpu.kernel import kernel_of
from attn_dialect.gpu.matmuls import MmaOp
from attn_dialect.gpu.registers import TanhOp, TanhReachesOp
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends.gpu.passes.building import build, split_scalar
from attn_passes.build.values import Val

_EIGHTHS = {128: 6, 256: 3}
"""For up to so many products of a score. Hopper's tensor cores do 256 in the time of two special functions."""


@dataclass(frozen=True)
class SharedTanh:
    """A math.tanh of which a polynomial can take a share."""

    op: Operation
    source: SSAValue
    times: SSAValue
    eighths: int

    @staticmethod
    def of(op: Operation, run: Sequence[Operation]) -> "SharedTanh | None":
        """Its tile must be known before the `run` of ops starts."""
        may_vary = name_of(op) == "math.tanh" and "reassoc" in str(op.properties.get("fastmath"))
        parts = split_scalar(op.operands[0], "arith.mulf") if may_vary and kernel_of(op).coarse_math else None
        if parts is None or any(value.owner in run for value in parts):
            return None
        rows, scores = tile_shape(op.result_types[0])
        matmuls = [other for other in op.parent.ops if isinstance(other, MmaOp)] if op.parent and rows > 1 else []
        products = sum(shape_of(matmul.ins[0].type)[1] * matmul.columns for matmul in matmuls)
        shares = (eighths for most, eighths in _EIGHTHS.items() if 0 < products <= most * scores)
        return next((SharedTanh(op, *parts, eighths) for eighths in shares), None)

    def is_in_reach(self) -> Val:
        return Val(build(TanhReachesOp, i1, source=self.source, times=self.times, eighths=self.eighths).result)

    def insert(self) -> SSAValue:
        return build(TanhOp, self.source.type, source=self.source, times=self.times, eighths=self.eighths).result
