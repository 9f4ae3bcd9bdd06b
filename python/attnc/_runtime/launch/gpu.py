"""What launching direct kernels on torch tensors takes, whoever made the GPU."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch

from attnc._runtime.launch.plan import ALIGNMENT, Call, Launch, Layout, Passed, evaluate

Start = Callable[[Sequence[int], Sequence[Any]], None]
"""Takes the addresses of a call's memories, and its arguments."""

_SPACING = 256
_WORD_FORMATS = {"f32": "f4x", "f64": "d", "f16": "e6x"}
_DTYPES = {
    **{"f64": torch.float64, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16},
    **{"f8E4M3FN": torch.float8_e4m3fn, "f8E5M2": torch.float8_e5m2, "i1": torch.bool, "i8": torch.int8},
    **{"f8E4M3FNUZ": torch.float8_e4m3fnuz, "f8E5M2FNUZ": torch.float8_e5m2fnuz},
    **{"i16": torch.int16, "i32": torch.int32, "i64": torch.int64, "index": torch.int64},
}


class GpuLauncher(ABC):
    def __init__(self, plan: dict[str, Any], device: torch.device) -> None:
        self.plan, self.torch_device = plan, device

    @abstractmethod
    def prepare(self, launches: Sequence[Launch]) -> Start:
        """The result puts the launches on torch's current stream."""

    def bind(self, layouts: Sequence[Layout | None], copied: frozenset[int] = frozenset()) -> Callable[..., list[Any]]:
        """`copied` numbers the arguments that the kernels cannot address as they are."""
        sizes = [_DTYPES[argument["type"]].itemsize for argument in self.plan["arguments"]]
        usable = [_padded(it, sizes[i]) if it and i in copied else it for i, it in enumerate(layouts)]
        call = evaluate(self.plan, usable)
        aligned = self._aligned_views(call)
        if awkward := {i for i, layout in aligned if not _has_aligned_rows(layout, sizes[i])}:
            if awkward & copied:
                raise ValueError(f"argument {min(awkward & copied)} is viewed with rows that are not whole 16 bytes")
            return self.bind(layouts, copied | awkward)

        start, device = self.prepare(call.launches), self.torch_device
        results, offsets, scratch_bytes = _place(call, len(layouts))
        must_be_aligned = dict(aligned)
        tensors = [(number, number in must_be_aligned) for number, layout in enumerate(layouts) if layout is not None]
        blank = [0] * (len(layouts) + len(call.allocations))

        def run(*arguments: Any) -> list[Any]:
            addresses = [*blank]
            sources = _with_copies(arguments, copied, usable) if copied else arguments
            for number, must_align in tensors:
                addresses[number] = address = sources[number].data_ptr()
                if must_align and address % ALIGNMENT:
                    return self.bind(layouts, copied | {number})(*arguments)
            outputs = {}
            for number, shape, dtype in results:
                # By keyword, torch finds the right overload at once.
                outputs[number] = output = torch.empty(size=shape, dtype=dtype, device=device)
                addresses[number] = output.data_ptr()
            if scratch_bytes:
                workspace = torch.empty(size=(scratch_bytes,), dtype=torch.uint8, device=device)
                base = workspace.data_ptr()
                for number, offset in offsets.items():
                    addresses[number] = base + offset
            start(addresses, arguments)
            return [*map(outputs.get, call.results)]

        return run

    def _aligned_views(self, call: Call) -> list[tuple[int, Layout]]:
        """The views of arguments whose rows a kernel reads in whole chunks."""
        views = [it.buffers[i] for it in call.launches for i in self.plan["kernels"][it.kernel].get("aligned", ())]
        return [(view.memory, view.layout) for view in views if view.memory < len(self.plan["arguments"])]


def _place(call: Call, first: int) -> tuple[list[tuple[int, tuple[int, ...], Any]], dict[int, int], int]:
    """The results, then the offset of every other allocation in one workspace, and its size."""
    results, offsets, end = [], {}, 0
    for number, (type_, shape) in enumerate(call.allocations, first):
        if number in call.results:
            results.append((number, shape, _DTYPES[type_]))
        else:
            offsets[number] = end
            end += _round_up(math.prod(shape) * _DTYPES[type_].itemsize, _SPACING)
    return results, offsets, end


def _round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


@lru_cache(maxsize=256)
def strides_of(layout: Layout) -> tuple[int, ...]:
    """An axis of one element may have any stride, so it gets one that TMA accepts."""
    return tuple([stride if size > 1 else ALIGNMENT for size, stride in zip(*layout, strict=True)])


def scalar_formats(launch: Launch) -> str:
    """For `struct`: each scalar lies in the low bytes of a 64-bit word."""
    return "".join(_WORD_FORMATS.get(it.type, "q") if isinstance(it, Passed) else "q" for it in launch.scalars)


@lru_cache(maxsize=256)
def _has_aligned_rows(layout: Layout, element_bytes: int) -> bool:
    return not layout.is_strided() and all(it * element_bytes % ALIGNMENT == 0 for it in strides_of(layout)[:-1])


def _padded(layout: Layout, element_bytes: int) -> Layout:
    chunk = ALIGNMENT // element_bytes
    return Layout(layout.shape, Layout.contiguous([*layout.shape[:-1], _round_up(layout.shape[-1], chunk)]).strides)


def _with_copies(arguments: Sequence[Any], copied: frozenset[int], layouts: Sequence[Layout | None]) -> list[Any]:
    return [_copy(tensor, layouts[number]) if number in copied else tensor for number, tensor in enumerate(arguments)]


def _copy(tensor: Any, layout: Any) -> Any:
    return torch.empty_strided(layout.shape, layout.strides, dtype=tensor.dtype, device=tensor.device).copy_(tensor)
