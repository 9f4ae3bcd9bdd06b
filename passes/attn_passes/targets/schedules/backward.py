"""Schedules for the two kinds of backward grid: by queries (dQ) and by keys (dK and dV)."""

import os
from dataclasses import replace

from attn_dialect.attn.config import Tuning
from attn_passes.targets import Target
from attn_passes.targets.schedules.cpu import may_use_amx
from attn_passes.targets.schedules.hopper import CODE_BUDGET, even_tiles
from attn_passes.targets.schedules.problem import Problem
from attn_passes.targets.schedules.staged import choose_backward

_GPU_COLUMNS = 256
"""Of accumulators, in an item: half a thread's registers."""
_MOST_SHARES = 16
_WITH_DERIVATIVE = 2
"""How many times longer score code becomes."""
_CPU_ROWS = 48
_CPU_COLUMNS = 512

_TILE_REGISTERS = {2: 192, 3: 128}
"""Of a Hopper thread, for the accumulators, the scores and their gradient, by the number of consumers."""
_NARROW_WINDOW = 384


def by_queries(problem: Problem, target: Target) -> Tuning:
    widest = 96 if problem.score_cost and problem.depth > 64 else 128
    tuning = _on_cpu(problem, target) if target.cpu else _on_gpu(problem, target, problem.depth, widest)
    if target.backend == "hopper" and _is_light(problem):
        consumers = 3 if max(problem.depth, problem.width) <= 64 else 2
        keys = problem.keys_seen(64 * consumers // problem.best_pack(64 * consumers))
        tuning = replace(tuning, block_m=64 * consumers, block_n=even_tiles(keys, _widest(consumers, problem.depth)))
    return replace(tuning, pack=problem.best_pack(tuning.chosen()["block_m"]))


def by_keys(problem: Problem, target: Target) -> Tuning:
    columns = problem.depth + problem.width
    tuning = _on_cpu(problem, target) if target.cpu else _on_gpu(problem, target, columns, 64)
    if target.backend != "hopper" or not _is_light(problem):
        return tuning
    if problem.band.width is not None and problem.band.width <= _NARROW_WINDOW:
        # Fewer keys are seen by fewer queries. Two such workgroups share a multiprocessor.
        widest = min(_widest(2, columns), 96 if columns <= 128 else 64)
        return replace(
            tuning, block_m=64, block_n=even_tiles(problem.band.width + 64, widest), workers=2 * target.workers
        )
    return replace(tuning, block_m=128, block_n=_widest(2, columns))


def _widest(consumers: int, columns: int) -> int:
    return min(_TILE_REGISTERS[consumers] - columns // 2, 128) // 16 * 16


def _is_light(problem: Problem) -> bool:
    """The tuned tiles leave no registers for score code, and assume that the user has chosen nothing."""
    has_code = problem.reads_each_score or problem.has_weight_region or problem.score_cost
    is_small = problem.query_bytes == 2 and max(problem.depth, problem.width) <= 128
    return is_small and not has_code and not problem.given.chosen()


def with_splits(tuning: Tuning, target: Target) -> Tuning:
    """For few keys, or few heads of them. Each share takes an f32 copy of the gradients."""
    workers = tuning.workers or target.workers or len(os.sched_getaffinity(0))
    return replace(tuning, max_splits=_MOST_SHARES, workers=workers)


def _on_cpu(problem: Problem, target: Target) -> Tuning:
    assert target.cpu is not None
    panel, is_wide = target.cpu.lanes * target.cpu.block[0], problem.depth + problem.width > _CPU_COLUMNS
    is_tall = may_use_amx(problem, target.cpu) and problem.depth + problem.width <= _CPU_COLUMNS // 2
    rows = problem.given.block_m or -(-(panel if is_wide else _CPU_ROWS * (1 + is_tall)) // panel) * panel
    return Tuning(block_m=rows, block_n=32 if is_wide else 64, block_v=_CPU_COLUMNS)


def _on_gpu(problem: Problem, target: Target, columns: int, widest: int) -> Tuning:
    """An item holds two operands of its rows, and streams two in each stage."""
    if target.family:
        return choose_backward(problem, target, columns)
    given, planes = problem.given, 3 if problem.query_bytes == 4 else 1
    block_v = given.block_v or _GPU_COLUMNS
    row_bytes = sum(-(-size // 64) * 128 * planes for size in (problem.depth, problem.width))
    rows_that_fit = (target.shared_bytes - 1024) // row_bytes
    block_m = given.block_m or (128 if planes == 1 and rows_that_fit >= 128 + 2 * 32 else 64)
    # A gradient that is cut into columns streams those columns as a third tile.
    streamed = 2 if max(problem.depth, problem.width) <= block_v else 3
    by_memory = (rows_that_fit - block_m) // streamed
    is_heavy = planes > 1 or problem.reads_each_score or problem.has_weight_region
    by_registers = 64 if min(columns, block_v) <= 128 else 32
    by_code = CODE_BUDGET // max(_WITH_DERIVATIVE * problem.score_cost, 1)
    most = min(by_memory, widest, by_code, by_registers if is_heavy else 2 * by_registers)
    return Tuning(block_m=block_m, block_n=max(most // 16 * 16, 16), block_v=block_v, cache_kib=target.cache_kib // 2)
