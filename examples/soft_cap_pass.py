"""A pass of your own, which soft-caps the scores of every attention. It also runs in attn-opt:

attn-opt examples/attention.mlir --load-pass-plugin=examples/soft_cap_pass.py --soft-cap=cap=30
"""

from dataclasses import dataclass

import numpy as np
from xdsl.passes import ModulePass

import attnc
from attn_dialect import AttentionOp
from attn_passes.build.insertion import before
from attn_passes.build.values import Val, elementwise
from attnc import reference


@dataclass(frozen=True)
class SoftCap(ModulePass):
    """Replaces each score with cap · tanh(score / cap)."""

    name = "soft-cap"

    cap: float = 50.0

    def apply(self, ctx, module):
        for op in list(module.walk()):
            if isinstance(op, AttentionOp):
                end = op.score.block.last_op
                with before(end):
                    capped = elementwise("math.tanh", Val(end.operands[0]) / self.cap) * self.cap
                end.operands[0] = capped.ssa


if __name__ == "__main__":
    kernel = attnc.compile_attention(attnc.Attention(64, causal=True), "cpu", passes={"folded": [SoftCap(cap=2.0)]})
    q, k, v = np.random.default_rng(0).standard_normal((3, 1, 4, 100, 64), np.float32)
    error = np.abs(kernel(q, k, v) - reference.attention(q, k, v, causal=True, softcap=2.0).out).max()
    assert error < 1e-5
    print(f"largest error against a soft-cap in float64: {error:.1e}")
