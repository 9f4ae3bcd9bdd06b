"""Gradients of chosen inputs. Tests share variants where they can, since each costs two compilations."""

import math

import pytest
import torch

import attnc
from attnc.reference import autograd as reference_autograd
from support.gradient_checks import check_gradients, gradients
from support.numerics import assert_rounds_to, ints, normal, packed, qkv

SIZES = {"dim": 16, "group": 2}
WINDOW = {"causal": True, "window": 50, "return_lse": True}


def ours(*arguments, incoming, entry=attnc.attention, **options):
    return gradients(entry, arguments, options, {}, incoming)


def windowed(device, dtype, q_len, kv_len, lengths):
    options = {"kv_lens": ints(device, lengths), "sinks": normal(device, torch.float32, 4), **WINDOW}
    return qkv(device, dtype, q_len, kv_len, **SIZES), options


@pytest.mark.parametrize("lengths", [(250, 250, [250, 250]), (130, 300, [77, 0]), (200, 70, [70, 1]), (100, 0, [0, 0])])
def test_grouped_heads_with_sinks_a_window_and_lengths(device, dtype, lengths):
    arguments, options = windowed(device, dtype, *lengths)
    check_gradients(*arguments, **options)


def test_stale_keys_get_zero_and_touch_nothing(device, dtype):
    (q, k, v), options = windowed(device, dtype, 100, 300, [290, 30])
    incoming = [torch.randn_like(q), normal(device, torch.float32, 2, 4, 100)]
    clean = ours(q, k, v, incoming=incoming, **options)
    for tensor in (k, v):
        tensor[0, :, :141] = tensor[0, :, 290:] = tensor[1, :, 30:] = torch.nan
    stale = ours(q, k, v, incoming=incoming, **options)
    assert all(torch.equal(stale[name], clean[name]) for name in clean)
    assert not stale["k"][k.isnan()].any() and not stale["v"][v.isnan()].any()


def test_the_gradient_of_a_sink(device, dtype):
    (q, k, v), options = windowed(device, dtype, 100, 100, [1, 0])
    options["sinks"].zero_()
    incoming = [torch.ones_like(q), torch.zeros(2, 4, 100, device=device)]
    found = ours(q * 0, k * 0, torch.ones_like(v), incoming=incoming, **options)
    # One query of each head sees one key, and two heads share that key.
    assert_rounds_to(found["out"][0, :, -1], 0.5)
    assert_rounds_to(found["v"][0, :, 0], 2 * 0.5)
    assert_rounds_to(found["sinks"], -4)


def test_half_precision_with_sinks_at_an_unaligned_length(device):
    arguments = qkv(device, torch.float16, 250, 250, batch=1, heads=1, dim=128)
    check_gradients(*arguments, sinks=normal(device, torch.float32, 1))


def test_wide_heads_take_a_grid_for_each_gradient(device):
    check_gradients(*qkv(device, torch.bfloat16, 100, 150, dim=576, v_dim=512, heads=1), causal="top_left", softcap=5.0)


PACK = {"entry": "varlen_attention", "dropout_p": 0.25, "seed": 7, "mask_mod": lambda b, h, i, j: j < 70 * (h + 1) + b}


def test_packed_sequences_with_dropout_and_a_mask_for_each_head(device, dtype):
    found = check_gradients(*packed(device, dtype, [0, 4, 150, 90, 3], [4, 4, 330, 0, 1], **SIZES), **PACK)
    assert not found["k"][:4].any() and not found["v"][:4].any()


def test_nan_stays_in_its_sequence(device, dtype):
    q, k, v, *offsets = packed(device, dtype, [70, 90, 40], [50, 100, 30], **SIZES)
    options, d_out = PACK | {"entry": attnc.varlen_attention}, torch.randn_like(q)
    clean = ours(q, k, v, *offsets, incoming=[d_out], **options)
    q[70:160] = d_out[70:160] = k[50:150] = v[50:150] = torch.nan
    found = ours(q, k, v, *offsets, incoming=[d_out], **options)
    for name, like in zip("qkv", (q, k, v), strict=True):
        assert torch.equal(found[name][~like.isnan()], clean[name][~like.isnan()])
    assert found["q"][70:160].isnan().all()


