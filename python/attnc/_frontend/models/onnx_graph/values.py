"""The contents of the small tensors with which an ONNX graph works out its shapes, as arrays of formulas.

Each rule takes the node's inputs and attributes. It raises `Unknown` if a formula cannot say what the node gives.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import sympy
from onnx import TensorProto, numpy_helper

MOST_ELEMENTS = 16
INTEGERS = (TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL)


class Unknown(Exception):
    pass


def formulas(array: Any) -> np.ndarray:
    """Booleans become 0 and 1."""
    return _each(lambda it: it if isinstance(it, sympy.Basic) else sympy.Integer(int(it)))(np.array(array, object))


def numbers(array: Any) -> Any:
    """As Python's own, in nested lists."""
    if array is None or not all(element.is_Integer for element in array.flat):
        raise Unknown
    return array.astype(np.int64).tolist()


def _each(function: Callable[..., Any]) -> Callable[..., np.ndarray]:
    return lambda *arrays: np.array(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _truth(condition: Any) -> Any:
    if condition not in (sympy.true, sympy.false):
        raise Unknown
    return sympy.Integer(int(bool(condition)))


def _quotient(dividend: Any, divisor: Any) -> Any:
    if not (dividend.is_nonnegative and divisor.is_nonnegative) or divisor == 0:
        raise Unknown
    return sympy.floor(dividend / divisor)


def _cast(x: np.ndarray, to: int, **_: Any) -> np.ndarray:
    if to not in INTEGERS:
        raise Unknown
    return RULES["Not"](RULES["Not"](x)) if to == TensorProto.BOOL else x


def _slice(x: np.ndarray, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> np.ndarray:
    index = [slice(None)] * x.ndim
    for number, (start, end) in enumerate(zip(numbers(starts), numbers(ends), strict=True)):
        step = 1 if steps is None else numbers(steps)[number]
        index[number if axes is None else numbers(axes)[number]] = slice(start, end, step)
    return x[tuple(index)]


RULES: dict[str, Callable[..., Any]] = {
    "Add": _each(lambda a, b: a + b),
    "Sub": _each(lambda a, b: a - b),
    "Mul": _each(lambda a, b: a * b),
    "Div": _each(_quotient),
    "Mod": lambda a, b, **_: a - _each(_quotient)(a, b) * b,
    "Neg": _each(lambda a: -a),
    "Min": lambda *arrays: reduce(_each(sympy.Min), arrays),
    "Max": lambda *arrays: reduce(_each(sympy.Max), arrays),
    "Equal": _each(lambda a, b: _truth(sympy.Eq(a, b))),
    "Less": _each(lambda a, b: _truth(a < b)),
    "Greater": _each(lambda a, b: _truth(a > b)),
    "Not": _each(lambda a: _truth(sympy.Eq(a, 0))),
    "Where": _each(lambda condition, a, b: a if condition else b),
    "Cast": _cast,
    "Concat": lambda *arrays, axis: np.concatenate(arrays, axis),
    "Gather": lambda x, indices, axis=0: np.take(x, numbers(indices), axis),
    "Range": lambda *limits: np.arange(*map(numbers, limits)),
    "Slice": _slice,
    "ConstantOfShape": lambda _, value: numpy_helper.to_array(value).reshape(()),
    # The result's shape is known, and the rule's elements are put into it.
    **dict.fromkeys(("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten"), lambda x, *_, **__: x),
}
