"""Every keyword of an attention call, declared once.

The functions' signatures and their stub, the compiled function's parameters, the custom op's arguments and
attn-compile's flags all follow from this table.
"""

from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from attnc._frontend.signature import Axis


class Takes(Enum):
    CONSTANT = auto()
    """A plain value, which is compiled in."""
    NUMBER = auto()
    """An argument of the kernel in a call. A description compiles it in, unless it is `True`."""
    ARRAY = auto()
    NUMBER_OR_ARRAY = auto()
    INPUT = auto()
    """An array with the axes and the type of Q or of K."""
    FUNCTION = auto()
    HINT = auto()
    """No part of a description, since it never changes the result."""


class ArrayType(NamedTuple):
    element: str
    axes: tuple[Axis, ...]
    broadcasts: bool = False
    packed_axes: tuple[Axis, ...] | None = None
    """If they differ for packed sequences."""
    clause: str | None = None
    """The operand of `attn.attention` that it becomes, if it needs no code of its own."""


class Option(NamedTuple):
    takes: Takes
    annotation: str
    default: Any = None
    array: ArrayType | None = None


def _array(type_: ArrayType) -> Option:
    return Option(Takes.ARRAY, "Array | None", array=type_)


def _factor(packed_axes: tuple[Axis, ...] | None = None) -> Option:
    type_ = ArrayType("f32", ("batch", "kv_heads"), broadcasts=True, packed_axes=packed_axes)
    return Option(Takes.NUMBER_OR_ARRAY, "float | Array | None", array=type_)


_SCORES = ("batch", "heads", "q_len", "kv_len")

# A compiled function takes its parameters in this order, which saved modules and tuning results rely on.
OPTIONS = {
    "layout": Option(Takes.CONSTANT, 'Literal["bhsd", "bshd"]', "bhsd"),
    "causal": Option(Takes.CONSTANT, 'bool | Literal["top_left"]', False),
    "window": Option(Takes.CONSTANT, "int | tuple[int | None, int | None] | None"),
    "q_lens": _array(ArrayType("i32", ("batch",), clause="query_lengths")),
    "kv_lens": _array(ArrayType("i32", ("batch",), clause="key_lengths")),
    "scale": Option(Takes.NUMBER, "float | None"),
    "softcap": Option(Takes.CONSTANT, "float | None"),
    "alibi_slopes": _array(ArrayType("f32", ("batch", "heads"), broadcasts=True)),
    "mask": _array(ArrayType("i1", _SCORES, broadcasts=True, packed_axes=_SCORES[1:])),
    "sinks": _array(ArrayType("f32", ("heads",), clause="sinks")),
    "q_scale": _factor(),
    "k_scale": _factor(),
    # It multiplies the output, and a packed output has no batch axis.
    "v_scale": _factor(packed_axes=("kv_heads",)),
    "dropout_p": Option(Takes.NUMBER, "float", 0.0),
    "seed": Option(Takes.NUMBER_OR_ARRAY, "int | Array | None", array=ArrayType("i64", ())),
    "q_rope": Option(Takes.INPUT, "Array | None", array=ArrayType("", (), clause="query_rope")),
    "k_rope": Option(Takes.INPUT, "Array | None", array=ArrayType("", (), clause="key_rope")),
    "score_mod": Option(Takes.FUNCTION, "Callable[..., Any] | None"),
    "mask_mod": Option(Takes.FUNCTION, "Callable[..., Any] | None"),
    "return_lse": Option(Takes.CONSTANT, "bool", False),
    # `key_indices.py` names its last two axes after `index_block`.
    "key_indices": _array(ArrayType("i32", ("batch", "kv_heads", None, None), broadcasts=True, clause="key_indices")),
    "index_block": Option(Takes.CONSTANT, "tuple[int, int]", (1, 1)),
    "batch_invariant": Option(Takes.CONSTANT, "bool", False),
    "shared_prefix": Option(Takes.CONSTANT, "bool", False),
    "deterministic": Option(Takes.HINT, "bool", True),
    "schedule": Option(Takes.HINT, "Schedule | None"),
}

_Q_OFFSETS = ArrayType("i32", ("batch + 1",), clause="query_offsets")
TABLES_OF_KIND: dict[str, dict[str, ArrayType]] = {
    "dense": {},
    "varlen": {"q_offsets": _Q_OFFSETS, "kv_offsets": _Q_OFFSETS._replace(clause="key_offsets")},
    "paged": {"q_offsets": _Q_OFFSETS, "page_table": ArrayType("i32", ("batch", "max_pages"), clause="page_table")},
}
"""The arguments that follow Q, K and V. With pages, `q_offsets` is optional."""

ARRAYS = {name: option.array for name, option in OPTIONS.items() if option.array}
ARRAYS |= TABLES_OF_KIND["varlen"] | TABLES_OF_KIND["paged"]
BROADCAST = tuple(name for name, type_ in ARRAYS.items() if type_.broadcasts)
INTEGERS = tuple(name for name, type_ in ARRAYS.items() if type_.element in ("i32", "i64"))
SMALL = tuple(name for name in ARRAYS if name not in ("mask", "q_rope", "k_rope"))
"""These are cheap to convert to the type that was compiled in."""


_IN_OTHER_LIBRARIES = {
    "is_causal": 'causal="top_left"',
    "attn_mask": "mask",
    "softmax_scale": "scale",
    "window_size": "window, with None for no limit",
    "block_mask": "mask_mod",
    "enable_gqa": "nothing: K and V may always have fewer heads",
}


def unknown_option(name: str) -> str:
    if name in _IN_OTHER_LIBRARIES:
        return f"unknown option {name!r}; in its place, give {_IN_OTHER_LIBRARIES[name]}"
    return f"unknown option {name!r}; the options are {', '.join(sorted(OPTIONS))}"


@cache
def options_taking(*kinds: Takes) -> tuple[str, ...]:
    return tuple(name for name, option in OPTIONS.items() if option.takes in kinds)
