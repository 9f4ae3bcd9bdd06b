"""Launches direct kernels on torch's current HIP stream."""

import base64
import ctypes
import json
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from attnc._runtime.launch.gpu import GpuLauncher, Start, strides_of, word_format
from attnc._runtime.launch.plan import Launch, Passed

MAX_THREADS = 2**32 - 1
"""Of one launch. AMD's dispatch packet counts a grid in threads, in 32 bits."""
_RELAXED_CAPTURE = 2


class HipError(RuntimeError):
    """The HIP runtime refused a call."""


@cache
def _runtime() -> Any:
    """A search through torch's own library finds the copy of HIP that owns its streams, wherever that was installed."""
    library = ctypes.CDLL(torch._C.__file__)
    library.hipGetErrorName.restype = ctypes.c_char_p
    return library


def _call(name: str, *arguments: Any) -> None:
    if status := getattr(_runtime(), name)(*arguments):
        raise HipError(f"{name} reported {_runtime().hipGetErrorName(status).decode()}")


@contextmanager
def relaxed_capture() -> Iterator[None]:
    """For work that is no part of a launch, and must be allowed while any thread captures a graph."""
    mode = ctypes.c_int(_RELAXED_CAPTURE)
    _call("hipThreadExchangeStreamCaptureMode", ctypes.pointer(mode))
    try:
        yield
    finally:
        _call("hipThreadExchangeStreamCaptureMode", ctypes.pointer(mode))


class HipLauncher(GpuLauncher):
    def __init__(self, plan: dict[str, Any], code: bytes, device_index: int) -> None:
        super().__init__(plan, torch.device("cuda", device_index))
        self._index = device_index
        # HIP may read a code object again after loading it.
        self._objects = {name: base64.b64decode(text) for name, text in json.loads(code).items()}
        self._functions = [self._load(details["name"]) for details in plan["kernels"]]

    def _load(self, name: str) -> ctypes.c_void_p:
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        with torch.cuda.device(self._index), relaxed_capture():
            _call("hipModuleLoadData", ctypes.pointer(module), self._objects[name])
            _call("hipModuleGetFunction", ctypes.pointer(function), module, name.encode())
        return function

    def prepare(self, launches: Sequence[Launch], places: Mapping[int, int]) -> Start:
        kernels = [_BoundKernel(self._functions[it.kernel], self.plan["kernels"][it.kernel], it) for it in launches]

        def start(listed: list[Any]) -> None:
            with torch.cuda.device(self._index):
                stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
                for kernel in kernels:
                    kernel.launch(stream, listed, places)

        return start


class _BoundKernel:
    """Each word of `attn_passes.backends.arguments` is a parameter."""

    def __init__(self, function: ctypes.c_void_p, details: dict[str, Any], launch: Launch) -> None:
        self._function = function
        self._launch = launch
        workgroups = launch.workgroups(details)
        threads = details["workgroup_size"]
        if workgroups * threads > MAX_THREADS:
            got = f"{workgroups} workgroups of {threads} threads"
            raise ValueError(f"the call has {got}; HIP's limit is {MAX_THREADS} threads in all: split the batch")
        self._sizes = (workgroups, 1, 1, threads, 1, 1)
        self._strides = [stride for buffer in launch.buffers for stride in strides_of(buffer.layout)]
        scalars = "".join(map(word_format, launch.scalars))
        self._words = struct.Struct(f"<{len(launch.buffers)}Q{scalars}{len(self._strides)}q")

    def launch(self, stream: ctypes.c_void_p, listed: list[Any], places: Mapping[int, int]) -> None:
        addresses = [listed[places[buffer.memory]] for buffer in self._launch.buffers]
        scalars = [listed[it.argument] if isinstance(it, Passed) else it for it in self._launch.scalars]
        words = ctypes.create_string_buffer(self._words.pack(*addresses, *scalars, *self._strides))
        starts = range(ctypes.addressof(words), ctypes.addressof(words) + self._words.size, 8)
        parameters = (ctypes.c_void_p * len(starts))(*starts)
        # The code object declares its own shared memory, so the launch asks for none.
        _call("hipModuleLaunchKernel", self._function, *self._sizes, 0, stream, parameters, None)
