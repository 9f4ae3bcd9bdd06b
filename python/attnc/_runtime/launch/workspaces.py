"""Memory that a CPU call needs only while it runs.

It is kept for the next call: malloc may return it to the system, and new pages are slow to touch.
"""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

MOST_KEPT_BYTES = 64 * 2**20
"""For each call that runs at once. A call that needs more is long enough to hide its page faults."""
_CACHE_LINE = 64

Workspace = NDArray[np.uint8]

_idle: list[Workspace] = []


def take(size: int) -> Workspace:
    """It has at least that many bytes, and belongs to the caller until it is given back."""
    with suppress(IndexError):
        if len(workspace := _idle.pop()) >= size:
            return workspace
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :]


def give_back(workspace: Workspace) -> None:
    if len(workspace) <= MOST_KEPT_BYTES:
        _idle.append(workspace)
