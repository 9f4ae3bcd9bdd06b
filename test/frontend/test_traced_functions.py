"""Activations, rows of captured arrays, JAX's spelling, and what users add to torch."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import attnc
from attnc._frontend.dynamo_tracing import trace_function
from attnc._frontend.tracing import trace
from attnc._frontend.tracing.evaluate import evaluate

ROWS, COLUMNS = np.ogrid[:12, :12]
POINTS = torch.tensor([-100, -6, -3, -1.3, -1, -0.5, -0.1, 0, 0.1, 0.5, 1, 2.2, 3, 6, 7, 100])
"""They include every kink."""


def evaluated(role, function, *scores):
    graph, captures = trace(role, function)
    return evaluate(graph, list(map(np.asarray, captures)), *scores, 0, 0, ROWS, COLUMNS)


def assert_same_values_and_slopes(functions, device, dtype):
    """With one key, each query's LSE is its score."""
    table = POINTS.to(device).repeat(len(functions), 1).requires_grad_()

    def score_mod(score, b, h, i, j):
        return score + sum(torch.where(h == head, function(table[h, i]), 0) for head, function in enumerate(functions))

    q = torch.zeros(1, *table.shape, 16, device=device, dtype=dtype)
    options = {"return_lse": True, "schedule": attnc.Schedule(block_n=16)}
    got = attnc.attention(q, q[:, :, :1], q[:, :, :1], score_mod=score_mod, **options)[1][0]
    expected = torch.stack([function(row) for function, row in zip(functions, table, strict=True)])
    torch.testing.assert_close(got, expected, rtol=1e-5, atol=1e-5)
    slopes = (torch.autograd.grad(result.sum(), table) for result in (got, expected))
    torch.testing.assert_close(*slopes, rtol=1e-3, atol=1e-3)


def test_activations(device, dtype):
    functions = [F.gelu, partial(F.gelu, approximate="tanh"), F.silu, F.mish, F.elu, F.selu, partial(F.celu, alpha=2)]
    functions += [F.relu6, F.hardtanh, F.hardsigmoid, F.hardswish, torch.nn.LeakyReLU(0.2), F.softsign, F.tanhshrink]
    functions += [F.softshrink, F.hardshrink, partial(F.softplus, beta=2, threshold=1), torch.nn.Threshold(1, -2)]
    functions += [torch.special.expit, torch.nn.Dropout().eval(), lambda x: torch.logaddexp(x, 1 - x)]
    assert_same_values_and_slopes(functions, device, dtype)


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, step):
        ctx.save_for_backward(x)
        return torch.floor(x / step) * step

    @staticmethod
    def backward(ctx, gradient):
        return torch.where(ctx.saved_tensors[0].abs() < 2, gradient, 0), None


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.view_as(x)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.factor = -0.5

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.factor


@torch.library.custom_op("attnc_tests::exp", mutates_args=())
def not_exp(x: torch.Tensor) -> torch.Tensor:
    return torch.sin(x) * 2


