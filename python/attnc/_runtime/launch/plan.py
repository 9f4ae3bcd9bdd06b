"""Works out a plan (see `attn_passes.backends.direct`) for one set of shapes and strides."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

from attn_passes.limits import MAX_COUNT, SIZE_BOUND

ALIGNMENT = 16
"""Bytes in a GPU's widest access."""
_SPACING = 256
"""Of the parts of a workspace, in bytes."""


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In elements."""

    @staticmethod
    def contiguous(shape: Sequence[int]) -> "Layout":
        return _contiguous(tuple(shape))

    def transposed(self) -> "Layout":
        return Layout(swapped(self.shape), swapped(self.strides))

    def is_strided(self) -> bool:
        """Whether it needs a kernel that was compiled with this argument in `strided`."""
        return bool(self.shape) and self.shape[-1] > 1 and self.strides[-1] != 1


def swapped(axes: Sequence[Any]) -> tuple[Any, ...]:
    """The middle two of four."""
    first, second, third, last = axes
    return first, third, second, last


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


class Launch(NamedTuple):
    kernel: int
    buffers: list[View]
    scalars: list[int | Passed]
    """The first is the number of work tiles."""

    @property
    def work_tiles(self) -> int:
        assert isinstance(self.scalars[0], int)
        return self.scalars[0]

    def workgroups(self, details: dict[str, Any]) -> int:
        """Enough for every work tile. `details` is the kernel's entry in the plan."""
        return math.ceil(self.work_tiles / details["items_per_workgroup"])

    def strides(self) -> list[int]:
        return [stride for buffer in self.buffers for stride in buffer.layout.strides]


class Call(NamedTuple):
    first_allocation: int
    """The number of its memory."""
    allocations: list[tuple[str, tuple[int, ...]]]
    """The element type and shape of each tensor to allocate. A result's has the result's shape."""
    launches: list[Launch]
    """Only those that have work tiles."""
    results: list[int]
    """Numbers of memories."""

    def lay_out_workspace(self, dtype_of: Callable[[str], Any]) -> tuple[dict[int, int], int]:
        """The offset of each allocation that is no result, by its number, and the bytes of them all."""
        offsets, end = {}, 0
        for number, (type_, shape) in enumerate(self.allocations, self.first_allocation):
            if number not in self.results:
                offsets[number] = end
                end += math.prod(shape) * dtype_of(type_).itemsize
                end += -end % _SPACING
        return offsets, end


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
}

_Step = Callable[[list[Any], Call], Any]
"""Gives the next value from those so far."""


class Plan:
    """Reads the steps once, since a decoding loop comes with new shapes for each token."""

    def __init__(self, plan: dict[str, Any]) -> None:
        self._passed = [Passed(number, argument["type"]) for number, argument in enumerate(plan["arguments"])]
        self._steps = [_read_step(*step) for step in plan["steps"]]
        self._returns = plan["returns"]

    def evaluate(self, layouts: Sequence[Layout | None]) -> Call:
        """`layouts` has None for each scalar. Any more at the end are of the caller's arrays for the first results."""
        values: list[Any] = [
            passed if layout is None else View(passed.argument, layout)
            for passed, layout in zip(self._passed, layouts, strict=False)
        ]
        count = len(values)
        call = Call(len(layouts), [], [], [])
        for step in self._steps:
            values.append(step(values, call))
        for number in self._returns:
            memory, layout = values[number]
            allocation = memory - call.first_allocation
            call.allocations[allocation] = call.allocations[allocation][0], layout.shape
            call.results.append(memory)
        for result, layout in enumerate(layouts[count:]):
            assert layout is not None
            _redirect(call, result, View(count + result, layout))
        return call


def _redirect(call: Call, result: int, destination: View) -> None:
    memory, call.results[result] = call.results[result], destination.memory
    allocation = memory - call.first_allocation
    call.allocations[allocation] = call.allocations[allocation][0], (0,)
    for launch in call.launches:
        for place, view in enumerate(launch.buffers):
            if view.memory == memory:
                launch.buffers[place] = View(destination.memory, _reshaped(destination.layout, view.layout.shape))


def _read_step(name: str, *operands: Any) -> _Step:
    match name, operands:
        case "const", [number]:
            return lambda values, call: number
        case "dim", [tensor, axis]:
            return lambda values, call: _size(values[tensor].layout, axis)
        case "cmp", [predicate, a, b]:
            return _binary(getattr(operator, predicate), a, b)
        case "arith.select", [condition, a, b]:
            return lambda values, call: values[a if values[condition] else b]
        case "assert", [condition, message, got, expected]:
            return lambda values, call: values[condition] or _refuse(message, values[got], values[expected])
        case "empty", [type_, sizes]:
            return lambda values, call: _allocate(call, type_, tuple([values[size] for size in sizes]))
        case "view", [tensor, sizes]:
            return lambda values, call: _view(values[tensor], tuple([values[size] for size in sizes]))
        case "launch", [kernel, buffers, scalars]:
            return lambda values, call: _launch(
                call, Launch(kernel, [values[number] for number in buffers], [values[number] for number in scalars])
            )
        case "for", [count, steps]:
            body = [_read_step(*step) for step in steps]
            return lambda values, call: _repeat(body, values[count], values, call)
    return _binary(_OPS[name], *operands)


def _repeat(body: list[_Step], count: int, outer_values: list[Any], call: Call) -> None:
    for counter in range(count):
        values = [*outer_values, counter]
        for step in body:
            values.append(step(values, call))


def _binary(operation: Callable[[int, int], Any], a: int, b: int) -> _Step:
    return lambda values, call: operation(values[a], values[b])


def _size(layout: Layout, axis: int) -> int:
    if (size := layout.shape[axis]) >= SIZE_BOUND:
        raise ValueError(f"an axis has {size} elements; the limit is {SIZE_BOUND - 1}")
    return size


def _refuse(message: str, got: int, expected: int) -> NoReturn:
    raise ValueError(message if got == expected else f"{message}: got {got}, expected {expected}")


def _allocate(call: Call, type_: str, shape: tuple[int, ...]) -> View:
    call.allocations.append((type_, shape))
    return View(call.first_allocation + len(call.allocations) - 1, _contiguous(shape))


@lru_cache(maxsize=256)
def _view(source: View, shape: tuple[int, ...]) -> View:
    return View(source.memory, _reshaped(source.layout, shape))


def _launch(call: Call, launch: Launch) -> None:
    if (count := max([scalar for scalar in launch.scalars if isinstance(scalar, int)])) > MAX_COUNT:
        raise ValueError(f"the call has {count} tiles or rows; the limit is {MAX_COUNT}")
    if launch.work_tiles > 0:
        call.launches.append(launch)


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
