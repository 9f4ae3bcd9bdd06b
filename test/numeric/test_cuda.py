"""The caller's stream, CUDA graphs, threads and device memory."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import attnc
from attnc import reference
from support.numerics import assert_matches, ints, packed, qkv

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("device", ["cuda"], indirect=True)]

PREFILL = {"q_len": 200, "kv_len": 333}
SPLIT_DECODING = {"q_len": 1, "kv_len": 2000, "batch": 1, "heads": 1, "group": 4}
BUSY_CYCLES = 300_000_000
"""About 0.2 s."""


def refill(tensors):
    for tensor in tensors:
        tensor.normal_()


def captured(call):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = call()
    return graph, out


@pytest.mark.parametrize("sizes", [PREFILL, SPLIT_DECODING], ids=["prefill", "split"])
def test_a_call_waits_its_turn_on_the_callers_stream(device, dtype, sizes):
    """On any other stream it would read the inputs before they are refilled."""
    inputs = qkv(device, dtype, **sizes)
    attnc.attention(*inputs, causal=True)
    refill(inputs)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        refill(inputs)
        out = attnc.attention(*inputs, causal=True).clone()
    torch.cuda.synchronize()
    assert_matches(out, *inputs, causal=True)


@pytest.mark.parametrize("sizes", [PREFILL, SPLIT_DECODING], ids=["prefill", "split"])
def test_a_graph_replays_on_new_values(device, dtype, sizes):
    inputs = qkv(device, dtype, **sizes)
    attnc.attention(*inputs, causal=True)
    graph, out = captured(lambda: attnc.attention(*inputs, causal=True))
    for _ in range(3):
        refill(inputs)
        graph.replay()
        assert_matches(out, *inputs, causal=True)


@pytest.mark.parametrize(("length", "dim"), [(49, 32), (64, 64)])
def test_many_small_windows_with_a_bias(device, length, dim):
    q, k, v = qkv("cuda", torch.bfloat16, length, length, batch=300, heads=4, dim=dim)
    mask = torch.randn(1, 4, length, length, device="cuda", dtype=torch.bfloat16)
    assert_matches(attnc.attention(q, k, v, mask=mask, return_lse=True), q, k, v, mask=mask)


def test_the_first_call_is_made_during_capture(device, dtype):
    """No other test has this head size, so the kernel is compiled and loaded inside the capture."""
    inputs = qkv(device, dtype, **PREFILL, dim=56)
    graph, out = captured(lambda: attnc.attention(*inputs, causal=True))
    graph.replay()
    assert_matches(out, *inputs, causal=True)


def test_two_graphs_on_two_streams(device, dtype):
    """With many more tiles than SMs, the two would take each other's work from a shared queue."""
    problems = [qkv(device, dtype, 512, 512, batch=4, heads=heads) for heads in (24, 17)]
    expected = [attnc.attention(*inputs, causal=True) for inputs in problems]
    for out, inputs in zip(expected, problems, strict=True):
        assert_matches(out[-1:, -1:], *(it[-1:, -1:] for it in inputs), causal=True)
    graphs = [captured(lambda inputs=inputs: attnc.attention(*inputs, causal=True)) for inputs in problems]
    streams, results = [torch.cuda.Stream() for _ in graphs], [[] for _ in graphs]
    torch.cuda.synchronize()
    for stream in streams:
        with torch.cuda.stream(stream):
            torch.cuda._sleep(BUSY_CYCLES)  # The replays queue up meanwhile, and then overlap.
    for _ in range(10):
        for stream, (graph, out), its_results in zip(streams, graphs, results, strict=True):
            with torch.cuda.stream(stream):
                graph.replay()
                its_results.append(out.clone())
    torch.cuda.synchronize()
    assert all(torch.equal(out, right) for outs, right in zip(results, expected, strict=True) for out in outs)


def test_a_graph_reads_new_offsets(device, dtype):
    """Capture fails on any synchronisation with the host."""
    q, k, v, offsets, _ = packed(device, dtype, [100, 100, 133], [100, 100, 133])
    graph, (out, _) = captured(lambda: attnc.varlen_attention(q, k, v, offsets, offsets, return_lse=True))
    for values in ([0, 1, 300, 333], [0, 333, 333, 333]):
        offsets.copy_(ints(device, values))
        graph.replay()
        assert_matches(out, q, k, v, offsets, offsets, compute=reference.varlen_attention)


