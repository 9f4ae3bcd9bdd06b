"""scaled_dot_product_attention wherever PyTorch's own works, `install`, and flex_attention."""

from functools import partial

import pytest
import torch
from torch._dynamo.backends.common import aot_autograd
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import AuxRequest, BlockMask, create_block_mask
from torch.nn.functional import scaled_dot_product_attention as their_sdpa
from torch.utils.flop_counter import FlopCounterMode

import attnc
from attnc.torch import flex_attention, install
from attnc.torch import scaled_dot_product_attention as our_sdpa
from support.emulator.device import Device
from support.torch_checks import assert_close, assert_same_gradients, by_definition, in_f64, tensors

SHAPE = 2, 4, 20, 32


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3), (2, 0, 1, 3), (1, 0, 2, 3)])
def test_the_output_has_the_strides_of_the_query(device, dtype, order):
    q, k, v = tensors(device, dtype, *[SHAPE] * 3)
    q = torch.empty_permuted(SHAPE, order, device=device, dtype=dtype).copy_(q)
    out = our_sdpa(q, k, v)
    assert out.stride() == q.stride()
    assert_close(out, in_f64(their_sdpa, q, k, v))
    on_meta = our_sdpa(*(tensor.to("meta") for tensor in (q, k, v)))
    assert on_meta.is_meta and (on_meta.shape, on_meta.stride(), on_meta.dtype) == (q.shape, q.stride(), dtype)


@pytest.mark.parametrize("way", ["eager", "compiled", "emulated"])
def test_transposed_inputs_get_gradients_that_lie_as_they_do(monkeypatch, way):
    if way == "emulated":
        Device(monkeypatch, "sm_90")
    dtype = torch.float16 if way == "emulated" else torch.float32
    shapes = (1, 20, 4, 32), (1, 30, 2, 32), (1, 30, 2, 64)
    inputs = [tensor.transpose(1, 2) for tensor in tensors("cpu", dtype, *shapes, grad=True)]
    ours, theirs = (partial(sdpa, is_causal=True, enable_gqa=True) for sdpa in (our_sdpa, their_sdpa))
    ours = torch.compile(ours, fullgraph=True, backend="aot_eager") if way == "compiled" else ours
    assert_same_gradients(ours, theirs, inputs)
    out = ours(*inputs)
    found = torch.autograd.grad(out.sum(), inputs)
    for got, expected in zip(found, torch.autograd.grad(in_f64(theirs, *inputs).sum(), inputs), strict=True):
        assert_close(got, expected)
    assert all(tensor.transpose(1, 2).is_contiguous() for tensor in (out, *found))


def test_transposed_inputs_take_the_kernels_of_bshd_and_one_node(device, dtype):
    *inputs, mask = tensors(device, dtype, *[(2, 20, 4, 32)] * 3, (4, 20, 20), grad=True)
    expected = attnc.attention(*inputs, mask=mask, layout="bshd")
    gradients = torch.autograd.grad(expected, (inputs[0], mask), expected.detach())
    counts = attnc.cache_info()
    transposed = [tensor.transpose(1, 2) for tensor in inputs]
    out = our_sdpa(*transposed, mask)
    assert [node for node, _ in out.grad_fn.next_functions[:3]] == [tensor.grad_fn for tensor in transposed]
    assert torch.equal(out.transpose(1, 2), expected)
    assert all(map(torch.equal, torch.autograd.grad(out, (inputs[0], mask), out.detach()), gradients))
    assert attnc.cache_info() == counts


def test_meta_tensors_give_shapes():
    q = torch.empty(SHAPE, device="meta")
    out, lse = attnc.attention(q, q, q[..., :8], mask_mod=lambda b, h, q_idx, kv_idx: q_idx > kv_idx, return_lse=True)
    merged, _ = attnc.merge([out, out], [lse, lse])
    assert merged.is_meta and (merged.shape, lse.shape) == ((*SHAPE[:3], 8), SHAPE[:3])


def loss(attend, q, k, v):
    return attend(q, k, v).square().sum()


@pytest.mark.parametrize(
    "transform",
    [
        lambda attend: torch.vmap(torch.func.grad(partial(loss, attend), argnums=(0, 1)), in_dims=(0, None, 0)),
        lambda attend: torch.func.grad(partial(loss, torch.vmap(attend, in_dims=(0, None, 0))), argnums=(0, 1)),
    ],
    ids=["vmap of grad", "grad of vmap"],
)
def test_torch_func(device, dtype, transform):
    inputs = tensors(device, dtype, (3, *SHAPE), SHAPE, (3, *SHAPE))
    for pair in zip(transform(our_sdpa)(*inputs), in_f64(transform(by_definition), *inputs), strict=True):
        assert_close(*pair)


