"""What attnc assumes of DLPack and of the system's libraries, as far as that shows without a GPU."""

import ctypes
import gc
import threading
import weakref
from contextlib import nullcontext
from queue import SimpleQueue
from types import SimpleNamespace
from unittest.mock import Mock, call

import numpy as np
import pytest
import torch

import attnc
from attnc import reference
from attnc._frontend import arrays
from attnc._runtime.launch import foreign, hip, iree_gpu
from attnc._runtime.launch.plan import Launch
from support.api_helpers import assert_close, inputs
from support.cuda_stand_in import Context, Driver

PATIENCE_SECONDS = 30


def test_a_library_that_has_only_its_versioned_name_is_found():
    name = "libattnc-test-math.so"
    iree_gpu.provide_library(name, "libm.so.6")
    square_root = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(("sqrt", ctypes.CDLL(name)))
    assert square_root(9) == 3


def test_libcuda_is_provided_before_iree_looks_for_it(monkeypatch):
    steps = Mock()
    monkeypatch.setattr(iree_gpu, "target_of", lambda device: "sm_90")
    monkeypatch.setattr(iree_gpu, "provide_library", steps.provide)
    monkeypatch.setattr(iree_gpu, "runtime", steps.runtime)
    iree_gpu.gpu_device.__wrapped__(0)
    assert steps.mock_calls[0] == call.provide("libcuda.so", "libcuda.so.1")
    assert call.runtime.get_driver("cuda") in steps.mock_calls


def test_iree_leaves_the_callers_context_current(monkeypatch):
    cuda, green = Driver(monkeypatch), Context(device=0, sms=32)
    monkeypatch.setattr(iree_gpu, "target_of", lambda device: "sm_90")
    cuda.contexts.append(green)
    with iree_gpu.keeping_context(0):
        cuda.contexts[-1] = cuda.primary[0]  # As IREE's cuCtxSetCurrent does.
    assert cuda.contexts == [green]


def test_a_grid_past_hips_limit_is_refused_before_any_launch():
    details = {"items_per_workgroup": 1, "workgroup_size": 256}
    hip._BoundKernel(None, details, Launch(0, [], [2**24 - 1]))
    with pytest.raises(ValueError, match="16777216 workgroups of 256 threads; HIP's limit is 4294967295"):
        hip._BoundKernel(None, details, Launch(0, [], [2**24]))


class Stream:
    """Its work ends when `finished` is set."""

    def __init__(self, handle, cuda=None):
        self.cuda_stream, self._cuda = handle, cuda
        self.awaited, self.finished = threading.Event(), threading.Event()

    def record_event(self, event):
        return self

    def synchronize(self):
        self.spares_captures = self._cuda.is_capture_relaxed()
        self.awaited.set()
        self.finished.wait(PATIENCE_SECONDS)


@pytest.fixture
def stream(monkeypatch):
    """torch's current stream. CPU tensors pass for those of a GPU."""
    cuda = Driver(monkeypatch)
    cuda.primary = {None: Context(0)}
    loans = SimpleQueue()
    waiter = threading.Thread(target=foreign._end_loans, args=[loans])
    monkeypatch.setattr(foreign, "_loans", lambda: loans)
    current = Stream(0x100, cuda)
    monkeypatch.setattr(torch.Tensor, "is_cuda", True)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: current)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    monkeypatch.setattr(torch.cuda, "Event", lambda blocking: None)
    monkeypatch.setattr(torch.cuda, "ExternalStream", Stream)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    waiter.start()
    yield current
    loans.put(None)
    waiter.join()


def test_a_foreign_array_lives_until_its_stream_has_read_it(stream):
    memory, freed = np.ones(8, np.float32), threading.Event()
    weakref.finalize(memory, freed.set)
    view = arrays.adopt("v", Exported(memory, "bfloat16"))[2:]
    del memory
    gc.collect()
    assert view.sum() == 6 and not stream.awaited.is_set()
    del view
    assert stream.awaited.wait(PATIENCE_SECONDS) and stream.spares_captures
    assert not freed.is_set()
    stream.finished.set()
    assert freed.wait(PATIENCE_SECONDS)


@pytest.mark.parametrize(
    ("consumer", "can_copy", "is_copied", "recorded"),
    [(0x100, True, False, []), (0x200, True, True, []), (0x200, False, False, [0x200])],
    ids=["same stream", "another stream", "another stream and no copy()"],
)
def test_a_result_is_not_reused_while_its_new_owner_reads_it(
    stream, monkeypatch, consumer, can_copy, is_copied, recorded
):
    result, streams = torch.arange(4.0), []
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda tensor, used: streams.append(used.cuda_stream))
    monkeypatch.setattr(torch.Tensor, "__dlpack__", lambda tensor, stream: torch.to_dlpack(tensor))

    def from_dlpack(export):
        tensor = torch.from_dlpack(export.__dlpack__(stream=consumer))
        return tensor.numpy() if can_copy else tensor

    original = SimpleNamespace(__array_namespace__=lambda: SimpleNamespace(from_dlpack=from_dlpack))
    [[array]] = arrays.like(original, ([result],))
    result += 10
    assert array.tolist() == ([0, 1, 2, 3] if is_copied else result.tolist())
    assert streams == recorded


class Exported:
    """An array of another library. NumPy cannot take one that says it holds bf16, so that goes through torch."""

    def __init__(self, array, dtype):
        self.array, self.dtype, self.strides = array, dtype, array.strides
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def copy(self):
        return Exported(self.array.copy(), self.dtype)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"], ids=["by-numpy", "by-torch"])
def test_a_negative_stride_through_dlpack(dtype):
    q, k, v = inputs()
    flipped = np.flip(k, 2)
    assert_close(attnc.attention(q, Exported(flipped, dtype), v), reference.attention(q, flipped, v).out)
