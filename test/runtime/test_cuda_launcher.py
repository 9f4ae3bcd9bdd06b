"""What the CUDA launcher asks of the driver. These need no card; numeric/test_cuda.py has the tests that do."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from cuda.bindings import driver

import attnc
from attnc._runtime.launch.cuda_context import CudaError
from attnc._runtime.launch.cuda_kernel import Kernel, compile_side_by_side
from support.cuda_stand_in import OK, SMS, Context, Driver
from support.numerics import qkv

PER_THREAD_STREAM = 2


@pytest.fixture
def cuda(monkeypatch):
    return Driver(monkeypatch)


def inputs():
    return qkv("cpu", torch.float16, 200, 333, group=2)


def counter_on(cuda, stream):
    cuda.streams[cuda.device] = stream
    attnc.attention(*inputs())
    assert cuda.launches[-1].stream == stream
    return cuda.launches[-1].counter


def test_each_device_gets_its_own_context_stream_and_memory(cuda):
    green = Context(device=0, sms=32)
    cuda.contexts.append(green)
    cuda.streams |= {0: 0x100, 1: 0x200}
    for cuda.device in (1, 0, 1):
        attnc.attention(*inputs())
        assert cuda.contexts == [green]
    other = cuda.primary[1], 0x200
    assert [(launch.context, launch.stream) for launch in cuda.launches] == [other, (green, 0x100), other]


def test_a_thread_with_no_context_takes_the_primary_one(cuda):
    attnc.attention(*inputs())
    assert cuda.launches[-1].context == cuda.primary[0] and not cuda.contexts


def test_a_launch_takes_the_callers_context_and_fits_its_sms(cuda):
    """The default streams of two contexts have one handle but run side by side, so each needs its own counter."""
    tensors = qkv("cpu", torch.float16, 200, 333, batch=SMS, group=2)
    green = Context(device=0, sms=32)
    successor = Context(device=0, sms=16, address=green.address)
    contexts = [cuda.primary[0], green, successor]
    for context in contexts:
        cuda.contexts[:] = [context]
        attnc.attention(*tensors)
    assert [launch.context for launch in cuda.launches] == contexts
    assert [launch.ctas for launch in cuda.launches] == [SMS, 32, 16]
    assert len({launch.counter for launch in cuda.launches}) == 3


def test_the_first_call_in_a_context_may_be_captured(cuda):
    cuda.is_capturing = True
    assert counter_on(cuda, 0x100)


def test_launches_that_may_overlap_share_no_work_counter(cuda):
    counters = [counter_on(cuda, stream) for stream in (0, 0x100, PER_THREAD_STREAM)]
    assert counter_on(cuda, 0x100) == counters[1]
    with ThreadPoolExecutor(1) as pool:
        counters.append(pool.submit(counter_on, cuda, PER_THREAD_STREAM).result())
    cuda.is_capturing = True
    counters += [counter_on(cuda, 0x100) for _ in range(2)]
    assert len(set(counters) - {0}) == 6


def test_the_driver_compiles_a_calls_kernels_at_once_and_spoils_no_capture(cuda, monkeypatch):
    together, states = threading.Barrier(3, timeout=30), []

    def load(*_):
        states.append((*cuda.contexts, cuda.is_capture_relaxed()))
        return OK, together.wait()

    monkeypatch.setattr(driver, "cuLibraryLoadData", load)
    compile_side_by_side([Kernel({}, ptx) for ptx in "abca"], 1)
    assert states == [(cuda.primary[1], True)] * 3


def backward_launches(cuda, kv_len):
    tensors = [it.requires_grad_() for it in qkv("cpu", torch.float16, 200, kv_len)]
    out = attnc.attention(*tensors)
    cuda.launches.clear()
    torch.autograd.grad(out, tensors, out.detach())
    return cuda.launches


def test_a_kernel_runs_beside_one_whose_results_it_does_not_read(cuda):
    statistics, by_keys, by_queries = backward_launches(cuda, 333)
    assert statistics.waits and by_keys.waits and not by_queries.waits
    assert by_keys.counter != by_queries.counter


def test_a_kernel_waits_where_the_one_before_has_no_work_tiles(cuda):
    assert [it.waits for it in backward_launches(cuda, 0)] == [True, True]


@pytest.mark.parametrize(
    "view",
    [
        lambda it: torch.zeros(*it.shape[:-1], it.shape[-1] + 3, dtype=it.dtype)[..., 3:],
        lambda it: it[:1, :1, :1].expand_as(it),
        lambda it: it.as_strided((1, it.shape[1], 1, it.shape[3]), (2**45, it.stride(1), 2**45, 1)),
    ],
    ids=["odd rows", "zero strides", "any stride on an axis of one"],
)
def test_tensor_maps_keep_to_the_drivers_limits(cuda, view):
    attnc.attention(*map(view, inputs()))
    assert cuda.tensor_maps >= 3 and cuda.launches


def test_an_empty_call_launches_no_empty_grid(cuda):
    assert attnc.attention(*(it[:0] for it in inputs())).numel() == 0
    assert not cuda.launches


def test_a_driver_that_is_too_old_for_the_ptx_is_named(cuda):
    cuda.version = 12040
    with pytest.raises(CudaError, match=r"supports CUDA 12\.4, but attnc needs CUDA 12\.8"):
        attnc.attention(*inputs())
