"""Shows which tiles a mask skips, by running the code that the attention's own kernel would."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from attn_passes.limits import SIZE_BOUND
from attn_passes.targets import target_named
from attnc._frontend import arrays
from attnc._frontend.checks import integer, mismatch
from attnc._frontend.dispatch import trace
from attnc._frontend.schedule_class import schedule_class
from attnc._frontend.tracing.bounds import Function, Scores, check_indices
from attnc._frontend.variant import Variant, variant_of
from attnc._runtime import machine
from attnc._runtime.compiler.cache import files_for
from attnc._runtime.compiler.job import Job
from attnc.compiled import compile_attention
from attnc.description import Attention, Schedule, Window

_KINDS = {".": "skipped", "+": "partial", "#": "whole"}


@dataclass(frozen=True)
class TilePicture:
    rows: tuple[str, ...]
    """A line for each tile of queries, with a character for each tile of keys: `.` skipped, `+` partial, `#` whole."""
    tile: tuple[int, int]
    """The most queries and keys in one."""

    def __repr__(self) -> str:
        counts = (f"{sign} {sum(row.count(sign) for row in self.rows)} {kind}" for sign, kind in _KINDS.items())
        return "\n".join((*self.rows, "   ".join((*counts, "tiles of {} x {}".format(*self.tile)))))


def tile_picture(
    q_len: int,
    kv_len: int,
    *,
    mask_mod: Callable[..., Any] | None = None,
    causal: bool | Literal["top_left"] = False,
    window: Window | None = None,
    b: int = 0,
    h: int = 0,
    batch: int | None = None,
    heads: int | None = None,
    kv_heads: int | None = None,
    head_dim: int = 128,
    dtype: Any = "bf16",
    target: str | None = None,
    block_m: int | None = None,
    block_n: int | None = None,
) -> TilePicture:
    """The tiles that `attention` visits in sequence `b` and head `h`.

    A partial tile is masked score by score, a whole one is not, and a skipped one is never read. They are the default
    tiles of a call with these sizes on `target`, which is this machine's unless given and need not be present.
    `block_m` and `block_n` override them, as in a `Schedule`.
    """
    q_len, kv_len, b, h = (
        integer(name, value, 0, SIZE_BOUND - 1)
        for name, value in (("q_len", q_len), ("kv_len", kv_len), ("b", b), ("h", h))
    )
    batch = b + 1 if batch is None else integer("batch", batch, b + 1)
    heads = h + 1 if heads is None else integer("heads", heads, h + 1)
    kv_heads = heads if kv_heads is None else integer("kv_heads", kv_heads, 1)
    if heads % kv_heads:
        raise ValueError(mismatch("kv_heads", kv_heads, f"a number that divides the {heads} heads"))
    group = heads // kv_heads

    graphs, captures = {}, []
    if mask_mod is not None:
        graphs["mask_mod"], found = trace("mask_mod", mask_mod)
        captures = [_on_host(arrays.adopt("mask_mod", array)) for array in found]
    call = Attention(head_dim, dtype, group_size=group, mask_mod=mask_mod, causal=causal, window=window)
    variant = variant_of(call, graphs)
    functions = {role: Function(graph, [array.shape for array in captures]) for role, graph in graphs.items()}
    check_indices(functions, Scores((batch, heads, q_len, kv_len), variant.reach, variant.align_end))
    sizes = {"batch": batch, "heads": heads, "kv_heads": kv_heads, "q_len": q_len, "kv_len": kv_len}
    tiles = _tiles_of(variant, sizes, target, Schedule(block_m=block_m, block_n=block_n))

    # Only the lengths of Q, K and V matter from here on.
    program = _visits_program(
        variant_of(replace(call, head_dim=1, v_head_dim=1, dtype="f32", kv_dtype=None), graphs), tiles
    )
    q = np.broadcast_to(np.float32(0), (b + 1, (h // group + 1) * group, q_len, 1))
    k = np.broadcast_to(np.float32(0), (b + 1, h // group + 1, kv_len, 1))
    chosen = tiles.tuning()
    visits = compile_attention(program, "cpu")(q, k, k, *captures)[(b * q.shape[1] + h) // chosen["pack"]]
    rows = tuple(map("".join, np.array(list(_KINDS))[visits].tolist()))
    return TilePicture(rows, (chosen["block_m"] // chosen["pack"], chosen["block_n"]))


def _tiles_of(variant: Variant, sizes: dict[str, int], target: str | None, given: Schedule) -> Schedule:
    chip = target_named(machine.default_target() if target is None else target)
    job = Job(variant, chip.name, given, product="schedule", **schedule_class(variant, sizes, chip)._asdict())
    chosen = json.loads(files_for(job)["schedule.json"])
    return Schedule(block_m=chosen["block_m"], block_n=chosen["block_n"], pack=chosen["pack"])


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
