"""`out=`"""

import numpy as np
import pytest
import torch

import attnc
from attnc._frontend import destination
from support.emulator.device import Device
from support.numerics import VIEWS, mixed_batch, packed, qkv

WITHOUT_A_COPY = ("contiguous", "by_token", "sliced")


def check_views(monkeypatch, function, *arguments, views=VIEWS, **options):
    expected, lse = function(*arguments, return_lse=True, **options)
    copies, copy = [], destination._copy
    monkeypatch.setattr(destination, "_copy", lambda *pair: copies.append(copy(*pair)))
    for name in views:
        out = VIEWS[name](torch.full_like(expected, torch.nan))
        copies.clear()
        got = function(*arguments, return_lse=True, out=out, **options)
        assert got[0] is out and torch.equal(out, expected) and torch.equal(got[1], lse)
        assert not (copies and name in WITHOUT_A_COPY)
        if out._base is not None:
            assert out._base.isfinite().sum() == out.numel()


@pytest.mark.parametrize("schedule", [None, attnc.Schedule(max_splits=4, workers=4096)], ids=["whole", "split"])
def test_any_strides(monkeypatch, device, dtype, schedule):
    check_views(monkeypatch, attnc.attention, *qkv(device, dtype, 37, 600, group=2, dim=32), schedule=schedule)


@pytest.mark.slow
def test_packed_and_mixed(monkeypatch, device, dtype):
    check_views(monkeypatch, attnc.varlen_attention, *packed(device, dtype, [5, 30], [9, 30], dim=32))
    *arguments, offsets = mixed_batch(device, dtype, [1, 20], [3000, 70], dim=32)
    check_views(monkeypatch, attnc.paged_attention, *arguments, q_offsets=offsets, causal=True, window=19)


@pytest.mark.parametrize("target", ["sm_90", pytest.param("sm_80", marks=pytest.mark.slow)])
def test_on_emulated_gpus(monkeypatch, target):
    Device(monkeypatch, target)
    arguments = qkv("cpu", torch.float16, 20, 30, batch=1, group=2, dim=32)
    check_views(monkeypatch, attnc.attention, *arguments, views=("by_token", "sliced", "odd_rows", "unaligned"))


def test_out_may_be_an_input(device, dtype):
    q, k, v = qkv(device, dtype, 600, 600, dim=32)
    expected = attnc.attention(q, k, v)
    assert torch.equal(attnc.attention(q, k, v, out=v), expected)


def test_numpy_arrays_may_run_backwards():
    q, k, v = (tensor.numpy() for tensor in qkv("cpu", torch.float32, 600, 600, dim=32))
    out = np.empty_like(q)[::-1, :, ::-1]
    assert attnc.attention(q, k, v, out=out) is out
    np.testing.assert_array_equal(out, attnc.attention(q, k, v))


def test_axes_may_interleave():
    q, k, v = qkv("cpu", torch.float32, 600, 600, dim=32)
    out = torch.zeros(10**5).as_strided((2, 1, 600, 32), (96, 1, 64, 1))
    assert not destination._overlaps_itself(out)
    assert torch.equal(attnc.attention(q[:, :1], k[:, :1], v[:, :1], out=out), attnc.attention(q, k, v)[:, :1])


def test_autograd_sees_the_write():
    q, k, v = qkv("cpu", torch.float32, 600, 600, dim=32)
    out, factor = torch.ones_like(q), torch.ones(1, requires_grad=True)
    loss = (out * factor).sum()
    attnc.attention(q, k, v, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(NotImplementedError, match="no backward pass"):
        attnc.attention(q.requires_grad_(), k, v, out=out)
    with torch.no_grad():
        assert attnc.attention(q, k, v, out=out) is out


def test_in_a_compiled_graph():
    q, k, v = qkv("cpu", torch.float32, 600, 600, dim=32)
    out = torch.empty_like(q)
    torch.compile(lambda: attnc.attention(q, k, v, out=out), backend="aot_eager", fullgraph=True)()
    assert torch.equal(out, attnc.attention(q, k, v))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda q: q.tolist(), "NumPy or torch"),
        (lambda q: np.broadcast_to(q, q.shape), "read-only"),
        (lambda q: torch.zeros(32).expand(q.shape), "own memory"),
        (lambda q: torch.zeros(10**5).as_strided(q.shape, (16, 8, 32, 1)), "own memory"),
        (lambda q: np.zeros(q.shape), "out: got type f64"),
        (lambda q: np.zeros_like(q[1:]), "out: got shape"),
    ],
)
def test_bad_arrays_are_refused(make, message):
    q, k, v = (tensor.numpy() for tensor in qkv("cpu", torch.float32, 600, 600, dim=32))
    with pytest.raises((TypeError, ValueError), match=message):
        attnc.attention(q, k, v, out=make(q))
