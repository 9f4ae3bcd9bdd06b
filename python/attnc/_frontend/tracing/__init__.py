"""Turns a `score_mod` or `mask_mod` into a graph, by calling it with stand-ins for its arguments.

Every call of `attention` comes here. So the tracer is imported only once there is a function to trace, and only
`emit.py` and `integers.py` import the compiler.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from attnc._frontend.tracing.errors import TraceError
from attnc._frontend.tracing.graph import Graph

__all__ = ["Graph", "TraceError", "Traced", "trace", "trace_mask_mod", "trace_score_mod"]

if TYPE_CHECKING:
    from attnc._frontend.tracing.memo import Traced
    from attnc._frontend.tracing.traces import trace, trace_mask_mod, trace_score_mod
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"{__name__}.traces"), name)
        return value
