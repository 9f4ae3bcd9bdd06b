"""Launches direct kernels on torch's current CUDA stream."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import torch
from cuda.bindings import driver

from attnc.launch.cuda_device import device_at
from attnc.launch.cuda_kernel import ALIGNMENT, BoundKernel, Kernel, strides_of
from attnc.launch.plan import Call, Layout, evaluate

_DTYPES = {
    **{"f64": torch.float64, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16},
    **{"f8E4M3FN": torch.float8_e4m3fn, "f8E5M2": torch.float8_e5m2, "i1": torch.bool, "i8": torch.int8},
    **{"i16": torch.int16, "i32": torch.int32, "i64": torch.int64, "index": torch.int64},
}


class CudaLauncher:
    def __init__(self, plan: dict[str, Any], code: bytes, device_index: int) -> None:
        self.plan, self.index, self.device = plan, device_index, device_at(device_index)
        listings = json.loads(code)
        self.kernels = [Kernel(details, listings[details["name"]], self.device) for details in plan["kernels"]]

    def bind(self, layouts: Sequence[Layout | None], copied: frozenset[int] = frozenset()) -> Callable[..., list[Any]]:
        """`copied` numbers the arguments that the copy engine cannot address as they are."""
        sizes = [_DTYPES[argument["type"]].itemsize for argument in self.plan["arguments"]]
        usable = [_padded(it, sizes[i]) if it and i in copied else it for i, it in enumerate(layouts)]
        call = evaluate(self.plan, usable)
        aligned = self._aligned_views(call)
        if awkward := {i for i, layout in aligned if not _has_aligned_rows(layout, sizes[i])}:
            if awkward & copied:
                raise ValueError(f"argument {min(awkward & copied)} is viewed with rows that are not whole 16 bytes")
            return self.bind(layouts, copied | awkward)

        with self.device.setting_up():
            kernels = [BoundKernel(self.kernels[launch.kernel], launch) for launch in call.launches]
        device, index, context = torch.device("cuda", self.index), self.index, self.device.context
        allocations = [(shape, _DTYPES[type_]) for type_, shape in call.allocations]
        checked_for_alignment = sorted({number for number, _ in aligned} - copied)

        def run(*arguments: Any) -> list[Any]:
            for number in checked_for_alignment:
                if arguments[number].data_ptr() % ALIGNMENT:
                    return self.bind(layouts, copied | {number})(*arguments)
            memories = list(arguments)
            for number in copied:
                memories[number] = _copy(arguments[number], usable[number])
            for shape, dtype in allocations:
                memories.append(torch.empty(shape, dtype=dtype, device=device))
            stream = torch._C._cuda_getCurrentRawStream(index)
            driver.cuCtxPushCurrent(context)
            try:
                for kernel in kernels:
                    kernel.launch(stream, [memories[number].data_ptr() for number in kernel.memories], arguments)
            finally:
                driver.cuCtxPopCurrent()
            return [memories[number] for number in call.results]

        return run

    def _aligned_views(self, call: Call) -> list[tuple[int, Layout]]:
        """The views of arguments whose rows a kernel reads in whole chunks."""
        views = [it.buffers[i] for it in call.launches for i in self.plan["kernels"][it.kernel].get("aligned", ())]
        return [(view.memory, view.layout) for view in views if view.memory < len(self.plan["arguments"])]


def _has_aligned_rows(layout: Layout, element_bytes: int) -> bool:
    return not layout.is_strided() and all(it * element_bytes % ALIGNMENT == 0 for it in strides_of(layout)[:-1])


def _padded(layout: Layout, element_bytes: int) -> Layout:
    chunk = ALIGNMENT // element_bytes
    return Layout(layout.shape, Layout.contiguous([*layout.shape[:-1], -(-layout.shape[-1] // chunk) * chunk]).strides)


def _copy(tensor: Any, layout: Any) -> Any:
    return torch.empty_strided(layout.shape, layout.strides, dtype=tensor.dtype, device=tensor.device).copy_(tensor)
