"""A function means what it means in Python: its types, its gradients, its arrays and its numbers."""

import os
import random
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import attnc
from attnc._frontend.tracing import trace, trace_mask_mod, trace_score_mod
from attnc._frontend.tracing.evaluate import evaluate
from support.numerics import assert_matches, qkv

TIMES = 1.7e9 + np.arange(64) * 0.37
SLOPES = np.array([0.5, 0.25], np.float32)
ROWS, COLUMNS = np.ogrid[:64, :64]


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_float64_survives_meeting_the_score(device, dtype, library):
    q, k, v = qkv(device, dtype, 64, 64)
    times = TIMES if library == "numpy" else torch.tensor(TIMES, device=device)
    got = attnc.attention(q, k, v, score_mod=lambda score, b, h, i, j: score + times[j] - times[i])
    assert_matches(got, q, k, v, mask=TIMES[COLUMNS] - TIMES[ROWS])


def test_float64_survives_terms_that_cancel_or_outgrow_f32(device, dtype):
    def score_mod(score, b, h, i, j):
        return (score * TIMES[j] - score * TIMES[0]) / 20 + (j < 9) * np.exp(j * 5.0) * 1e-17

    q, k, v = qkv(device, dtype, 64, 64)
    got = attnc.attention(q, k, v, score_mod=score_mod)
    keys = k.double().cpu() * torch.tensor((TIMES - TIMES[0]) / 20)[:, None]
    bias = torch.tensor(score_mod(0, 0, 0, ROWS, COLUMNS))
    expected = F.scaled_dot_product_attention(q.double().cpu(), keys, v.double().cpu(), bias, enable_gqa=True)
    torch.testing.assert_close(got.double().cpu(), expected, rtol=0, atol=0.03 if device == "cuda" else 1e-4)


def test_float64_functions_have_float64s_digits(device, dtype):
    functions = [torch.exp, torch.log, torch.tanh, torch.sin, torch.cos, torch.tan, torch.atan, torch.erf]
    functions += [lambda x: x**1.7, lambda x: torch.fmod(x * 2**30, 0.37)]
    x = torch.linspace(0.1, 7, 64, dtype=torch.float64, device=device)
    expected = torch.stack([function(x) for function in functions])

    def score_mod(score, b, h, i, j):
        value = sum(torch.where(h == head, function(x[i]), 0) for head, function in enumerate(functions))
        return (value / expected[h, i] - 1) * 1e9

    q = torch.zeros(1, len(functions), 64, 16, device=device, dtype=dtype)
    options = {"return_lse": True, "schedule": attnc.Schedule(block_n=16)}
    _, errors = attnc.attention(q, q[:, :, :1], q[:, :, :1], score_mod=score_mod, **options)
    assert errors.abs().max() < 0.01


def test_what_does_not_follow_from_the_score_is_rounded_as_written(device, dtype):
    def score_mod(score, b, h, i, j):
        return score + torch.floor((i + j) * 0.1 - (2 * j) * 0.1)

    q, k, v = qkv(device, dtype, 64, 64)
    bias = score_mod(0, 0, 0, torch.tensor(ROWS), torch.tensor(COLUMNS))
    assert_matches(attnc.attention(q, k, v, score_mod=score_mod), q, k, v, mask=bias)


@pytest.mark.parametrize("xp", [np, torch])
def test_whole_powers_and_logarithms_are_not_floored_to_one_less(xp):
    functions = [lambda n: 10.0 ** (n % 4), lambda n: xp.exp2(n % 12), lambda n: (n * n * 1.0) ** 1.5]
    functions += [lambda n: xp.log10(n * n * n * 1000), lambda n: -xp.log2(n << 25)]

    def score_mod(score, b, h, i, j):
        return sum(xp.where(h == head, xp.floor(function(i + 1)), 0) for head, function in enumerate(functions))

    q = torch.zeros(1, len(functions), 16, 16)
    _, got = attnc.attention(q, q[:, :, :1], q[:, :, :1], score_mod=score_mod, return_lse=True)
    expected = [np.floor(np.round(np.asarray(function(xp.arange(1, 17)), float), 4)) for function in functions]
    np.testing.assert_allclose(got[0], expected, atol=0.1)


