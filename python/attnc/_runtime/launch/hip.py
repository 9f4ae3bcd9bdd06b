"""Launches direct kernels on torch's current HIP stream."""

import base64
import ctypes
import json
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from attnc._runtime.launch.gpu import GpuLauncher, Start, scalar_formats, strides_of
from attnc._runtime.launch.plan import Launch, Passed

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


class HipLauncher(GpuLauncher):
    def __init__(self, plan: dict[str, Any], code: bytes, device_index: int) -> None:
        super().__init__(plan, torch.device("cuda", device_index))
        self._index = device_index
        # HIP may read a code object again after loading it.
        self._objects = {name: base64.b64decode(text) for name, text in json.loads(code).items()}
        self._functions = [self._load(details["name"]) for details in plan["kernels"]]

    def _load(self, name: str) -> ctypes.c_void_p:
        """Relaxing the capture mode allows a first call while the caller captures a graph."""
        module, function, mode = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int(_RELAXED_CAPTURE)
        with torch.cuda.device(self._index):
            _call("hipThreadExchangeStreamCaptureMode", ctypes.pointer(mode))
            try:
                _call("hipModuleLoadData", ctypes.pointer(module), self._objects[name])
                _call("hipModuleGetFunction", ctypes.pointer(function), module, name.encode())
            finally:
                _call("hipThreadExchangeStreamCaptureMode", ctypes.pointer(mode))
        return function

    def prepare(self, launches: Sequence[Launch]) -> Start:
        kernels = [_BoundKernel(self._functions[it.kernel], self.plan["kernels"][it.kernel], it) for it in launches]

        def start(memories: Sequence[int], arguments: Sequence[Any]) -> None:
            with torch.cuda.device(self._index):
                stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
                for kernel in kernels:
                    kernel.launch(stream, memories, arguments)

        return start


class _BoundKernel:
    """Each word of `attn_passes.backends.arguments` is a parameter."""

    def __init__(self, function: ctypes.c_void_p, details: dict[str, Any], launch: Launch) -> None:
        self._function, self._launch, items = function, launch, launch.scalars[0]
        assert isinstance(items, int)
        self._sizes = (-(-items // details["items_per_workgroup"]), 1, 1, details["workgroup_size"], 1, 1)
        self._strides = [stride for buffer in launch.buffers for stride in strides_of(buffer.layout)]
        self._words = struct.Struct(f"<{len(launch.buffers)}Q{scalar_formats(launch)}{len(self._strides)}q")

    def launch(self, stream: ctypes.c_void_p, memories: Sequence[int], arguments: Sequence[Any]) -> None:
        addresses = [memories[buffer.memory] for buffer in self._launch.buffers]
        scalars = [arguments[it.argument] if isinstance(it, Passed) else it for it in self._launch.scalars]
        words = ctypes.create_string_buffer(self._words.pack(*addresses, *scalars, *self._strides))
        places = range(ctypes.addressof(words), ctypes.addressof(words) + self._words.size, 8)
        parameters = (ctypes.c_void_p * len(places))(*places)
        # The code object declares its own shared memory, so the launch asks for none.
        _call("hipModuleLaunchKernel", self._function, *self._sizes, 0, stream, parameters, None)
