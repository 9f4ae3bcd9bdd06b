"""Launches direct kernels in the caller's CUDA context, on torch's current stream."""

import json
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from cuda.bindings import driver

from attnc._runtime.launch.cuda_context import (
    CURRENT,
    Context,
    current_context,
    in_primary_context,
    is_capturing,
    keeps_counters,
    start_driver,
)
from attnc._runtime.launch.cuda_kernel import BoundKernel, Kernel, compile_side_by_side
from attnc._runtime.launch.gpu import Allocator, GpuLauncher, Start
from attnc._runtime.launch.plan import Launch

empty_on_current_device = torch._C._dynamo.guards._empty_strided_cuda
"""What torch.compile's own code allocates with. It skips the dispatcher, which takes most of `torch.empty`'s time."""


class CudaLauncher(GpuLauncher):
    def __init__(self, plan: dict[str, Any], code: bytes, device_index: int) -> None:
        super().__init__(plan, torch.device("cuda", device_index))
        start_driver()
        listings = json.loads(code)
        self.kernels = [Kernel(details, listings[details["name"]]) for details in plan["kernels"]]
        compile_side_by_side(self.kernels, device_index)

    def allocator(self) -> Allocator:
        is_current = torch._C._cuda_getDevice() == self.torch_device.index
        return empty_on_current_device if is_current else super().allocator()

    def prepare(self, launches: Sequence[Launch]) -> Start:
        index = self.torch_device.index
        bound: dict[tuple[Any, int], list[BoundKernel]] = {}
        """By context and stream."""
        lock = threading.Lock()

        def start(addresses: list[Any]) -> None:
            stream = torch._C._cuda_getCurrentRawStream(index)
            kernels = bound.get(place := (driver.cuCtxGetId(CURRENT), stream))
            if kernels is None or (stream and is_capturing(stream)):
                context = current_context()
                if context is None or context.device_index != index:
                    # This is the context that torch's own kernels would take.
                    with in_primary_context(index):
                        return start(addresses)
                kernels = self._bound_kernels(launches, context, stream)
                if keeps_counters(stream):
                    bound[place] = kernels
            with lock:
                for kernel in kernels:
                    kernel.launch(addresses)

        return start

    def _bound_kernels(self, launches: Sequence[Launch], context: Context, stream: int) -> list[BoundKernel]:
        counters = context.counters_for(stream)
        return [
            BoundKernel(self.kernels[launch.kernel], launch, context, stream, counters, beside)
            for launch, beside in zip(launches, self._independent_runs(launches), strict=True)
        ]

    def _independent_runs(self, launches: Sequence[Launch]) -> Iterator[int]:
        """For each launch, how many of those just before it may still run, since neither writes what the other uses.

        A kernel that does not count its `destinations` always waits.
        """
        running: list[tuple[set[int], set[int]]] = []
        for launch in launches:
            memories = [buffer.memory for buffer in launch.buffers]
            destinations = self.kernels[launch.kernel].details.get("destinations", 0)
            uses, writes = set(memories), set(memories[-destinations:])
            if not destinations or any(uses & written or writes & used for used, written in running):
                running = []
            yield len(running)
            running.append((uses, writes))