SPLIT = attnc.Schedule(max_splits=3, workers=4096)


def test_an_additive_mask_and_a_row_that_it_empties(device, dtype):
    mask = normal(device, torch.float32, 100, 600)
    mask[0] = mask[:, 5] = -torch.inf
    found = check_gradients(*qkv(device, dtype, 100, 600, **SIZES), mask=mask, schedule=SPLIT)
    assert not found["q"][:, :, 0].any() and not found["mask"][0].any() and not found["v"][:, :, 5].any()


@pytest.mark.parametrize("huge", [torch.finfo(torch.float32).min, -1e9])
def test_a_huge_mask_gives_both_passes_the_same_weights(device, dtype, huge):
    q, k, v = qkv(device, dtype, 100, 600, **SIZES)
    mask, d_out = torch.zeros(100, 600, device=device), torch.zeros_like(q)
    mask[70], d_out[:, :, 70] = huge, 300
    found = ours(q, k, v, mask=mask, schedule=SPLIT, incoming=[d_out])
    # The scores vanish in the sum, which leaves each key 1 / 600 of the row's weight, in each of two heads.
    torch.testing.assert_close(found["v"], torch.ones_like(v))
    assert all(it.isfinite().all() for it in found.values())


def test_huge_scores_in_some_rows(device, dtype):
    (q, k, v), options = windowed(device, dtype, 170, 190, [190, 190])
    q[..., 0], k[..., 0] = 0, 200
    q[:, :, 1:100:3, 0] = 200
    check_gradients(q, k, v, **options)


@pytest.mark.parametrize("row", [0, 511, 512, 1099])
def test_huge_scores_in_one_row_of_a_long_sequence(device, dtype, row):
    """So many queries see each key that Hopper takes `addends`."""
    q, k, v = qkv(device, dtype, 1100, 140, batch=1, heads=1, dim=16)
    q[..., 0], k[..., 0] = 0, 200
    q[:, :, row, 0] = 200
    check_gradients(q, k, v)


@pytest.mark.parametrize("sizes", [(0, 5, 2), (5, 0, 2), (5, 5, 0), (1, 1, 1)])
def test_empty_and_tiny_sizes(device, dtype, sizes):
    check_gradients(*qkv(device, dtype, *sizes[:2], batch=sizes[2], dim=16))


