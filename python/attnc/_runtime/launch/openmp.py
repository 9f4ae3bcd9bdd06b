"""Borrows torch's OpenMP threads. They spin for milliseconds after each of its ops, and would stall any others."""

import ctypes
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_FORKED_WITHOUT_EXEC = 0x40
"""One of Linux's flags for a process."""
_PAUSE_SOFTLY = 1


def has_team_of(thread_count: int) -> bool:
    """A team of another size would end some of torch's threads, or start more."""
    torch = sys.modules.get("torch")
    return torch is not None and not _is_forked and torch.get_num_threads() == thread_count and _runtime() is not None


def run(function: Any, argument: int, thread_count: int) -> None:
    """Each thread, the caller's included, calls that C function. ctypes releases the GIL meanwhile."""
    _runtime().GOMP_parallel(function, argument, thread_count, 0)


@cache
def _runtime() -> Any:
    """GNU's, LLVM's and Intel's all have the functions used here."""
    torch = sys.modules["torch"]
    # In the order in which torch's own calls are bound: one that was preloaded comes first.
    scopes = ctypes.CDLL(None), ctypes.CDLL(torch._C.__file__)
    openmp = next((scope for scope in scopes if hasattr(scope, "GOMP_parallel")), None)
    if openmp is not None:
        openmp.GOMP_parallel.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
        # In a child, GNU's would wait for ever for the parent's threads, and so hang torch's first parallel op.
        os.register_at_fork(before=lambda: openmp.omp_pause_resource_all(_PAUSE_SOFTLY))
    return openmp


def _was_forked_before_import() -> bool:
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return False


def _note_fork() -> None:
    global _is_forked
    _is_forked = True


_is_forked = _was_forked_before_import()
"""The parent may have used OpenMP without us."""
os.register_at_fork(after_in_child=_note_fork)
