"""Inputs that have broken other attention kernels, with results that can be worked out by hand."""

import math

import numpy as np
import pytest
import torch

import attnc
from support.numerics import assert_rounds_to, call, check, counting, qkv


@pytest.mark.parametrize(
    ("q_len", "kv_len", "options", "means"),
    [
        (2, 5, {"causal": True}, [1.5, 2]),
        (2, 5, {"causal": "top_left"}, [0, 0.5]),
        (4, 4, {"causal": True, "window": 2}, [0, 0.5, 1.5, 2.5]),
        (4, 4, {"window": (2, 0)}, [0, 0.5, 1, 2]),
    ],
)
def test_the_band_is_not_off_by_one(device, dtype, q_len, kv_len, options, means):
    out = call(attnc.attention, *counting(device, dtype, q_len, kv_len), **options)
    assert_rounds_to(out, np.array(means)[:, None])


def test_more_queries_than_keys(device, dtype):
    q, k, v = counting(device, dtype, 5, 2)
    assert_rounds_to(call(attnc.attention, q, k, 2 * v + 1, causal=True), np.array([0, 0, 0, 1, 2])[:, None])


def test_a_sink_takes_half_of_an_equal_key(device, dtype):
    q, k, v = counting(device, dtype, 1, 1)
    out, lse = call(attnc.attention, q, k, v + 1, sinks=torch.zeros(1, device=device), return_lse=True)
    assert_rounds_to(out, 0.5)
    assert_rounds_to(lse, math.log(2))


def test_a_row_without_keys_has_its_sink_as_the_lse(device, dtype):
    q, k, v = counting(device, dtype, 1, 0)
    out, lse = call(attnc.attention, q, k, v, sinks=torch.full((1,), -3.0, device=device), return_lse=True)
    assert_rounds_to(out, 0)
    assert_rounds_to(lse, -3)


def test_a_fully_masked_row(device, dtype):
    mask = torch.zeros(4, 4, device=device)
    mask[0] = -torch.inf
    out, lse = check(*qkv(device, dtype, 4, 4, dim=16), mask=mask, return_lse=True)
    assert (out[:, :, 0] == 0).all() and (lse[:, :, 0] == -torch.inf).all()


@pytest.mark.parametrize("lowest", [torch.finfo(torch.float32).min, -1e9])
@pytest.mark.parametrize("kv_len", [4, 2048], ids=["whole", "split"])
def test_a_huge_finite_mask_leaves_equal_weights(device, dtype, kv_len, lowest):
    """In f32 the mask swallows the score of 4 that every fourth key has."""
    q, k, _ = counting(device, dtype, 4, kv_len)
    v = torch.zeros_like(k)
    q[..., 0], k[:, :, ::4, 0], v[:, :, ::4] = 1, 4, 1
    mask = torch.zeros(4, kv_len, device=device)
    mask[0] = lowest
    out, lse = call(attnc.attention, q, k, v, scale=1.0, mask=mask, return_lse=True)
    assert_rounds_to(out[:, :, 0], 0.25)
    assert_rounds_to(out[:, :, 1:], math.exp(4) / (math.exp(4) + 3))
    assert_rounds_to(lse[:, :, 0], lowest)
