"""Packed sequences and paged caches."""

import pytest
import torch

import attnc
from support.numerics import assert_matches, call, check, normal, packed, paged, qkv

PACKS = [
    ([1, 197, 0, 64, 130, 5], [1, 197, 0, 64, 130, 5]),
    ([70, 3, 129, 40], [300, 0, 17, 41]),
    ([333], [200]),
    ([0, 0, 150, 0], [7, 0, 150, 9]),
]


@pytest.mark.parametrize(
    ("group", "options"), [(1, {}), (3, {"causal": True}), (4, {"causal": True, "window": 33})], ids=str
)
def test_packs(device, dtype, group, options):
    for lengths in PACKS:
        check(*packed(device, dtype, *lengths, group=group), entry="varlen_attention", return_lse=True, **options)


def test_positions_count_from_each_sequences_start(device, dtype):
    options = {
        "alibi_slopes": torch.tensor([0.1, 0.02], device=device),
        "sinks": normal(device, torch.float32, 2),
        "mask_mod": lambda b, h, i, j: (i + b >= j) | (j < 3),
    }
    for lengths in PACKS:
        check(*packed(device, dtype, *lengths), entry="varlen_attention", **options)


def test_the_keys_of_an_empty_sequence_go_unused(device, dtype):
    q, k, v, *offsets = packed(device, dtype, [0, 4], [4, 4])
    k[:4] = v[:4] = torch.nan
    check(q, k, v, *offsets, entry="varlen_attention")


def test_nan_stays_in_its_own_sequence(device, dtype):
    q, k, v, *offsets = packed(device, dtype, [70, 30, 70], [70, 30, 70], group=3)
    options = {"causal": True, "return_lse": True}
    clean, _ = attnc.varlen_attention(q, k, v, *offsets, **options)
    q[70:100] = k[70:100] = v[70:100] = torch.nan
    out, _ = attnc.varlen_attention(q, k, v, *offsets, **options)
    assert out[70:100].isnan().all()
    assert torch.equal(out[:70], clean[:70]) and torch.equal(out[100:], clean[100:])


def check_paged(q, k, v, lengths, page_size, **options):
    """Compares with the keys as they were before paging, so that the reference knows nothing of pages."""
    cache = paged(k, v, lengths, page_size)
    assert_matches(call(attnc.paged_attention, q, *cache, **options), q, k, v, kv_lens=lengths, **options)


@pytest.mark.parametrize("q_len", [1, 4, 70])
def test_any_page_size(device, dtype, q_len):
    lengths = [0, 1, 5, 112, 255, 256]
    for page_size in (1, 7, 16, 256):
        check_paged(*qkv(device, dtype, q_len, 256, batch=6, group=4), lengths, page_size, causal=True)


def test_a_long_paged_sequence(device, dtype):
    for page_size in (1, 7, 16, 256):
        check_paged(*qkv(device, dtype, 1, 3000, batch=1, heads=1, group=4), [2900], page_size, causal=True)


@pytest.mark.parametrize(("heads", "dim", "v_dim"), [(1, 64, 64), (16, 64, 64), (1, 576, 512)])
def test_short_paged_sequences(device, heads, dim, v_dim):
    inputs = qkv(device, torch.bfloat16, 1, 5, heads=heads, group=16 // heads, dim=dim, v_dim=v_dim)
    check_paged(*inputs, [5, 5], 32)


def test_stale_slots_behind_the_window(device, dtype):
    lengths, window = [5, 40, 333], {"causal": True, "window": 21}
    q, k, v = qkv(device, dtype, 1, 333, batch=3)
    stale_k, stale_v = k.clone(), v.clone()
    for sequence, length in enumerate(lengths):
        stale_k[sequence, :, : max(length - 21, 0)] = stale_v[sequence, :, : max(length - 21, 0)] = torch.nan
    out = call(attnc.paged_attention, q, *paged(stale_k, stale_v, lengths, 16), **window)
    assert_matches(out, q, k, v, kv_lens=lengths, **window)
