"""Runs a whole module through IREE's runtime, which owns its buffers: arguments and results are copied."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from iree import runtime

from attnc._frontend import arrays
from attnc._frontend.checks import mismatch
from attnc._frontend.models.archive import SCOPE, Archive
from attnc._frontend.signature import Parameter, Signature
from attnc._runtime.launch.cpu import _runtime as host_runtime
from attnc._runtime.launch.plan import Layout
from attnc._runtime.launch.waiting import invoke_and_wait
from attnc._runtime.machine import target_of

_ELEMENT_TYPES = {
    **{"f64": "FLOAT_64", "f32": "FLOAT_32", "f16": "FLOAT_16", "bf16": "BFLOAT_16"},
    **{"f8E4M3FN": "FLOAT_8_E4M3_FN", "f8E5M2": "FLOAT_8_E5M2"},
    **{"i1": "BOOL_8", "i8": "INT_8", "i16": "INT_16", "i32": "INT_32", "i64": "INT_64", "uint8": "INT_8"},
}


class IreeLauncher:
    def __init__(
        self, vmfb: bytes, function: str, signature: Signature, gpu: int | None, weights: Archive | None
    ) -> None:
        for it in (*signature.parameters, *signature.results):
            if it.type not in _ELEMENT_TYPES and (it.type, it.axes) != ("index", None):
                raise TypeError(mismatch(f"{it.name} of {function}", it.type, " or ".join(_ELEMENT_TYPES)))
        # A forked child has none of its parent's threads, so each process loads the module for itself.
        self._loaded_in = cache(lambda process: _Function(vmfb, function, signature, gpu, weights))

    def bind(self, layouts: Sequence[Layout | None]) -> Callable[..., list[Any]]:
        return lambda *arguments: self._loaded_in(os.getpid()).run(arguments)


class _Function:
    def __init__(
        self, vmfb: bytes, function: str, signature: Signature, gpu: int | None, weights: Archive | None
    ) -> None:
        self._signature, self._gpu, self._lock = signature, gpu, threading.Lock()
        driver = "hip" if target_of(gpu).startswith("gfx") else "cuda"
        self._device = host_runtime("local-task")[1] if gpu is None else runtime.get_device(f"{driver}://{gpu}")
        instance = runtime.VmInstance()
        module = runtime.VmModule.copy_buffer(instance, vmfb)
        imports = [runtime.create_hal_module(instance, self._device)]
        if weights:
            index = runtime.ParameterIndex()
            index.load(weights.path)
            imports.append(runtime.create_io_parameters_module(instance, index.create_provider(SCOPE)))
        self._context = runtime.VmContext(instance, [*imports, module])
        self._function = module.lookup_function(function)

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        inputs, outputs = runtime.VmVariantList(len(arguments)), runtime.VmVariantList(len(self._signature.results))
        for parameter, argument in zip(self._signature.parameters, arguments, strict=True):
            if parameter.axes is not None:
                inputs.push_ref(self._buffer(parameter, argument))
            elif parameter.type.startswith("i"):
                inputs.push_int(int(argument))
            else:
                inputs.push_float(argument)
        try:
            with self._lock:  # A context runs one call at a time.
                invoke_and_wait(self._context, self._function, inputs, outputs)
        except RuntimeError as error:
            if failed_assertion := str(error).partition("FAILED_PRECONDITION; ")[2]:
                shapes = ", ".join(str(list(it.shape)) for it in filter(arrays.is_array, arguments))
                raise ValueError(f"{failed_assertion.partition(';')[0]}: got the shapes {shapes}") from None
            raise
        results = [self._result(it, outputs, number) for number, it in enumerate(self._signature.results)]
        if isinstance(next(filter(arrays.is_array, arguments), None), np.ndarray | None):
            return results
        return [arrays.to_torch(it, self._gpu) if arrays.is_array(it) else it for it in results]

    def _buffer(self, parameter: Parameter, array: arrays.Array) -> Any:
        host = arrays.contiguous(arrays.to_numpy(array))
        return self._device.allocator.allocate_buffer_copy(
            memory_type=runtime.MemoryType.DEVICE_LOCAL,
            allowed_usage=runtime.BufferUsage.DEFAULT,
            device=self._device,
            buffer=host.view(f"i{host.itemsize}"),  # Python's buffer protocol has no bf16 or fp8.
            element_type=getattr(runtime.HalElementType, _ELEMENT_TYPES[parameter.type]),
        )

    def _result(self, result: Parameter, outputs: Any, number: int) -> Any:
        if result.axes is None:
            return outputs.get_variant(number)
        view, type_ = outputs.get_as_object(number, runtime.HalBufferView), arrays.numpy_type(result.type)
        if not view.byte_length:
            return np.empty(view.shape, type_)
        as_bytes = runtime.HalBufferView(view.get_buffer(), [view.byte_length], runtime.HalElementType.UINT_8)
        return runtime.DeviceArray(self._device, as_bytes).to_host().copy().view(type_).reshape(view.shape)
