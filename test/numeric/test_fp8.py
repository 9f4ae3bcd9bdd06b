"""FP8 inputs. The reference gets the same values times their scales, so quantisation is no excuse for an error."""

import pytest
import torch

import attnc
from support.numerics import assert_matches, call, paged, qkv

FP8 = torch.float8_e4m3fn


def quantised(tensor, kv_heads):
    """The FP8 tensor, its scale for each sequence and KV head, and the values that the two stand for."""
    by_kv_head = tensor.cpu().float().unflatten(1, (kv_heads, -1))
    scale = by_kv_head.abs().amax((2, 3, 4), keepdim=True) / 448
    small = (by_kv_head / scale).to(FP8)
    results = small.flatten(1, 2), scale.flatten(1), (small.double() * scale).flatten(1, 2)
    return [it.to(tensor.device) for it in results]


@pytest.mark.parametrize(("dim", "causal"), [(128, False), (64, True)])
def test_q_k_and_v(device, dim, causal):
    for lengths in [(197, 197), (70, 333), (130, 1)]:
        inputs = qkv(device, torch.float32, *lengths, group=2, dim=dim)
        small, scales, values = zip(*(quantised(it, 2) for it in inputs), strict=True)
        named_scales = dict(zip(("q_scale", "k_scale", "v_scale"), scales, strict=True))
        out = call(attnc.attention, *small, causal=causal, **named_scales)
        assert out.dtype == torch.bfloat16
        assert_matches(out, *values, causal=causal)


@pytest.mark.parametrize(("type_", "q_len"), [(torch.bfloat16, 1), (torch.float16, 70)], ids=str)
def test_a_cache_under_16_bit_queries(device, type_, q_len):
    q, k, v = qkv(device, type_, q_len, 333, group=4, dim=128)
    (small_k, k_scale, k), (small_v, v_scale, v) = quantised(k, 2), quantised(v, 2)
    out = call(attnc.attention, q, small_k, small_v, k_scale=k_scale, v_scale=v_scale, causal=True)
    assert out.dtype == type_
    assert_matches(out, q, k, v, causal=True)


@pytest.mark.parametrize("type_", [FP8, torch.bfloat16], ids=str)
def test_keys_that_are_widened_ahead(device, type_):
    for lengths in [(300, 333), (130, 1), (130, 0)]:
        q, k, v = (it.transpose(1, 2) for it in qkv(device, torch.float32, *lengths, group=2, dim=128))
        q, k, v = q.to(type_), k.to(FP8), v.to(FP8)
        out = call(attnc.attention, q, k, v, causal=True, layout="bshd", schedule=attnc.Schedule(widen=1))
        assert_matches(out.transpose(1, 2), *(it.double().transpose(1, 2) for it in (q, k, v)), causal=True)


def test_a_paged_cache_with_plain_numbers_as_scales(device):
    q, k, v = qkv(device, torch.bfloat16, 1, 333, group=4, dim=128)
    k, v, lengths = (k * 4).to(FP8), (v * 16).to(FP8), [5, 333]
    out = call(attnc.paged_attention, q, *paged(k, v, lengths, 16), k_scale=1 / 4, v_scale=1 / 16)
    assert_matches(out, q, k.float() / 4, v.float() / 16, kv_lens=lengths)


def test_every_fp8_value_is_read_exactly(device):
    v = torch.arange(256, dtype=torch.uint8).view(FP8).view(2, 1, 1, 128).to(device)
    q, k = torch.zeros(2, 4, 1, 128, dtype=torch.bfloat16, device=device), torch.zeros(v.shape).to(FP8).to(device)
    ones = torch.ones(2, 1, device=device)
    out = attnc.attention(q, k, v, k_scale=ones, v_scale=ones, causal=True)
    torch.testing.assert_close(out.float(), v.float().expand_as(out), rtol=0, atol=0, equal_nan=True)