def test_threads_with_a_stream_each(device, dtype):
    """The threads share one bound kernel, but must share neither its parameters nor a work counter."""
    problems = [qkv(device, dtype, 512, 512, batch=4, heads=24) for _ in range(4)]
    expected = [attnc.attention(*inputs, causal=True) for inputs in problems]
    assert_matches(expected[0][-1:, -1:], *(it[-1:, -1:] for it in problems[0]), causal=True)
    torch.cuda.synchronize()

    def repeats(inputs, right):
        with torch.cuda.stream(torch.cuda.Stream()):
            outs = [attnc.attention(*inputs, causal=True) for _ in range(20)]
            return all(torch.equal(out, right) for out in outs)

    with ThreadPoolExecutor(len(problems)) as pool:
        assert all(pool.map(repeats, problems, expected))


def test_streams_share_no_workspace(device, dtype):
    problems = [qkv(device, dtype, **SPLIT_DECODING) for _ in range(4)]
    expected = [attnc.attention(*inputs, causal=True) for inputs in problems]
    streams, results = [torch.cuda.Stream() for _ in problems], []
    torch.cuda.synchronize()
    for stream in streams:
        with torch.cuda.stream(stream):
            torch.cuda._sleep(BUSY_CYCLES)
    for _ in range(20):
        for stream, inputs, right in zip(streams, problems, expected, strict=True):
            with torch.cuda.stream(stream):
                results.append((attnc.attention(*inputs, causal=True), right))
    torch.cuda.synchronize()
    assert all(torch.equal(out, right) for out, right in results)


@pytest.mark.parametrize("sizes", [{"batch": 1, "heads": 2}, {"batch": 4, "heads": 24}], ids=["few tiles", "many"])
def test_backward_kernels_that_overlap_end_before_the_next_begins(device, dtype, sizes):
    """Each call's workspace and results take the place of the last one's, which held other values."""
    problems = [[it.requires_grad_() for it in qkv(device, dtype, 512, 512, group=2, **sizes)] for _ in range(2)]

    def gradients(inputs):
        out = attnc.attention(*inputs, causal=True)
        return torch.cat([it.flatten() for it in torch.autograd.grad(out, inputs, inputs[0].detach())])

    expected = [gradients(inputs).cpu() for inputs in problems]
    torch.cuda._sleep(BUSY_CYCLES)
    results = [[gradients(inputs) for inputs in problems] for _ in range(10)]
    assert all(torch.equal(got.cpu(), right) for pair in results for got, right in zip(pair, expected, strict=True))


def test_changing_shapes_keep_no_device_memory(device, dtype, monkeypatch):
    """Free memory would also count other processes, so this watches torch and attnc's own calls of the driver."""
    from cuda.bindings import driver

    q, k, v = qkv(device, dtype, 200, 2333)

    def call_with_keys(lengths):
        for length in lengths:
            attnc.attention(q, k[:, :, :length], v[:, :, :length], causal=True)
        gc.collect()
        return torch.cuda.memory_allocated()

    before = call_with_keys(range(333, 2333, 50))
    for name in ("cuMemAlloc", "cuLibraryLoadData"):
        monkeypatch.setattr(driver, name, lambda *_, name=name: pytest.fail(f"{name} was called"))
    assert call_with_keys(range(333, 2284)) <= before


def test_rows_that_all_lie_at_one_address(device, dtype):
    """TMA's documents allow a stride of zero only by not forbidding it."""
    q, k, v = (it[:1, :1, :1].expand_as(it) for it in qkv(device, dtype, **PREFILL))
    varied = qkv(device, dtype, **PREFILL)
    for inputs in [(q, *varied[1:]), (varied[0], k, varied[2]), (*varied[:2], v)]:
        assert_matches(attnc.attention(*inputs, causal=True), *inputs, causal=True)


def test_a_flipped_cupy_array(device, dtype):
    cupy = pytest.importorskip("cupy")
    q, k, v = qkv(device, dtype, **PREFILL)
    out = attnc.attention(q, cupy.from_dlpack(k)[:, :, ::-1], v, causal=True)
    assert_matches(out, q, k.flip(2), v, causal=True)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_device_that_is_not_the_current_one(device, dtype):
    inputs = qkv("cuda:1", dtype, **PREFILL)
    out = attnc.attention(*inputs, causal=True)
    assert out.device == inputs[0].device and torch.cuda.current_device() == 0
    assert_matches(out, *inputs, causal=True)
