"""Runs a whole module through IREE's runtime. On a CPU it works on the caller's arrays; on a GPU it copies them."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from iree import runtime
from numpy.lib.array_utils import byte_bounds

from attnc._frontend import arrays
from attnc._frontend.checks import mismatch
from attnc._frontend.models.needs import Needs
from attnc._frontend.signature import Parameter, Signature
from attnc._runtime.launch import threads
from attnc._runtime.launch.iree_gpu import gpu_device, keeping_context
from attnc._runtime.launch.plan import Layout
from attnc._runtime.launch.waiting import invoke_and_wait

_ELEMENT_TYPES = {
    **{"f64": "FLOAT_64", "f32": "FLOAT_32", "f16": "FLOAT_16", "bf16": "BFLOAT_16"},
    **{"f8E4M3FN": "FLOAT_8_E4M3_FN", "f8E5M2": "FLOAT_8_E5M2", "i1": "BOOL_8"},
    **{"f8E4M3FNUZ": "FLOAT_8_E4M3_FNUZ", "f8E5M2FNUZ": "FLOAT_8_E5M2_FNUZ"},
    **{f"{kind}{bits}": f"INT_{bits}" for kind in ("i", "uint") for bits in (8, 16, 32, 64)},
}
_ALIGNMENT = 64
"""In bytes. IREE's kernels assume it of every argument, and torch gives it."""


def check_types(function: str, signature: Signature) -> None:
    for it in (*signature.parameters, *signature.results):
        if it.type not in _ELEMENT_TYPES and (it.type, it.axes) != ("index", None):
            raise TypeError(mismatch(f"{it.name} of {function}", it.type, " or ".join(_ELEMENT_TYPES)))


class IreeModule:
    """Its functions share its weights and its globals. `archives` has the path for each scope of parameters."""

    def __init__(self, vmfb: bytes, gpu: int | None, archives: Mapping[str, str], needs: Needs | None = None) -> None:
        self.gpu, self.needs, self._thread_count = gpu, needs or Needs(), 0
        shares_memory = gpu is None and self.needs.protects_arguments
        # A forked child has none of its parent's threads, and a device's number of them is fixed.
        self._loaded = lru_cache(1)(lambda process, count: _Context(vmfb, gpu, archives, count, shares_memory))

    def loaded(self) -> "_Context":
        would_lose_state = self._thread_count and self.needs.has_mutable_globals
        if self.gpu is None and not would_lose_state:
            self._thread_count = threads.thread_count()
        return self._loaded(os.getpid(), self._thread_count)


class IreeLauncher:
    def __init__(self, module: IreeModule, function: str, signature: Signature) -> None:
        self._module, self._function, self._signature = module, function, signature

    def bind(self, layouts: Sequence[Layout | None]) -> Callable[..., list[Any]]:
        return self._run

    def _run(self, *arguments: Any) -> list[Any]:
        gpu = self._module.gpu
        on_host = [arrays.contiguous(arrays.to_numpy(it)) if arrays.is_array(it) else it for it in arguments]
        with keeping_context(gpu):
            results = self._module.loaded().call(self._function, self._signature, on_host)
        _unshare(results, on_host, self._module.needs.updates.get(self._function, ()))
        if isinstance(next(filter(arrays.is_array, arguments), None), np.ndarray | None):
            return results
        return [arrays.to_torch(it, gpu, copy=False) if arrays.is_array(it) else it for it in results]


def _unshare(results: list[Any], arguments: list[Any], updates: Sequence[int]) -> None:
    """To IREE a copy is the same value, so it may return an argument's memory, or one result's twice.

    Only the new value of an argument may stay where that argument is.
    """
    spans = {number: byte_bounds(it) for number, it in enumerate(arguments) if arrays.is_array(it)}
    homes = [None] * (len(results) - len(updates)) + [spans[number] for number in updates]
    taken = list(spans.values())
    for number, (result, home) in enumerate(zip(results, homes, strict=True)):
        if arrays.is_array(result) and (span := byte_bounds(result)) != home:
            if any(span[0] < end and start < span[1] for start, end in taken):
                results[number] = result.copy()
            taken.append(span)


class _Context:
    def __init__(
        self, vmfb: bytes, gpu: int | None, archives: Mapping[str, str], thread_count: int, shares_memory: bool
    ) -> None:
        self._shares_memory, self._lock = shares_memory, threading.Lock()
        self._device = threads.host_device(thread_count)[1] if gpu is None else gpu_device(gpu)
        instance = runtime.VmInstance()
        self._module = runtime.VmModule.copy_buffer(instance, vmfb)
        imports = [runtime.create_hal_module(instance, self._device)]
        if archives:
            providers = [_provider(scope, path) for scope, path in archives.items()]
            imports.append(runtime.create_io_parameters_module(instance, *providers))
        self._context = runtime.VmContext(instance, [*imports, self._module])

    def call(self, function: str, signature: Signature, arguments: Sequence[Any]) -> list[Any]:
        inputs, outputs = runtime.VmVariantList(len(arguments)), runtime.VmVariantList(len(signature.results))
        for parameter, argument in zip(signature.parameters, arguments, strict=True):
            if parameter.axes is not None:
                inputs.push_ref(self._buffer(parameter, argument))
            elif parameter.type.startswith("i"):
                inputs.push_int(int(argument))
            else:
                inputs.push_float(argument)
        try:
            with self._lock:  # A context runs one call at a time.
                invoke_and_wait(self._context, self._module.lookup_function(function), inputs, outputs)
        except RuntimeError as error:
            if failed_assertion := str(error).partition("FAILED_PRECONDITION; ")[2]:
                shapes = ", ".join(str(list(it.shape)) for it in filter(arrays.is_array, arguments))
                raise ValueError(f"{failed_assertion.partition(';')[0]}: got the shapes {shapes}") from None
            raise
        return [self._result(result, outputs, number) for number, result in enumerate(signature.results)]

    def _buffer(self, parameter: Parameter, array: np.ndarray) -> Any:
        bits = array.view(f"i{array.itemsize}")  # Python's buffer protocol has no bf16 or fp8.
        type_ = getattr(runtime.HalElementType, _ELEMENT_TYPES[parameter.type])
        memory, usage = runtime.MemoryType.DEVICE_LOCAL, runtime.BufferUsage.DEFAULT
        if self._shares_memory and bits.size and bits.flags.writeable and bits.ctypes.data % _ALIGNMENT == 0:
            buffer = self._device.allocator.import_host_allocation(bits, memory, usage | runtime.BufferUsage.MAPPING)
            return runtime.HalBufferView(buffer, bits.shape, type_)
        return self._device.allocator.allocate_buffer_copy(memory, usage, self._device, bits, type_)

    def _result(self, result: Parameter, outputs: Any, number: int) -> Any:
        if result.axes is None:
            return outputs.get_variant(number)
        view, type_ = outputs.get_as_object(number, runtime.HalBufferView), arrays.numpy_type(result.type)
        if not view.byte_length:
            return np.empty(view.shape, type_)
        as_bytes = runtime.HalBufferView(view.get_buffer(), [view.byte_length], runtime.HalElementType.UINT_8)
        return runtime.DeviceArray(self._device, as_bytes).to_host().view(type_).reshape(view.shape)


def _provider(scope: str, path: str) -> Any:
    index = runtime.ParameterIndex()
    index.load(path)
    return index.create_provider(scope=scope)