def test_a_function_of_no_library_goes_by_that_of_the_arrays():
    def mask_mod(b, h, i, j):
        return i * 0.7 >= j

    rows, columns = np.ogrid[:200, :200]
    masks = []
    for library in (np, torch):
        masks.append(evaluate(*trace("mask_mod", mask_mod, library.zeros(1)), 0, 0, rows, columns))
        assert (masks[-1] == np.asarray(mask_mod(0, 0, library.asarray(rows), library.asarray(columns)))).all()
    assert (masks[0] != masks[1]).any()


@pytest.mark.parametrize(
    ("score_mod", "is_wide"),
    [
        (lambda score, b, h, i, j: score - SLOPES[h] * np.abs(i - j), False),
        (lambda score, b, h, i, j: score + np.exp2(-(h + 1) * 8.0 / 12) * (j - i), False),
        (lambda score, b, h, i, j: 30 * np.tanh(score / np.sqrt(900)) - 0.1 * np.log1p(abs(i - j)), False),
        (lambda score, b, h, i, j: np.where(i > j, score + TIMES[j], -np.inf), False),
        (lambda score, b, h, i, j: score + i * 0.1 - j * 0.1, True),
        (lambda score, b, h, i, j: score + np.floor(i * 0.7), True),
        (lambda score, b, h, i, j: score + i * 1e300 * 1e-300, True),
        (lambda score, b, h, i, j: score + 0.5 * np.exp(-np.abs(i - j) / 8), False),
        (lambda score, b, h, i, j: score + np.exp(j * -6.0) ** 0.01, True),
    ],
)
def test_float64_is_kept_only_where_it_shows(score_mod, is_wide):
    graph, _ = trace("score_mod", score_mod, TIMES)
    assert any(dtype == "float64" and name != "load" for name, dtype, *_ in graph.nodes) == is_wide


def test_gradients_at_ties_are_torchs(device, dtype):
    kinks = [torch.relu, torch.abs, torch.sign, F.softplus, F.logsigmoid, lambda x: x.maximum(x * 0)]
    kinks += [
        lambda x: x.clamp(min=0),
        lambda x: x.clamp(-1, 0),
        lambda x: x.clamp_min(x * 0),
        lambda x: x.clamp_max(0),
    ]
    q, k, v = (torch.randn(1, len(kinks), 32, 16, device=device, dtype=dtype) for _ in range(3))
    table = torch.zeros(len(kinks), 32, device=device, requires_grad=True)

    def score_mod(score, b, h, i, j):
        return score + sum(torch.where(h == head, kink(table[h, j]), 0) for head, kink in enumerate(kinks))

    [got] = torch.autograd.grad(attnc.attention(q, k, v, score_mod=score_mod).sum(), table)
    bias = torch.stack([kink(row) for kink, row in zip(kinks, table, strict=True)])[:, None]
    weights = (q.double() @ k.double().mT / 4 + bias).softmax(-1)
    [expected] = torch.autograd.grad((weights @ v.double()).sum(), table)
    torch.testing.assert_close(got, expected, rtol=0, atol=0.05 if device == "cuda" else 1e-4)


GENERATOR, TORCH_GENERATOR, PYTHON_GENERATOR = np.random.default_rng(0), torch.Generator(), random.Random(0)
LOCK = threading.Lock()


def imports_its_generator():
    from random import gauss

    return gauss()


def draws_in_a_block():
    with LOCK:
        return torch.rand(())