@pytest.mark.slow
def test_under_vmap_a_function_sees_its_own_batch(device, dtype):
    def biased(attend, q, table):
        return attend(q, q, q, score_mod=lambda score, b, h, q_idx, kv_idx: score + table[b, kv_idx])

    q, tables = tensors(device, dtype, SHAPE, (3, 2, 20))
    out = torch.vmap(partial(biased, attnc.attention, q))(tables)
    assert_close(out, torch.stack([biased(by_definition, q, table) for table in tables]))
    assert torch.vmap(partial(biased, attnc.attention, q))(tables[:0]).shape == (0, *q.shape)


def test_a_second_derivative_is_refused():
    q, k, v = tensors("cpu", torch.float32, *[SHAPE] * 3)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        torch.func.grad(lambda q: torch.func.grad(partial(loss, our_sdpa))(q, k, v).sum())(q)


def test_jagged_tensors(device, dtype):
    offsets = [torch.tensor(ends, device=device) for ends in ([0, 5, 25], [0, 18, 30], [0, 18, 30])]
    offsets[2] = offsets[1]

    def jagged(*packed):
        q, k, v = map(torch.nested.nested_tensor_from_jagged, packed, offsets)
        with install() as installation:
            out = their_sdpa(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), is_causal=True).transpose(1, 2)
        assert installation.taken == 1
        return (out + q).values()

    def one_by_one(*packed):
        parts = [
            tokens.transpose(0, 1).split(ends.diff().tolist(), 1) for tokens, ends in zip(packed, offsets, strict=True)
        ]
        return torch.cat(list(map(partial(their_sdpa, is_causal=True), *parts)), 1).transpose(0, 1) + packed[0]

    assert_same_gradients(jagged, one_by_one, tensors(device, dtype, (25, 2, 32), (30, 2, 32), (30, 2, 32), grad=True))


@pytest.fixture
def mesh():
    """This process is the first of two ranks, and a collective would move no data."""
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    yield init_device_mesh("cpu", (2,))
    torch.distributed.destroy_process_group()


@pytest.mark.parametrize("axis", [0, 1])
def test_a_dtensor_stays_sharded(mesh, axis):
    local = tensors("cpu", torch.float32, *[SHAPE] * 3, (20, 20))
    placements = [Shard(axis)] * 3 + [Replicate()]
    inputs = [
        DTensor.from_local(part, mesh, [placement]).requires_grad_()
        for part, placement in zip(local, placements, strict=True)
    ]
    out = our_sdpa(*inputs)
    assert (out.shape, out.placements) == (inputs[0].shape, (Shard(axis),))
    assert_close(out.to_local(), in_f64(their_sdpa, *local))
    d_q, d_mask = torch.autograd.grad(out, (inputs[0], inputs[3]), out.detach())
    assert d_q.placements == (Shard(axis),) and d_mask.placements in [(Partial(),), (Replicate(),)]


def test_flops_are_counted():
    q, k, v = tensors("cpu", torch.float32, SHAPE, (2, 4, 30, 32), (2, 4, 30, 32), grad=True)
    with FlopCounterMode(display=False) as counter:
        our_sdpa(q, k, v).sum().backward()
    assert counter.get_total_flops() == 7 * 2 * q.numel() * 30


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_install_serves_a_module_that_knows_nothing_of_attnc(device, dtype, mode):
    layer = torch.nn.TransformerEncoderLayer(128, 4, 64, batch_first=True, device=device, dtype=dtype).eval()
    [x] = tensors(device, dtype, (2, 20, 128))
    with mode():
        with install() as installation:
            out = layer(x)
        assert_close(out, layer(x))
    assert (installation.taken, installation.left) == (1, {})
    assert torch.backends.mha.get_fastpath_enabled()


