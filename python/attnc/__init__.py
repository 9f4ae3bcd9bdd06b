"""attnc, an attention compiler. Each name imports what it needs on first use, and none imports the compiler."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

_NAMES_BY_MODULE = {
    "_frontend.tracing": ("TraceError",),
    "_runtime.compiler.cache": ("cache_info",),
    "_runtime.compiler.job": ("CompileError", "InvalidProgram"),
    "_runtime.tuning.search": ("WrongResult", "autotune"),
    "compiled": ("Compiled", "compile_attention", "load"),
    "description": ("Attention", "Schedule"),
    "functional": ("attention", "attention_vjp", "merge", "paged_attention", "varlen_attention"),
    "gradients": ("CompiledTraining", "compile_training"),
    "picture": ("TilePicture", "tile_picture"),
}
_SUBMODULES = ("distributed", "flash_attn", "jax", "reference", "torch", "transformers")

__version__: str

if TYPE_CHECKING:
    from attnc import distributed as distributed
    from attnc import flash_attn as flash_attn
    from attnc import jax as jax
    from attnc import reference as reference
    from attnc import torch as torch
    from attnc import transformers as transformers
    from attnc._frontend.tracing import TraceError
    from attnc._runtime.compiler.cache import cache_info
    from attnc._runtime.compiler.job import CompileError, InvalidProgram
    from attnc._runtime.tuning.search import WrongResult, autotune
    from attnc.compiled import Compiled, compile_attention, load
    from attnc.description import Attention, Schedule
    from attnc.functional import attention, attention_vjp, merge, paged_attention, varlen_attention
    from attnc.gradients import CompiledTraining, compile_training
    from attnc.picture import TilePicture, tile_picture
else:

    def __getattr__(name: str) -> Any:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                globals()[name] = value = getattr(import_module(f"attnc.{module}"), name)
                return value
        if name not in (*_SUBMODULES, "__version__"):
            raise AttributeError(f"module 'attnc' has no attribute {name!r}")
        try:
            if name == "__version__":
                return import_module("importlib.metadata").version("attnc")
            return import_module(f"attnc.{name}")
        except ModuleNotFoundError as error:  # `help(attnc)` asks for every name, and expects no other error.
            raise AttributeError(f"attnc.{name} needs {error.name}, which is not installed") from error


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, *(name for name in globals() if name.startswith("__"))]
