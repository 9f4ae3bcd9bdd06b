"""MI300's FNUZ floats, and results in FP8."""

import pytest
import torch

import attnc
from attnc import reference
from attnc._frontend.checks import type_name
from support.emulator.device import Device
from support.numerics import assert_matches, paged, qkv

FNUZ = [torch.float8_e4m3fnuz, torch.float8_e5m2fnuz]
ALL_IN_FP8 = """
!tensor = tensor<2x70x64xFP8>
func.func @main(%q: !tensor, %k: !tensor, %v: !tensor) -> !tensor {
  %scale = arith.constant 0.125 : f32
  %empty = tensor.empty() : !tensor
  %out = attn.attention {
      indexing_maps = [affine_map<(b, m, k1, k2, n) -> (b, m, k1)>, affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>,
                       affine_map<(b, m, k1, k2, n) -> (b, k2, n)>, affine_map<(b, m, k1, k2, n) -> ()>,
                       affine_map<(b, m, k1, k2, n) -> (b, m, n)>]}
      ins(%q, %k, %v, %scale : !tensor, !tensor, !tensor, f32) outs(%empty : !tensor) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !tensor
  return %out : !tensor
}"""


@pytest.mark.parametrize("dtype", FNUZ, ids=str)
def test_fnuz_queries_keys_and_values(device, dtype):
    small = [tensor.to(dtype) for tensor in qkv(device, torch.float32, 300, 300)]
    got = attnc.attention(*small, causal=True)
    assert got.dtype == torch.bfloat16
    assert_matches(got, *(tensor.float() for tensor in small), causal=True)


@pytest.mark.parametrize("dtype", FNUZ, ids=str)
def test_decoding_from_an_fnuz_cache(device, dtype):
    q, k, v = qkv(device, torch.bfloat16, 1, 200, group=4)
    k_pages, v_pages, *tables = paged(k, v, [200, 33], 16)
    cache = k_pages.to(dtype), v_pages.to(dtype), *tables
    assert_matches(attnc.paged_attention(q, *cache), q, *cache, compute=reference.paged_attention)


def check_fp8_result(device, dtype, target=None):
    """It is the nearest FP8 to something within the usual error of the exact result."""
    q, k, v = (tensor[:, 0].to(dtype) for tensor in qkv(device, torch.float32, 70, 70, heads=1, dim=64))
    got = attnc.compile_attention(ALL_IN_FP8.replace("FP8", type_name(dtype)), target)(q, k, v)
    exact = torch.nn.functional.scaled_dot_product_attention(*(tensor.cpu().double() for tensor in (q, k, v)))
    least, most = ((exact + error).float().to(dtype).float() for error in (-1e-3, 1e-3))
    assert got.dtype == dtype
    assert ((least <= got.cpu().float()) & (got.cpu().float() <= most)).all()


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2fnuz], ids=str)
def test_a_result_in_fp8(device, dtype):
    check_fp8_result(device, dtype)


@pytest.mark.parametrize(("target", "dtype"), [("gfx942", FNUZ[0]), ("sm_90", FNUZ[1])], ids=str)
def test_an_emulated_result_in_fp8(monkeypatch, target, dtype):
    Device(monkeypatch, target)
    check_fp8_result("cpu", dtype, target)
