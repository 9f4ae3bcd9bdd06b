"""Kernels at the `gpu` stage that between them have every op, each with a check of its numbers.

The files in `stored/gpu` are checked as the sample of their name, so a sample's attention must stay as it is.
"""

from dataclasses import dataclass
from functools import cache

import torch

import attnc
from attn_dialect import new_context
from attn_dialect.gpu.kernel import KernelOp
from attn_passes.backends.gpu.passes import AssignLayouts, advance, finish_kernel
from attn_passes.conversion import text
from attnc import Attention, Schedule, reference
from attnc._frontend.training_variants import backward_variant
from attnc._runtime.compiler.products import produce
from attnc.compiled import job_for
from support.numerics import assert_matches, normal, paged, qkv

_TYPES = {"f16": torch.float16, "f32": torch.float32}


@dataclass(frozen=True)
class Sample:
    target: str
    attention: Attention
    schedule: Schedule | None = None
    queries: int | None = None
    is_backward: bool = False

    @cache  # noqa: B019
    def text(self, stage="allocated"):
        job, _ = job_for(self.attention, self.target, self.schedule, self.queries)
        if self.is_backward:
            job = job._replace(program=backward_variant(job.program, ("q", "k", "v")))
        module = text.read(produce(job._replace(product="stages"), lambda *_: None)["decomposed"])
        AssignLayouts(self.target, direct=True).apply(new_context(), module)
        for kernel in [op for op in module.walk() if isinstance(op, KernelOp)]:
            finish_kernel(kernel) if stage == "allocated" else advance(kernel, stage)
        return text.write(module)

    def check(self, source, device="cpu"):
        """On the CPU it needs the emulator. Every loop runs more often than a pipeline has stages."""
        attention, kernel = self.attention, attnc.compile_attention(source, self.target)
        sizes = {"batch": 1, "heads": 2, "dim": attention.head_dim, "v_dim": attention.v_head_dim}
        q, k, v = qkv(device, _TYPES[attention.dtype], self.queries or 140, 300, **sizes)
        if self.is_backward:
            _check_gradients(kernel, q, k, v, attention.causal)
        elif attention.kind == "paged":
            pages = paged(k, v, [290], 16)
            assert_matches(kernel(q, *pages), q, *pages, compute=reference.paged_attention, causal=attention.causal)
        else:
            # Its rows start at multiples of 16 bytes.
            mask = {"mask": normal(device, q.dtype, *q.shape[:3], 304)[..., :300]} if attention.mask else {}
            options = {"causal": attention.causal, "softcap": attention.softcap, **mask}
            assert_matches(kernel(q, k, v, *mask.values()), q, k, v, **options)


def _check_gradients(backward, q, k, v, is_causal):
    leaves = [tensor.double().requires_grad_() for tensor in (q, k, v)]
    scores = leaves[0] @ leaves[1].mT * q.shape[-1] ** -0.5
    if is_causal:
        is_hidden = torch.ones(scores.shape[2:], dtype=torch.bool).triu(k.shape[2] - q.shape[2] + 1)
        scores = scores.masked_fill(is_hidden.to(q.device), -torch.inf)
    out, d_out = scores.softmax(-1) @ leaves[2], torch.randn(q.shape).to(q)
    # Any maximum will do that goes with its sum.
    statistics = torch.zeros_like(scores[..., 0]).float(), scores.detach().exp().sum(-1).float()
    gradients = backward(q, k, v, out.detach().to(q.dtype), *statistics, d_out)
    for got, expected in zip(gradients, torch.autograd.grad(out, leaves, d_out.double()), strict=True):
        torch.testing.assert_close(got.double(), expected, rtol=0, atol=0.01)


_CAUSAL = Attention(64, "f16", causal=True)
_TILES = Schedule(block_m=128, block_n=64, stages=2)
_TWO_SHAPES = Schedule(block_m=64, block_n=32, mma=("MFMA_F32_32x32x8_F16", "MFMA_F32_16x16x16_F16"))

SAMPLES = {
    "sm_90": Sample("sm_90", _CAUSAL, _TILES),
    "sm_90-backward": Sample(
        "sm_90", _CAUSAL, Schedule(dq=Schedule(stages=2), dkv=Schedule(stages=2)), is_backward=True
    ),
    "sm_90-addends": Sample(
        "sm_90", _CAUSAL, Schedule(dkv=Schedule(block_n=64, stages=2, addends=1)), is_backward=True
    ),
    "sm_90-narrow": Sample(
        "sm_90", Attention(32, "f16"), Schedule(dkv=Schedule(block_n=64, stages=2)), is_backward=True
    ),
    "sm_90-bias": Sample("sm_90", Attention(64, "f16", mask="f16", softcap=30.0), _TILES),
    "sm_90-kept-ds": Sample(
        "sm_90", _CAUSAL, Schedule(dq=Schedule(block_m=128), dkv=Schedule(block_n=64, ds_kib=1)), is_backward=True
    ),
    "sm_90-cluster": Sample("sm_90", _CAUSAL, Schedule(block_m=128, block_n=64, stages=2, cluster=2)),
    "sm_90-paged": Sample("sm_90", Attention(64, "f16", kind="paged"), Schedule(block_n=64, stages=2), queries=1),
    "sm_90-f32": Sample("sm_90", Attention(32, "f32"), Schedule(block_n=64, stages=2), queries=1),
    "sm_90-wide": Sample("sm_90", Attention(64, "f16", v_head_dim=320), Schedule(block_m=64, block_n=32, stages=2)),
    "sm_80": Sample("sm_80", _CAUSAL, Schedule(block_m=64, block_n=64, stages=3)),
    "sm_80-backward": Sample("sm_80", Attention(32, "f16", causal=True), is_backward=True),
    "gfx942": Sample("gfx942", _CAUSAL, _TWO_SHAPES),
    "gfx1100": Sample("gfx1100", Attention(32, "f16")),
}


def sample_for(stored):
    """The one that a stored file was made from. A later form of a sample has a second suffix."""
    return SAMPLES[stored.name.partition(".")[0]]
