"""The types of traced values, by NumPy's and torch's names."""

from functools import cache
from typing import Any

import numpy as np

from attnc._frontend.tracing.errors import Untraceable

INTEGERS = {
    name: (int(np.iinfo(name).min), int(np.iinfo(name).max))
    for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64")
}
SCORE = "score"
"""An f32 that stays one when it meets an f64, so that a NumPy bias does not bring in double precision."""
FLOATS = ("float32", "float64", SCORE)
"""What arithmetic is done in; a later one wins. 16-bit floats are widened as they are read."""
PYTHON = {bool: "bool", int: "int", float: "float"}
"""A Python number takes the type of what it meets, if that can hold its kind."""

STORED_AS = {"bool": "i1", "float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"}
STORED_AS |= {name: f"i{np.iinfo(name).bits}" for name in INTEGERS}


@cache
def name_of(dtype: Any) -> str:
    """A torch or NumPy dtype, or what NumPy takes for one."""
    name = str(dtype).removeprefix("torch.") if type(dtype).__module__ == "torch" else str(np.dtype(dtype))
    if name not in STORED_AS:
        raise Untraceable(f"values of type {name} cannot be traced; the types are {', '.join(STORED_AS)}")
    return name


def computed_in(dtype: str) -> str:
    return {"int": "int64", "float": "float32", "float16": "float32", "bfloat16": "float32"}.get(dtype, dtype)


@cache
def promoted(*dtypes: str) -> str:
    """The type of an operation on these. An integer that meets a float becomes that float, as in torch."""
    if floats := [it for it in dtypes if it in FLOATS or it == "float"]:
        return max(map(computed_in, floats), key=FLOATS.index)
    if integers := [it for it in dtypes if it in INTEGERS]:
        return str(np.result_type(*integers))
    return "int64" if "int" in dtypes else "bool"
