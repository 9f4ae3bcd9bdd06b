"""A CPU's schedules for the backward grids: by queries (dQ) and by keys (dK and dV)."""

from dataclasses import replace

from attn_dialect.attn.config import Tuning
from attn_dialect.gpu.encodings import round_up
from attn_passes.targets import Target
from attn_passes.targets.backward_calls import MOST_DQ_COPIES
from attn_passes.targets.blocks import keys_for_blocks
from attn_passes.targets.calls import workers_of
from attn_passes.targets.cpu.forward import ROWS, may_use_amx, rows_in_blocks
from attn_passes.targets.problem import Problem

_GRADIENT_COLUMNS = 512
"""Of the accumulators in a work tile."""


def by_queries(problem: Problem, target: Target) -> Tuning:
    tuning = _choose(problem, target)
    return replace(tuning, pack=problem.best_pack(tuning.chosen()["block_m"]))


def by_keys(problem: Problem, target: Target) -> Tuning:
    assert target.cpu is not None
    tuning = _choose(problem.exchanged(), target)
    fits = problem.head_dim + problem.v_head_dim <= (problem.given.block_v or _GRADIENT_COLUMNS)
    # AMX takes the fifth matmul only in whole vectors. Without it, that one would take longer than three with it.
    pays = problem.caller.split is False and not (may_use_amx(problem, target.cpu) and problem.head_dim % 16)
    if not fits or not (pays if problem.given.with_dq is None else problem.given.with_dq):
        return tuning
    return replace(tuning, with_dq=1, max_splits=MOST_DQ_COPIES, workers=workers_of(target))


def _choose(problem: Problem, target: Target) -> Tuning:
    assert target.cpu is not None
    panel = target.cpu.lanes * target.cpu.block[0]
    columns = problem.head_dim + problem.v_head_dim
    if columns > _GRADIENT_COLUMNS:
        rows, block_n = panel, 32
    else:
        is_tall = may_use_amx(problem, target.cpu) and columns <= _GRADIENT_COLUMNS // 2
        rows, block_n = round_up(2 * ROWS if is_tall else ROWS, panel), 64
    block_m = problem.given.block_m or rows_in_blocks(problem, target.cpu, rows)
    return Tuning(block_m=block_m, block_n=keys_for_blocks(problem, block_n), block_v=_GRADIENT_COLUMNS)
