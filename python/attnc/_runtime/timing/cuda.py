"""Timing on a GPU: graph replays, with L2 flushed before each."""

from collections.abc import Callable
from typing import Any

import torch

from attnc._runtime.timing import Sampler


class GraphTimer:
    """For torch's current device."""

    def __init__(self) -> None:
        # Several times any L2. Filling it outlasts queueing a replay, so the GPU never waits for the host.
        self._flush = torch.empty(256 * 2**20, dtype=torch.uint8, device="cuda")
        self._capture_stream = torch.cuda.Stream()

    def sampler(self, call: Callable[[], Any]) -> Sampler:
        """The caller keeps the inputs of `call` alive."""
        graph = torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        # Leaving this block restores the stream even when a failed capture does not.
        with torch.cuda.stream(self._capture_stream):
            call()
            with torch.cuda.graph(graph, stream=self._capture_stream):
                call()
        torch.cuda.synchronize()

        def sample(count: int) -> list[float]:
            spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(count)]
            for start, end in spans:
                self._flush.zero_()
                start.record()
                graph.replay()
                end.record()
            torch.cuda.synchronize()
            return [start.elapsed_time(end) / 1e3 for start, end in spans]

        return sample
