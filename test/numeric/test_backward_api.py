"""The ways to ask for gradients, and what is refused."""

import runpy
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import attn_dialect
import attnc
from attn_passes.conversion import text
from attn_passes.transforms.differentiate import Differentiate
from attnc._frontend import ahead, specialise
from attnc._frontend.arrays import facts_of
from attnc._runtime import saved as saved_modules
from attnc._runtime.launch.iree import IreeLauncher, IreeModule
from attnc.reference import autograd as reference_autograd
from support.cuda_stand_in import bind_every_call
from support.gradient_checks import gradients
from support.numerics import TARGETS, ints, normal, paged, qkv, to_numpy

ROOT = Path(__file__).parents[2]
EXAMPLE = runpy.run_path(str(ROOT / "examples" / "train_sinks.py"))
OPTIONS = {"causal": True, "window": EXAMPLE["WINDOW"]}
"""With `leaves`, the example's variant, so that nothing more is compiled."""


def leaves(device="cpu"):
    tensors = [*qkv(device, torch.float32, 100, 100, dim=16, group=2), normal(device, torch.float32, 4)]
    return [it.requires_grad_() for it in tensors]


def attend(q, k, v, sinks):
    return attnc.attention(q, k, v, sinks=sinks, deterministic=True, **OPTIONS)


def assert_all_equal(got, expected):
    for one, other in zip(got, expected, strict=True):
        np.testing.assert_array_equal(to_numpy(one), to_numpy(other), strict=True)


def test_the_example_trains_like_plain_pytorch(device):
    (losses, sinks), (plain_losses, plain_sinks) = (EXAMPLE["train"](EXAMPLE[it], device) for it in ("fused", "plain"))
    torch.testing.assert_close(losses, plain_losses, rtol=1e-3, atol=0)
    torch.testing.assert_close(sinks, plain_sinks, rtol=0, atol=1e-3)
    assert losses[-1] < 0.6 * losses[0] and sinks.abs().max() > 0.05


def test_sums_checkpoints_and_retained_graphs_give_the_same_bits(device):
    inputs = leaves(device)
    out = attend(*inputs)
    expected = torch.autograd.grad(out, inputs, torch.ones_like(out), retain_graph=True)
    assert_all_equal(torch.autograd.grad(out.sum(), inputs), expected)
    assert_all_equal(torch.autograd.grad(checkpoint(attend, *inputs, use_reentrant=False).sum(), inputs), expected)


def test_numpy_gets_what_autograd_gets():
    inputs = leaves()
    out = attend(*inputs)
    d_out = torch.randn_like(out)
    q, k, v, sinks = (it.detach().numpy() for it in inputs)
    same_out, backward = attnc.attention_vjp(q, k, v, sinks=sinks, **OPTIONS)
    found = backward(d_out.numpy(), wrt=("q", "k", "v", "sinks"))
    assert all(type(it) is np.ndarray for it in (same_out, *found.values()))
    assert_all_equal([same_out, *found.values()], [out.detach(), *torch.autograd.grad(out, inputs, d_out)])
    with pytest.raises(ValueError, match=r"wrt: got \('mask',\), expected one or more distinct names among q, k, v"):
        backward(d_out.numpy(), wrt=["mask"])
    with pytest.raises(ValueError, match="d_out: got shape"):
        backward(d_out.numpy()[:1])


def test_a_seed_that_was_drawn_serves_both_passes():
    q, k, v = qkv("cpu", torch.float32, 100, 100, dim=16)
    out = attnc.attention(q, k, v.requires_grad_(), dropout_p=0.5)
    d_out = torch.randn_like(out)
    # The output is linear in V, so this holds for the right weights alone.
    torch.testing.assert_close(
        (torch.autograd.grad(out, v, d_out)[0] * v).sum(), (d_out * out).sum(), rtol=1e-4, atol=0
    )


def test_a_saved_backward_pass_runs_in_attnc_and_in_stock_iree(device, tmp_path):
    (q, k, v), bias = qkv(device, torch.float16, 70, 90, dim=16, group=2), normal(device, torch.float32, 7)

    def score_mod(bias):
        return lambda score, b, h, i, j: score + bias[(i + j) % 7]

    description = attnc.Attention(16, "f16", group_size=2, causal=True, score_mod=score_mod(bias), v_scale=2.0)
    passes = attnc.compile_training(description, TARGETS[device], wrt=("k", "score_mod_capture_0"))
    saved, d_out = passes.forward(q, k, v), torch.randn_like(q)
    found = passes.backward(q, k, v, bias, *saved, d_out)

    def scaled(*inputs, **options):
        return 2 * reference_autograd.attention(*inputs, causal=True, **options)[0]

    exact = gradients(scaled, (q, k, v), {"score_mod": score_mod}, {"bias": bias}, [d_out], torch.float64)
    for got, expected in zip(found, (exact["k"], exact["bias"]), strict=True):
        torch.testing.assert_close(got.double(), expected, rtol=0, atol=0.005 * float(expected.abs().max()))

    passes.backward.save(tmp_path / "backward.vmfb")
    arguments = q, k, v, bias, *saved, d_out
    assert_all_equal(attnc.load(tmp_path / "backward.vmfb")(*arguments), found)
    module, signature = saved_modules.read(tmp_path / "backward.vmfb")[1]["module.vmfb"], passes.backward.signature
    in_iree = IreeLauncher(IreeModule(module, None if device == "cpu" else 0, {}), "main", signature)
    assert_all_equal(in_iree.bind([facts_of("", it).layout for it in arguments])(*arguments), found)


