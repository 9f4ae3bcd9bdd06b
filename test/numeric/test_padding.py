"""`q_lens`: queries that are padded on the right."""

import numpy as np
import pytest
import torch

import attnc
from attnc.reference import autograd as reference
from support.emulator.device import Device
from support.gradient_checks import check_gradients
from support.numerics import TARGETS, assert_matches, check, ints, normal, packed, paged, qkv

WINDOW = {"window": (8, 8)}
AMBIGUOUS = "a window or ALiBi that is not causal needs q_lens"


def test_padding_changes_nothing_and_may_hold_anything(device, dtype):
    """Each sequence is compared with itself alone, so this does not rest on the reference's own idea of q_lens."""
    lengths = [100, 0, 130, 1]
    q, k, v = qkv(device, dtype, 130, 130, batch=4, group=3, dim=16)
    d_out = torch.randn_like(q)
    for tensor in (q, k, v, d_out):
        for sequence, length in enumerate(lengths):
            tensor[sequence, :, length:] = torch.nan
    sinks, slopes = normal(device, torch.float32, 6), torch.rand(6, device=device)
    options = {**WINDOW, "alibi_slopes": slopes, "sinks": sinks, "return_lse": True}
    lens = ints(device, lengths)
    (out, lse), backward = attnc.attention_vjp(q, k, v, q_lens=lens, kv_lens=lens, **options)
    gradients = backward(d_out, wrt=("q", "k", "v", "sinks"))

    *leaves, exact_sinks = [tensor.double().requires_grad_() for tensor in (q, k, v, sinks)]
    for sequence, length in enumerate(lengths):
        live = slice(sequence, sequence + 1), slice(None), slice(length)
        assert not out[sequence, :, length:].any()
        assert (lse[sequence, :, length:] - sinks[:, None]).abs().le(1e-6).all()
        if length:
            alone, _ = reference.attention(
                *(it[live] for it in leaves), **WINDOW, alibi_slopes=slopes, sinks=exact_sinks
            )
            assert_close(out[live], alone)
            alone.backward(d_out[live].double())
    for got, leaf in zip(gradients.values(), (*leaves, exact_sinks), strict=True):
        assert_close(got, leaf.grad)


def assert_close(got, expected):
    expected = expected.detach()
    tolerance = 2e-5 if got.device.type == "cpu" else 1e-2
    torch.testing.assert_close(got.double(), expected, rtol=0, atol=tolerance * max(float(expected.abs().max()), 1))


def test_gradients_of_masks_under_a_mask_mod(device, dtype):
    check_gradients(
        *qkv(device, dtype, 150, 200, batch=3, group=2, dim=16),
        q_lens=ints(device, [70, 150, 0]),
        kv_lens=ints(device, [200, 31, 90]),
        causal=True,
        mask=normal(device, torch.float32, 150, 200),
        mask_mod=lambda b, h, i, j: (i // 40 + j // 70) % 2 == 0,
        return_lse=True,
    )


def test_packed_sequences(device, dtype):
    arguments = packed(device, dtype, [70, 0, 130], [90, 20, 90], dim=16)
    lengths = {"q_lens": ints(device, [3, 0, 66]), "kv_lens": ints(device, [50, 20, 80])}
    check_gradients(*arguments, entry="varlen_attention", **lengths, **WINDOW)


def test_decoding_a_few_tokens_from_pages_with_split_keys(device, dtype):
    q, k, v = qkv(device, dtype, 4, 700, batch=3, group=4, dim=16)
    schedule = attnc.Schedule(max_splits=4, workers=4096)
    options = {"causal": True, "q_lens": ints(device, [1, 4, 0]), "return_lse": True, "schedule": schedule}
    check(q, *paged(k, v, [700, 333, 20], 16), entry="paged_attention", **options)


def test_through_a_graph_and_a_description(device, dtype):
    inputs = qkv(device, dtype, 40, 50, dim=16)
    options = {"q_lens": ints(device, [9, 40]), "causal": True}
    compiled = torch.compile(lambda *qkv: attnc.attention(*qkv, **options), fullgraph=True, backend="aot_eager")
    assert_matches(compiled(*inputs), *inputs, **options)
    kernel = attnc.compile_attention(attnc.Attention(16, dtype, causal=True, q_lens=True), TARGETS[device])
    assert_matches(kernel(*inputs, options["q_lens"]), *inputs, **options)


def test_ambiguous_padding_is_refused(tmp_path):
    q, k, v = qkv("cpu", torch.float32, 32, 32, dim=16)
    lengths = ints("cpu", [20, 32])
    attnc.compile_attention(attnc.Attention(16, **WINDOW, kv_lens=True), "cpu").save(tmp_path / "saved.vmfb")
    for call in (
        lambda: attnc.attention(q, k, v, kv_lens=lengths, **WINDOW),
        lambda: attnc.load(tmp_path / "saved.vmfb")(q, k, v, lengths),
        lambda: attnc.paged_attention(q, *paged(k, v, [20, 32], 16), alibi_slopes=np.ones(2, np.float32)),
    ):
        with pytest.raises(ValueError, match=AMBIGUOUS):
            call()
    check(q[:, :, :31], k, v, kv_lens=lengths, **WINDOW)


def test_a_length_beyond_the_queries_is_refused():
    with pytest.raises(ValueError, match=r"q_lens\[1\]: got 41, expected a length from 0 to 40"):
        attnc.attention(*qkv("cpu", torch.float32, 40, 50, dim=16), q_lens=ints("cpu", [9, 41]), causal=True)


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_on_an_emulated_gpu_with_a_seed_in_memory(monkeypatch, target):
    Device(monkeypatch, target)
    inputs = qkv("cpu", torch.float16, 70, 90, heads=1, group=2, dim=16)
    lengths = {"q_lens": ints("cpu", [33, 0]), "kv_lens": ints("cpu", [60, 90])}
    check_gradients(*inputs, **lengths, **WINDOW, dropout_p=0.5, seed=torch.tensor(3))
