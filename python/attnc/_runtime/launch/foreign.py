"""GPU memory that crosses between torch and another library by DLPack.

Each library reuses freed memory in the order of its own stream. DLPack orders the streams when an array is handed over,
but not when it is given back, so the lender could overwrite what the borrower's kernels still read.
"""

import atexit
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any

import torch

_NO_STREAM = -1
_DEFAULT_STREAMS = (None, 0, 1)
"""As DLPack numbers them, for CUDA and for ROCm."""


def borrowed(owner: torch.Tensor) -> torch.Tensor:
    """The same memory as `owner`, which came by DLPack. It goes back only when the kernels that read it have ended.

    That is worked out when the last view of the result is dropped, so it covers copies and the backward pass too.
    """
    tensor = torch.from_dlpack(torch.to_dlpack(owner))
    stream = torch.cuda.current_stream(owner.device)
    weakref.finalize(tensor.untyped_storage(), _give_back, owner, stream, _loans()).atexit = False
    return tensor


def _give_back(owner: torch.Tensor, stream: Any, loans: "SimpleQueue[Any]") -> None:
    # Nothing runs during a capture, and the caller keeps a graph's inputs alive.
    if not torch.cuda.is_current_stream_capturing():
        streams = {stream, torch.cuda.current_stream(owner.device)}
        loans.put((owner, [used.record_event(torch.cuda.Event(blocking=True)) for used in streams]))


@cache
def _loans() -> "SimpleQueue[Any]":
    """Takes an owner and events, and drops the owner after them. A thread does the waiting, so that no call has to."""
    loans: SimpleQueue[Any] = SimpleQueue()
    thread = threading.Thread(target=_end_loans, args=[loans], name="attnc-dlpack", daemon=True)
    thread.start()
    atexit.register(thread.join)
    atexit.register(loans.put, None)
    return loans


def _end_loans(loans: "SimpleQueue[Any]") -> None:
    while loan := loans.get():
        with _outside_captures(loan[0].device.index):
            for event in loan[1]:
                event.synchronize()
            del loan, event


@contextmanager
def _outside_captures(device_index: int) -> Iterator[None]:
    """Otherwise a wait or a free in one thread would spoil a graph that another one captures."""
    if torch.version.hip:
        from attnc._runtime.launch import hip

        with hip.relaxed_capture():
            yield
    else:
        from attnc._runtime.launch import cuda_context

        with cuda_context.in_primary_context(device_index), cuda_context.relaxed_capture():
            yield


def handed_over(result: torch.Tensor, from_dlpack: Callable[[Any], Any]) -> Any:
    """`result` as an array of the library whose `from_dlpack` this is, safe to use and to drop on its stream."""
    export = _Export(result)
    array = from_dlpack(export)
    if export.consumer_stream is None:
        return array
    if not hasattr(array, "copy"):
        result.record_stream(export.consumer_stream)
        return array
    # `record_stream` needs the stream to outlive the array, which CuPy's may not, and JAX computes on another stream
    # than the one that it names. So the library gets a copy in its own memory, and torch's stream waits for that copy.
    copy = array.copy()
    torch.from_dlpack(copy)
    return copy


class _Export:
    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor = tensor
        self._stream = torch.cuda.current_stream(tensor.device)
        self.consumer_stream: Any = None
        """Known once the array is taken, and only if it is not the stream that computes the tensor."""

    def __dlpack_device__(self) -> Any:
        return self._tensor.__dlpack_device__()

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        if stream != _NO_STREAM:
            device = self._tensor.device
            is_default = stream in _DEFAULT_STREAMS
            consumer = torch.cuda.default_stream(device) if is_default else torch.cuda.ExternalStream(stream, device)
            if consumer.cuda_stream != self._stream.cuda_stream:
                self.consumer_stream = consumer
        # torch makes the consumer wait for its current stream, which the consumer may have changed by now.
        with torch.cuda.stream(self._stream):
            return self._tensor.__dlpack__(stream=stream, **options)
