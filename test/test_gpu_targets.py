"""GPU code generation, which needs no GPU."""

import re
from pathlib import Path

import pytest

import attn_passes
import attnc
from attnc import Attention

MATRIX_INSTRUCTION = {"sm_90": "wgmma.mma_async"}
SAMPLE = {
    "dense": (Attention(128, "f16"), None),
    "sinks": (Attention(64, "bf16", group_size=8, causal=True, window=128, sinks=True, return_lse=True), None),
    "packed": (Attention(256, "bf16", kind="varlen", causal=True, softcap=50.0, alibi_slopes=True), None),
    "masked": (Attention(80, "f16", mask="f32", mask_mod=lambda b, h, i, j: i >= j, dropout_p=0.1), None),
    "paged": (Attention(128, "bf16", kv_dtype="fp8", group_size=4, kind="paged", k_scale=True), 1),
    "latent": (Attention(576, "bf16", v_head_dim=512, group_size=16), 1),
    "fp8": (Attention(128, "fp8", causal=True, q_scale=True, k_scale=True, v_scale=True), None),
}


@pytest.mark.parametrize("variant", SAMPLE)
@pytest.mark.parametrize("target", MATRIX_INSTRUCTION)
def test_a_variant_compiles_to_matrix_instructions(target, variant):
    description, queries = SAMPLE[variant]
    assert MATRIX_INSTRUCTION[target] in attnc.compile_attention(description, target=target, queries=queries).asm()


def test_no_back_end_knows_a_variant():
    """Variants are written once, in the shared passes."""
    variant = re.compile(r"causal|window|sink|soft[-_ ]?cap|alibi", re.IGNORECASE)
    files = sorted((Path(attn_passes.__file__).parent / "backends").rglob("*.py"))
    lines = ((path, *numbered) for path in files for numbered in enumerate(path.read_text("utf-8").splitlines(), 1))
    assert files
    assert [f"{path}:{number}: {line.strip()}" for path, number, line in lines if variant.search(line)] == []
