"""A write between the two passes changes no gradient, or raises."""

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import attnc
from attnc._frontend.snapshots import snapshot
from attnc.reference import autograd as reference_autograd
from support.numerics import normal, qkv


class Foreign:
    """An array of another library, which writes to it behind torch's back."""

    def __init__(self, tensor):
        self.dtype, self.__dlpack__, self.__dlpack_device__ = tensor.dtype, tensor.__dlpack__, tensor.__dlpack_device__


SHARING = {"numpy": torch.Tensor.numpy, "from_numpy": lambda it: torch.from_numpy(it.numpy()), "dlpack": Foreign}


def case(device, dtype):
    """Q, K, V and a mask, and the gradient of the output's sum for Q."""
    tensors = *qkv(device, dtype, 30, 40, dim=16), normal(device, torch.float32, 30, 40)
    q, k, v, mask = (it.double() for it in tensors)
    out, _ = reference_autograd.attention(q.requires_grad_(), k, v, mask=mask)
    return *tensors, *torch.autograd.grad(out.sum(), q)


def overwrite(*tensors):
    for tensor in tensors:
        tensor.data.normal_()


def assert_close(got, expected):
    got = torch.as_tensor(got)
    torch.testing.assert_close(got.double(), expected, rtol=0, atol=1e-4 if got.dtype == torch.float32 else 0.05)


@pytest.mark.parametrize("share", SHARING.values(), ids=SHARING)
def test_autograd_with_memory_that_another_library_writes(share):
    q, k, v, mask, expected = case("cpu", torch.float32)
    out = attnc.attention(q.requires_grad_(), share(k), share(v), mask=share(mask))
    overwrite(k, v, mask)
    assert_close(*torch.autograd.grad(out.sum(), q), expected)


def test_autograd_with_foreign_arrays_that_become_tensors(device):
    q, k, v, mask, expected = case(device, torch.bfloat16)
    out = attnc.attention(q.requires_grad_(), Foreign(k), Foreign(v), mask=mask)
    overwrite(k, v)
    assert_close(*torch.autograd.grad(out.sum(), q), expected)


@pytest.mark.parametrize("share", [torch.Tensor.numpy, torch.Tensor.detach], ids=["numpy", "torch"])
def test_attention_vjp(share):
    q, k, v, mask, expected = case("cpu", torch.float32)
    out, backward = attnc.attention_vjp(share(q), share(k), share(v), mask=share(mask))
    overwrite(q, k, v, mask, torch.as_tensor(out))
    assert_close(backward(share(torch.ones_like(q)), wrt="q")["q"], expected)


def test_attention_vjp_gives_jax_its_own_arrays():
    jax = pytest.importorskip("jax")
    *tensors, expected = case("cpu", torch.float32)
    q, k, v, mask = (jax.device_put(tensor.numpy(), jax.devices("cpu")[0]) for tensor in tensors)
    out, backward = attnc.attention_vjp(q, k, v, mask=mask)
    d_q = backward(out * 0 + 1, wrt="q")["q"]
    assert isinstance(out, jax.Array) and isinstance(d_q, jax.Array)
    assert_close(np.array(d_q), expected)


@pytest.mark.parametrize("backend", ["aot_eager", "aot_eager_decomp_partition"])
def test_a_numpy_mask_in_a_compiled_graph(backend):
    q, k, v, mask, expected = case("cpu", torch.float32)
    function = torch.compile(lambda q, mask: attnc.attention(q, k, v, mask=mask), fullgraph=True, backend=backend)
    out = function(q.requires_grad_(), mask.numpy())
    overwrite(mask)
    assert_close(*torch.autograd.grad(out.sum(), q), expected)


def test_a_captured_numpy_array_under_a_dispatch_mode():
    q, k, v, bias, expected = case("cpu", torch.float32)
    table = bias.numpy()
    with FlopCounterMode(display=False):
        out = attnc.attention(q.requires_grad_(), k, v, score_mod=lambda score, b, h, i, j: score + table[i, j])
    overwrite(bias)
    assert_close(*torch.autograd.grad(out.sum(), q), expected)


def test_a_snapshot_does_not_expand_what_is_broadcast():
    row = np.arange(5.0)
    copies = snapshot(np.broadcast_to(row, (9, 5))), snapshot(torch.from_numpy(row).expand(9, 5)).numpy()
    row += 1
    for copy in copies:
        assert copy.strides == (0, 8) and copy.tolist() == [[0, 1, 2, 3, 4]] * 9
