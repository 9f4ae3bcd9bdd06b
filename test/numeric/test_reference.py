"""Everything else is judged by the reference, so it is judged by PyTorch."""

import numpy as np
import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from attnc import reference
from support.numerics import NUMPY_TYPES, assert_within, qkv, to_numpy

QUERIES, KEYS = 7, 11
BEHIND = torch.arange(QUERIES)[:, None] + (KEYS - QUERIES) - torch.arange(KEYS)
SLOPES = torch.tensor([0.5, 0.25, 0.125, 1.0], dtype=torch.float64)
LENGTHS = torch.tensor([9, 11])


@pytest.mark.parametrize(
    ("options", "torch_options"),
    [
        ({}, {}),
        ({"scale": -0.3}, {"scale": -0.3, "attn_mask": BEHIND < KEYS}),
        ({"causal": "top_left"}, {"is_causal": True}),
        ({"causal": True}, {"attn_mask": BEHIND >= 0}),
        ({"causal": True, "window": 3}, {"attn_mask": (BEHIND >= 0) & (BEHIND < 3)}),
        ({"window": (2, 1)}, {"attn_mask": (BEHIND >= -1) & (BEHIND <= 2)}),
        ({"alibi_slopes": SLOPES}, {"attn_mask": -SLOPES[:, None, None] * BEHIND.abs()}),
        ({"mask": BEHIND.double()}, {"attn_mask": BEHIND.double()}),
        ({"mask_mod": lambda b, h, i, j: i >= j}, {"is_causal": True}),
        ({"score_mod": lambda score, b, h, i, j: score + i - j}, {"attn_mask": BEHIND.double()}),
        ({"kv_lens": LENGTHS}, {"attn_mask": torch.arange(KEYS) < LENGTHS[:, None, None, None]}),
    ],
)
def test_agrees_with_sdpa(options, torch_options):
    q, k, v = qkv("cpu", torch.float64, QUERIES, KEYS, group=2)
    expected = scaled_dot_product_attention(q, k, v, enable_gqa=True, **torch_options)
    assert_within(reference.attention(q, k, v, **options).out, expected.numpy(), 1e-12)


def test_softcap_sinks_and_lse_agree_with_torch():
    q, k, v = qkv("cpu", torch.float64, QUERIES, KEYS, heads=4)
    logits = torch.cat([2 * torch.tanh(q @ k.mT / 8 / 2), SLOPES[:, None, None].expand(2, 4, QUERIES, 1)], dim=3)
    out, lse = reference.attention(q, k, v, softcap=2, sinks=SLOPES)
    assert_within(out, (logits.softmax(3)[..., :-1] @ v).numpy(), 1e-12)
    assert_within(lse, logits.logsumexp(3).numpy(), 1e-12)


def test_rows_are_those_of_the_whole():
    q, k, v = qkv("cpu", torch.float64, QUERIES, KEYS)
    options = {"causal": True, "mask": BEHIND.double()}
    whole = reference.attention(q, k, v, **options).out
    assert_within(reference.attention(q, k, v, rows=[5, 0], **options).out, whole[:, :, [5, 0]], 1e-12)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_stored_as_errs_as_much_as_plain_pytorch(dtype):
    q, k, v = qkv("cpu", dtype, 50, 70)
    arrays = [to_numpy(it) for it in (q, k, v)]
    exact, unfused = (reference.attention(*arrays, stored_as=it).out for it in (np.float64, NUMPY_TYPES[dtype]))
    plain = ((q @ k.mT / 8).softmax(3) @ v).double().numpy()
    assert np.abs(unfused - exact).max() == pytest.approx(np.abs(plain - exact).max(), rel=0.1)


@pytest.mark.parametrize(("got", "expected"), [(np.nan, np.nan), (np.nan, 0), (0, -np.inf), (1.1, 1)])
def test_a_wrong_value_never_passes(got, expected):
    with pytest.raises(AssertionError):
        assert_within(np.array([got]), np.array([expected]), 0.01)
