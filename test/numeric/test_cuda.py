"""The caller's stream, and CUDA graphs."""

import pytest
import torch

import attnc
from attnc import reference
from numerics import assert_matches, ints, packed, qkv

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


def test_the_first_call_is_made_during_capture(device, dtype):
    """No other test has this head size, so the kernel is compiled and loaded inside the capture."""
    inputs = qkv(device, dtype, **PREFILL, dim=56)
    graph, out = captured(lambda: attnc.attention(*inputs, causal=True))
    graph.replay()
    assert_matches(out, *inputs, causal=True)


def test_two_graphs_on_two_streams(device, dtype):
    """With many more tiles than multiprocessors, the two would take each other's work from a shared queue."""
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
