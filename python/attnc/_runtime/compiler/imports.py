"""Shortens the imports of the compiler's process, which every first call waits for. No other process may use this."""

import dataclasses
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any


def import_mlir() -> None:
    """Without NumPy, which MLIR wants only for its ops' Python classes. Ops are built by name."""
    numpy = sys.modules.setdefault("numpy", None)  # type: ignore[arg-type]
    from iree.compiler._mlir_libs import _mlir

    if numpy is None:
        del sys.modules["numpy"]
    _mlir.globals.dialect_search_modules = []


def defer_dataclass_methods() -> None:
    """Before 3.13, Python compiles each method of a dataclass on its own. That takes a quarter of the imports' time.

    xDSL and the passes have 300 such classes, and few of their methods are ever called.
    """
    if sys.version_info >= (3, 13):
        return
    create = dataclasses._create_fn  # type: ignore[attr-defined]

    def create_later(name: str, *source: Any, **scope: Any) -> Callable[..., Any]:
        compiled = cache(partial(create, name, *source, **scope))

        def method(*arguments: Any) -> Any:
            return compiled()(*arguments)

        method.__name__ = name
        return compiled() if name == "__init__" else method  # That one is called too often for a detour.

    dataclasses._create_fn = create_later  # type: ignore[attr-defined]
