"""The forward schedule for mma.sync, MFMA and WMMA."""

from dataclasses import replace

from attn_dialect.attn.config import Tuning
from attn_passes.targets import Target
from attn_passes.targets.mma.tiles import Loop, block_v_for
from attn_passes.targets.problem import Problem

_RESCALE_SLACK = 30


def choose(problem: Problem, target: Target) -> Tuning:
    block_v = block_v_for(problem, target, problem.v_head_dim, held=problem.head_dim)
    rows = None if problem.queries is None else problem.queries * problem.group
    loop = _loop(problem, target, block_v, problem.given.stages or 1)
    tuning = loop.tiles(rows)
    # A lazy maximum keeps a tile's scores beside its weights, so those must shrink to 16 bits as they are made.
    may_be_lazy = loop.split == 1 and not problem.has_weight_region
    is_lazy = may_be_lazy and replace(loop, score_tiles=1.5).tiles(rows) == tuning
    pack = problem.best_pack(tuning.chosen()["block_m"])
    return replace(tuning, block_v=block_v, pack=pack, rescale_slack=_RESCALE_SLACK if is_lazy else 0)


def fits_shared_memory(problem: Problem, target: Target) -> bool:
    """With the tiles that are given, and the usual ones for the rest."""
    tuning = problem.given.over(choose(problem, target)).chosen()
    loop = _loop(problem, target, min(tuning["block_v"], problem.v_head_dim), tuning["stages"])
    return loop.shared_bytes(tuning["block_m"], tuning["block_n"]) <= target.shared_bytes


def _loop(problem: Problem, target: Target, block_v: int, stages: int) -> Loop:
    held, streamed = (problem.head_dim,), (problem.head_dim, block_v)
    return Loop(problem, target, held, streamed, accumulators=block_v, score_tiles=1, stages=stages)