@pytest.mark.parametrize(
    "draw",
    [
        lambda i: torch.rand(()),
        lambda i: draws_in_a_block(),
        lambda i: torch.randn(64, generator=TORCH_GENERATOR)[i],
        lambda i: torch.empty(()).uniform_().item(),
        lambda i: torch.rand_like(i),
        lambda i: F.dropout(i * 1.0, 0.5),
        lambda i: F.dropout(torch.ones(64))[i],
        lambda i: torch.distributions.Normal(0.0, 1.0).sample(),
        lambda i: np.random.rand(),
        lambda i: np.random.RandomState().normal(size=64)[i],
        lambda i: GENERATOR.random(),
        lambda i: np.random.default_rng().random(),
        lambda i: random.random(),
        lambda i: PYTHON_GENERATOR.randint(0, 1),
        lambda i: imports_its_generator(),
        lambda i: os.urandom(1)[0],
    ],
)
def test_a_random_draw_is_refused(draw):
    for _ in range(2):
        with pytest.raises(attnc.TraceError, match="dropout_p"):
            trace_mask_mod(lambda b, h, i, j: (i >= j) & (draw(i) > 0.5))


def test_a_draw_that_starts_later_is_refused():
    def score_mod(score, b, h, i, j):
        return score + (random.random() if is_training else 0.0)

    is_training = False
    trace_score_mod(score_mod)
    is_training = True
    with pytest.raises(attnc.TraceError, match="dropout_p"):
        trace_score_mod(score_mod)


def test_jax_arrays_are_captured():
    jnp = pytest.importorskip("jax.numpy")
    q, k, v = qkv("cpu", torch.float32, 64, 64)
    ids = np.arange(64) // 20
    cpu = pytest.importorskip("jax").devices("cpu")[0]
    document, limits = jnp.asarray(ids, device=cpu), jnp.asarray([[9, 30]], device=cpu)

    def mask_mod(b, h, i, j):
        return (document[i] == document[j]) & (i - j < limits[0, 0]) | (j == limits[0][1])

    expected = (ids[ROWS] == ids[COLUMNS]) & (ROWS - COLUMNS < 9) | (COLUMNS == 30)
    assert_matches(attnc.attention(q, k, v, mask_mod=mask_mod), q, k, v, mask=expected)


def test_a_number_that_changes_becomes_an_argument(device, dtype):
    q, k, v = qkv(device, dtype, 64, 200)
    rows, columns = np.ogrid[:64, :200]
    misses = []
    for step in (1, 2, 3, 40, 0, -5, 1):

        def score_mod(score, b, h, i, j, step=step):
            return score / (1 + step / 50) + (i - j) * 0.01

        def mask_mod(b, h, i, j, step=step):
            return (i + step >= j) & (i - j < 40) | (j % (step + 6) == 0)

        got = attnc.attention(q, k, v, score_mod=score_mod, mask_mod=mask_mod)
        assert_matches(got, q, k, v, score_mod=score_mod, mask=mask_mod(0, 0, rows, columns))
        misses.append(attnc.cache_info())
    assert misses[1:] == [misses[1]] * 6


def test_the_backward_pass_gets_the_forward_passs_numbers(device, dtype):
    q, k, v = (tensor.requires_grad_() for tensor in qkv(device, dtype, 32, 32))
    outs = []
    for factor in (1.0, 0.5, 0.25):
        outs.append(attnc.attention(q, k, v, scale=0.25, score_mod=lambda score, *_: score * factor))  # noqa: B023
    [got] = torch.autograd.grad(outs[1].sum(), q)
    [expected] = torch.autograd.grad(((q.double() @ k.double().mT / 8).softmax(-1) @ v.double()).sum(), q)
    torch.testing.assert_close(got, expected, rtol=0, atol=0.02 if device == "cuda" else 1e-5)


def test_a_number_is_passed_in_32_bits_until_it_outgrows_them():
    def types_for(offset):
        graph, numbers = trace("mask_mod", lambda b, h, i, j: i + offset >= j, TIMES)
        assert evaluate(graph, numbers, 0, 0, 1, offset + 1) and not evaluate(graph, numbers, 0, 0, 1, offset + 2)
        return [type_ for type_, _ in graph.capture_types]

    assert [types_for(offset) for offset in (3, 4, -9, 2**40, 4, 3)] == [[], ["i32"], ["i32"], ["i64"], ["i64"], []]
