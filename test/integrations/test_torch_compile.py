"""Functions and schedules under torch.compile."""

from functools import partial

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.utils.checkpoint import checkpoint

import attnc
from attnc._frontend import calls
from attnc._frontend.op_options import options_of
from support.torch_checks import assert_close, assert_same_gradients, by_definition, tensors

compile_whole = partial(torch.compile, fullgraph=True, backend="aot_eager")


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()


def biased_documents(q, k, v, slopes, documents, attention=attnc.attention):
    return attention(
        q,
        k,
        v,
        score_mod=lambda score, b, h, q_idx, kv_idx: score + slopes[h] * (kv_idx - q_idx),
        mask_mod=lambda b, h, q_idx, kv_idx: (documents[q_idx] == documents[kv_idx]) & (q_idx >= kv_idx),
    )


def inputs_of(device, dtype, length):
    slopes = (torch.rand(2, device=device) / 9).requires_grad_()
    documents = torch.randint(3, (length,), device=device).sort().values
    return *tensors(device, dtype, *[(3, 2, length, 32)] * 3, grad=True), slopes, documents


def test_functions_are_one_node_with_gradients_for_any_size_and_values(device, dtype):
    backend = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(biased_documents, fullgraph=True, dynamic=True, backend=backend)
    for length in (20, 45):
        reference = partial(biased_documents, attention=by_definition)
        with torch.compiler.set_stance("default" if length == 20 else "fail_on_recompile"):
            assert_same_gradients(compiled, reference, inputs_of(device, dtype, length))
    assert [node.target for node in backend.graphs[-1].graph.nodes].count(torch.ops.attnc.attention.default) == 1


def test_a_checkpointed_block_stays_in_the_graph(device, dtype):
    compiled = compile_whole(lambda *inputs: checkpoint(biased_documents, *inputs, use_reentrant=False))
    assert_same_gradients(compiled, partial(biased_documents, attention=by_definition), inputs_of(device, dtype, 20))


@pytest.mark.gpu
def test_cuda_graphs_replay_with_new_captured_values():
    compiled = torch.compile(biased_documents, fullgraph=True, backend="cudagraphs")
    for _ in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        reference = partial(biased_documents, attention=by_definition)
        assert_same_gradients(compiled, reference, inputs_of("cuda", torch.float16, 45))


def test_python_numbers_that_change_recompile_once(device, dtype):
    def decayed(q, times, now, reach, attention=attnc.attention):
        return attention(
            q,
            q,
            q,
            score_mod=lambda score, b, h, q_idx, kv_idx: score + (times[kv_idx] - now).abs(),
            mask_mod=lambda b, h, q_idx, kv_idx: ((q_idx - kv_idx).abs() <= reach) | (kv_idx == reach),
        )

    [q] = tensors(device, dtype, (1, 2, 20, 32))
    times = 1.7e9 + torch.rand(20, dtype=torch.float64, device=device)
    compiled = compile_whole(decayed)
    for step in range(4):
        numbers = 1.7e9 + step / 4, 3 + step
        with torch.compiler.set_stance("default" if step < 2 else "fail_on_recompile"):
            assert_close(compiled(q, times, *numbers), decayed(q, times, *numbers, by_definition))


def with_every_operator(score, b, h, q_idx, kv_idx):
    x = score + torch.tensor(1.0, device=score.device)
    x += 1 - h
    x -= q_idx / 2
    x *= 2 / (kv_idx + 1)
    x /= 2**h
    x **= 2
    y, z = 1.0, 2.0
    y -= x
    z /= h + 1
    n = 7 // (h + 1) + 7 % (h + 1) + (1 << h) + (8 >> h) + (1 & h) + (1 | h) + (1 ^ h) + 3 * -abs(b)
    n //= 2
    n %= 3
    n <<= 1
    seen = (3 < q_idx) | (4 >= kv_idx) | (5 == h) | ~(6 != b)  # noqa: SIM300
    seen &= q_idx > 1
    return torch.where(seen, y + z, score + n.to(score.dtype))


@pytest.mark.slow
def test_operators_mean_what_they_do_in_an_eager_call():
    [q] = tensors("cpu", torch.float32, (2, 2, 9, 32))
    call = partial(attnc.attention, q, q, q, score_mod=with_every_operator)
    assert_close(compile_whole(lambda: call())(), call())


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, score):
        return score

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


