"""Where dropout's seed comes from, and that every pass uses the same one."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import attnc
from attnc._frontend.op_options import op_arguments
from attnc.reference import autograd as reference_autograd
from attnc.torch import ops
from support.dropout_reference import keep_mask
from support.numerics import TARGETS, assert_matches, qkv

P = 0.5
SIZES = 2, 2, 40, 50


def dropping(q, k, v, seed=None):
    return attnc.attention(q, k, v, dropout_p=P, seed=seed)


def compiled(function):
    torch.compiler.reset()  # Together, the tests would pass Dynamo's limit on recompilations.
    return torch.compile(function, fullgraph=True, backend="aot_eager")


WAYS = {"eager": lambda function: function, "compiled": compiled}
ways = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


@pytest.fixture
def inputs(device, dtype):
    return qkv(device, dtype, *SIZES[2:], dim=16)


def assert_dropped_by(seed, out, inputs):
    assert_matches(out, *inputs, dropout_p=P, kept=keep_mask(seed, P, *SIZES))


def next_seeds(device, count):
    """What the device's generator gives next. It is left as it was."""
    with torch.random.fork_rng([0] if device == "cuda" else []):
        return [int(torch.randint(2**62, (), device=device)) for _ in range(count)]


@ways
def test_each_call_takes_the_next_seed_of_its_device(device, inputs, way):
    function = way(dropping)
    for seed in next_seeds(device, 3):
        assert_dropped_by(seed, function(*inputs), inputs)


@ways
def test_a_given_seed_is_a_number_or_a_tensor(device, inputs, way):
    assert_dropped_by(2**64 - 3, way(dropping)(*inputs, 2**64 - 3), inputs)
    assert_dropped_by(-(2**40), way(dropping)(*inputs, torch.tensor(-(2**40), device=device)), inputs)


def test_a_description_may_take_its_seed_in_memory(device, inputs):
    kernel = attnc.compile_attention(attnc.Attention(16, inputs[0].dtype, dropout_p=P, seed=True), TARGETS[device])
    assert_dropped_by(7, kernel(*inputs, seed=torch.tensor(7, device=device)), inputs)


def test_the_op_takes_a_seed_on_the_host(inputs):
    """As programs that version 0.1 exported give it."""
    out, *_ = ops.attention_op(*inputs, *op_arguments({"seed": torch.tensor(9)}, dropout_p=P), False)
    assert_dropped_by(9, out, inputs)


def test_a_bad_seed_is_refused():
    inputs = qkv("cpu", torch.float32, *SIZES[2:], dim=16)
    with pytest.raises(TypeError, match="seed: got type f32, expected integers"):
        dropping(*inputs, torch.tensor(1.5))
    with pytest.raises(ValueError, match=r"seed: got shape \[2\]"):
        dropping(*inputs, torch.tensor([1, 2]))


def assert_gradient_of(seed, d_v, inputs):
    q, k, v = (it.detach().double().requires_grad_() for it in inputs)
    kept = torch.from_numpy(keep_mask(seed, P, *SIZES)).to(q.device)
    out, _ = reference_autograd.attention(q, k, v, dropout_p=P, kept=kept)
    [expected] = torch.autograd.grad(out.sum(), v)
    torch.testing.assert_close(d_v.double(), expected, rtol=0, atol=0.01)


@ways
@pytest.mark.parametrize("recomputes", [False, True])
def test_the_backward_pass_has_the_seed_of_the_forward_pass(device, inputs, way, recomputes):
    def checkpointed(q, k, v):
        return checkpoint(dropping, q, k, v, use_reentrant=False)

    function, v = way(checkpointed if recomputes else dropping), inputs[2].requires_grad_()
    # On a GPU, torch.compile gives what it recomputes a generator of its own, so the seeds cannot be foreseen.
    outs = [function(*inputs) for _ in range(2)]
    assert not torch.equal(*outs)
    for out in outs:
        # The output is linear in V, with the weights that dropout left.
        [d_v] = torch.autograd.grad(out.sum(), v)
        torch.testing.assert_close((d_v.double() * v).sum(2), out.double().sum(2), rtol=0, atol=0.05)


@pytest.mark.gpu
@ways
def test_each_replay_of_a_cuda_graph_draws_a_seed_for_both_passes(way):
    inputs = qkv("cuda", torch.float16, *SIZES[2:], dim=16)
    function, v = way(dropping), inputs[2].requires_grad_()

    def step():
        out = function(*inputs)
        return out.detach(), *torch.autograd.grad(out.sum(), v)

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        out, d_v = step()
    for _ in range(2):
        torch.manual_seed(5)
        for seed in next_seeds("cuda", 3):
            graph.replay()
            assert_dropped_by(seed, out, [it.detach() for it in inputs])
            assert_gradient_of(seed, d_v, inputs)
