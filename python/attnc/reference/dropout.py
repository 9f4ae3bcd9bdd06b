"""Dropout's generator in NumPy, sharing no code with the compiler."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

GOLDEN = np.uint32(0x9E3779B9)


def kept(seed: int, p: float, *indices: ArrayLike) -> NDArray[np.bool_]:
    """Which weights survive, for each combination of some sequences, heads, queries and keys."""
    b, h, q, kv = np.ix_(*(np.asarray(it, np.uint32) for it in indices))
    high, low = (np.full((1, 1, 1, 1), word, np.uint32) for word in divmod(seed % 2**64, 2**32))
    step = _mix(low + GOLDEN)
    start = _mix(high + step)
    for index in (b, h, q):
        step = _mix((step ^ index) + start)
        start = _mix(start + step + GOLDEN)
    column = kv * GOLDEN
    x = (column ^ (column >> 15)) * (step | 1) + start
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    draws = x.view(np.int32).astype(np.int64) + 2**31
    return (draws >= 4 * int(float(np.float32(p)) * 2**30)) & (np.float32(p) < 1)


def _mix(x: NDArray[Any]) -> NDArray[Any]:
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)