def test_a_boolean_mask_with_the_walks_over_queries_split(device, dtype):
    mask = (torch.arange(700)[:, None] // 300 == torch.arange(300) // 130).to(device)
    schedule = attnc.Schedule(dkv=attnc.Schedule(max_splits=3, workers=4096))
    arguments = qkv(device, dtype, 700, 300, heads=1, dim=16, v_dim=24, group=4)
    check_gradients(*arguments, mask=mask, kv_lens=ints(device, [300, 233]), schedule=schedule)


def test_tokens_outside_every_sequence_get_zeros(device, dtype):
    q, k, v, *_ = packed(device, dtype, [200], [190], **SIZES)
    offsets, options = (
        (ints(device, [10, 80, 160]), ints(device, [70, 100, 120])),
        PACK | {"entry": attnc.varlen_attention},
    )
    found = ours(q, k, v, *offsets, incoming=[torch.randn_like(q)], **options)
    for name, (start, end) in {"q": (10, 160), "k": (70, 120), "v": (70, 120)}.items():
        assert found[name][start:end].any() and not found[name][:start].any() and not found[name][end:].any()


def test_the_other_layout_and_scales(device):
    q, k, v = (it.transpose(1, 2).contiguous() for it in qkv(device, torch.float32, 70, 90, dim=16))
    incoming, scales = (
        [torch.randn_like(q)],
        {"q_scale": torch.rand(2, 2).to(device), "k_scale": torch.rand(2).to(device)},
    )

    def reference(q, k, v, q_scale, k_scale):
        q, k, v = (it.transpose(1, 2) for it in (q * q_scale[:, None, :, None], k * k_scale[:, None], 3 * v))
        return reference_autograd.attention(q, k, v)[0].transpose(1, 2)

    found = ours(q, k, v, incoming=incoming, layout="bshd", v_scale=3.0, **scales)
    exact = gradients(reference, (q, k, v), scales, {}, incoming, torch.float64)
    torch.testing.assert_close(found, exact, rtol=1e-4, atol=1e-4, check_dtype=False)


def test_slopes_in_half_precision_over_long_distances(device):
    """The distances magnify any error that a row's dS share. The first row sees no key."""
    q, k, v = qkv(device, torch.bfloat16, 3, 3000, dim=16)
    mask = (torch.arange(3000) < 40 * torch.arange(3)[:, None]).to(device)
    slopes, incoming = torch.zeros(2, 2, device=device), [torch.randn_like(q), normal(device, torch.float32, 2, 2, 3)]
    inputs = (q, k, v + 4), {"alibi_slopes": slopes, "mask": mask}
    exact = gradients(reference_autograd.attention, *inputs, {}, incoming, torch.float64)["alibi_slopes"]
    found = ours(*inputs[0], incoming=incoming, return_lse=True, **inputs[1])["alibi_slopes"]
    torch.testing.assert_close(found.double(), exact, rtol=1e-3, atol=1)


def everything(table, gain):
    def score_mod(score, b, h, i, j):
        x, size = score * gain[h] + table[h, (i - j).clamp(-9, 9)], score.abs() + 1
        smooth = x.tanh() + x.erf() + x.sin() * x.cos() + (x * 40).sigmoid() * 0.1 + (-size).exp() + (-size).expm1()
        roots = size.log() + size.log2() + size.log1p() + size.sqrt() + size.rsqrt() + size ** gain[0] + 2 ** (-size)
        bends = (
            torch.maximum(x, score * 0.5) - torch.minimum(x, gain[1]) + torch.where(j % 2 == 0, x / size, x * x * 0.1)
        )
        return 0.3 * (smooth + roots + bends) + 0.5 * score.detach()

    return score_mod


def test_score_code_and_what_it_reads(device):
    captured = {"table": normal(device, torch.float32, 4, 19), "gain": torch.rand(4).to(device)}
    options = {"score_mod": everything, "alibi_slopes": torch.rand(4).to(device) / 16, "causal": True}
    arguments = qkv(device, torch.float32, 150, 150, **SIZES)
    check_gradients(*arguments, captured=captured, **options)

    incoming = [torch.randn_like(arguments[0])]
    first, *others = (gradients(attnc.attention, arguments, options, captured, incoming) for _ in range(4))
    assert all(torch.equal(first[name], other[name]) for other in others for name in first)
    incoming[0][0, 0, 0, 0] = math.inf
    table = gradients(attnc.attention, arguments, options, captured, incoming)["table"]
    assert table.isnan().any(1).tolist() == [1, 0, 0, 0]


def test_no_grad_in_score_code_stops_a_gradient(device):
    def with_gain(gain):
        def score_mod(score, b, h, i, j):
            with torch.no_grad():
                constant = (score * gain[h]).tanh() ** 2
            return score * gain[h] + constant

        return score_mod

    captured = {"gain": torch.rand(2).to(device)}
    check_gradients(*qkv(device, torch.float32, 40, 50, dim=16), score_mod=with_gain, captured=captured)


def test_a_slopes_gradient_survives_distances_that_cancel(device):
    """Most queries lie far from every key, so each row's dS meets a large and nearly constant factor."""
    slopes = torch.tensor([0.05, 0.01], device=device)
    check_gradients(*qkv(device, torch.bfloat16, 700, 5, heads=2, dim=32), alibi_slopes=slopes, return_lse=True)
