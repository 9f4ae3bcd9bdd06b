"""Calls among other users of the GPU: other CUDA contexts, and other libraries' arrays and streams."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch

import attnc
from support.numerics import assert_matches, qkv

pytestmark = pytest.mark.gpu

BUSY_CYCLES = 400_000_000
"""About 0.2 s."""
GREEN_SMS = 16


@pytest.fixture
def inputs():
    """More work tiles than a GPU has SMs."""
    return qkv("cuda", torch.float16, 512, 512, batch=4, heads=24)


@pytest.fixture
def expected(inputs):
    out = attnc.attention(*inputs)
    assert_matches(out[-1:, -1:], *(tensor[-1:, -1:] for tensor in inputs))
    # The first launch of a kernel may wait for the device, which would hide a race.
    torch.cuda._sleep(1)
    inputs[0].clone().fill_(1).zero_()
    torch.cuda.synchronize()
    return out


_green_contexts = []
"""torch's allocator remembers their streams, so they are never destroyed."""


@contextmanager
def on_few_sms(how):
    from torch.cuda import green_contexts

    if not green_contexts.SUPPORTED:
        pytest.skip("needs green contexts")
    green = green_contexts.GreenContext.create(num_sms=GREEN_SMS, device_id=0)
    _green_contexts.append(green)
    torch.cuda.synchronize()
    if how == "stream":
        with torch.cuda.stream(green.Stream()):
            yield
        return
    green.set_context()
    try:
        yield
    finally:
        green.pop_context()


@pytest.mark.parametrize("how", ["context", "stream"])
def test_a_call_waits_its_turn_in_a_green_context(inputs, expected, how):
    q, k, v = inputs
    late = torch.empty_like(v)
    with on_few_sms(how):
        for _ in range(3):
            late.zero_()
            torch.cuda._sleep(BUSY_CYCLES)
            late.copy_(v)
            assert torch.equal(attnc.attention(q, k, late), expected)
    assert torch.equal(attnc.attention(*inputs), expected)


def test_overlapping_backward_kernels_end_on_few_sms(inputs):
    def gradients():
        leaves = [tensor.detach().requires_grad_() for tensor in inputs]
        return torch.cat(torch.autograd.grad(attnc.attention(*leaves, causal=True), leaves, inputs[0])).cpu()

    expected = gradients()
    with on_few_sms("stream"):
        assert torch.equal(gradients(), expected)


def test_a_kernel_that_a_green_context_loaded_runs_outside_it():
    """No other test has this head size."""
    inputs = qkv("cuda", torch.float16, 200, 333, dim=88)
    with on_few_sms("context"):
        assert_matches(attnc.attention(*inputs), *inputs)
    assert_matches(attnc.attention(*inputs), *inputs)


def test_a_thread_that_has_no_context(inputs, expected):
    with ThreadPoolExecutor(1) as pool:
        assert torch.equal(pool.submit(attnc.attention, *inputs).result(), expected)


class Foreign:
    """An array of a library that works on a stream of its own, and reuses memory in that stream's order."""

    def __init__(self, stream, make):
        self.stream = stream
        with torch.cuda.stream(stream):
            self.tensor = make()

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, **options):
        with torch.cuda.stream(self.stream):
            return self.tensor.__dlpack__(**options)

    def __array_namespace__(self):
        def from_dlpack(array):
            return type(self)(self.stream, lambda: torch.from_dlpack(array))

        return SimpleNamespace(from_dlpack=from_dlpack)


class ForeignWithCopy(Foreign):
    def copy(self):
        return ForeignWithCopy(self.stream, self.tensor.clone)


def overwrite_free_memory(like):
    """Of the current stream."""
    return [torch.full_like(like, 100) for _ in range(6)]


def test_a_temporary_of_another_library_outlives_the_kernel(inputs, expected):
    q, k, v = inputs
    stream = torch.cuda.Stream()
    for _ in range(3):
        torch.cuda._sleep(BUSY_CYCLES)
        out = attnc.attention(q, k, Foreign(stream, v.clone))
        Foreign(stream, lambda: overwrite_free_memory(v))
        assert torch.equal(out, expected)


def test_a_temporary_outlives_the_backward_pass(inputs, expected):
    q, k, v = inputs
    stream = torch.cuda.Stream()
    q.requires_grad_()
    [right] = torch.autograd.grad(attnc.attention(q, k, v), q, expected)
    for _ in range(3):
        torch.cuda._sleep(BUSY_CYCLES)
        [got] = torch.autograd.grad(attnc.attention(q, k, Foreign(stream, v.clone)), q, expected)
        Foreign(stream, lambda: overwrite_free_memory(v))
        assert torch.equal(got, right)


def test_a_temporary_is_given_back_with_no_further_call(inputs, expected):
    q, k, v = inputs
    before, deadline = torch.cuda.memory_allocated(), time.monotonic() + 30
    attnc.attention(q, k, Foreign(torch.cuda.Stream(), v.clone))
    while torch.cuda.memory_allocated() > before:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_waiting_for_a_temporary_spoils_no_capture(inputs, expected):
    q, k, v = inputs
    temporary, graph = Foreign(torch.cuda.Stream(), v.clone), torch.cuda.CUDAGraph()
    for _ in range(2):
        torch.cuda._sleep(BUSY_CYCLES)
        attnc.attention(q, k, temporary)
    # Unlike torch.cuda.graph, this does not wait for the device first.
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        out = attnc.attention(q, k, v)
        time.sleep(1)
        graph.capture_end()
    graph.replay()
    assert torch.equal(out, expected)


@pytest.mark.parametrize("library", [Foreign, ForeignWithCopy])
def test_a_result_is_safe_on_its_owners_stream(inputs, expected, library):
    q, k, v = inputs
    stream = torch.cuda.Stream()
    foreign_q = library(stream, q.clone)
    for _ in range(3):
        torch.cuda._sleep(BUSY_CYCLES // 4)
        out = attnc.attention(foreign_q, k, v)
        with torch.cuda.stream(stream):
            torch.cuda._sleep(BUSY_CYCLES)
            read = out.tensor.clone()
        del out
        overwrite_free_memory(expected)
        torch.cuda.synchronize()
        assert torch.equal(read, expected)


def test_a_cupy_result_outlives_the_stream_that_took_it(inputs, expected):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        out = attnc.attention(*(cupy.from_dlpack(tensor).copy() for tensor in inputs))
        stream.synchronize()
    del stream
    assert isinstance(out, cupy.ndarray) and torch.equal(torch.from_dlpack(out), expected)
    del out
    overwrite_free_memory(expected)
    torch.cuda.synchronize()


def test_jax_arrays_on_the_gpu(inputs, expected, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("needs JAX for CUDA")
    q, k, v = map(jax.numpy.from_dlpack, inputs)
    for _ in range(3):
        torch.cuda._sleep(BUSY_CYCLES)
        out = attnc.attention(q, k, v + 0)
        jax.numpy.full_like(v, 100)
        assert isinstance(out, jax.Array) and torch.equal(torch.from_dlpack(out), expected)
