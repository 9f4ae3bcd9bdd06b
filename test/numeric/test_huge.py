"""Sizes past 16 and 32 bits. Windows keep the work small, and memory that is never touched costs the host nothing."""

import numpy as np
import torch

import attnc
from support.numerics import NUMPY_TYPES, assert_matches, normal, packed, qkv

WINDOW = {"causal": True, "window": 40}


def zeros(device, dtype, *shape):
    if device == "cuda":
        return torch.zeros(shape, dtype=dtype, device=device)
    return torch.from_numpy(np.zeros(shape, NUMPY_TYPES.get(dtype, bool)))


def assert_slice_matches(out, q, k, v, start, end, mask=None):
    keys = slice(max(start - WINDOW["window"], 0), end)
    mask = None if mask is None else mask[start:end, keys]
    assert_matches(out[:, :, start:end], q[:, :, start:end], k[:, :, keys], v[:, :, keys], mask=mask, **WINDOW)


def test_long_sequences_with_a_window(device, dtype):
    """Anything quadratic in the longer of these would need 64 GiB."""
    for length in (65_537, 262_144):
        inputs = qkv(device, dtype, length, length, batch=1, heads=1, dim=16)
        out = attnc.attention(*inputs, **WINDOW)
        assert out.isfinite().all()
        for start in (0, 32_700, 65_337, length - 200):
            assert_slice_matches(out, *inputs, start, start + 200)


def test_65537_keys(device, dtype):
    q, k, v = qkv(device, dtype, 2, 65_537, batch=1, heads=1, dim=16)
    k[:, :, -1] = 3 * q[:, :, -1]  # The last key now carries much of the last query's weight.
    assert_matches(attnc.attention(q, k, v, causal=True), q, k, v, causal=True)


def test_a_long_pack(device, dtype):
    lengths = [100, 28] * 2048
    q, k, v, offsets, _ = packed(device, dtype, lengths, lengths, heads=1, dim=16)
    out = attnc.varlen_attention(q, k, v, offsets, offsets, causal=True)
    assert len(out) == 262_144 and out.isfinite().all()
    for number in (0, 1025, len(lengths) - 1):
        tokens = slice(*offsets[number : number + 2].tolist())
        assert_matches(*(it[tokens].transpose(0, 1)[None] for it in (out, q, k, v)), causal=True)


def test_a_mask_with_more_than_2_to_the_31_elements(device, dtype):
    length = 46_400
    inputs = qkv(device, dtype, length, length, batch=1, heads=1, dim=16)
    mask = zeros(device, torch.bool, length, length)
    mask[-200:, -300:] = normal(device, dtype, 200, 300) > 0
    out = attnc.attention(*inputs, mask=mask, **WINDOW)
    assert (out[:, :, :-200] == 0).all()
    assert_slice_matches(out, *inputs, length - 200, length, mask)


def test_a_stride_over_2_to_the_31(device):
    inputs = qkv(device, torch.float16, 70, 70, heads=1, dim=80)
    size = inputs[0][0].numel()
    stride = 2**31 + 64
    memory = zeros(device, torch.float16, stride + 3 * size)
    views = [memory.as_strided(it.shape, (stride, size, 80, 1), i * size).copy_(it) for i, it in enumerate(inputs)]
    assert_matches(attnc.attention(*views, causal=True), *inputs, causal=True)
