"""Few queries, split keys, and `merge`."""

import pytest
import torch

import attnc
from numerics import TARGETS, assert_matches, assert_rounds_to, check, ints, normal, qkv


@pytest.mark.parametrize(("type_", "group", "dim"), [(torch.bfloat16, 4, 128), (torch.float16, 7, 64)], ids=str)
def test_1_to_16_queries(device, type_, group, dim):
    for q_len in range(1, 17):
        check(*qkv(device, type_, q_len, 600 + 37 * q_len, batch=1, heads=1, group=group, dim=dim), causal=True)


@pytest.mark.parametrize("band", [{"causal": True}, {"causal": True, "window": 1500}], ids=str)
def test_split_keys(device, dtype, band):
    """The sink must count once, and a short sequence leaves most splits empty."""
    flags = {"kv_lens": True, "sinks": True, "return_lse": True}
    description = attnc.Attention(head_dim=64, dtype=dtype, group_size=4, **flags, **band)
    schedule = attnc.Schedule(max_splits=7, workers=1024)
    model = attnc.compile_attention(description, target=TARGETS[device], schedule=schedule, queries=4)
    assert "attn.merge" in model.ir("split")
    for q_len in (1, 3, 16, 40):
        inputs = qkv(device, dtype, q_len, 2500, batch=4, heads=1, group=4)
        arrays = {"kv_lens": ints(device, [0, 2, 700, 2500]), "sinks": normal(device, torch.float32, 4) + 5}
        assert_matches(model(*inputs, **arrays), *inputs, **arrays, **band)


def test_merge(device, dtype):
    """Some rows see nothing of some parts, and one sees nothing at all."""
    q, k, v = qkv(device, dtype, 70, 300)
    mask = torch.ones(70, 300, dtype=torch.bool, device=device).tril(diagonal=150)
    mask[3] = False
    for cuts in ([], [100], [1, 150, 290]):
        pieces = zip(k.tensor_split(cuts, 2), v.tensor_split(cuts, 2), mask.tensor_split(cuts, 1), strict=True)
        outs, lses = zip(*(attnc.attention(q, k, v, mask=mask, return_lse=True) for k, v, mask in pieces), strict=True)
        assert_matches(attnc.merge(outs, lses), q, k, v, mask=mask)


def test_merge_keeps_huge_lses_apart(device, dtype):
    outs = torch.stack([torch.full((1, 1, 3, 64), it) for it in (1.0, 3.0)]).to(device, dtype)
    lses = torch.tensor([[1e30, -1e30, 500.0], [0.0, -1e30, 1e4]], device=device).view(2, 1, 1, 3)
    out, lse = attnc.merge(outs, lses)
    assert_rounds_to(out, [[1], [2], [3]])
    assert lse.flatten().tolist() == pytest.approx([1e30, -1e30, 1e4], rel=1e-6)
