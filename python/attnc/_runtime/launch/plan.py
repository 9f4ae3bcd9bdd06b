"""Works out a plan (see `attn_passes.backends.direct`) for one set of shapes and strides."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from attn_passes.limits import MAX_COUNT, SIZE_BOUND

ALIGNMENT = 16
"""Bytes in a GPU's widest access."""


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In elements."""

    @staticmethod
    def contiguous(shape: Sequence[int]) -> "Layout":
        return _contiguous(tuple(shape))

    def is_strided(self) -> bool:
        """Whether it needs a kernel that was compiled with this argument in `strided`."""
        return bool(self.shape) and self.shape[-1] > 1 and self.strides[-1] != 1


# From one decoding step to the next, only the layouts of K and V change.
@lru_cache(maxsize=256)
def _contiguous(shape: tuple[int, ...]) -> Layout:
    return Layout(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))


class View(NamedTuple):
    memory: int
    """Counts through the arguments, then the allocations."""
    layout: Layout


class Passed(NamedTuple):
    """A scalar argument, whose value comes with each call."""

    argument: int
    type: str


@dataclass(frozen=True)
class Launch:
    kernel: int
    buffers: list[View]
    scalars: list[int | Passed]
    """The first is the number of work tiles."""

    def workgroups(self, details: dict[str, Any]) -> int:
        """Enough for every work tile. `details` is the kernel's entry in the plan."""
        work_tiles = self.scalars[0]
        assert isinstance(work_tiles, int)
        return math.ceil(work_tiles / details["items_per_workgroup"])

    def strides(self) -> list[int]:
        return [stride for buffer in self.buffers for stride in buffer.layout.strides]


@dataclass(frozen=True)
class Call:
    allocations: list[tuple[str, tuple[int, ...]]]
    """The element type and shape of each tensor to allocate. A result's has the result's shape."""
    launches: list[Launch]
    """Only those that have work tiles."""
    results: list[int]
    """Numbers of memories."""


_OPS: dict[str, Callable[..., Any]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divui": operator.floordiv,
    "arith.divsi": lambda a, b: int(a / b),
    "arith.remui": operator.mod,
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.select": lambda condition, a, b: a if condition else b,
}


def evaluate(plan: dict[str, Any], layouts: Sequence[Layout | None]) -> Call:
    """`layouts` has None for each scalar argument. One more at the end is the caller's array for the first result."""
    count = len(plan["arguments"])
    values: list[Any] = [
        Passed(number, plan["arguments"][number]["type"]) if layout is None else View(number, layout)
        for number, layout in enumerate(layouts[:count])
    ]
    call = Call([], [], [])
    for name, *operands in plan["steps"]:
        if name in _OPS:
            values.append(_OPS[name](*map(values.__getitem__, operands)))
        else:
            values.append(operands[0] if name == "const" else _step(name, operands, values, call, len(layouts)))
    for view in (values[number] for number in plan["returns"]):
        allocation = view.memory - len(layouts)
        call.allocations[allocation] = call.allocations[allocation][0], view.layout.shape
        call.results.append(view.memory)
    if destination := len(layouts) > count and layouts[count]:
        _redirect_first_result(call, View(count, destination))
    return call


def _redirect_first_result(call: Call, destination: View) -> None:
    memory, call.results[0] = call.results[0], destination.memory
    allocation = memory - destination.memory - 1
    call.allocations[allocation] = call.allocations[allocation][0], (0,)
    for launch in call.launches:
        for place, view in enumerate(launch.buffers):
            if view.memory == memory:
                launch.buffers[place] = View(destination.memory, _reshaped(destination.layout, view.layout.shape))


def _step(name: str, operands: list[Any], values: list[Any], call: Call, first_allocation: int) -> Any:
    match name, operands:
        case "dim", [tensor, axis]:
            if (size := values[tensor].layout.shape[axis]) >= SIZE_BOUND:
                raise ValueError(f"an axis has {size} elements; the limit is {SIZE_BOUND - 1}")
            return size
        case "cmp", [predicate, a, b]:
            return getattr(operator, predicate)(values[a], values[b])
        case "assert", [condition, message, got, expected]:
            if not values[condition]:
                sizes = "" if values[got] == values[expected] else f": got {values[got]}, expected {values[expected]}"
                raise ValueError(message + sizes)
        case "empty", [type_, sizes]:
            shape = tuple([values[size] for size in sizes])
            call.allocations.append((type_, shape))
            return View(first_allocation + len(call.allocations) - 1, Layout.contiguous(shape))
        case "view", [tensor, sizes]:
            view, shape = values[tensor], tuple([values[size] for size in sizes])
            return View(view.memory, _reshaped(view.layout, shape))
        case "launch", [kernel, buffers, scalars]:
            if (count := max([values[it] for it in scalars if isinstance(values[it], int)])) > MAX_COUNT:
                raise ValueError(f"the call has {count} tiles or rows; the limit is {MAX_COUNT}")
            if values[scalars[0]] > 0:
                call.launches.append(Launch(kernel, [values[it] for it in buffers], [values[it] for it in scalars]))
    return None


@lru_cache(maxsize=256)
def _reshaped(layout: Layout, shape: tuple[int, ...]) -> Layout:
    """Plans only split the axes of an argument, and join only those of a contiguous allocation."""
    if math.prod(shape) != math.prod(layout.shape):
        raise ValueError(f"a tensor of shape {layout.shape} cannot be viewed as {shape}")
    if 0 in shape or layout == Layout.contiguous(layout.shape):
        return Layout.contiguous(shape)
    axes = [(size, stride) for size, stride in zip(*layout, strict=True) if size > 1]
    strides, left, stride = [], 1, 1
    for size in reversed(shape):
        if left == 1 and size > 1:
            left, stride = axes.pop()
        strides.append(stride)
        left, stride = left // size, stride * size
    return Layout(shape, tuple(reversed(strides)))