class WithOp(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return not_exp(x)

    @staticmethod
    def backward(ctx, gradient):
        return 2 * gradient * ctx.saved_tensors[0].cos()


class Clipped(Reversed):
    @staticmethod
    def backward(ctx, gradient):
        return gradient.clamp(-1, 1)


def test_an_autograd_function_keeps_its_own_backward(device, dtype):
    functions = [lambda x: StraightThrough.apply(x, 0.5), Reversed.apply, WithOp.apply]
    assert_same_values_and_slopes(functions, device, dtype)


def test_a_backward_is_seen_even_if_the_forward_pass_does_nothing():
    graphs = {trace("score_mod", lambda score, *_: Reversed.apply(score)).graph for _ in range(5)}
    assert len(graphs) == 1 and len(graphs.pop().nodes) > 6


@pytest.mark.parametrize(("function", "problem"), [(Clipped.apply, "must be linear"), (not_exp, "gradient of attnc")])
def test_a_gradient_that_cannot_be_traced_is_refused(function, problem):
    with pytest.raises(attnc.TraceError, match=problem):
        trace("score_mod", lambda score, *_: function(score))


@pytest.mark.parametrize("library", [np, torch])
@pytest.mark.parametrize(
    "term",
    [
        lambda xp, x, ids, i, j: xp.dot(x[0, i], x[1, j]),
        lambda xp, x, ids, i, j: x[0][i] @ x[1][3],
        lambda xp, x, ids, i, j: ((x[0, i] - x[1, j]) ** 2).sum(-1),
        lambda xp, x, ids, i, j: xp.mean(xp.exp(x[0, i] * j)[1:3]) + xp.prod(x[1, j]),
        lambda xp, x, ids, i, j: xp.amax(x[0, i] * x[1, j], -1) - xp.where(ids[i] > j, x[0, j], 0.5).min(),
        lambda xp, x, ids, i, j: (ids[i] == j[..., None]).any(-1),
        lambda xp, x, ids, i, j: xp.all(ids[i] != ids[j], axis=-1) + (ids[0] < j).sum(),
        lambda xp, x, ids, i, j: sum(first * second for first, second in zip(ids[i], ids[j], strict=True)),
        lambda xp, x, ids, i, j: x[0, ids[i], 2].sum(),
    ],
)
def test_rows(library, term):
    rng = np.random.default_rng(0)
    x, ids = library.asarray(rng.random((2, 12, 5), np.float32) / 4), library.asarray(rng.integers(0, 12, (12, 5)))
    got = evaluated("score_mod", lambda score, b, h, i, j: score + term(library, x, ids, i, j), 0)
    positions = list(map(library.asarray, range(12)))
    np.testing.assert_allclose(
        got + 0 * (ROWS + COLUMNS), [[term(library, x, ids, i, j) for j in positions] for i in positions], 1e-5, 1e-6
    )


def test_a_dot_product_and_its_gradients_in_the_kernel(device, dtype):
    q, k, v = torch.randn(3, 1, 2, 40, 16, device=device, dtype=dtype)
    left, right = extra = torch.randn(2, 40, 4, device=device).round().requires_grad_()
    chosen = torch.randint(5, (40, 3), device=device)

    def score_mod(score, b, h, i, j):
        return score + torch.dot(left[i], right[j]) / 4 + (left[i] + right[j]).amax(-1)

    got = attnc.attention(q, k, v, score_mod=score_mod, mask_mod=lambda b, h, i, j: (chosen[i] == j // 8).any(-1))
    scores = q.float() @ k.float().mT / 4 + left @ right.T / 4 + (left[:, None] + right).amax(-1)
    visible = (chosen[:, None] == torch.arange(40, device=device)[:, None] // 8).any(-1)
    expected = scores.masked_fill(~visible, -torch.inf).softmax(-1) @ v.float()
    tolerance = {"rtol": 0, "atol": 0.05 if device == "cuda" else 1e-4}
    torch.testing.assert_close(got.float(), expected, **tolerance)
    gradients = (torch.autograd.grad(out.sum(), extra, retain_graph=True) for out in (got, expected))
    torch.testing.assert_close(*gradients, **tolerance)


@pytest.mark.parametrize(
    ("term", "problem"),
    [
        (lambda i: torch.ones(4, 129)[i].sum(), "the limit is 128"),
        (lambda i: torch.ones(4, 3)[i] + 1, "used whole"),
        (lambda i: (torch.ones(4, 3)[i] + torch.ones(4, 2)[i]).sum(), "do not broadcast"),
        (lambda i: torch.ones(4, 3, 3)[i].sum(-1), "an index for each of its axes"),
        (lambda i: torch.ones(4, 3)[i].sum(1), "no axis 1"),
        (lambda i: torch.ones(4, 3)[i].max(-1), "amax"),
    ],
)
def test_what_rows_cannot_do(term, problem):
    with pytest.raises(attnc.TraceError, match=problem):
        trace("score_mod", lambda score, b, h, i, j: score + term(i))


def test_a_row_keeps_its_length_under_dynamo():
    def text_for(table):
        return trace_function("mask_mod", lambda b, h, i, j: (table[i] == j).any(-1)).text

    table = torch.ones(9, 5, dtype=torch.int32)
    assert torch.compile(text_for, fullgraph=True, backend="eager")(table) == text_for(table)


def test_jax():
    jax = pytest.importorskip("jax")
    jnp = jax.numpy
    scores = np.random.default_rng(0).standard_normal((12, 12), np.float32)
    with jax.default_device(jax.devices("cpu")[0]):
        table, ids = jnp.linspace(-1, 1, 36).reshape(12, 3), jnp.arange(12) // 5
        for score_mod in (
            lambda x, b, h, i, j: jnp.where(ids[i] == ids[j], 3 * jnp.tanh(x / 3), jnp.finfo(x.dtype).min),
            lambda x, b, h, i, j: jax.nn.gelu(x) + jax.nn.relu(x) * jax.nn.sigmoid(x) + jax.nn.softplus(x),
            lambda x, b, h, i, j: jax.nn.gelu(x, approximate=False) + jax.nn.silu(x) + jax.scipy.special.erf(x),
            lambda x, b, h, i, j: x - jnp.abs(i - j).astype(jnp.float32) * jnp.exp2(-ids[3]) + jnp.clip(i, 2, 7),
            lambda x, b, h, i, j: x + (jnp.maximum(i, j) * 1_000_000_007) % 11 + jax.lax.max(x, 0.5),
            lambda x, b, h, i, j: x + jnp.sum(table[i] * table[j], axis=-1) + jnp.max(table[j], axis=-1),
            lambda x, b, h, i, j: jnp.logical_and(i >= j, jnp.any(table[j] > 0, axis=-1)) * (1 / table[0, 0]) + x,
        ):
            expected = score_mod(jnp.asarray(scores), 0, 0, jnp.asarray(ROWS), jnp.asarray(COLUMNS))
            for _ in range(4):  # The last is remembered.
                np.testing.assert_allclose(evaluated("score_mod", score_mod, scores), expected, 1e-5, 1e-6)
        with pytest.raises(attnc.TraceError, match="dropout_p"):
            trace("mask_mod", lambda b, h, i, j: (i >= j) & jax.random.bernoulli(jax.random.key(0)))
