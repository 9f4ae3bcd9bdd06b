"""Few queries, split keys, and `merge`."""

import pytest
import torch

import attnc
from support.emulator.device import Device
from support.numerics import TARGETS, assert_matches, assert_rounds_to, check, ints, normal, paged, qkv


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


@pytest.mark.parametrize("dim", [72, 128])
@pytest.mark.parametrize("batch", [1, 40], ids=["split", "whole"])
def test_a_step_of_decoding(device, batch, dim):
    """At head size 72, rows straddle the memory's sectors."""
    q, k, v = qkv(device, torch.bfloat16, 1, 700, batch=batch, group=2, dim=dim)
    check(q, k, v)
    lengths = torch.randint(701, [batch]).tolist()
    assert_matches(attnc.paged_attention(q, *paged(k, v, lengths, 16)), q, k, v, kv_lens=lengths)


def test_wide_rows_merge_from_few_and_from_many_shares(device):
    """Many are merged in tiles of columns, of which the last overlaps the one before."""
    sinks = normal(device, torch.float32, 6)
    for kv_len in (200, 1400):
        q, k, v = qkv(device, torch.bfloat16, 1, kv_len, batch=1, heads=1, group=6, dim=32, v_dim=320)
        schedule = attnc.Schedule(block_n=64, max_splits=11, workers=64)
        assert_matches(attnc.attention(q, k, v, sinks=sinks, return_lse=True, schedule=schedule), q, k, v, sinks=sinks)


@pytest.mark.parametrize(("target", "v_dim"), [("sm_90", 20), ("sm_80", 16), ("gfx942", 4)])
def test_many_shares_merge_as_a_tree(device, monkeypatch, target, v_dim):
    """Some groups get one share more than others. A short sequence leaves most of its shares empty."""
    if device == "cpu":
        Device(monkeypatch, target)
    q, k, v = qkv(device, torch.float16, 1, 11000, batch=2, heads=1, group=2, dim=16, v_dim=v_dim)
    options = {"kv_lens": ints(device, [700, 40])}
    schedule = attnc.Schedule(block_n=16, max_splits=19, workers=38, merge_tree=1)
    assert_matches(attnc.attention(q, k, v, return_lse=True, schedule=schedule, **options), q, k, v, **options)


@pytest.mark.parametrize("v_dim", [16, 320])
def test_sequences_pool_their_shares(device, dtype, v_dim):
    """Eleven make two pools of unequal size. States that are left over stay NaN, and no merge may read them."""
    for batch, workers in ((1, 9), (3, 50), (8, 16), (11, 141)):
        q, k, v = qkv(device, dtype, 2, 900, batch=batch, heads=2, group=3, dim=16, v_dim=v_dim)
        schedule = attnc.Schedule(block_n=32, max_splits=12, workers=workers, pool_shares=1)
        options = {"causal": True, "sinks": normal(device, torch.float32, 6)}
        for lengths in (torch.randint(901, [batch]).tolist(), [0] * batch, [900] * batch, [1] * (batch - 1) + [900]):
            found = attnc.paged_attention(q, *paged(k, v, lengths, 16), return_lse=True, schedule=schedule, **options)
            assert_matches(found, q, k, v, kv_lens=lengths, **options)


def test_pooled_shares_in_the_emulator(monkeypatch):
    Device(monkeypatch, "sm_90")
    q, k, v = qkv("cpu", torch.float16, 1, 400, batch=3, heads=1, group=2, dim=16)
    lengths, schedule = [30, 400, 170], attnc.Schedule(block_n=32, max_splits=8, workers=7, pool_shares=1)
    assert_matches(attnc.paged_attention(q, *paged(k, v, lengths, 16), schedule=schedule), q, k, v, kv_lens=lengths)


def test_a_few_long_sequences_of_different_lengths(device, dtype):
    q, k, v = qkv(device, dtype, 1, 9000, batch=3, heads=4, group=2, dim=32)
    check(q, k, v, kv_lens=ints(device, [9000, 3, 2500]), q_lens=ints(device, [1, 1, 0]))


def test_one_long_sequence_with_sinks(device, dtype):
    """Its few rows share all of a GPU's workers."""
    check(*qkv(device, dtype, 2, 30000, batch=1, heads=1, group=3, dim=40), sinks=normal(device, torch.float32, 3) + 9)


def test_only_gpus_merge_as_a_tree():
    description, schedule = attnc.Attention(64, "f16"), attnc.Schedule(max_splits=32, merge_tree=1)
    with pytest.raises(ValueError, match="merge_tree, which only GPUs take"):
        attnc.attention(*qkv("cpu", torch.float32, 1, 64), schedule=schedule)
    kernel = attnc.compile_attention(description, "sm_90", schedule=schedule, queries=1)
    assert "attn.rotate_rows" in kernel.ir("decomposed")


def test_shares_whose_maxima_lag_merge_exactly(device):
    """The scores rise through each share, by too little for its maximum to follow at once."""
    q, k, v = qkv(device, torch.bfloat16, 1, 1500, batch=1, heads=1, group=4)
    q[..., 0], k[..., 0] = 8, torch.linspace(0, 60, 1500)
    schedule = attnc.Schedule(block_n=32, max_splits=3, workers=64, rescale_slack=30)
    assert_matches(attnc.attention(q, k, v, schedule=schedule), q, k, v)


def test_a_batch_with_one_long_sequence(device):
    """Its tiles fill most of an H200, and the keys are split all the same."""
    lengths = [4500, *range(0, 390, 10)]
    check(*qkv(device, torch.float16, 1, 4500, batch=40, dim=16), kv_lens=ints(device, lengths))


def test_merging_any_number_of_parts(device):
    q, k, v = qkv(device, torch.float16, 3, 40, batch=1)
    for count in (7, 8, 15, 18):
        pieces = zip(k.tensor_split(count, 2), v.tensor_split(count, 2), strict=True)
        outs, lses = zip(*(attnc.attention(q, *piece, return_lse=True) for piece in pieces), strict=True)
        assert_matches(attnc.merge(outs, lses), q, k, v)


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
