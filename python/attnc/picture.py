"""Shows which tiles a mask skips, by running the code that the attention's own kernel would."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from attn_passes.limits import SIZE_BOUND
from attnc._frontend import arrays
from attnc._frontend.checks import integer
from attnc._frontend.dispatch import trace
from attnc._frontend.tracing.bounds import Function, Scores, check_indices
from attnc._frontend.variant import Variant, variant_of
from attnc.compiled import compile_attention
from attnc.description import Attention, Schedule, Window

_KINDS = {".": "skipped", "+": "partial", "#": "whole"}


@dataclass(frozen=True)
class TilePicture:
    rows: tuple[str, ...]
    """A line for each tile of queries, with a character for each tile of keys: `.` skipped, `+` partial, `#` whole."""

    def __repr__(self) -> str:
        counts = (f"{sign} {sum(row.count(sign) for row in self.rows)} {kind}" for sign, kind in _KINDS.items())
        return "\n".join((*self.rows, "   ".join(counts)))


def tile_picture(
    q_len: int,
    kv_len: int,
    *,
    mask_mod: Callable[..., Any] | None = None,
    causal: bool | Literal["top_left"] = False,
    window: Window | None = None,
    b: int = 0,
    h: int = 0,
    block_m: int = 128,
    block_n: int = 128,
) -> TilePicture:
    """The tiles of `block_m` queries and `block_n` keys that `attention` visits in sequence `b` and head `h`.

    A partial tile is masked score by score, a whole one is not, and a skipped one is never read. Where
    `block_n` does not divide `block_m`, the short tile of queries may be the first instead of the last.
    """
    q_len, kv_len, b, h = (
        integer(name, value, 0, SIZE_BOUND - 1)
        for name, value in (("q_len", q_len), ("kv_len", kv_len), ("b", b), ("h", h))
    )
    attention = Attention(1, mask_mod=mask_mod, causal=causal, window=window)
    graphs, captures = {}, []
    if mask_mod is not None:
        graphs["mask_mod"], found = trace("mask_mod", mask_mod)
        captures = [_on_host(arrays.adopt("mask_mod", array)) for array in found]
    variant = variant_of(attention, graphs)
    functions = {role: Function(graph, [array.shape for array in captures]) for role, graph in graphs.items()}
    check_indices(functions, Scores((b + 1, h + 1, q_len, kv_len), variant.reach, variant.align_end))
    program = _visits_program(variant, Schedule(block_m=block_m, block_n=block_n))
    q, k = (np.broadcast_to(np.float32(0), (b + 1, h + 1, length, 1)) for length in (q_len, kv_len))
    visits = compile_attention(program, "cpu")(q, k, k, *captures)[-1]
    return TilePicture(tuple(map("".join, np.array(list(_KINDS))[visits].tolist())))


def _on_host(array: Any) -> np.ndarray:
    array = arrays.to_numpy(array if isinstance(array, np.ndarray) else array.detach())
    return array.view(f"i{array.itemsize}") if array.dtype.kind == "u" else array


@lru_cache(maxsize=16)
def _visits_program(variant: Variant, schedule: Schedule) -> str:
    """The variant's function, changed to return its visits instead of its output."""
    from xdsl.dialects.builtin import FunctionType

    from attn_dialect import AttentionOp
    from attn_dialect.attn.config import Tuning
    from attn_passes.build.insertion import before
    from attn_passes.conversion import text
    from attn_passes.transforms.cleanup import tidy
    from attn_passes.transforms.tiling.visits import record_visits
    from attnc._frontend.build import build

    module = build(variant)
    [function] = module.ops
    body = function.regions[0].block
    *ops, end = body.ops
    [attention] = [op for op in ops if isinstance(op, AttentionOp)]
    Tuning(**schedule.tuning()).write_to(attention)
    with before(end):
        end.operands = [record_visits(attention)]
    function.properties["function_type"] = FunctionType.from_lists(body.arg_types, end.operand_types)
    tidy(module)
    return text.write(module)
