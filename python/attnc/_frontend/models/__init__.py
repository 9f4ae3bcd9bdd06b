"""Whole models. Each becomes MLIR that holds no weights, and an archive of them that only IREE reads.

The modules here run in the caller, and those in `lowering` in the compiler's process.
"""

import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from attnc._frontend.checks import mismatch, shown
from attnc._frontend.models.archive import Archive
from attnc._runtime.compiler.job import Source

GUARDS = "attnc.guards"
"""The attribute of a function that holds the conditions it was exported for: see `export_guards.py`."""
UPDATES = "attnc.updates"
"""That which numbers the arguments that it updates in place. Their new values are its last results."""
RESULT_STORAGE = "attnc.result_storage"
"""The key of a compiled function's reflection that numbers the results for which its last arguments are the memory."""


class Example(NamedTuple):
    """What `torch.export.export` needs beside the module."""

    args: tuple[Any, ...] | None = None
    kwargs: dict[str, Any] | None = None
    dynamic_shapes: Any = None


class Model(NamedTuple):
    source: Source
    weights: Archive | None = None
    adapter: Callable[..., Any] | None = None
    """Takes the compiled function of flat arrays, then a call's arguments as the model itself takes them."""
    state: dict[str, Any] | None = None
    """The tensors that the adapter adds to each call, which updates them."""


def import_model(program: object, example: Example) -> Model:
    torch = sys.modules.get("torch")
    is_module = torch is not None and isinstance(program, torch.nn.Module)
    if not is_module and any(it is not None for it in example):
        raise TypeError(mismatch("program", shown(program), "a torch.nn.Module, since example arguments were given"))
    if is_module:
        from attnc._frontend.models.from_torch import import_module

        return import_module(program, example)
    if torch is not None and isinstance(program, torch.export.ExportedProgram):
        from attnc._frontend.models.from_torch import import_program

        return import_program(program, "the program")
    if _is_onnx(program):
        from attnc._frontend.models.from_onnx import import_onnx

        return import_onnx(program)
    from attnc._frontend.models.from_mlir import import_mlir

    return import_mlir(program)


def _is_onnx(program: object) -> bool:
    if isinstance(program, str | os.PathLike):
        return os.fspath(program).lower().endswith(".onnx")
    return "onnx" in sys.modules and isinstance(program, sys.modules["onnx"].ModelProto)
