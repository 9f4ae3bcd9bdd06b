"""CUDA's contexts, and what all launches in one of them share.

A device has a primary context, and a caller may make another one current, such as a green context with some of the SMs.
Each has a default stream of its own, so only a launch in the caller's context is in order with the caller's work.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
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


def driver_version() -> tuple[int, int]:
    """The newest CUDA that it supports."""
    number = checked(driver.cuDriverGetVersion())
    return number // 1000, number % 1000 // 10


def start_driver() -> None:
    if (version := driver_version()) < _OLDEST_DRIVER:
        found, needed = (f"CUDA {major}.{minor}" for major, minor in (version, _OLDEST_DRIVER))
        raise CudaError(f"the NVIDIA driver supports {found}, but attnc needs {needed}: install driver 570 or later")
    checked(driver.cuInit(0))


@contextmanager
def relaxed_capture() -> Iterator[None]:
    """For work that is no part of a launch, and must be allowed while any thread captures a graph."""
    relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    mode = checked(driver.cuThreadExchangeStreamCaptureMode(relaxed))
    try:
        yield
    finally:
        driver.cuThreadExchangeStreamCaptureMode(mode)


@contextmanager
def in_primary_context(device_index: int) -> Iterator[None]:
    checked(driver.cuCtxPushCurrent(_primary_context(device_index)))
    try:
        yield
    finally:
        driver.cuCtxPopCurrent()


@cache
def _primary_context(device_index: int) -> Any:
    checked(driver.cuInit(0))
    return checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(device_index))))


def is_capturing(stream: int) -> bool:
    return bool(checked(driver.cuStreamIsCapturing(stream)))


def keeps_counters(stream: int) -> bool:
    """Whether the counters that it gets now are those of every call on it that is not captured."""
    return stream != _PER_THREAD_STREAM and not (stream and is_capturing(stream))


class Context:
    """Stands for the context that is current when it is made. Use it only while that one is current."""

    def __init__(self) -> None:
        self.device = checked(driver.cuCtxGetDevice())
        self.device_index = int(self.device)
        self._lock = threading.Lock()
        self._origin = 0
        self._free_counters: list[int] = []
        self._counters_of_stream: defaultdict[object, Mapping[int, int]] = defaultdict(self._new_counters)

    def origin(self) -> int:
        """The address that tensor maps count from. Its contents do not matter."""
        with self._lock:
            if not self._origin:
                with relaxed_capture():
                    self._origin = int(checked(driver.cuMemAlloc(_ORIGIN_BYTES)))
            return self._origin

    def counters_for(self, stream: int) -> Mapping[int, int]:
        """The addresses of tile schedulers' counters that no other stream uses. Kernels leave them at zero.

        A launch takes the one for the number of launches that it runs beside. A graph may be replayed anywhere, so
        each captured call keeps its own for good. Stream 0 cannot be captured.
        """
        if stream and is_capturing(stream):
            return self._new_counters()
        return self._counters_of_stream[(stream, threading.get_ident()) if stream == _PER_THREAD_STREAM else stream]

    def _new_counters(self) -> Mapping[int, int]:
        return defaultdict(self._new_counter)

    def _new_counter(self) -> int:
        with self._lock:
            if not self._free_counters:
                size = _COUNTERS_PER_BLOCK * _COUNTER_BYTES
                with relaxed_capture():
                    block = checked(driver.cuMemAlloc(size))
                    stream = checked(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
                    checked(driver.cuMemsetD8Async(block, 0, size, stream))
                    checked(driver.cuStreamSynchronize(stream))
                    checked(driver.cuStreamDestroy(stream))
                self._free_counters = list(range(int(block), int(block) + size, _COUNTER_BYTES))
            return self._free_counters.pop()


_contexts: dict[int, Context] = {}
CURRENT = driver.CUcontext(0)
_NO_CONTEXT = driver.CUresult.CUDA_ERROR_INVALID_CONTEXT


def current_context() -> Context | None:
    """None in a thread that has not used CUDA yet."""
    # A new context may get the address of one that was destroyed, but never its ID.
    outcome = driver.cuCtxGetId(CURRENT)
    if outcome[0] == _NO_CONTEXT:
        return None
    number = checked(outcome)
    return _contexts.get(number) or _contexts.setdefault(number, Context())
