"""A stand-in for the HIP runtime, which launches into the emulator."""

import base64
import contextlib
import ctypes
from types import SimpleNamespace

import torch

from attnc._runtime.launch import hip

_STREAM = 0x57AE


class HipRuntime:
    def __init__(self, monkeypatch, gpu):
        self._gpu = gpu
        monkeypatch.setattr(hip, "_runtime", lambda: self)
        monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
        monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=_STREAM))

    @staticmethod
    def code_object(text):
        return base64.b64encode(text.encode()).decode()

    def hipThreadExchangeStreamCaptureMode(self, mode):
        pass

    def hipModuleLoadData(self, module, image):
        self._gpu.load(image.decode())
        module.contents.value = len(self._gpu.kernels)

    def hipModuleGetFunction(self, function, module, name):
        function.contents.value = module.value

    def hipModuleLaunchKernel(self, function, workgroups, y, z, threads, height, depth, shared, stream, places, extra):
        assert (y, z, height, depth, shared, stream.value, extra) == (1, 1, 1, 1, 0, _STREAM, None)
        words = [ctypes.c_uint64.from_address(place).value for place in places]
        self._gpu.launch(self._gpu.kernels[function.value - 1], workgroups, threads, words)
