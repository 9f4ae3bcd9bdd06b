"""Makes attnc's calls on CPU tensors compile for a GPU, and launch through the HIP launcher into the emulator."""

import base64
import contextlib
import ctypes
import json
from functools import cache
from types import SimpleNamespace

import numpy as np
import torch

from attn_passes.backends.gpu import amd
from attn_passes.backends.gpu import sm80 as nvidia
from attnc._frontend import specialise
from attnc._frontend.dispatch import Dispatcher
from attnc._runtime import machine
from attnc._runtime.compiler.products import produce
from attnc._runtime.launch import hip
from support.emulator.machine import Kernel, Machine

STREAM = 0x57AE


class Device:
    """Stands for the HIP runtime. A kernel's "code object" is its MLIR."""

    def __init__(self, monkeypatch, target):
        self.target = target
        self.kernels, self.storages, self.matrix_instructions = [], {}, set()
        monkeypatch.setattr(machine, "target_of", lambda device: target)
        monkeypatch.setattr(
            specialise, "launcher_for", cache(lambda job, _: self.launcher(produce(job, lambda *_: None)))
        )
        monkeypatch.setattr(torch.Tensor, "data_ptr", lambda tensor: self._address_of(tensor))
        monkeypatch.setattr(Dispatcher, "_bound", property(lambda _: {}, lambda *_: None), raising=False)
        monkeypatch.setattr(hip, "_runtime", lambda: self)
        monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
        monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=STREAM))
        for backend in (amd, nvidia):
            monkeypatch.setattr(backend, "link_direct", _as_text)

    def launcher(self, files):
        launcher = hip.HipLauncher(json.loads(files["plan.json"]), files["code"], 0)
        launcher.torch_device = torch.device("cpu")
        return launcher

    def _address_of(self, tensor):
        """A kernel may touch only the tensors whose addresses were asked for."""
        storage = tensor.untyped_storage()
        self.storages[storage.data_ptr()] = storage
        return storage.data_ptr() + tensor.storage_offset() * tensor.element_size()

    def hipThreadExchangeStreamCaptureMode(self, mode):
        pass

    def hipModuleLoadData(self, module, image):
        self.kernels.append(Kernel(image.decode(), self.target))
        module.contents.value = len(self.kernels)

    def hipModuleGetFunction(self, function, module, name):
        function.contents.value = module.value

    def hipModuleLaunchKernel(self, function, workgroups, y, z, threads, height, depth, shared, stream, places, extra):
        assert (y, z, height, depth, shared, stream.value, extra) == (1, 1, 1, 1, 0, STREAM, None)
        kernel, extents = (
            self.kernels[function.value - 1],
            [(at, it.nbytes()) for at, it in self.storages.items() if at],
        )
        words = [ctypes.c_uint64.from_address(place).value for place in places]
        if kernel.is_cuda:
            block = np.array([0, 0, *words], np.uint64)
            words, extents = [0, block.ctypes.data], [*extents, (block.ctypes.data, block.nbytes)]
        running = Machine(kernel, workgroups, threads, extents)
        running.run(words)
        self.matrix_instructions |= running.matrix_instructions


def _as_text(kernels, target):
    texts = {name: base64.b64encode(str(code.module).encode()).decode() for name, code in kernels.items()}
    return json.dumps(texts).encode(), ""
