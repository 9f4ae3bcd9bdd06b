"""Brings the arrays of one call to IREE, and its results back.

To IREE a copy is the same value, so it may return an argument's memory, or one result's twice. Only the new value of an
updated argument may stay where that argument is: at its `home`, which is the argument's number.
"""

from typing import Any

import numpy as np
from iree import runtime
from numpy.lib.array_utils import byte_bounds

from attnc._frontend import arrays
from attnc._frontend.checks import library_name

_ALIGNMENT = 64
"""In bytes. IREE's kernels assume it of every argument, and torch gives it."""


class HostTransfer:
    def __init__(self, device: Any, shares_memory: bool) -> None:
        self._device, self._shares_memory = device, shares_memory
        self._arguments: dict[int | None, np.ndarray] = {}
        self._results: list[np.ndarray] = []
        self._is_torch = False

    def buffer_of(self, number: int, argument: Any) -> Any:
        if not self._arguments:
            self._is_torch = not isinstance(argument, np.ndarray)
        array = self._arguments[number] = arrays.contiguous(arrays.to_numpy(argument))
        bits = array.view(f"i{array.itemsize}")  # Python's buffer protocol has no bf16 or fp8.
        memory, usage = runtime.MemoryType.DEVICE_LOCAL, runtime.BufferUsage.DEFAULT
        if self._shares_memory and bits.size and bits.flags.writeable and bits.ctypes.data % _ALIGNMENT == 0:
            return self._device.allocator.import_host_allocation(bits, memory, usage | runtime.BufferUsage.MAPPING)
        return self._device.allocator.allocate_buffer_copy(memory, usage, self._device, bits)

    def wait_for_arguments(self) -> None:
        pass

    def array_of(self, view: Any, type_: str, home: int | None) -> Any:
        result = np.empty(view.shape, arrays.numpy_type(type_)) if not view.byte_length else self._mapped(view, type_)
        start, end = span = byte_bounds(result)
        if home not in self._arguments or span != byte_bounds(self._arguments[home]):
            others = map(byte_bounds, (*self._arguments.values(), *self._results))
            result = result.copy() if any(start < high and low < end for low, high in others) else result
            self._results.append(result)
        return arrays.to_torch(result, copy=False) if self._is_torch else result

    def _mapped(self, view: Any, type_: str) -> np.ndarray:
        as_bytes = runtime.HalBufferView(view.get_buffer(), [view.byte_length], runtime.HalElementType.UINT_8)
        on_host: np.ndarray = runtime.DeviceArray(self._device, as_bytes).to_host()
        return on_host.view(arrays.numpy_type(type_)).reshape(view.shape)

    def wait_for_results(self) -> None:
        pass


class GpuTransfer:
    """IREE has a stream of its own, and cannot give away what it allocates. Such results are copied on the device."""

    def __init__(self, place: str, device: Any, shares_memory: bool) -> None:
        import torch

        self._torch, self._place = torch, place
        self._device, self._shares_memory = device, shares_memory
        self._arguments: dict[int | None, tuple[Any, Any]] = {}
        self.copies: list[tuple[Any, Any, int]] = []

    def buffer_of(self, number: int, argument: Any) -> Any:
        tensor = argument.detach()
        if not (self._shares_memory and tensor.is_contiguous() and tensor.data_ptr() % _ALIGNMENT == 0):
            tensor = tensor.clone(memory_format=self._torch.contiguous_format)
        buffer = self._imported(tensor)
        self._arguments[number] = tensor, buffer
        return buffer

    def _imported(self, tensor: Any) -> Any:
        count = tensor.numel()
        as_bytes = (tensor.as_strided([count], [1]) if count else tensor.new_empty(1)).view(self._torch.uint8)
        return self._device.from_dlpack_capsule(self._torch.to_dlpack(as_bytes)).get_buffer()

    def wait_for_arguments(self) -> None:
        self._torch.cuda.current_stream(self._place).synchronize()

    def array_of(self, view: Any, type_: str, home: int | None) -> Any:
        if home in self._arguments and view.get_buffer().ref == self._arguments[home][1].ref:
            return self._arguments[home][0]
        result, buffer = self.new_array(view.shape, type_)
        if view.byte_length:
            self.copies.append((view.get_buffer(), buffer, view.byte_length))
        return result

    def new_array(self, shape: Any, type_: str) -> tuple[Any, Any]:
        """A tensor, and its memory for IREE."""
        array = self._torch.empty(shape, dtype=getattr(self._torch, library_name(type_)), device=self._place)
        return array, self._imported(array)

    def wait_for_results(self) -> None:
        if not self.copies:
            return
        self.wait_for_arguments()  # Another thread may have used the new tensors' memory on that stream meanwhile.
        commands, done = runtime.HalCommandBuffer(self._device), self._device.create_semaphore(0)
        for source, target, length in self.copies:
            commands.copy(source, target, length=length)
        commands.end()
        self._device.queue_execute(commands, [], [(done, 1)])
        done.wait(1)
