"""Launches direct kernels in the caller's CUDA context, on torch's current stream."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from cuda.bindings import driver

from attnc._runtime.launch.cuda_context import (
    CURRENT,
    current_context,
    in_primary_context,
    is_capturing,
    keeps_counters,
    start_driver,
)
from attnc._runtime.launch.cuda_kernel import BoundLaunches, Kernel, compile_side_by_side
from attnc._runtime.launch.gpu import Allocator, GpuLauncher, Start
from attnc._runtime.launch.plan import Launch

empty_on_current_device = torch._C._dynamo.guards._empty_strided_cuda
"""What torch.compile's own code allocates with. It skips the dispatcher, which takes most of `torch.empty`'s time."""


class CudaLauncher(GpuLauncher):
    def __init__(self, plan: dict[str, Any], code: bytes, device_index: int) -> None:
        super().__init__(plan, torch.device("cuda", device_index))
        self._index, self._current_device = device_index, torch._C._cuda_getDevice
        start_driver()
        listings = json.loads(code)
        self.kernels = [Kernel(details, listings[details["name"]]) for details in plan["kernels"]]
        compile_side_by_side(self.kernels, device_index)

    def allocator(self) -> Allocator:
        return empty_on_current_device if self._current_device() == self._index else super().allocator()

    def prepare(self, launches: Sequence[Launch], places: Mapping[int, int]) -> Start:
        if not launches:
            return lambda listed: None
        index, current_stream = self._index, torch._C._cuda_getCurrentRawStream
        known: dict[tuple[Any, int], BoundLaunches] = {}
        """By context and stream."""

        def start(listed: list[Any]) -> None:
            stream = current_stream(index)
            bound = known.get(where := (driver.cuCtxGetId(CURRENT), stream))
            if bound is None or (stream and is_capturing(stream)):
                context = current_context()
                if context is None or context.device_index != index:
                    # This is the context that torch's own kernels would take.
                    with in_primary_context(index):
                        return start(listed)
                kernels = [self.kernels[launch.kernel] for launch in launches]
                planned = zip(kernels, launches, self._independent_runs(launches), strict=True)
                bound = BoundLaunches(planned, places, context, stream)
                if keeps_counters(stream):
                    known[where] = bound
            bound.launch(listed)

        return start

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
