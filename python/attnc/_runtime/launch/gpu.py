"""What launching direct kernels on torch tensors takes, whoever made the GPU."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from itertools import starmap
from math import gcd
from typing import Any

import torch

from attnc._runtime.launch.picking import picker
from attnc._runtime.launch.plan import ALIGNMENT, Call, Launch, Layout, Passed, Plan, View

Start = Callable[[list[Any]], None]
"""Takes a list that starts with a call's arguments, and has the addresses of its memories too."""
Allocator = Callable[[tuple[int, ...], tuple[int, ...], torch.dtype], torch.Tensor]
"""Takes a shape, strides and a type."""

_WORKSPACE = -1
"""Its number among a call's memories."""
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
    def prepare(self, launches: Sequence[Launch], places: Mapping[int, int]) -> Start:
        """The result puts the launches on torch's current stream. `places` says where it finds each memory."""

    def allocator(self) -> Allocator:
        """For one call's new tensors."""

        def empty(shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
            # By keyword, torch finds the right overload at once.
            tensor = torch.empty(size=shape, dtype=dtype, device=self.torch_device)
            return tensor if tensor.stride() == strides else tensor.as_strided_(shape, strides)

        return empty

    def bind(
        self, layouts: Sequence[Layout | None], transposed: Collection[int] = (), copied: frozenset[int] = frozenset()
    ) -> Callable[..., Any]:
        """`copied` numbers the arguments that the kernels cannot address as they are."""
        sizes, usable = self._element_bytes, layouts
        if copied:
            usable = [_padded(it, sizes[i]) if it and i in copied else it for i, it in enumerate(layouts)]
        call = self._evaluate(usable)
        aligned = self._aligned_views(call)
        if awkward := {i for i, layout in aligned if not _has_aligned_rows(layout, sizes[i])}:
            if awkward & copied:
                raise ValueError(f"argument {min(awkward & copied)} is viewed with rows that are not whole 16 bytes")
            return self.bind(layouts, transposed, copied | awkward)

        offsets, scratch_bytes = call.lay_out_workspace(_DTYPES.__getitem__)
        swaps = [call.results[result] for result in transposed]
        allocated = {
            number: (*_result_layout(shape, number in swaps), _DTYPES[type_])
            for number, (type_, shape) in enumerate(call.allocations, call.first_allocation)
            if number not in offsets
        }
        workspace = {_WORKSPACE: ((scratch_bytes,), (1,), torch.uint8)} if offsets else {}
        shapes, parts = [*allocated.values(), *workspace.values()], [*offsets.values()]
        tensors = [number for number, layout in enumerate(layouts) if layout is not None]
        must_align = list(dict(aligned))
        # A call lists its arguments, and then the addresses of these memories.
        addressed = [*tensors, *allocated, *workspace, *offsets]
        places = {number: place for place, number in enumerate(addressed, len(layouts))}
        start, allocator, address_of = self.prepare(call.launches, places), self.allocator, torch.Tensor.data_ptr
        tensors_among, aligned_among = picker(tensors), picker([places[number] for number in must_align])
        # A result that goes into the caller's array is None.
        results_among = picker([[*allocated].index(it) if it in allocated else -1 for it in call.results])

        def run(*arguments: Any) -> Sequence[Any]:
            sources = _with_copies(arguments, copied, layouts, usable) if copied else arguments
            new = [*starmap(allocator(), shapes)]
            listed = [*arguments, *map(address_of, (*tensors_among(sources), *new))]
            if gcd(*aligned_among(listed)) % ALIGNMENT:
                misaligned = {number for number in must_align if listed[places[number]] % ALIGNMENT}
                del new, sources  # Or else the call would hold twice the memory.
                return self.bind(layouts, transposed, copied | misaligned)(*arguments)
            if parts:
                listed += map(listed[-1].__add__, parts)
            start(listed)
            return results_among([*new, None])

        return run

    def _aligned_views(self, call: Call) -> list[View]:
        """The views of arguments whose rows a kernel reads in whole chunks."""
        views = [it.buffers[i] for it in call.launches for i in self.plan["kernels"][it.kernel].get("aligned", ())]
        return [view for view in views if view.memory < len(self._element_bytes)]


@lru_cache(maxsize=256)
def _result_layout(shape: tuple[int, ...], is_transposed: bool) -> Layout:
    """Of a contiguous tensor, or of its transpose. torch counts an empty axis as one element."""
    layout = Layout(shape, Layout.contiguous([max(size, 1) for size in shape]).strides)
    return layout.transposed() if is_transposed else layout


def _round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


@lru_cache(maxsize=256)
def strides_of(layout: Layout) -> tuple[int, ...]:
    """An axis of one element may have any stride, so it gets one that TMA accepts."""
    return tuple([stride if size > 1 else ALIGNMENT for size, stride in zip(*layout, strict=True)])


def word_format(scalar: int | Passed) -> str:
    """For `struct`: a scalar lies in the low bytes of a 64-bit word."""
    return _WORD_FORMATS.get(scalar.type, "q") if isinstance(scalar, Passed) else "q"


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
