"""What stops a trace, and how it is reported."""

import traceback
from collections.abc import Callable
from typing import Any

PACKAGES = ("attnc", "numpy", "torch", "jax", "random", "secrets")
"""Not the user's own code."""


class TraceError(TypeError):
    """A `score_mod` or `mask_mod` does something that cannot be compiled. The message starts with the file and line."""


class Untraceable(TypeError):
    """Becomes a `TraceError` once the user's line is known."""


def located(problem: str, function: Callable[..., Any], error: BaseException) -> TraceError:
    """Points to the innermost line outside the libraries, or else to the function's definition."""
    lines = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in PACKAGES
    ]
    if not lines:
        code = getattr(getattr(function, "func", function), "__code__", None)
        if code is None:
            return TraceError(f"{function!r}: {problem}")
        lines = [(code.co_filename, code.co_firstlineno)]
    file, line = lines[-1]
    source = traceback.FrameSummary(file, line, "").line
    return TraceError(f"{file}:{line}: {problem}" + (f"\n    {source}" if source else ""))