def test_install_trains_compiles_and_counts_what_it_leaves(device, dtype):
    inputs = tensors(device, dtype, *[SHAPE] * 3, grad=True)
    graphs = []
    backend = aot_autograd(fw_compiler=lambda graph, _: graphs.append(graph.code) or graph)
    with install() as installation:
        assert_same_gradients(their_sdpa, their_sdpa, inputs)
        with sdpa_kernel(SDPBackend.MATH):
            their_sdpa(*inputs)
        with pytest.raises(RuntimeError):
            their_sdpa(inputs[0], inputs[1][..., :8], inputs[2])
        assert installation.taken == 1 and list(installation.left.values()) == [1, 1]
        assert "f64" in next(iter(installation.left))
        out = torch.compile(lambda: their_sdpa(*inputs), fullgraph=True, backend=backend)()
    assert "attnc.attention" in graphs[0]
    assert_close(out, by_definition(*inputs))


def test_flex_attention_with_both_functions(device, dtype):
    documents = torch.arange(40, device=device) // 17

    def mask_mod(b, h, q_idx, kv_idx):
        return documents[q_idx] == documents[kv_idx]

    def score_mod(score, b, h, q_idx, kv_idx):
        return score - abs(q_idx - kv_idx) / (h + 4)

    block_mask = create_block_mask(mask_mod, None, None, 40, 40, device, BLOCK_SIZE=8)

    def flex(q, k, v):
        out, aux = flex_attention(q, k, v, score_mod, block_mask, enable_gqa=True, return_aux=AuxRequest(lse=True))
        return (out * aux.lse[..., None]).to(dtype)

    def reference(q, k, v):
        return torch.einsum("bhsd,bhs->bhsd", *by_definition(q, k, v, score_mod, mask_mod, return_lse=True))

    inputs = tensors(device, dtype, (2, 4, 40, 32), (1, 2, 40, 32), (1, 2, 40, 32), grad=True)
    assert_same_gradients(flex, reference, inputs)
    assert_same_gradients(torch.compile(flex, fullgraph=True, backend="aot_eager"), reference, inputs)


def test_arguments_that_only_attention_takes_are_pointed_there():
    q = torch.ones(SHAPE)
    with pytest.raises(TypeError, match=r"block_mask: got a value of type function, expected a BlockMask; attnc\.att"):
        flex_attention(q, q, q, block_mask=lambda b, h, q_idx, kv_idx: q_idx >= kv_idx)
    with pytest.raises(TypeError, match=r"query: got a value of type ndarray, expected a tensor; attnc\.attention"):
        our_sdpa(*[q.numpy()] * 3)


@pytest.mark.slow
def test_a_block_mask_of_chosen_blocks(device, dtype):
    counts, blocks = (torch.tensor(values, device=device)[None, None] for values in ([1, 1], [[1, 0], [0, 1]]))
    block_mask = BlockMask.from_kv_blocks(counts.int(), blocks.int(), BLOCK_SIZE=16)
    inputs = tensors(device, dtype, *[(1, 2, 32, 32)] * 3)
    expected = by_definition(*inputs, mask_mod=lambda b, h, q_idx, kv_idx: q_idx // 16 != kv_idx // 16)
    assert_close(flex_attention(*inputs, block_mask=block_mask), expected)
    with pytest.raises(ValueError, match="one for 32 queries and 32 keys"):
        flex_attention(inputs[0][:, :, :20], *inputs[1:], block_mask=block_mask)


@pytest.mark.parametrize("way", ["is_grads_batched", "vmap", "two vmaps"])
def test_gradients_may_come_in_a_batch(way):
    inputs = [torch.randn(1, 2, 5, 16, requires_grad=True) for _ in range(3)]
    incoming = torch.randn(3, 2, 1, 2, 5, 16)

    def gradients(out, incoming):
        backward = partial(torch.autograd.grad, out, inputs, retain_graph=True)
        if way == "two vmaps":
            return torch.vmap(torch.vmap(backward), in_dims=1)(incoming)
        return (
            backward(incoming[0], is_grads_batched=True)
            if way == "is_grads_batched"
            else torch.vmap(backward)(incoming[0])
        )

    q, k, v = (tensor.double() for tensor in inputs)
    expected = gradients((q @ k.mT / 4).softmax(-1) @ v, incoming.double())
    torch.testing.assert_close(gradients(attnc.torch.scaled_dot_product_attention(*inputs), incoming), expected)


def test_symbolic_tracing_sees_one_call():
    attend = attnc.torch.scaled_dot_product_attention
    traced = torch.fx.symbolic_trace(lambda q, k, v: attend(q, k, v, scale=0.5))
    inputs = torch.randn(3, 1, 2, 5, 16)
    assert [node.target for node in traced.graph.nodes if node.op == "call_function"] == [attend]
    assert torch.equal(traced(*inputs), attend(*inputs, scale=0.5))
