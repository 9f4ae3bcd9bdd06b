"""A random function gives the values that NumPy or torch gives when it runs it, and torch's gradients."""

import numpy as np
import pytest
import torch

import attnc
from attnc._frontend.tracing import trace
from attnc._frontend.tracing.evaluate import evaluate
from support.random_functions import LENGTH, arrays, function_of, random_source

ROWS, COLUMNS = np.ogrid[:LENGTH, :LENGTH]
Q, K = np.zeros((2, LENGTH, 16), np.float32)
Q[:, 0], K[:, 0] = np.arange(LENGTH) % 5 / 2 - 1, np.arange(LENGTH) % 3 - 1
PER_KERNEL = 6


def captured_by(library, device="cpu"):
    return {name: array if library is np else torch.tensor(array, device=device) for name, array in arrays().items()}


def run_by(library, source, captured, scores):
    rows, columns = (library.asarray(index) for index in (ROWS, COLUMNS))
    return function_of(source, library, captured)(scores, 0, 0, rows, columns)


def assert_close(got, expected, source, device="cpu"):
    """The terms of a sum may be larger than the sum. With f16 inputs, a GPU's tanh of a score has 11 bits."""
    got, expected = np.broadcast_arrays(np.asarray(got, float), np.asarray(expected, float))
    assert np.abs(got - expected).max() <= (4e-3 if device == "cuda" else 2e-5) * (1 + np.abs(expected).max()), source


@pytest.mark.parametrize("library", [np, torch])
def test_graphs(library):
    captured, scores = captured_by(library), library.asarray(Q @ K.T)
    for source in map(random_source, range(400)):
        graph, captures = trace("score_mod", function_of(source, library, captured), scores)
        on_host = [capture.numpy() if torch.is_tensor(capture) else capture for capture in captures]
        got = evaluate(graph, on_host, Q @ K.T, 0, 0, ROWS, COLUMNS)
        assert_close(got, run_by(library, source, captured, scores), source)


def one_for_each_head(sources, library, captured):
    functions = [function_of(source, library, captured) for source in sources]

    def score_mod(score, b, h, i, j):
        return sum(library.where(h == head, function(score, b, h, i, j), 0) for head, function in enumerate(functions))

    return score_mod


def modified_scores(q, k, score_mod, heads):
    """[heads, queries, keys]. Sequence b sees key b alone, so its LSE is that score."""
    q, k = (tensor.expand(LENGTH, heads, LENGTH, 16) for tensor in (q, k))
    own_key = torch.eye(LENGTH, dtype=torch.bool, device=q.device)[:, None, None]
    options = {"scale": 1.0, "mask": own_key, "return_lse": True, "schedule": attnc.Schedule(block_n=16)}
    return attnc.attention(q, k, k, score_mod=score_mod, **options)[1].permute(1, 2, 0)


def seeds(default, slow):
    return [*range(default), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(default, default + slow))]


@pytest.mark.parametrize("seed", seeds(1, 8))
def test_values_as_numpy(device, dtype, seed):
    sources = [random_source(f"numpy {seed} {head}") for head in range(PER_KERNEL)]
    q, k = (torch.tensor(array, device=device, dtype=dtype) for array in (Q, K))
    got = modified_scores(q, k, one_for_each_head(sources, np, arrays()), len(sources))
    for source, scores in zip(sources, got.cpu(), strict=True):
        assert_close(scores, run_by(np, source, arrays(), Q @ K.T), source, device)


@pytest.mark.parametrize("seed", seeds(1, 8))
def test_values_and_gradients_as_torch(device, dtype, seed):
    sources = [random_source(f"torch {seed} {head}") for head in range(PER_KERNEL)]
    incoming = torch.randn(len(sources), LENGTH, LENGTH)

    def leaves(device, dtype):
        captured = captured_by(torch, device)
        q, k = (torch.tensor(array, device=device, dtype=dtype, requires_grad=True) for array in (Q, K))
        return captured, (q, k, captured["weights"].requires_grad_())

    captured, ours = leaves(device, dtype)
    got = modified_scores(*ours[:2], one_for_each_head(sources, torch, captured), len(sources))
    captured, theirs = leaves("cpu", torch.float32)
    for head, source in enumerate(sources):
        expected = run_by(torch, source, captured, theirs[0] @ theirs[1].T).expand(LENGTH, LENGTH)
        assert_close(got[head].detach().cpu(), expected.detach(), source, device)
        gradients = [
            torch.autograd.grad(scores, inputs, incoming[head].to(scores), retain_graph=True, materialize_grads=True)
            for scores, inputs in ((got[head], ours), (expected, theirs))
        ]
        for found, right in zip(*gradients, strict=True):
            tolerance = 1e-2 if device == "cuda" else 1e-4
            assert (found.cpu() - right).abs().max() <= tolerance * (1 + right.abs().max()), source
