"""What tensor cores round or flush must not show in the results. Each test runs in the emulator, and on a GPU."""

import pytest
import torch

import attnc
from support.emulator.device import Device
from support.gradient_checks import gradients

GPU = pytest.param("cuda", marks=pytest.mark.gpu)


@pytest.fixture
def device(target, monkeypatch):
    if target == "cuda":
        return "cuda"
    Device(monkeypatch, target)
    return "cpu"


def by_formula(q, k, v, d_out, rounded_to):
    """In float64, but rounded where FlashAttention rounds. A row's largest weight is 1 when it is."""

    def rounded(tensor):
        return tensor.to(rounded_to).double()

    q, k, v, d_out = (tensor.double() for tensor in (q, k, v, d_out))
    scale = q.shape[-1] ** -0.5
    scores = q @ k.mT * scale
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    total = weights.sum(-1, keepdim=True)
    out = rounded(rounded(weights) @ v / total)
    d_scores = rounded(weights / total * (d_out @ v.mT - (d_out * out).sum(-1, keepdim=True)))
    found = {"q": d_scores @ k * scale, "k": d_scores.mT @ q * scale, "v": rounded(weights / total).mT @ d_out}
    return {"out": out} | {name: rounded(gradient) for name, gradient in found.items()}


def assert_as_accurate_as_flash_attention(device, dtype, *tensors):
    q, k, v, d_out = tensors = [tensor.to(dtype)[None, None] for tensor in tensors]
    exact, flash = by_formula(*tensors, torch.float64), by_formula(*tensors, dtype)
    got = gradients(attnc.attention, [q.to(device), k.to(device), v.to(device)], {}, {}, [d_out.to(device)])
    for name, expected in exact.items():
        error, allowed = got[name].cpu() - expected, flash[name] - expected
        assert error.abs().max() <= 2 * allowed.abs().max(), name
        assert error.norm() <= 1.15 * allowed.norm(), name


@pytest.mark.parametrize("target", ["sm_90", pytest.param("gfx942", marks=pytest.mark.slow), GPU])
@pytest.mark.parametrize("scores", [{0: 8}, {300: 7}, {639: 9}, {0: 9, 500: 11.5}], ids=str)
def test_a_dominant_key_may_stand_anywhere(device, scores):
    generator = torch.Generator().manual_seed(0)
    q, k, v, d_out = (torch.randn(rows, 64, generator=generator) for rows in (128, 640, 640, 128))
    q *= 0.3
    q[:, 0] = 1
    k[:, 0] = 0
    for key, score in scores.items():
        k[key, 0] = score * 8
    assert_as_accurate_as_flash_attention(device, torch.bfloat16, q, k, v, d_out)


@pytest.mark.parametrize("target", ["gfx90a", GPU])
@pytest.mark.parametrize("tiny", ["score gradients", "output gradient", "weights", "values", "queries"])
def test_subnormal_f16_is_not_lost(device, tiny):
    generator = torch.Generator().manual_seed(0)
    q, k, v, d_out = (torch.randn(rows, 32, generator=generator) for rows in (64, 256, 256, 64))
    if tiny == "score gradients":
        d_out *= 1e-3
    elif tiny == "output gradient":
        d_out *= 3e-5
    elif tiny == "weights":
        q[:, 0], k[:, 0], k[0, 0], v[0] = 1, 0, 10 * 32**0.5, 0
    elif tiny == "values":
        v *= 3e-5
    else:
        q, k = q * 1e-4, k * 1e4
    assert_as_accurate_as_flash_attention(device, torch.float16, q, k, v, d_out)
