"""attnc.torch: PyTorch's meaning, and the custom ops under torch.compile, torch.export and autocast."""

from functools import partial

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.attention.bias import causal_lower_right, causal_upper_left
from torch.nn.functional import scaled_dot_product_attention as their_sdpa
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts

import attnc
from attnc._frontend.op_options import op_arguments
from attnc.torch import scaled_dot_product_attention as our_sdpa
from support.torch_checks import assert_close, in_f64, tensors

GROUPED = (2, 4, 20, 32), (2, 2, 30, 32), (2, 2, 30, 32)


@pytest.mark.parametrize(
    ("q", "k", "v", "mask"),
    [
        ((), (), (), ()),
        ((3,), (3,), (3,), (3,)),
        ((2, 3), (1, 3), (3,), (2, 1)),
        ((2, 1), (2, 3), (2, 1), (3,)),
        ((2, 3, 2), (2, 1, 2), (3, 2), (2, 1, 2)),
        ((2, 3, 2), (2, 3, 2), (2, 3, 2), (1, 1, 2)),
    ],
)
def test_leading_axes_broadcast(device, dtype, q, k, v, mask):
    inputs = tensors(device, dtype, (*q, 20, 32), (*k, 30, 32), (*v, 30, 32), (*mask, 20, 30))
    assert_close(our_sdpa(*inputs, scale=0.3), in_f64(their_sdpa, *inputs, scale=0.3))


def test_is_causal_aligns_to_the_first_key_and_heads_group(device, dtype):
    inputs, options = tensors(device, dtype, *GROUPED), {"is_causal": True, "enable_gqa": True}
    assert_close(our_sdpa(*inputs, **options), in_f64(their_sdpa, *inputs, **options))
    with pytest.raises(ValueError, match="enable_gqa=True"):
        our_sdpa(*inputs)


@pytest.mark.parametrize(("bias", "diagonal"), [(causal_upper_left, 0), (causal_lower_right, 10)])
def test_a_causal_bias_counts_for_what_it_means_not_what_its_memory_holds(device, dtype, bias, diagonal):
    inputs, mask = tensors(device, dtype, *GROUPED), torch.ones(20, 30, dtype=torch.bool, device=device).tril(diagonal)
    assert_close(our_sdpa(*inputs, bias(20, 30), enable_gqa=True), in_f64(their_sdpa, *inputs, mask, enable_gqa=True))
    with pytest.raises(ValueError, match="a CausalBias of 20 by 31"):
        our_sdpa(*inputs, bias(20, 31), enable_gqa=True)
    with pytest.raises(TypeError, match="mask: got a CausalBias"):
        attnc.attention(*inputs, mask=bias(20, 30))


def causal_grouped(q, k, v, sdpa=our_sdpa):
    return sdpa(q * 2, k, v, is_causal=True, enable_gqa=True).tanh()


def assert_same_gradients(function, inputs):
    out, expected = function(*inputs), in_f64(causal_grouped, *inputs, sdpa=their_sdpa)
    assert_close(out, expected)
    for pair in zip(*(torch.autograd.grad(it.sum(), inputs) for it in (out, expected)), strict=True):
        assert_close(*pair)


