"""Makes attnc's calls on CPU tensors compile for a GPU, and launch through the HIP launcher into the emulator."""

import base64
import contextlib
import ctypes
import json
from functools import cache
from types import SimpleNamespace

import numpy as np
import torch

from attn_passes.backends import amd, nvidia
from attnc import machine, specialise
from attnc.compiler.products import produce
from attnc.dispatch import Dispatcher
from attnc.launch import hip
from emulator.machine import Kernel, Machine

STREAM = 0x57AE


class Device:
    """Stands for the HIP runtime. A kernel's "code object" is its MLIR."""

    def __init__(self, monkeypatch, target):
        self.kernels, self.extents, self.matrix_instructions = [None], [], set()
        monkeypatch.setattr(machine, "target_of", lambda device: target)
        monkeypatch.setattr(specialise, "_launcher", cache(self._launcher))
        monkeypatch.setattr(Dispatcher, "_bound", property(lambda _: {}, lambda *_: None), raising=False)
        monkeypatch.setattr(hip, "_runtime", lambda: self)
        monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
        monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=STREAM))
        for backend in (amd, nvidia):
            monkeypatch.setattr(backend, "link_direct", _as_text)

    def _launcher(self, job, device):
        files = produce(job, lambda *progress: None)
        return _Launcher(self, json.loads(files["plan.json"]), files["code"])

    def hipModuleLoadData(self, module, image):
        module.contents.value = len(self.kernels)
        self.kernels.append(Kernel(image.decode()))

    def hipModuleGetFunction(self, function, module, name):
        function.contents.value = module.value

    def hipModuleLaunchKernel(self, function, workgroups, y, z, threads, height, depth, shared, stream, places, extra):
        assert (y, z, height, depth, shared, stream.value, extra) == (1, 1, 1, 1, 0, STREAM, None)
        kernel, extents = self.kernels[function.value], self.extents
        words = [ctypes.c_uint64.from_address(place).value for place in places]
        if kernel.is_cuda:
            block = np.array([0, 0, *words], np.uint64)
            words, extents = [0, block.ctypes.data], [*extents, (block.ctypes.data, block.nbytes)]
        running = Machine(kernel, workgroups, threads, extents)
        running.run(words)
        self.matrix_instructions |= running.matrix_instructions


class _Launcher(hip.HipLauncher):
    def __init__(self, device, plan, code):
        super().__init__(plan, code, 0)
        self.device, self.torch_device = device, torch.device("cpu")

    def prepare(self, launches):
        start = super().prepare(launches)

        def start_with_extents(memories, arguments):
            storages = [it.untyped_storage() for it in memories if isinstance(it, torch.Tensor) and it.numel()]
            self.device.extents = [(it.data_ptr(), it.nbytes()) for it in storages]
            start(memories, arguments)

        return start_with_extents


def _as_text(kernels, target):
    texts = {name: base64.b64encode(str(code.module).encode()).decode() for name, code in kernels.items()}
    return json.dumps(texts).encode(), ""
