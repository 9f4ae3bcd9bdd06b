"""Runs a graph on NumPy arrays, for the reference: the function itself may need torch, or arrays on a GPU."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from attnc._frontend.tracing.dtypes import SCORE
from attnc._frontend.tracing.graph import Graph, operands_of

_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{"sub": np.subtract, "mul": np.multiply, "div": np.divide, "min": np.minimum, "max": np.maximum},
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater},
    **{"ge": np.greater_equal, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    **{"shl": np.left_shift, "shr": np.right_shift, "floordiv": np.floor_divide, "roundeven": np.rint},
    **{"cast": np.asarray, "detach": np.asarray, "erf": np.vectorize(math.erf, otypes=[float])},
    "truncdiv": lambda a, b: (a - np.fmod(a, b)) // b,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "round_to_float16": lambda x: x.astype(np.float16),
    "round_to_bfloat16": lambda x: x.astype(ml_dtypes.bfloat16),
}
"""Any other has NumPy's name."""


def evaluate(graph: Graph, captures: Sequence[np.ndarray], *arguments: Any) -> np.ndarray:
    """The arguments broadcast. The score keeps float64's precision."""
    values: list[np.ndarray] = []
    for node in graph.nodes:
        name, dtype, operands = node[0], node[1], [values[number] for number in operands_of(node)]
        with np.errstate(all="ignore"):
            if name == "argument":
                value = arguments[node[2]]
            elif name == "constant":
                value = float(node[2]) if isinstance(node[2], str) else node[2]
            elif name == "load":
                array = captures[node[2]]
                value = array[
                    tuple(it.astype(int).clip(-n, n - 1) for it, n in zip(operands, array.shape, strict=True))
                ]
            else:
                if dtype != "bool" and name not in ("cast", "where"):
                    operands = [_converted(it, dtype) for it in operands]
                value = (_OPERATIONS.get(name) or getattr(np, name))(*operands)
            values.append(_converted(value, dtype))
    return values[graph.result]


def _converted(value: Any, dtype: str) -> np.ndarray:
    return np.asarray(value).astype("float64" if dtype == SCORE else dtype)
