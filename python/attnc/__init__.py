"""attnc, an attention compiler. Importing it imports no compiler, and not torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from attnc._frontend.tracing import TraceError
from attnc._runtime.compiler.cache import cache_info
from attnc._runtime.compiler.job import CompileError, InvalidProgram
from attnc.compiled import Compiled, compile_attention, load
from attnc.description import Attention, Schedule
from attnc.functional import attention, attention_vjp, merge, paged_attention, varlen_attention
from attnc.gradients import CompiledTraining, compile_training
from attnc.picture import TilePicture, tile_picture

__all__ = [
    "Attention",
    "CompileError",
    "Compiled",
    "CompiledTraining",
    "InvalidProgram",
    "Schedule",
    "TilePicture",
    "TraceError",
    "WrongResult",
    "attention",
    "attention_vjp",
    "autotune",
    "cache_info",
    "compile_attention",
    "compile_training",
    "load",
    "merge",
    "paged_attention",
    "tile_picture",
    "varlen_attention",
]

_SUBMODULES = ("distributed", "reference", "torch", "transformers")

# These import torch or the reference, so they wait until they are asked for.
if TYPE_CHECKING:
    from attnc import distributed as distributed
    from attnc import reference as reference
    from attnc import torch as torch
    from attnc import transformers as transformers
    from attnc._runtime.tuning.search import WrongResult, autotune
else:

    def __getattr__(name: str) -> Any:
        if name in ("autotune", "WrongResult"):
            return getattr(import_module("attnc._runtime.tuning.search"), name)
        if name not in _SUBMODULES:
            raise AttributeError(f"module 'attnc' has no attribute {name!r}")
        try:
            return import_module(f"attnc.{name}")
        except ModuleNotFoundError as error:  # `help(attnc)` asks for every name, and expects no other error.
            raise AttributeError(f"attnc.{name} needs {error.name}, which is not installed") from error


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, *(name for name in globals() if name.startswith("__"))]
