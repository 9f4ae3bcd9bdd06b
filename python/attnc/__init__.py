"""attnc, an attention compiler. Importing it imports no compiler, and not torch."""

from attnc.compiled import Compiled, compile_attention, load
from attnc.compiler.cache import cache_info
from attnc.compiler.job import CompileError, InvalidProgram
from attnc.description import Attention, Schedule
from attnc.functional import attention, merge, paged_attention, varlen_attention
from attnc.picture import TilePicture, tile_picture
from attnc.tracing import TraceError

__all__ = [
    "Attention",
    "CompileError",
    "Compiled",
    "InvalidProgram",
    "Schedule",
    "TilePicture",
    "TraceError",
    "attention",
    "cache_info",
    "compile_attention",
    "load",
    "merge",
    "paged_attention",
    "tile_picture",
    "varlen_attention",
]
