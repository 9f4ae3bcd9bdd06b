"""Launches direct kernels on torch's current CUDA stream."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from cuda.bindings import driver

from attnc._runtime.launch.cuda_device import device_at
from attnc._runtime.launch.cuda_kernel import BoundKernel, Kernel
from attnc._runtime.launch.gpu import GpuLauncher, Start
from attnc._runtime.launch.plan import Launch


class CudaLauncher(GpuLauncher):
    def __init__(self, plan: dict[str, Any], code: bytes, device_index: int) -> None:
        super().__init__(plan, torch.device("cuda", device_index))
        self.device, listings = device_at(device_index), json.loads(code)
        self.kernels = [Kernel(details, listings[details["name"]], self.device) for details in plan["kernels"]]

    def prepare(self, launches: Sequence[Launch]) -> Start:
        with self.device.setting_up():
            pairs = zip(launches, self._independent_runs(launches), strict=True)
            kernels = [BoundKernel(self.kernels[launch.kernel], launch, beside) for launch, beside in pairs]
        index, context = self.torch_device.index, self.device.context

        def start(addresses: Sequence[int], arguments: Sequence[Any]) -> None:
            stream = torch._C._cuda_getCurrentRawStream(index)
            driver.cuCtxPushCurrent(context)
            try:
                for kernel in kernels:
                    kernel.launch(stream, addresses, arguments)
            finally:
                driver.cuCtxPopCurrent()

        return start

    def _independent_runs(self, launches: Sequence[Launch]) -> Iterator[int]:
        """For each launch, how many of those just before it may still run, since it uses nothing that they write.

        Nothing is written after it was read. A kernel that does not count its `destinations` always waits.
        """
        running: list[set[int]] = []
        for launch in launches:
            memories = [buffer.memory for buffer in launch.buffers]
            destinations = self.kernels[launch.kernel].details.get("destinations", 0)
            if not destinations or any(written.intersection(memories) for written in running):
                running = []
            yield len(running)
            running.append(set(memories[-destinations:]))
