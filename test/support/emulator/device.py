"""Makes attnc's calls on CPU tensors compile for a GPU, and go through its real launcher into the emulator."""

import json
from functools import cache

import torch

import attn_dialect
from attn_dialect.gpu.verify import verify_kernel
from attn_passes.backends.gpu import lowering
from attn_passes.backends.gpu.passes import finish_kernel, target_of
from attn_passes.backends.gpu.passes.legality import verify_for_target
from attn_passes.backends.kernel import backend_for
from attn_passes.targets import target_named
from attnc import compiled
from attnc._frontend import specialise
from attnc._runtime import launchers, machine
from attnc._runtime.compiler.products import produce
from support.cuda_stand_in import bind_every_call
from support.emulator.cuda import CudaDriver
from support.emulator.hip import HipRuntime
from support.emulator.kernel import Kernel
from support.emulator.machine import Machine
from support.emulator.memory import host_bytes


def _finish_and_verify(kernel):
    """The verifiers are for edits by hand, and must accept whatever the passes make."""
    finish_kernel(kernel)
    for op in kernel.body.block.ops:  # The kernel itself is a copy, which shares its outs with the grid beside it.
        attn_dialect.verify(op)
    verify_kernel(kernel)
    verify_for_target(kernel, target_of(kernel))


class Device:
    """A kernel's "code" is its MLIR."""

    def __init__(self, monkeypatch, target):
        self.target, self.kernels = target, []
        self.edit = lambda text: text
        """Changes each kernel's MLIR as it is loaded."""
        self.resident_workgroups = 2
        """So few that those of a persistent kernel take several work tiles each."""
        self.regions, self._storages = {}, {}
        self.instructions, self.matrix_instructions = set(), set()
        """Those that have run. The first has only those of inline PTX."""
        self.driver = (HipRuntime if target.startswith("gfx") else CudaDriver)(monkeypatch, self)
        for module in (machine, launchers):
            monkeypatch.setattr(module, "target_of", lambda device: target)
        monkeypatch.setattr(specialise, "launcher_for", cache(self._launcher))
        monkeypatch.setattr(compiled, "files_for", self._files_for)
        monkeypatch.setattr(compiled, "direct_launcher", self._launcher_of)
        monkeypatch.setattr(torch.Tensor, "data_ptr", lambda tensor: self._address_of(tensor))
        bind_every_call(monkeypatch)
        monkeypatch.setattr(backend_for(target_named(target)), "link_direct", self._link)
        monkeypatch.setattr(lowering, "finish_kernel", _finish_and_verify)

    def _link(self, kernels, target, with_asm):
        objects = {name: self.driver.code_object(str(code.module)) for name, code in kernels}
        return json.dumps(objects).encode(), ""

    def _files_for(self, job):
        return produce(job, lambda *_: None)

    def _launcher(self, job, device):
        return self._launcher_of(self._files_for(job), device)

    def _launcher_of(self, files, device):
        launcher = launchers.direct_launcher(files, 0)
        launcher.torch_device = torch.device("cpu", 0)
        return launcher

    def _address_of(self, tensor):
        """A kernel may touch only the tensors whose addresses were asked for."""
        storage = tensor.untyped_storage()
        if storage.nbytes():
            self._storages[storage.data_ptr()] = storage
            self.regions[storage.data_ptr()] = host_bytes(storage.data_ptr(), storage.nbytes())
        return storage.data_ptr() + tensor.storage_offset() * tensor.element_size()

    def load(self, text):
        self.kernels.append(Kernel(self.edit(text), self.target))
        return self.kernels[-1]

    def launch(self, kernel, workgroups, threads, parameters, parameter_blocks=(), starts_early=False):
        running = Machine(kernel, workgroups, threads, self.regions | dict(parameter_blocks), starts_early)
        running.run(parameters)
        self.instructions |= running.instructions
        self.matrix_instructions |= running.matrix_instructions
