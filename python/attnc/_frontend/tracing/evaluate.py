"""Runs a graph on NumPy arrays, for the reference: the function itself may need torch, or arrays on a GPU."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from attnc._frontend.tracing.dtypes import FLOATS, SCORE, numpy_dtype
from attnc._frontend.tracing.graph import Graph, Node, operands_of

_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{"sub": np.subtract, "mul": np.multiply, "div": np.divide, "min": np.minimum, "max": np.maximum},
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater},
    **{"ge": np.greater_equal, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    **{"shl": np.left_shift, "shr": np.right_shift, "floordiv": np.floor_divide, "roundeven": np.rint},
    **{"cast": np.asarray, "detach": np.asarray, "erf": np.vectorize(math.erf, otypes=[float])},
    "atan": np.arctan,
    "truncdiv": lambda a, b: (a - np.fmod(a, b)) // b,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "round_to_float16": lambda x: x.astype(np.float16),
    "round_to_bfloat16": lambda x: x.astype(numpy_dtype("bfloat16")),
}
"""Any other has NumPy's name."""


def evaluate(graph: Graph, captures: Sequence[Any], *arguments: Any) -> Any:
    """The arguments broadcast. The score keeps float64's precision."""
    return values_of(graph, captures, arguments)[graph.result]


def values_of(graph: Graph, captures: Sequence[Any], arguments: Sequence[Any]) -> list[Any]:
    """What each node comes to. A capture or an argument that is None makes None of all that follows from it."""
    values: list[Any] = []
    with np.errstate(all="ignore"):
        for node in graph.nodes:
            operands = [values[number] for number in operands_of(node)]
            is_known = all(operand is not None for operand in operands)
            values.append(_value(node, operands, captures, arguments) if is_known else None)
    return values


def _value(node: Node, operands: list[Any], captures: Sequence[Any], arguments: Sequence[Any]) -> Any:
    name, dtype = node[:2]
    if name in ("constant", "number"):
        number = node[2] if name == "constant" else captures[node[2]]
        return _converted(float(number), dtype) if dtype in FLOATS else np.asarray(number)
    if name in ("argument", "load"):
        value = (arguments if name == "argument" else captures)[node[2]]
        if value is None:
            return None
        if name == "load":
            sizes = zip(operands, value.shape, strict=True)
            value = value[tuple(index.astype(int).clip(-size, size - 1) for index, size in sizes)]
        return _converted(value, dtype)
    if dtype != "bool" and name not in ("cast", "where"):
        operands = [_converted(operand, dtype) for operand in operands]
    return _converted((_OPERATIONS.get(name) or getattr(np, name))(*operands), dtype)


def _converted(value: Any, dtype: str) -> np.ndarray:
    return np.asarray(value).astype("float64" if dtype == SCORE else dtype, copy=False)
