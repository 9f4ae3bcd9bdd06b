"""Caches as engines hold them: in either FP8, with a scale for each token, and MLA's in two parts."""

import re

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import as_strided

import attnc
from attnc import reference
from attnc._frontend.v_in_k import may_hold_v_in_k
from attnc.reference.spot_check import SpotCheck
from support.emulator.device import Device
from support.numerics import assert_matches, mixed_batch, normal, packed, qkv, quantised

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
TARGETS = ["sm_90", *(pytest.param(name, marks=pytest.mark.slow) for name in ("sm_80", "gfx942"))]


def check_per_token(entry, q, k, v, *tables, fp8, v_size=1.0, **options):
    (k, k_scale), (v, v_scale) = quantised(k, fp8), quantised(v, fp8, v_size)
    got = getattr(attnc, entry)(q, k, v, *tables, k_scale=k_scale, v_scale=v_scale, return_lse=True, **options)
    assert_matches(
        got, q, k.float() * k_scale, v.float() * v_scale, *tables, compute=getattr(reference, entry), **options
    )


def test_e5m2(device, dtype):
    q, k, v = qkv(device, dtype, 5, 200, group=2)
    k, v = k.to(E5M2), v.to(E5M2)
    assert_matches(attnc.attention(q, k, v, causal=True, v_scale=0.5), q, k.float(), v.float() / 2, causal=True)


@pytest.mark.parametrize("v_size", [1e-6, 1.0, 1e8])
def test_a_scale_for_each_token_in_pages(device, v_size):
    *arguments, offsets = mixed_batch(device, torch.bfloat16, [1, 30], [1500, 77], group=2)
    check_per_token("paged_attention", *arguments, fp8=E4M3, v_size=v_size, q_offsets=offsets, causal=True)


@pytest.mark.slow
def test_a_scale_for_each_token_without_pages(device, dtype):
    dtype = dtype if device == "cpu" else torch.bfloat16
    check_per_token("attention", *qkv(device, dtype, 40, 150), fp8=E5M2, causal=True)
    check_per_token("varlen_attention", *packed(device, dtype, [3, 40], [100, 51]), fp8=E4M3)


def test_scales_of_zero_and_without_the_last_axis(device, dtype):
    q, k, v = qkv(device, dtype, 40, 150)
    k, v, scale = k.to(E5M2), v.to(E5M2), torch.rand(2, 2, 150).to(device) - 0.3
    scale[:, :, :130] = 0
    values = {"q": q, "k": k, "v": v, "k_scale": scale, "v_scale": scale, "causal": True, "return_lse": True}
    got = attnc.attention(**values)
    assert_matches(got[0].half(), q, k.float() * scale[..., None], v.float() * scale[..., None], causal=True)
    if device == "cpu":
        SpotCheck(values, rows=8).check(*got)


@pytest.mark.parametrize("target", TARGETS)
def test_scales_below_the_range_of_f16_on_emulated_gpus(monkeypatch, target):
    Device(monkeypatch, target)
    q, *cache, _ = mixed_batch("cpu", torch.bfloat16, [1, 1], [150, 7], heads=1, group=2, dim=32)
    check_per_token("paged_attention", q[:, :, None], *cache, fp8=E5M2, v_size=1e-6)


def check_mla(device, dtype, heads, latent, rope, kv_dtype=None, **options):
    q, cache, _, *tables, offsets = mixed_batch(
        device, dtype, [1, 3], [300, 77], heads=1, group=heads, dim=latent + rope
    )
    cache = cache.to(kv_dtype or dtype)
    (q_latent, q_rope), (k_latent, k_rope) = (
        [part.contiguous() for part in whole.split(latent, -1)] for whole in (q, cache)
    )
    got = attnc.paged_attention(
        q_latent, k_latent, k_latent, *tables, q_offsets=offsets, q_rope=q_rope, k_rope=k_rope, causal=True, **options
    )
    assert_matches(got, q, cache, k_latent, *tables, compute=reference.paged_attention, q_offsets=offsets, causal=True)


