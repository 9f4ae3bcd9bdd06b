"""Fixtures of the numeric tests. `-m gpu` selects what needs a GPU, and `-m "not gpu"` the rest."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from attnc._frontend import ahead
from attnc._runtime.launch import threads, workspaces

# Workers of pytest-xdist share the cores with the compiler's subprocesses.
torch.set_num_threads(1)


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a CUDA GPU")
    # Apart from the user's own cache, and shared by the workers.
    os.environ.setdefault("ATTNC_CACHE_DIR", str(Path(config.rootpath) / ".attnc_cache"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.hookimpl(trylast=True)
def pytest_runtest_logfinish():
    """After an illegal access every CUDA call of the process fails. xdist replaces a worker that ends."""
    if "PYTEST_XDIST_WORKER" in os.environ and torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            os._exit(1)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Also fills every new output and workspace with NaN, so that an element which no kernel writes shows."""
    monkeypatch.setattr(np, "empty", _poisoned(np.empty, lambda array: array.ravel("K").view(np.uint8).fill(255)))
    monkeypatch.setattr(torch, "empty", _poisoned(torch.empty, _set_all_bits))
    monkeypatch.setattr(workspaces, "_idle", [])
    monkeypatch.setattr(workspaces, "MOST_KEPT_BYTES", 0)
    if request.param == "cuda":
        from attnc._runtime.launch import cuda

        monkeypatch.setattr(cuda, "empty_on_current_device", _poisoned(cuda.empty_on_current_device, _set_all_bits))
    return request.param


def _set_all_bits(tensor):
    tensor.as_strided([tensor.numel()], [1]).view(torch.uint8).fill_(255)


def _poisoned(allocate, set_all_bits):
    def empty(*arguments, **options):
        array = allocate(*arguments, **options)
        if not getattr(array.dtype, "hasobject", False):
            set_all_bits(array)
        return array

    return empty


@pytest.fixture
def dtype(device):
    """The most precise type that the device runs, for tests that are not about types."""
    return torch.float32 if device == "cpu" else torch.float16


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def nothing_compiled_ahead(monkeypatch):
    """A compilation that outlives its test would meet the stand-ins and the counts of the next."""
    monkeypatch.setattr(ahead, "LEAST_CORES", math.inf)


@pytest.fixture(autouse=True)
def threaded(monkeypatch):
    """attnc would follow torch down to one thread, and no test would run its kernels side by side."""
    monkeypatch.setattr(threads, "requested_threads", lambda: None)
