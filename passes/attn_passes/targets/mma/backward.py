"""The schedules of the backward grids for mma.sync, MFMA and WMMA: by queries (dQ) and by keys (dK and dV)."""

from dataclasses import replace

from attn_dialect.attn.config import Tuning
from attn_passes.targets import Target
from attn_passes.targets.mma.tiles import WARPS, Loop, block_v_for
from attn_passes.targets.problem import Problem

_SCORE_TILES = 3.5
"""Of f32, that are alive at once while a tile's gradient is worked out."""


def by_queries(problem: Problem, target: Target) -> Tuning:
    tuning = _choose(problem, target, problem.head_dim)
    return replace(tuning, pack=problem.best_pack(tuning.chosen()["block_m"]))


def by_keys(problem: Problem, target: Target) -> Tuning:
    return _choose(problem.exchanged(), target, problem.head_dim + problem.v_head_dim)


def streaming_ds(problem: Problem, target: Target) -> Tuning:
    """For the grid that makes dQ of a kept dS. A warp takes 32 rows if its registers hold them."""
    warps = WARPS if problem.head_dim <= 128 else 2 * WARPS
    return Tuning(block_m=128, block_n=32, warps=warps, stages=3, workers=target.workers, cache_kib=target.cache_kib)


def _choose(problem: Problem, target: Target, columns: int) -> Tuning:
    """A work tile holds two operands of its rows, streams two, and sums `columns` of gradients."""
    given = problem.given
    held = (problem.head_dim, problem.v_head_dim)
    block_v = block_v_for(problem, target, columns, sum(held))
    # A gradient that is cut into columns streams those columns as a third tile.
    streamed = held if max(held) <= block_v else (*held, block_v)
    loop = Loop(problem, target, held, streamed, min(block_v, columns), _SCORE_TILES, given.stages or 2)
    least_bytes = loop.shared_bytes(given.block_m or 16 * WARPS, given.block_n or 16)
    if given.stages is None and least_bytes > target.shared_bytes:
        loop = replace(loop, stages=1)
    return replace(loop.tiles(None), block_v=block_v)