@pytest.mark.parametrize("shared_prefix", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_mla_in_latent_and_rotary_parts(device, shared_prefix):
    check_mla(device, torch.bfloat16, 16, 512, 64, shared_prefix=shared_prefix)


def check_v_in_k(device, dtype, kv_dtype, dim, v_dim):
    q, cache, other, *tables, _ = mixed_batch(device, dtype, [1, 1], [200, 77], heads=1, group=4, dim=dim)
    q, cache, other = q[:, :, None], cache.to(kv_dtype), other.to(kv_dtype)
    for v in (cache[..., :v_dim], other[..., :v_dim]):
        got = attnc.paged_attention(q, cache, v, *tables)
        assert_matches(got, q, cache.float(), v.float(), *tables, compute=reference.paged_attention)


def test_v_may_be_the_leading_columns_of_k(device):
    check_v_in_k(device, torch.bfloat16, torch.bfloat16, 576, 512)
    description = attnc.Attention(576, "bf16", v_head_dim=512, v_in_k=True, kind="paged")
    text = attnc.compile_attention(description, "cpu").ir("decomposed")
    assert re.findall(r"attn.load .*%k_pages .*x(\d+)xbf16>\n", text) == ["576", "512"]


def test_v_is_found_in_k_whatever_the_stride_of_a_single_head():
    cache = np.zeros((1, 40, 1, 48), np.float32)
    v = as_strided(cache, (1, 40, 1, 32), (0, 48 * 4, 32 * 4, 4))
    assert may_hold_v_in_k("dense", {"k": cache, "v": v})
    assert not may_hold_v_in_k("dense", {"k": cache, "v": as_strided(v, strides=(0, 32 * 4, 32 * 4, 4))})


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sm_90", "sm_80", "gfx942"])
@pytest.mark.parametrize("kv_dtype", [torch.bfloat16, E4M3])
def test_v_in_k_on_emulated_gpus(monkeypatch, target, kv_dtype):
    Device(monkeypatch, target)
    check_v_in_k("cpu", torch.bfloat16, kv_dtype, 96, 64)
    check_mla("cpu", torch.bfloat16, 4, 64, 32, kv_dtype)


@pytest.mark.slow
def test_rotary_keys_may_be_shared_by_all_heads(device, dtype):
    q, k, v = qkv(device, dtype, 70, 70, dim=32)
    q_rope, k_rope = normal(device, dtype, 2, 2, 70, 16), normal(device, dtype, 2, 1, 70, 16).expand(2, 2, 70, 16)
    got = attnc.attention(q, k, v, q_rope=q_rope, k_rope=k_rope)
    assert_matches(got, torch.cat([q, q_rope], -1), torch.cat([k, k_rope], -1), v)


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_mla_on_emulated_gpus(monkeypatch, target):
    Device(monkeypatch, target)
    check_mla("cpu", torch.float16, 4, 64, 32)


def test_bad_formats_are_refused():
    q = np.zeros((2, 2, 5, 8), np.float32)
    with pytest.raises(TypeError, match="k_rope: got None"):
        attnc.attention(q, q, q, q_rope=q)
    with pytest.raises(ValueError, match="k_rope: got shape"):
        attnc.attention(q, q, q, q_rope=q, k_rope=q[:, :, 1:])
    with pytest.raises(ValueError, match="for K and V in FP8"):
        attnc.attention(q, q, q, k_scale=q[..., :1])
    small = torch.zeros(q.shape).to(E4M3)
    with pytest.raises(ValueError, match="all four axes"):
        attnc.attention(torch.zeros(q.shape), small, small, v_scale=torch.ones(2, 1, 1))


@pytest.mark.parametrize(("kv_dtype", "rope"), [("f8E4M3FN", 32), ("bf16", 2)])
def test_a_rotary_part_that_takes_one_more_panel_fits_on_hopper(kv_dtype, rope):
    sizes = {"head_dim": 576 - rope, "rope_head_dim": rope, "v_head_dim": 512, "v_in_k": True}
    description = attnc.Attention(dtype="bf16", kv_dtype=kv_dtype, **sizes)
    assert "attn_gpu.wgmma" in attnc.compile_attention(description, "sm_90", queries=16).ir("gpu")
