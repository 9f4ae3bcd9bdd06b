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
_OLDEST_DRIVER = (12, 8)
"""The first that reads PTX 8.7, which the kernels are written in."""
_PER_THREAD_STREAM = 2
"""CU_STREAM_PER_THREAD: one handle for a different stream in each thread."""


class CudaError(RuntimeError):
    """The CUDA driver refused a call."""


def checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise CudaError(f"the CUDA driver reported {result[0].name}")
    return result[-1]


def _require_recent_driver() -> None:
    number = checked(driver.cuDriverGetVersion())
    if (version := (number // 1000, number % 1000 // 10)) < _OLDEST_DRIVER:
        found, needed = (f"CUDA {major}.{minor}" for major, minor in (version, _OLDEST_DRIVER))
        raise CudaError(f"the NVIDIA driver supports {found}, but attnc needs {needed}: install driver 570 or later")


class Device:
    def __init__(self, index: int) -> None:
        _require_recent_driver()
        checked(driver.cuInit(0))
        self.context = checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(index))))
        self._lock = threading.Lock()
        self._free_counters: list[int] = []
        self._counter_of_stream: dict[object, int] = {}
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

    def counter_for(self, stream: int, beside: int) -> int:
        """The address of a work counter that no launch at the same time uses. Kernels leave it at zero.

        A stream's launches share one, unless they run `beside` others. A graph may be replayed anywhere, so each
        captured launch keeps its own for good. Stream 0 cannot be captured.
        """
        if stream and checked(driver.cuStreamIsCapturing(stream)):
            return self._new_counter()
        key = stream, beside, stream == _PER_THREAD_STREAM and threading.get_ident()
        return self._counter_of_stream.get(key) or self._counter_of_stream.setdefault(key, self._new_counter())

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