def with_no_grad(score, b, h, q_idx, kv_idx):
    with torch.no_grad():
        twice = 2 * score
    return twice - score


@pytest.mark.parametrize("score_mod", [with_no_grad, lambda score, *_: Reversed.apply(score)])
def test_what_a_function_says_of_its_gradient_is_kept(score_mod):
    compiled = compile_whole(lambda *inputs: attnc.attention(*inputs, score_mod=score_mod))
    inputs = tensors("cpu", torch.float32, *[(1, 2, 20, 32)] * 3, grad=True)
    assert_same_gradients(compiled, partial(by_definition, score_mod=score_mod), inputs)


@pytest.mark.slow
def test_a_short_axis_is_unrolled_at_its_true_size():
    def rotary_part(q, extra, attention=attnc.attention):
        return attention(q, q, q, score_mod=lambda score, b, h, i, j: score + torch.dot(extra[i], extra[j]))

    compiled = compile_whole(rotary_part, dynamic=True)
    q, extra = tensors("cpu", torch.float32, (1, 2, 20, 32), (20, 3))
    bias = extra @ extra.T
    assert_close(compiled(q, extra), by_definition(q, q, q, score_mod=lambda score, b, h, i, j: score + bias[i, j]))


@pytest.mark.slow
def test_a_function_that_dynamo_cannot_follow_breaks_the_graph():
    table = np.linspace(0, 1, 20, dtype=np.float32)
    [q] = tensors("cpu", torch.float32, (1, 2, 20, 32))
    compiled = torch.compile(
        lambda q: attnc.attention(q, q, q, score_mod=lambda score, b, h, i, j: score + np.exp(table[j])) + 1,
        backend="aot_eager",
    )
    assert_close(compiled(q), by_definition(q, q, q, lambda score, b, h, i, j: score + torch.tensor(table).exp()) + 1)


@pytest.mark.parametrize(
    ("mask_mod", "message"),
    [(lambda b, h, i, j: (i >= j) & (torch.rand(()) > 0.5), "dropout_p"), (lambda b, h, i, j: i > j or b > 0, "truth")],
)
def test_a_bad_function_gets_the_error_of_an_eager_call(mask_mod, message):
    [q] = tensors("cpu", torch.float32, (1, 2, 20, 32))
    with pytest.raises(attnc.TraceError, match=message):
        torch.compile(lambda q: attnc.attention(q, q, q, mask_mod=mask_mod), backend="eager")(q)


@pytest.mark.parametrize("is_made_inside", [False, True])
def test_a_schedule_reaches_the_kernel(monkeypatch, is_made_inside):
    def made():
        return attnc.Schedule(block_n=32, dq=attnc.Schedule(block_n=16))

    seen, schedule = [], made()
    monkeypatch.setitem(calls.DISPATCHERS, "dense", lambda values: seen.append(values) or values["q"].clone())
    compiled = compile_whole(lambda q: attnc.attention(q, q, q, schedule=made() if is_made_inside else schedule))
    compiled(torch.zeros(1, 2, 20, 32))
    assert [values["schedule"] for values in seen] == [schedule]


def test_the_op_takes_the_arguments_that_older_programs_hold():
    [q] = tensors("cpu", torch.float32, (1, 2, 20, 32))
    stored = [], "", None, None, "top_left", None, None, None, 0.0, "bhsd", "", "", False, False
    assert options_of(*stored)[1]["causal"] == "top_left"
    assert_close(
        torch.ops.attnc.attention(q, q, q, *stored)[0], by_definition(q, q, q, None, lambda b, h, i, j: i >= j)
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("error:Dynamo")
def test_compiled_autograd_after_an_eager_forward_pass(device, dtype):
    inputs = tensors(device, dtype, *[(1, 2, 20, 32)] * 3, grad=True)
    loss = attnc.attention(*inputs, causal=True).sum()
    expected = torch.autograd.grad(loss, inputs, retain_graph=True)
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager")):
        loss.backward()
    assert all(map(torch.equal, (tensor.grad for tensor in inputs), expected))
