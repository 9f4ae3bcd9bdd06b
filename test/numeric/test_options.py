"""Each option alone. The LSE is checked too, since it shows an error that the output's rounding would hide."""

import numpy as np
import pytest
import torch

import attnc
from support.numerics import assert_matches, call, check, ints, normal, qkv

LENGTHS = [(150, 333), (197, 197), (260, 70), (17, 1)]


def sweep(device, dtype, options_for):
    """`options_for` takes the two lengths. There are 2 sequences, and 4 heads in groups of 2."""
    for q_len, kv_len in LENGTHS:
        check(*qkv(device, dtype, q_len, kv_len, group=2), **options_for(q_len, kv_len), return_lse=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"causal": True},
        {"causal": "top_left"},
        {"causal": True, "window": 1},
        {"causal": True, "window": 128},
        {"causal": "top_left", "window": 50},
        {"window": (70, 9)},
        {"window": (20, None)},
        {"softcap": 1.5},
        {"softcap": 50.0},
        {"dropout_p": 0.3, "seed": 2**40 + 7},
    ],
    ids=str,
)
def test_plain_options(device, dtype, options):
    sweep(device, dtype, lambda *_: options)


@pytest.mark.parametrize("band", [{}, {"causal": True, "window": 20}], ids=str)
def test_sinks(device, dtype, band):
    sweep(device, dtype, lambda *_: {"sinks": torch.tensor([0.0, 4.0, -torch.inf, 100.0], device=device), **band})


@pytest.mark.parametrize("causal", [False, True, "top_left"])
def test_alibi(device, dtype, causal):
    for shape in [(4,), (2, 4)]:
        slopes = torch.rand(shape).to(device) / 8
        sweep(device, dtype, lambda *_, slopes=slopes: {"alibi_slopes": slopes, "causal": causal})


def test_kv_lens(device, dtype):
    sweep(device, dtype, lambda _, kv_len: {"kv_lens": ints(device, [kv_len // 2, kv_len - 1])})


@pytest.mark.parametrize("shape", ["qk", "b11k", "bhqk", "hq1"])
def test_boolean_masks(device, dtype, shape):
    def options(q_len, kv_len):
        sizes = {"b": 2, "h": 4, "q": q_len, "k": kv_len, "1": 1}
        return {"mask": normal(device, dtype, *map(sizes.get, shape)) > 0}

    sweep(device, dtype, options)


@pytest.mark.parametrize("mask_type", [torch.float32, torch.bfloat16], ids=str)
def test_additive_masks(device, dtype, mask_type):
    def options(q_len, kv_len):
        bias = normal(device, mask_type, 4, q_len, kv_len)
        return {"mask": bias.masked_fill(bias < -1, -torch.inf)}

    sweep(device, dtype, options)


def test_numpy_spelled_functions(device, dtype):
    bias, prefix = np.linspace(-1, 1, 4 * 64, dtype=np.float32).reshape(4, 64), np.array([5, 140], np.int32)
    options = {
        "score_mod": lambda score, b, h, i, j: np.tanh(score) + bias[h, np.minimum(np.abs(i - j), 63)],
        "mask_mod": lambda b, h, i, j: (j <= i) | (j < prefix[b]),
    }
    for name, function in options.items():
        sweep(device, dtype, lambda *_, only={name: function}: only)


def flex_functions(bias, documents):
    def score_mod(score, b, h, i, j):
        return torch.where(i >= j, 2 * torch.tanh(score / 2), score + bias[h])

    def mask_mod(b, h, i, j):
        return (documents[b, i] == documents[b, j]) & (i >= j)

    return {"score_mod": score_mod, "mask_mod": mask_mod}


def test_torch_spelled_functions_see_new_captured_values(device, dtype):
    inputs = qkv(device, dtype, 333, 333, group=2)
    bias, documents = torch.zeros(4, device=device), torch.zeros(2, 333, dtype=torch.int64, device=device)
    functions = flex_functions(bias, documents)
    attnc.attention(*inputs, **functions)
    before = attnc.cache_info()
    for share_of_starts in (0.005, 0.1):
        bias.copy_(torch.randn(4))
        documents.copy_((torch.rand(2, 333) < share_of_starts).cumsum(1))
        on_arrays = {
            name: lambda *arrays, function=function: function(*map(torch.as_tensor, arrays)).numpy()
            for name, function in flex_functions(bias.cpu(), documents.cpu()).items()
        }
        assert_matches(attnc.attention(*inputs, **functions), *inputs, **on_arrays)
    assert attnc.cache_info() == before


def test_dropout_repeats_with_its_seed_only(device, dtype):
    inputs = qkv(device, dtype, 150, 333, group=2)
    first, same, other = (
        call(attnc.attention, *inputs, dropout_p=0.3, seed=seed, return_lse=True)[0] for seed in (1, 1, 2)
    )
    assert torch.equal(first, same) and not torch.equal(first, other)
