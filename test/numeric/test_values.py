"""Extreme values: scales, huge scores and NaN."""

import math

import numpy as np
import pytest
import torch

import attnc
from attnc import reference
from support.gradient_checks import check_gradients
from support.numerics import assert_matches, assert_rounds_to, call, check, counting, ints, qkv


@pytest.mark.parametrize("scale", [0.0, -0.2, 1e-38, 0.01, 0.7])
def test_any_scale(device, dtype, scale):
    check(*qkv(device, dtype, 150, 197), scale=scale, causal=True)


@pytest.mark.parametrize("scale", [1.0, 1e3, 1e9, 1e25, -1e9])
def test_huge_scores_pick_the_best_keys(device, dtype, scale):
    """Small integers multiply exactly, so ties are ties in every type."""
    q, k, v = qkv(device, dtype, 150, 300)
    q, k = (q * 2).round(), (k * 2).round()
    assert_rounds_to(
        call(attnc.attention, q, k, v, scale=scale, causal=True),
        reference.attention(*(it.cpu() for it in (q, k, v)), scale=scale, causal=True).out,
    )


@pytest.mark.parametrize("score", [-6e4, -1e9, 1e9])
def test_equal_huge_scores_weigh_the_same(device, dtype, score):
    q, k, v = counting(device, dtype, 150, 150, dim=64)
    q[..., 0], k[..., 0] = 1, math.copysign(1, score)
    assert_rounds_to(attnc.attention(q, k, v, scale=abs(score), causal=True), torch.arange(150)[:, None] / 2)


@pytest.mark.parametrize("slope", [0.05, -0.05, 1.0])
def test_a_maximum_that_keeps_moving(device, dtype, slope):
    """Halves add up exactly, so even at a score of 450 any error is the softmax's."""
    q, k, v = qkv(device, dtype, 150, 450)
    q, k = (q * 2).round() / 2, (k * 2).round() / 2
    q[..., 0], k[..., 0] = 8, (slope * torch.arange(450)).round().to(device)
    check(q, k, v, causal=True)


@pytest.mark.parametrize("where", ["q", "k", "v"])
@pytest.mark.parametrize("position", [0, 100, 196])
def test_nan_in_a_live_input_shows(device, dtype, where, position):
    inputs = dict(zip("qkv", qkv(device, dtype, 197, 197), strict=True))
    inputs[where][1, 0, position, 5] = torch.nan
    out = attnc.attention(**inputs, causal=True)
    reached = {"q": out[1, 0, position], "k": out[1, 0, position:], "v": out[1, 0, position:, 5]}
    assert reached[where].isnan().all()
    assert not out[0].isnan().any() and not out[1, 1].isnan().any()


@pytest.mark.parametrize("where", ["q", "k", "v"])
def test_nan_survives_split_keys(device, dtype, where):
    inputs = dict(zip("qkv", qkv(device, dtype, 1, 2000, batch=1, heads=1, group=4), strict=True))
    inputs[where][0, 0, -1, 5] = torch.nan
    assert attnc.attention(**inputs)[0, 0, 0, 5].isnan()


@pytest.mark.parametrize("garbage", [torch.nan, torch.inf])
@pytest.mark.parametrize("q_len", [1, 70])
def test_memory_past_a_length_is_ignored(device, dtype, q_len, garbage):
    lengths = [0, 1, 63, 64, 129, 300]
    q, k, v = qkv(device, dtype, q_len, 300, batch=len(lengths))
    dead = (torch.arange(300, device=device) >= ints(device, lengths)[:, None])[:, None, :, None]
    options = {"causal": True, "kv_lens": ints(device, lengths)}
    out = call(attnc.attention, q, k.masked_fill(dead, garbage), v.masked_fill(dead, garbage), **options)
    assert_matches(out, q, k, v, **options)


def test_a_maximum_of_negated_integers(device, dtype):
    a, b, c, d = np.random.default_rng(0).integers(-50, 50, (4, 200), np.int32)

    def mask_mod(batch, head, i, j):
        return np.maximum(np.maximum(-a[j], -b[j]), np.maximum(-c[j], -d[j])) < i

    check(*qkv(device, dtype, 40, 200), mask_mod=mask_mod)


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_f32_stays_accurate_over_many_keys(device):
    """With V's mean away from zero, sums that round towards zero put the output off by 0.1% and dQ by a tenth."""
    q, k, v = qkv(device, torch.float32, 64, 2**16, batch=1, heads=1)
    check_gradients(q, k, v + 1, schedule=attnc.Schedule(max_splits=1))