def test_compiles_into_one_graph_with_gradients_and_dynamic_sizes(device, dtype):
    compiled = torch.compile(causal_grouped, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_same_gradients(compiled, tensors(device, dtype, *GROUPED, grad=True))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same_gradients(compiled, tensors(device, dtype, (2, 4, 25, 32), *[(2, 2, 41, 32)] * 2, grad=True))


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


@pytest.mark.parametrize("strict", [False, True])
def test_exports_as_one_op_that_still_trains(device, dtype, strict):
    program = torch.export.export(Function(causal_grouped), tuple(tensors(device, dtype, *GROUPED)), strict=strict)
    assert [node.target for node in program.graph.nodes].count(torch.ops.attnc.attention.default) == 1
    assert_same_gradients(program.module(), tensors(device, dtype, *GROUPED, grad=True))


@pytest.mark.parametrize("strict", [False, True])
def test_a_score_mod_exports(device, dtype, strict):
    def biased(q, k, v, slopes):
        return attnc.attention(q, k, v, score_mod=lambda score, b, h, q_idx, kv_idx: score + slopes[h] * kv_idx)

    example, inputs = ((*tensors(device, dtype, *GROUPED), torch.rand(4, device=device) / 9) for _ in range(2))
    bias = inputs[3][:, None, None] * torch.arange(30, device=device)
    expected = in_f64(their_sdpa, *inputs[:3], bias, enable_gqa=True)
    assert_close(torch.export.export(Function(biased), example, strict=strict).module()(*inputs), expected)


def test_packed_calls_and_merge_compile(device, dtype):
    def halves(q, k, v, offsets):
        parts = [attnc.varlen_attention(q, k[it::2], v[it::2], offsets, offsets // 2, return_lse=True) for it in (0, 1)]
        return attnc.merge(*zip(*parts, strict=True))[0]

    inputs = tensors(device, dtype, *[(40, 2, 32)] * 3)
    out = torch.compile(halves, fullgraph=True, backend="aot_eager")(*inputs, torch.tensor([0, 40], device=device))
    assert_close(out, in_f64(their_sdpa, *(it.transpose(0, 1) for it in inputs)).transpose(0, 1))


def test_each_run_of_a_graph_drops_other_weights(device, dtype):
    inputs = tensors(device, dtype, *GROUPED)
    compiled = torch.compile(lambda: our_sdpa(*inputs, None, 0.5, enable_gqa=True), fullgraph=True, backend="aot_eager")
    assert not torch.equal(compiled(), compiled())


@pytest.mark.parametrize("compiles", [False, True])
def test_autocast(device, compiles):
    inputs = tensors(device, torch.float32, *GROUPED)
    function = torch.compile(causal_grouped, fullgraph=True, backend="aot_eager") if compiles else causal_grouped
    with torch.autocast(device, torch.bfloat16):
        out = function(*inputs)
    assert out.dtype == torch.bfloat16
    assert_close(out, in_f64(causal_grouped, *inputs, sdpa=their_sdpa))


@pytest.mark.parametrize("trains", [False, True])
def test_opcheck(device, dtype, trains):
    *inputs, sinks = tensors(device, dtype, *GROUPED, (4,), grad=trains)
    options = (
        op_arguments({"sinks": sinks}, causal=True, return_lse=True) if trains else op_arguments({}, causal="top_left")
    )
    results = torch.library.opcheck(torch.ops.attnc.attention.default, (*inputs, *options, trains))
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.gpu
def test_a_cuda_graph_replays_the_op():
    inputs = tensors("cuda", torch.float16, *GROUPED)
    compiled = torch.compile(causal_grouped, fullgraph=True, backend="aot_eager")
    compiled(*inputs)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = compiled(*inputs)
    inputs[0].normal_()
    graph.replay()
    assert_close(out, in_f64(causal_grouped, *inputs, sdpa=their_sdpa))


RECORDERS = {
    "make_fx": lambda function, inputs: make_fx(function)(*inputs),
    "pre_dispatch": lambda function, inputs: make_fx(function, pre_dispatch=True)(*inputs),
    "jit": lambda function, inputs: torch.jit.trace(function, tuple(inputs)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("record", RECORDERS.values(), ids=RECORDERS)
def test_other_recorders_see_the_op_or_are_refused(record):
    first, second = (tensors("cpu", torch.float32, *GROUPED) for _ in range(2))
    graph = record(lambda q, k, v: attnc.attention(q, k, v, causal="top_left"), first)
    assert_close(graph(*second), in_f64(their_sdpa, *second, is_causal=True, enable_gqa=True))

    kernel = attnc.compile_attention(attnc.Attention(32, group_size=2), "cpu")
    for function in (lambda q, k, v: kernel(q, k, v), lambda q, k, v: attnc.attention_vjp(q, k, v)[0]):
        with pytest.raises(NotImplementedError, match="torch cannot record"):
            record(function, first)


def test_selective_checkpointing_may_keep_every_result():
    contexts = partial(create_selective_checkpoint_contexts, lambda *_, **__: CheckpointPolicy.MUST_SAVE)
    function = partial(checkpoint, causal_grouped, use_reentrant=False, context_fn=contexts)
    assert_same_gradients(function, tensors("cpu", torch.float32, *GROUPED, grad=True))
