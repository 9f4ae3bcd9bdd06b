"""What launching direct kernels on torch tensors takes, whoever made the GPU."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch

from attnc._runtime.launch.plan import ALIGNMENT, Call, Launch, Layout, Passed, Plan, View

Start = Callable[[list[Any]], None]
"""Takes the addresses of a call's memories, with each scalar argument's value in its place."""
Allocator = Callable[[tuple[int, ...], tuple[int, ...], torch.dtype], torch.Tensor]
"""Takes a shape, strides and a type."""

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
        self._evaluate = Plan(plan).evaluate
        self._element_bytes = [_DTYPES[argument["type"]].itemsize for argument in plan["arguments"]]

    @abstractmethod
    def prepare(self, launches: Sequence[Launch]) -> Start:
        """The result puts the launches on torch's current stream."""

    def allocator(self) -> Allocator:
        """For one call's new, contiguous tensors."""
        # By keyword, torch finds the right overload at once.
        return lambda shape, _, dtype: torch.empty(size=shape, dtype=dtype, device=self.torch_device)

    def bind(self, layouts: Sequence[Layout | None], copied: frozenset[int] = frozenset()) -> Callable[..., list[Any]]:
        """`copied` numbers the arguments that the kernels cannot address as they are."""
        sizes, usable = self._element_bytes, layouts
        if copied:
            usable = [_padded(it, sizes[i]) if it and i in copied else it for i, it in enumerate(layouts)]
        call = self._evaluate(usable)
        aligned = self._aligned_views(call)
        if awkward := {i for i, layout in aligned if not _has_aligned_rows(layout, sizes[i])}:
            if awkward & copied:
                raise ValueError(f"argument {min(awkward & copied)} is viewed with rows that are not whole 16 bytes")
            return self.bind(layouts, copied | awkward)

        start, allocator = self.prepare(call.launches), self.allocator
        offsets, scratch_bytes = call.lay_out_workspace(_DTYPES.__getitem__)
        results = [
            (number, shape, _torch_strides(shape), _DTYPES[type_])
            for number, (type_, shape) in enumerate(call.allocations, call.first_allocation)
            if number not in offsets
        ]
        must_be_aligned = dict(aligned)
        tensors = [(number, number in must_be_aligned) for number, layout in enumerate(layouts) if layout is not None]
        allocations = [0] * len(call.allocations)

        def run(*arguments: Any) -> list[Any]:
            addresses = [*arguments, *allocations]
            sources = _with_copies(arguments, copied, layouts, usable) if copied else arguments
            for number, must_align in tensors:
                addresses[number] = address = sources[number].data_ptr()
                if must_align and address % ALIGNMENT:
                    return self.bind(layouts, copied | {number})(*arguments)
            empty, outputs = allocator(), {}
            for number, shape, strides, dtype in results:
                outputs[number] = output = empty(shape, strides, dtype)
                addresses[number] = output.data_ptr()
            if scratch_bytes:
                workspace = empty((scratch_bytes,), (1,), torch.uint8)
                base = workspace.data_ptr()
                for number, offset in offsets.items():
                    addresses[number] = base + offset
            start(addresses)
            return [*map(outputs.get, call.results)]

        return run

    def _aligned_views(self, call: Call) -> list[View]:
        """The views of arguments whose rows a kernel reads in whole chunks."""
        views = [it.buffers[i] for it in call.launches for i in self.plan["kernels"][it.kernel].get("aligned", ())]
        return [view for view in views if view.memory < len(self._element_bytes)]


@lru_cache(maxsize=256)
def _torch_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Of a contiguous tensor. torch counts an empty axis as one element."""
    return Layout.contiguous([max(size, 1) for size in shape]).strides


def _round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


@lru_cache(maxsize=256)
def strides_of(layout: Layout) -> tuple[int, ...]:
    """An axis of one element may have any stride, so it gets one that TMA accepts."""
    return tuple([stride if size > 1 else ALIGNMENT for size, stride in zip(*layout, strict=True)])


def scalar_formats(launch: Launch) -> str:
    """For `struct`: each scalar lies in the low bytes of a 64-bit word."""
    return "".join([_WORD_FORMATS.get(it.type, "q") if isinstance(it, Passed) else "q" for it in launch.scalars])


@lru_cache(maxsize=256)
def _has_aligned_rows(layout: Layout, element_bytes: int) -> bool:
    return not layout.is_strided() and all(it * element_bytes % ALIGNMENT == 0 for it in strides_of(layout)[:-1])


def _padded(layout: Layout, element_bytes: int) -> Layout:
    chunk = ALIGNMENT // element_bytes
    return Layout(layout.shape, Layout.contiguous([*layout.shape[:-1], _round_up(layout.shape[-1], chunk)]).strides)


def _with_copies(arguments: Sequence[Any], copied: frozenset[int], given: Any, wanted: Any) -> list[Any]:
    """`given` has the arguments' layouts, and `wanted` those of the copies."""
    sources = [*arguments]
    for number in copied:
        tensor = arguments[number].as_strided(*given[number])
        sources[number] = tensor.new_empty_strided(*wanted[number]).copy_(tensor)
    return sources
