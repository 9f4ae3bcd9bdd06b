"""`merge` in autograd, against float64."""

import pytest
import torch

import attnc
from support.emulator.device import Device
from support.numerics import normal, qkv


def by_formula(outs, lses, layout):
    weights = lses.softmax(0).nan_to_num()
    weights = weights.transpose(-1, -2) if layout == "bshd" or outs.dim() == 4 else weights
    return (outs * weights[..., None]).sum(0), lses.logsumexp(0)


def check(device, dtype, outs_shape, lses_shape, layout="bhsd", merge=attnc.merge):
    outs, lses = normal(device, dtype, *outs_shape), normal(device, torch.float32, *lses_shape) * 3
    lses[0, ..., 0] = -torch.inf
    lses[..., 1] += 1e5
    incoming = normal(device, dtype, *outs_shape[1:]), normal(device, torch.float32, *lses_shape[1:])
    leaves = [outs.requires_grad_(), lses.requires_grad_()]
    got = torch.autograd.grad(merge(*leaves, layout=layout), leaves, incoming)
    exact = [leaf.detach().double().requires_grad_() for leaf in leaves]
    expected = torch.autograd.grad(by_formula(*exact, layout), exact, [gradient.double() for gradient in incoming])
    torch.testing.assert_close(got[0], expected[0].to(dtype))
    torch.testing.assert_close(got[1], expected[1].float(), atol=2e-5, rtol=1e-5)


@pytest.mark.parametrize(
    ("element", "outs", "lses", "layout"),
    [
        (torch.float32, (3, 2, 3, 5, 24), (3, 2, 3, 5), "bhsd"),
        (torch.bfloat16, (2, 2, 5, 3, 64), (2, 2, 3, 5), "bshd"),
        (torch.float16, (4, 7, 3, 16), (4, 3, 7), "bhsd"),
    ],
)
def test_each_layout(device, element, outs, lses, layout):
    check(device, element, outs, lses, layout)


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_in_the_emulator(target, monkeypatch):
    Device(monkeypatch, target)
    check("cpu", torch.bfloat16, (3, 2, 3, 5, 64), (3, 2, 3, 5))


def test_under_torch_compile():
    merge = torch.compile(attnc.merge, backend="aot_eager", fullgraph=True)
    check("cpu", torch.float32, (3, 2, 3, 5, 24), (3, 2, 3, 5), merge=merge)


def test_a_row_that_sees_nothing_passes_no_gradient_on():
    outs, lses = torch.zeros(2, 1, 1, 2, 24, requires_grad=True), torch.full((2, 1, 1, 2), -torch.inf).requires_grad_()
    merged = attnc.merge(outs, lses)
    gradients = torch.autograd.grad(merged, [outs, lses], [torch.full_like(result, torch.nan) for result in merged])
    assert all((gradient == 0).all() for gradient in gradients)


def test_attention_in_parts_has_the_gradients_of_the_whole():
    q, k, v = leaves = [tensor.requires_grad_() for tensor in qkv("cpu", torch.float32, 9, 30, dim=24)]
    parts = [attnc.attention(q, k[:, :, keys], v[:, :, keys], return_lse=True) for keys in (slice(11), slice(11, None))]
    out, _ = attnc.merge(*zip(*parts, strict=True))
    whole = torch.nn.functional.scaled_dot_product_attention(*(leaf.double() for leaf in leaves))
    got, expected = (torch.autograd.grad(result.square().sum(), leaves) for result in (out, whole))
    torch.testing.assert_close(got, expected)
