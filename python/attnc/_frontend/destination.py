"""`out=`: the caller's array for the result. Kernels write straight into it where they can."""

import sys
from collections.abc import Callable
from functools import cache, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from attnc._frontend import arrays
from attnc._frontend.arrays import Array, Facts
from attnc._frontend.binding import Binding, Launcher, Values
from attnc._frontend.checks import mismatch, shown
from attnc._frontend.signature import Signature
from attnc._frontend.variant import Variant
from attnc._runtime.launch.plan import ALIGNMENT, Layout

INTO = "into "
"""Before a result's name, it names an array for that result. These skip the checks of `out`, so they must be aligned,
contiguous and apart from all other arrays, and only the first results may have them."""


def with_destinations(signature: Signature, values: Values) -> Signature:
    """With a parameter for each array whose name starts with `INTO`."""
    given = [result._replace(name=INTO + result.name) for result in signature.results if INTO + result.name in values]
    return signature._replace(parameters=(*signature.parameters, *given))


def check_is_writable(out: Any) -> None:
    """Anything else would be converted, and the caller would never see the result."""
    if isinstance(out, np.ndarray):
        if not out.flags.writeable:
            raise ValueError(mismatch("out", "a read-only array", "one that can be written"))
    elif not isinstance(out, getattr(sys.modules.get("torch"), "Tensor", ())):
        raise TypeError(mismatch("out", shown(out), "an array of NumPy or torch; torch.from_dlpack views any other"))


def bind_into(
    variant: Variant, binding: Binding, launcher: Launcher, values: Values, fixed: Values
) -> Callable[[Values], Any]:
    """For a call whose first result goes to values["out"]."""
    signature, facts = variant.signature, arrays.facts_of("out", values["out"])
    with_out = signature._replace(parameters=(*signature.parameters, signature.results[0]))
    binding_with_out = Binding(with_out, values, variant)
    if _overlaps_itself(values["out"]):
        raise ValueError(mismatch("out", f"strides {list(facts.layout.strides)}", "its own memory for each element"))
    direct = binding_with_out.finish(launcher, fixed).by_name() if _is_addressable(values["out"], facts) else None
    into_new_array = cache(lambda: binding.finish(launcher, fixed).by_name())
    inputs = [parameter.name for parameter in signature.parameters if parameter.axes is not None]
    extents = [(name, *_extent(values[name])) for name in inputs if arrays.is_array(values[name])]
    low, high = _extent(values["out"])
    alignment = ALIGNMENT if type(values["out"]) is not np.ndarray else values["out"].itemsize

    def is_apart(values: Values, address: int) -> bool:
        for name, its_low, its_high in extents:
            distance = address_of(values[name]) - address
            if distance + its_low < high and low < distance + its_high:
                return False
        return True

    def call(values: Values) -> Any:
        out = values["out"]
        address = address_of(out)
        if direct and address % alignment == 0 and is_apart(values, address):
            results = direct(values)
            if type(out) is not np.ndarray:  # Or autograd could use a value that has been overwritten.
                sys.modules["torch"].autograd.graph.increment_version(out)
        else:
            results = into_new_array()(values)
            _copy(results[0] if isinstance(results, tuple) else results, out)
        return (out, *results[1:]) if isinstance(results, tuple) else out

    return call


def _is_addressable(out: Array, facts: Facts) -> bool:
    """Kernels store rows of adjacent elements, and a GPU's take them to be as aligned as those of a new array."""
    layout = facts.layout
    if not arrays.has_plain_memory(out) or layout.is_strided():
        return False
    if type(out) is np.ndarray or layout == Layout.contiguous(layout.shape):
        return True
    steps = [stride for size, stride in zip(*layout, strict=True) if size > 1 and stride != 1]
    return all(step * out.itemsize % ALIGNMENT == 0 for step in steps)


def _axes_in_bytes(array: Array) -> list[tuple[int, int]]:
    """The size and the stride of each."""
    strides = array.strides if type(array) is np.ndarray else [stride * array.itemsize for stride in array.stride()]
    return list(zip(array.shape, strides, strict=True))


def _overlaps_itself(array: Array) -> bool:
    axes = sorted((abs(stride), size) for size, stride in _axes_in_bytes(array) if size > 1)
    spans = accumulate(((size - 1) * stride for stride, size in axes), initial=array.itemsize)
    if 0 in array.shape or all(stride >= span for (stride, _), span in zip(axes, spans, strict=False)):
        return False
    if axes[0][0] == 0:
        return True
    # Axes that interleave may still keep their elements apart.
    offsets = reduce(np.add.outer, (np.arange(size) * stride for stride, size in axes))
    return bool((np.diff(np.sort(offsets, axis=None)) < array.itemsize).any())


def _extent(array: Array) -> tuple[int, int]:
    """The bytes that it spans, from its address."""
    reaches = [(size - 1) * stride for size, stride in _axes_in_bytes(array)]
    return sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + array.itemsize


def address_of(array: Array) -> int:
    return array.ctypes.data if type(array) is np.ndarray else array.data_ptr()  # type: ignore[no-any-return]


def _copy(result: Array, out: Array) -> None:
    out[...] = arrays.to_numpy(result) if type(out) is np.ndarray else arrays.to_torch(result)
