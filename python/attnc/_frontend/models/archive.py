"""A model's weights, in a temporary file of IREE's parameter format. IREE maps it when the model is first called."""

import os
import tempfile
import weakref
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

SCOPE = "attnc"
"""Of the parameters, in IREE's terms."""
LARGEST_INLINE_BYTES = 256
"""IREE moves a constant of up to this size into the kernel that reads it."""


def is_weight(elements: int, size_in_bytes: int) -> bool:
    """Smaller constants are shapes, scales and the like, which passes must see."""
    return elements > 64 and size_in_bytes > LARGEST_INLINE_BYTES


class Archive:
    def __init__(self) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="attnc-weights-", suffix=".irpa")
        os.close(descriptor)
        weakref.finalize(self, _remove, self.path, os.getpid())

    @staticmethod
    def of(arrays: Mapping[str, np.ndarray]) -> "Archive | None":
        from iree import runtime

        if not arrays:
            return None
        archive, index = Archive(), runtime.ParameterIndex()
        for name, array in arrays.items():
            index.add_buffer(name, np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        index.create_archive_file(archive.path)
        return archive


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child's exit must not take it from the parent.
        with suppress(FileNotFoundError):
            os.remove(path)
