"""attnc, an attention compiler. Importing it imports no compiler, and not torch."""

from importlib import import_module
from typing import Any

from attnc._frontend.tracing import TraceError
from attnc._runtime.compiler.cache import cache_info
from attnc._runtime.compiler.job import CompileError, InvalidProgram
from attnc.compiled import Compiled, compile_attention, load
from attnc.description import Attention, Schedule
from attnc.functional import attention, merge, paged_attention, varlen_attention
from attnc.gradients import CompiledTraining, attention_vjp, compile_training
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


def __getattr__(name: str) -> Any:
    """These import torch or the reference, so they wait until they are asked for."""
    if name in ("autotune", "WrongResult"):
        return getattr(import_module("attnc._runtime.tuning.search"), name)
    if name in ("torch", "transformers", "distributed"):
        return import_module(f"attnc.{name}")
    raise AttributeError(f"module 'attnc' has no attribute {name!r}")
