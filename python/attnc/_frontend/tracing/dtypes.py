"""The types of traced values, by NumPy's and torch's names, and each library's rules for combining them."""

import sys
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from attnc._frontend.tracing.errors import Untraceable

INTEGERS = {
    name: (int(np.iinfo(name).min), int(np.iinfo(name).max))
    for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64")
}
SCORE = "score"
"""An f32 that follows from the score. The reference keeps it in float64."""
HALVES = ("float16", "bfloat16")
"""A graph holds these in f32, and rounds after each operation."""
FLOATS = (*HALVES, "float32", SCORE, "float64")
"""In torch and JAX a later one wins, but for the two halves, which meet in f32."""
PYTHON = {bool: "bool", int: "int", float: "float"}
"""A Python number takes the type of what it meets, if that can hold its kind."""

STORED_AS = {"bool": "i1", "float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64"}
STORED_AS |= {name: f"i{np.iinfo(name).bits}" for name in INTEGERS}

LIBRARIES = ("torch", "jax", "numpy")
"""A function that mixes them follows the first, since that one takes the others' arrays."""
_WITHOUT_X64 = {"int64": "int32", "float64": "float32"}


class Rules(NamedTuple):
    """What decides the type of a result."""

    library: str
    default_float: str
    default_int: str = "int64"


def rules_of(library: str) -> Rules:
    default_float = default_float_of(library)
    return Rules(library, default_float, "int32" if (library, default_float) == ("jax", "float32") else "int64")


def default_float_of(library: str) -> str:
    if library == "torch":
        torch = sys.modules.get("torch")
        return name_of(torch.get_default_dtype()) if torch else "float32"
    return "float32" if library == "jax" and not sys.modules["jax"].config.jax_enable_x64 else "float64"


def library_of(array: Any) -> str:
    """CuPy, like any other array library, goes by NumPy's rules."""
    if hasattr(type(array), "__torch_function__"):
        return "torch"
    return "jax" if "jax" in sys.modules and isinstance(array, sys.modules["jax"].Array) else "numpy"


@cache
def name_of(dtype: Any) -> str:
    """A torch or NumPy dtype, or what NumPy takes for one."""
    name = str(dtype).removeprefix("torch.") if type(dtype).__module__ == "torch" else str(np.dtype(dtype))
    if name not in STORED_AS:
        raise Untraceable(f"values of type {name} cannot be traced; the types are {', '.join(STORED_AS)}")
    return name


def computed_in(dtype: str) -> str:
    return "float32" if dtype in HALVES else dtype


def available(rules: Rules, dtype: str) -> str:
    """JAX has no 64-bit types unless it is told to."""
    return _WITHOUT_X64.get(dtype, dtype) if rules.default_int == "int32" else dtype


@cache
def promoted(rules: Rules, *dtypes: str) -> str:
    """The type of an operation on these, which may be those of Python numbers."""
    floats = [dtype for dtype in dtypes if dtype in FLOATS]
    integers = [dtype for dtype in dtypes if dtype in INTEGERS]
    if floats and rules.library == "numpy":
        operands = [{"int": int, "float": float}.get(dtype) or numpy_dtype(dtype) for dtype in (floats[0], *dtypes)]
        result = str(reduce(lambda a, b: np.add.resolve_dtypes((a, b, None))[-1], operands))
    elif floats:
        result = max([*floats, "float32"] if set(HALVES) <= set(floats) else floats, key=FLOATS.index)
    elif "float" in dtypes:
        result = rules.default_float
    elif integers:
        result = str(np.result_type(*integers))
    else:
        result = rules.default_int if "int" in dtypes else "bool"
    result = available(rules, result)
    return SCORE if result == "float32" and SCORE in dtypes else result


@cache
def real_type(rules: Rules, *dtypes: str) -> str:
    """The type of a function such as exp on these."""
    if (dtype := promoted(rules, *dtypes)) in FLOATS:
        return dtype
    if rules.library == "numpy":
        return str(np.result_type(dtype, np.float16))
    return "float32" if rules.library == "jax" and dtype != "int64" else rules.default_float


def numpy_dtype(name: str) -> np.dtype:
    if name == "bfloat16":
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype("float32" if name == SCORE else name)
