"""Runs a whole module through IREE's runtime. It works on the caller's own arrays where it can."""

import json
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from iree import runtime

from attnc._frontend import arrays
from attnc._frontend.checks import mismatch
from attnc._frontend.models import RESULT_STORAGE
from attnc._frontend.models.needs import Needs
from attnc._frontend.signature import Signature
from attnc._runtime.launch import threads
from attnc._runtime.launch.iree_gpu import gpu_device, keeping_context, release
from attnc._runtime.launch.iree_transfers import GpuTransfer, HostTransfer
from attnc._runtime.launch.plan import Layout
from attnc._runtime.launch.waiting import invoke_and_wait

_ELEMENT_TYPES = {
    **{"f64": "FLOAT_64", "f32": "FLOAT_32", "f16": "FLOAT_16", "bf16": "BFLOAT_16"},
    **{"f8E4M3FN": "FLOAT_8_E4M3_FN", "f8E5M2": "FLOAT_8_E5M2", "i1": "BOOL_8"},
    **{"f8E4M3FNUZ": "FLOAT_8_E4M3_FNUZ", "f8E5M2FNUZ": "FLOAT_8_E5M2_FNUZ"},
    **{f"{kind}{bits}": f"INT_{bits}" for kind in ("i", "uint") for bits in (8, 16, 32, 64)},
}


def check_types(function: str, signature: Signature) -> None:
    for it in (*signature.parameters, *signature.results):
        if it.type not in _ELEMENT_TYPES and (it.type, it.axes) != ("index", None):
            raise TypeError(mismatch(f"{it.name} of {function}", it.type, " or ".join(_ELEMENT_TYPES)))


class IreeModule:
    """Its functions share its weights and its globals. `archives` has the path for each scope of parameters."""

    def __init__(self, vmfb: bytes, gpu: int | None, archives: Mapping[str, str], needs: Needs | None = None) -> None:
        self.gpu, self.needs, self._thread_count = gpu, needs or Needs(), 0
        shares_memory = self.needs.protects_arguments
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
        updates = self._module.needs.updates.get(self._function, ())
        with keeping_context(self._module.gpu):
            return self._module.loaded().call(self._function, self._signature, arguments, updates)


class _Context:
    def __init__(
        self, vmfb: bytes, gpu: int | None, archives: Mapping[str, str], thread_count: int, shares_memory: bool
    ) -> None:
        self._lock = threading.Lock()
        self._last_shapes: dict[str, list[Any]] = {}
        self._device = threads.host_device(thread_count)[1] if gpu is None else gpu_device(gpu)
        transfer = HostTransfer if gpu is None else partial(GpuTransfer, f"cuda:{gpu}")
        self._transfer = partial(transfer, self._device, shares_memory)
        instance = runtime.VmInstance()
        self._module = runtime.VmModule.copy_buffer(instance, vmfb)
        imports = [runtime.create_hal_module(instance, self._device)]
        if archives:
            providers = [_provider(scope, path) for scope, path in archives.items()]
            imports.append(runtime.create_io_parameters_module(instance, *providers))
        self._loaded = [runtime.VmContext(instance, [*imports, self._module])]
        if gpu is not None:
            weakref.finalize(self, release, self._loaded, gpu).atexit = False

    def call(self, function: str, signature: Signature, arguments: Sequence[Any], updates: Sequence[int]) -> list[Any]:
        transfer, shapes = self._transfer(), [argument.shape for argument in filter(arrays.is_array, arguments)]
        if shapes != self._last_shapes.setdefault(function, shapes):
            self._last_shapes[function] = shapes
            self._device.allocator.trim()  # A GPU's keeps freed buffers, which now have the wrong sizes.
        inputs, outputs = runtime.VmVariantList(len(arguments)), runtime.VmVariantList(len(signature.results))
        for number, (parameter, argument) in enumerate(zip(signature.parameters, arguments, strict=True)):
            if parameter.axes is not None:
                type_ = getattr(runtime.HalElementType, _ELEMENT_TYPES[parameter.type])
                inputs.push_ref(runtime.HalBufferView(transfer.buffer_of(number, argument), argument.shape, type_))
            elif parameter.type.startswith("i"):
                inputs.push_int(int(argument))
            else:
                inputs.push_float(argument)
        entry, stored = self._entry(function)
        results = {}
        for number in stored:
            assert isinstance(transfer, GpuTransfer)
            results[number], buffer = transfer.new_array(signature.results[number].axes, signature.results[number].type)
            inputs.push_ref(buffer)
        transfer.wait_for_arguments()
        try:
            with self._lock:  # A context runs one call at a time.
                invoke_and_wait(self._loaded[0], entry, inputs, outputs)
        except RuntimeError as error:
            if failed_assertion := str(error).partition("FAILED_PRECONDITION; ")[2]:
                shown = ", ".join(str(list(shape)) for shape in shapes)
                raise ValueError(f"{failed_assertion.partition(';')[0]}: got the shapes {shown}") from None
            raise
        homes = [None] * (len(signature.results) - len(updates)) + list(updates)
        for number, (result, home) in enumerate(zip(signature.results, homes, strict=True)):
            if result.axes is None:
                results[number] = outputs.get_variant(number)
            elif number not in results:
                view = outputs.get_as_object(number, runtime.HalBufferView)
                results[number] = transfer.array_of(view, result.type, home)
        transfer.wait_for_results()
        return [results[number] for number in range(len(results))]

    def _entry(self, function: str) -> tuple[Any, list[int]]:
        """With the results whose memory it takes, as only a function for a GPU does."""
        entry = self._module.lookup_function(function)
        return entry, json.loads(entry.reflection.get(RESULT_STORAGE, "[]"))


def _provider(scope: str, path: str) -> Any:
    index = runtime.ParameterIndex()
    index.load(path)
    return index.create_provider(scope=scope)
