"""What all CUDA launches on one device share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from cuda.bindings import driver

_COUNTERS_PER_BLOCK = 4096
_COUNTER_BYTES = 4
_ORIGIN_BYTES = 4096


class CudaError(RuntimeError):
    """The CUDA driver refused a call."""


def checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise CudaError(f"the CUDA driver reported {result[0].name}")
    return result[-1]


class Device:
    def __init__(self, index: int) -> None:
        checked(driver.cuInit(0))
        self.context = checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(index))))
        self._lock = threading.Lock()
        self._free_counters: list[int] = []
        self._counter_of_stream: dict[int, int] = {}
        with self.setting_up():
            self.origin = int(checked(driver.cuMemAlloc(_ORIGIN_BYTES)))
            """Where tensor maps count from. Its contents do not matter."""

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """For work that is no part of a launch, and must be allowed while the caller captures a graph."""
        relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        checked(driver.cuCtxPushCurrent(self.context))
        mode = checked(driver.cuThreadExchangeStreamCaptureMode(relaxed))
        try:
            yield
        finally:
            driver.cuThreadExchangeStreamCaptureMode(mode)
            driver.cuCtxPopCurrent()

    def counter_for(self, stream: int) -> int:
        """The address of a work counter that no launch at the same time uses. Kernels leave it at zero.

        A stream's launches follow one another, so they share one. A graph may be replayed anywhere, so each captured
        launch keeps its own for good.
        """
        if checked(driver.cuStreamIsCapturing(stream)):
            return self._new_counter()
        return self._counter_of_stream.get(stream) or self._counter_of_stream.setdefault(stream, self._new_counter())

    def _new_counter(self) -> int:
        with self._lock:
            if not self._free_counters:
                size = _COUNTERS_PER_BLOCK * _COUNTER_BYTES
                with self.setting_up():
                    block = checked(driver.cuMemAlloc(size))
                    stream = checked(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
                    checked(driver.cuMemsetD8Async(block, 0, size, stream))
                    checked(driver.cuStreamSynchronize(stream))
                    checked(driver.cuStreamDestroy(stream))
                self._free_counters = list(range(int(block), int(block) + size, _COUNTER_BYTES))
            return self._free_counters.pop()


device_at = cache(Device)
