"""Recognises a call that differs from an earlier one only in its number of keys, as each step of a decoding loop does.

Such a call needs few of a new call's checks, which would otherwise take a tenth of a small model's step.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np

from attnc._frontend.arrays import KEYS
from attnc._frontend.binding import Values
from attnc._frontend.transposed import AS_BSHD

GROWING = ("k", "v", "mask")
_UNAFFECTED = frozenset(
    (
        *("q", "sinks", "alibi_slopes", "q_lens", "kv_lens", "layout", "causal", "window", "scale", "softcap"),
        *("score_mod", "mask_mod", "return_lse", "batch_invariant", "deterministic", "schedule", AS_BSHD),
    )
)
"""Neither the checks of these arguments nor the variant that follows from them depend on the number of keys."""


def outline_of(values: Values) -> Hashable | None:
    """All about a dense call but its number of keys and the outer strides of `GROWING`. None if that is not enough."""
    parts: list[Any] = []
    lengths = set()
    for name, value in values.items():
        kind = type(value)
        if name in GROWING and kind in KEYS and kind is not np.ndarray:
            shape, strides, *others = KEYS[kind](value)
            if len(sizes := [*shape]) != 4:
                return None
            lengths.add(sizes.pop(3 if name == "mask" else 1 if values.get("layout") == "bshd" else 2))
            parts.append((name, *sizes, strides[3], *others))
        elif kind in KEYS:
            if name not in _UNAFFECTED:
                return None
            parts.append((name, KEYS[kind](value)))
        elif name in _UNAFFECTED or value is None or (name, value) == ("dropout_p", 0):
            parts.append((name, kind, repr(value) if kind is tuple else value))
        else:
            return None
    # An axis of one element may be broadcast, and one of none is read differently.
    return tuple(parts) if len(lengths) == 1 and min(lengths) > 1 else None