PERMUTED = """
!q = tensor<2x50x16xf32>
!k = tensor<2x3x16x20xf32>
!v = tensor<2x8x3x20xf32>
!o = tensor<50x2x8xf32>
func.func @f(%q: !q, %k: !k, %v: !v) -> !o {
  %scale = arith.constant -0.25 : f32
  %init = tensor.empty() : !o
  %out = attn.attention {indexing_maps = [
      affine_map<(b, m, d, i, j, n) -> (b, m, d)>, affine_map<(b, m, d, i, j, n) -> (b, i, d, j)>,
      affine_map<(b, m, d, i, j, n) -> (b, n, i, j)>, affine_map<(b, m, d, i, j, n) -> ()>,
      affine_map<(b, m, d, i, j, n) -> (m, b, n)>]} ins(%q, %k, %v, %scale : !q, !k, !v, f32) outs(%init : !o) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !o
  return %out : !o
}
"""


def test_mlir_with_two_key_dimensions_and_permuted_axes():
    module = text.read(PERMUTED)
    Differentiate().apply(attn_dialect.new_context(), module)
    compiled = attnc.compile_attention(text.write(module), "cpu")
    *inputs, d_out = map(torch.randn, [(2, 50, 16), (2, 3, 16, 20), (2, 8, 3, 20), (50, 2, 8)])
    found = compiled.function("f_backward")(*inputs, *compiled.function("f_forward")(*inputs), d_out)

    def reference(q, k, v):
        weights = (torch.einsum("bmd,bidj->bmij", q, k).flatten(2) * -0.25).softmax(2)
        return torch.einsum("bmj,bnj->mbn", weights, v.flatten(2))

    exact = gradients(reference, inputs, {}, {}, [d_out], torch.float64)
    torch.testing.assert_close(list(found), [exact[it] for it in "qkv"], rtol=0, atol=1e-5, check_dtype=False)


def test_numpy_gets_the_gradient_of_a_captured_array():
    (q, k, v), bias = map(to_numpy, qkv("cpu", torch.float32, 70, 90, dim=16)), np.zeros(2, np.float32)
    (out, lse), backward = attnc.attention_vjp(q, k, v, score_mod=lambda s, b, h, i, j: s + bias[h], return_lse=True)
    bias += 100
    # A row's LSE follows a bias on all of its scores one for one, and its output not at all.
    [d_bias] = backward(out, lse, wrt="score_mod")["score_mod"]
    np.testing.assert_allclose(d_bias, lse.sum(axis=(0, 2)), rtol=1e-5)


def test_a_second_derivative_raises():
    inputs = leaves()
    d_q, *_ = torch.autograd.grad(attend(*inputs).sum(), inputs, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        (d_q.square().sum() + inputs[0].sum()).backward()


def test_a_gradient_of_zeros_that_has_no_memory():
    """As sgn's has. An ordinary gradient goes first, so that its call is the cached one."""
    inputs = leaves()
    out = attend(*inputs)
    assert all(it.any() for it in torch.autograd.grad(out, inputs, torch.randn_like(out), retain_graph=True))
    assert not any(it.any() for it in torch.autograd.grad(out.sgn().sum(), inputs))


def test_each_backward_pass_looks_at_its_own_tensors(device):
    """After a first one, whose kernel the next tries first."""
    inputs = leaves(device)
    d_out = torch.randn_like(inputs[0])
    expected = torch.autograd.grad(attend(*inputs), inputs, d_out)
    assert_all_equal(torch.autograd.grad(attend(*inputs), inputs, torch._neg_view(-d_out)), expected)
    with torch.autograd.graph.saved_tensors_hooks(lambda saved: saved.repeat_interleave(2, 0), lambda both: both[::2]):
        out = attend(*inputs)
    assert_all_equal(torch.autograd.grad(out, inputs, d_out), expected)
    assert_all_equal(torch.autograd.grad(attend(*inputs), inputs, d_out), expected)
    out = attend(*inputs)
    inputs[1].untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="once its storage is freed"):
        torch.autograd.grad(out, inputs, d_out)


def test_the_backward_pass_compiles_beside_the_forward_pass(device, monkeypatch):
    threads, launcher_for = {}, specialise.launcher_for

    def noted(job, device):
        threads.setdefault(job, threading.current_thread())
        return launcher_for(job, device)

    monkeypatch.setattr(specialise, "launcher_for", noted)
    monkeypatch.setattr(ahead, "LEAST_CORES", 1)
    monkeypatch.setattr(ahead, "_threads", {})
    bind_every_call(monkeypatch)
    attend(*leaves(device)).sum().backward()
    assert len(threads) == 2
    [background] = ahead._threads.values()
    assert [job.program.training.part for job, thread in threads.items() if thread is background] == ["backward"]


def test_a_tangent_raises():
    q, *rest = (it.detach() for it in leaves())
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        attend(forward_ad.make_dual(q, q), *rest)


def test_an_input_that_changed_before_the_backward_pass_raises():
    q, k, v, sinks = leaves()
    out = attend(q, (keys := k * 1), v, sinks)
    keys += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


def test_what_has_no_backward_pass_raises():
    q, k, v, _ = leaves()
    fp8 = [it.detach().to(torch.float8_e4m3fn) for it in (k, v)]
    for message, call in {
        "paged cache": lambda: attnc.paged_attention(q, *paged(k.detach(), v.detach(), [5, 5], 16)),
        "FP8": lambda: attnc.attention(q, *fp8),
        "v_scale": lambda: attnc.attention(q, k, v, v_scale=torch.ones(2, requires_grad=True)),
    }.items():
        with pytest.raises(NotImplementedError, match=message):
            call()
    with pytest.raises(NotImplementedError, match="paged cache"):
        attnc.compile_training(attnc.Attention(16, kind="paged"))
    with pytest.raises(ValueError, match="deterministic: got 'yes'"):
        attnc.attention(q, k, v, kv_lens=ints("cpu", [1, 1]), deterministic="yes")
