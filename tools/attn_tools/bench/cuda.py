"""Timing on a CUDA GPU: graph replays, with L2 flushed before each."""

from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from attn_tools.bench.machine import Limits, Sampler, seconds_of

TORCH_TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


class Cuda:
    def __init__(self) -> None:
        self.name: str = torch.cuda.get_device_name()
        # Several times any L2. Filling it outlasts queueing a replay, so the GPU never waits for the host.
        self._flush = torch.empty(256 * 2**20, dtype=torch.uint8, device="cuda")
        self._capture_stream = torch.cuda.Stream()

    def normal(self, shape: tuple[int, ...], dtype: str, seed: int) -> Any:
        generator = torch.Generator("cuda").manual_seed(seed)
        return torch.randn(shape, dtype=TORCH_TYPES[dtype], device="cuda", generator=generator)

    def from_numpy(self, array: NDArray[Any]) -> Any:
        return torch.from_numpy(array).cuda()

    def to_float64(self, array: Any) -> NDArray[np.float64]:
        return np.asarray(array.double().cpu().numpy())

    def contiguous(self, array: Any) -> Any:
        return array.contiguous()

    def wait(self) -> None:
        torch.cuda.synchronize()

    def sampler(self, call: Callable[[], Any]) -> Sampler:
        graph = torch.cuda.CUDAGraph()
        self.wait()
        # Leaving this block restores the stream even when a failed capture does not.
        with torch.cuda.stream(self._capture_stream):
            call()
            with torch.cuda.graph(graph, stream=self._capture_stream):
                call()
        self.wait()

        def sample(count: int) -> list[float]:
            spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(count)]
            for start, end in spans:
                self._flush.zero_()
                start.record()
                graph.replay()
                end.record()
            self.wait()
            return [start.elapsed_time(end) / 1e3 for start, end in spans]

        return sample

    def host_seconds(self, call: Callable[[], Any]) -> float | None:
        seconds = [seconds_of(call) for _ in range(101)]
        self.wait()
        return median(seconds)

    def limits(self) -> Limits:
        size = 8192
        square = self.normal((size, size), "bf16", 0)
        source, copy = (torch.ones(2**28, device="cuda") for _ in range(2))
        # Negating streams memory through a kernel; a plain copy may go to a copy engine.
        calls = (lambda: square @ square, lambda: torch.neg(source, out=copy))
        matmul, stream = (min(self.sampler(call)(10)) for call in calls)
        return Limits(2 * size**3 / matmul, 2 * source.nbytes / stream)
