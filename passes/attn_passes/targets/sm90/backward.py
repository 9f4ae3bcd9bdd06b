"""Hopper's schedules for the backward grids: by queries (dQ) and by keys (dK and dV).

The constants were tuned on an H200, with 16-bit inputs.
"""

from dataclasses import replace

from attn_dialect.attn.config import Tuning
from attn_passes.targets import Target
from attn_passes.targets.backward_calls import WIDEST_WITH_ADDENDS
from attn_passes.targets.blocks import keys_for_blocks, rows_for_blocks
from attn_passes.targets.kept_ds import WIDEST_STRIP
from attn_passes.targets.problem import Problem
from attn_passes.targets.sm90.forward import CODE_BUDGET, even_tiles, split_of
from attn_passes.targets.sm90.resources import WARPGROUP_ROWS, room_for_tiles, row_bytes

_GRADIENT_COLUMNS = 256
"""Of the accumulators in a work tile: half a thread's registers."""
_CODE_WITH_DERIVATIVE = 2
"""How many times longer score code becomes."""
_TILE_REGISTERS = {2: 192, 3: 128}
"""Of a thread, for the accumulators, the scores and their gradient, by the number of consumers."""
_NARROW_WINDOW = 384
_COST_OF_A_BIAS = 16
_SPEED_OF_ROWS = {64: 0.8, 128: 1.0, 192: 1.05}
"""Estimated from the forward pass's."""


def by_queries(problem: Problem, target: Target) -> Tuning:
    widest = 96 if problem.score_cost and (problem.head_dim > 64 or problem.reads_each_score) else 128
    tuning = _tiles_that_fit(problem, target, problem.head_dim, widest)
    if _is_light(problem):
        consumers = 3 if problem.larger_head_dim <= 64 else 2
        block_m = WARPGROUP_ROWS * consumers
        keys = problem.keys_seen(block_m // problem.best_pack(block_m))
        tuning = replace(tuning, block_m=block_m, block_n=even_tiles(keys, _widest(consumers, problem.head_dim)))
    elif _only_adds_a_bias(problem) and problem.larger_head_dim <= 64:
        tuning = _under_a_bias(problem, target, tuning)
    tuning = _following_blocks(problem, target, tuning)
    return replace(tuning, pack=problem.best_pack(tuning.chosen()["block_m"]))


def by_keys(problem: Problem, target: Target) -> Tuning:
    addends = _gains_from_addends(problem) if problem.given.addends is None else bool(problem.given.addends)
    problem = replace(problem, given=replace(problem.given, addends=None))
    tuning = replace(_usual_by_keys(problem, target, addends), addends=1 if addends else None)
    return _following_blocks(problem.exchanged(), target, tuning)


def streaming_ds(problem: Problem, target: Target) -> Tuning:
    """For the grid that makes dQ of a kept dS. The more rows it has, the less it reads of K beside dS."""
    if problem.caller.rows == WARPGROUP_ROWS:
        return Tuning(block_m=WARPGROUP_ROWS, block_n=64, workers=2 * target.workers, cache_kib=target.cache_kib)
    block_m = WIDEST_STRIP if 64 < problem.head_dim <= 128 else 2 * WARPGROUP_ROWS
    return Tuning(block_m=block_m, block_n=64, cache_kib=target.cache_kib)


def _gains_from_addends(problem: Problem) -> bool:
    is_long = _narrow_window(problem) is None and not (problem.caller.short_walks or problem.has_key_indices)
    if _is_light(problem):
        return is_long and problem.larger_head_dim <= WIDEST_WITH_ADDENDS
    # Under score code, it takes both to gain. The smallest heads have a third consumer to hide the reads.
    takes_both = problem.only_adds_to_scores and not problem.has_weight_region
    is_usual = problem.query_bytes == 2 and _leaves_tiles_open(problem) and not problem.has_drawn_mask
    return is_long and takes_both and is_usual and 32 < problem.larger_head_dim <= 64


def _under_a_bias(problem: Problem, target: Target, tuning: Tuning) -> Tuning:
    if problem.caller.rows == WARPGROUP_ROWS:
        return replace(tuning, block_m=WARPGROUP_ROWS, block_n=64, workers=2 * target.workers)
    return replace(tuning, block_m=3 * WARPGROUP_ROWS, block_n=64)


def _narrow_window(problem: Problem) -> int | None:
    """Its width."""
    width = problem.band.width
    return width if width is not None and width <= _NARROW_WINDOW else None


def _usual_by_keys(problem: Problem, target: Target, addends: bool) -> Tuning:
    columns = problem.head_dim + problem.v_head_dim
    tuning = _tiles_that_fit(problem, target, columns, widest=64)
    if _only_adds_a_bias(problem) and columns <= (128 if problem.caller.rows == WARPGROUP_ROWS else 64):
        return _under_a_bias(problem, target, tuning)
    if _only_adds_a_bias(problem) and columns <= 128 and addends:
        return replace(tuning, block_n=96)
    if problem.score_cost and problem.only_adds_to_scores and not problem.has_drawn_mask and columns > 192:
        return replace(tuning, block_n=min(tuning.chosen()["block_n"], 32))  # With 64, ALiBi's terms spill.
    if not _is_light(problem):
        return tuning
    if (window := _narrow_window(problem)) is None:
        block_n = min(_widest(2, columns), 96 if addends and columns > 128 else 128)
        return replace(tuning, block_m=2 * WARPGROUP_ROWS, block_n=block_n)
    # Fewer keys are seen by fewer queries. Two such CTAs share an SM.
    widest = min(_widest(2, columns), 96 if columns <= 128 else 64)
    block_n = even_tiles(window + WARPGROUP_ROWS, widest)
    return replace(tuning, block_m=WARPGROUP_ROWS, block_n=block_n, workers=2 * target.workers)


def _following_blocks(problem: Problem, target: Target, tuning: Tuning) -> Tuning:
    """Smaller tiles always fit. Where they leave one consumer, two CTAs share an SM."""
    usual_rows, usual_keys = tuning.chosen()["block_m"], tuning.chosen()["block_n"]
    if problem.gathers_keys:  # One consumer that has the SM to itself also has registers for the queries' positions.
        return replace(
            tuning, block_m=problem.given.block_m or WARPGROUP_ROWS, block_n=min(usual_keys, 64), workers=None
        )
    speeds = {rows: speed for rows, speed in _SPEED_OF_ROWS.items() if rows <= usual_rows}
    block_m = problem.given.block_m or rows_for_blocks(problem, usual_rows, speeds)
    workers = 2 * target.workers if block_m == WARPGROUP_ROWS < usual_rows else tuning.workers
    workers = workers or (target.workers if problem.has_drawn_mask else None)  # The order of lists asks for them.
    return replace(tuning, block_m=block_m, block_n=keys_for_blocks(problem, usual_keys), workers=workers)


def _widest(consumers: int, columns: int) -> int:
    return min(_TILE_REGISTERS[consumers] - columns // 2, 128) // 16 * 16


def _is_light(problem: Problem) -> bool:
    """The tuned tiles leave no registers for score code, and assume that the user has chosen nothing."""
    has_code = problem.reads_each_score or problem.has_weight_region or problem.score_cost
    is_small = problem.query_bytes == 2 and problem.larger_head_dim <= 128
    return is_small and not has_code and not problem.given.chosen()


def _only_adds_a_bias(problem: Problem) -> bool:
    """A mask, or one read from a table. Small heads then leave room for a third consumer, which hides its latency."""
    is_plain = problem.band.width is None and not (problem.has_drawn_mask or problem.has_weight_region)
    is_cheap = problem.reads_each_score and problem.score_cost <= _COST_OF_A_BIAS
    return is_plain and is_cheap and problem.query_bytes == 2 and _leaves_tiles_open(problem)


def _leaves_tiles_open(problem: Problem) -> bool:
    return problem.given.chosen().keys() <= {"with_dq"}


def _tiles_that_fit(problem: Problem, target: Target, columns: int, widest: int) -> Tuning:
    """A work tile holds two operands of its rows, and streams two in each stage. It sums `columns` of gradients."""
    split = split_of(problem)
    block_v = problem.given.block_v or _GRADIENT_COLUMNS
    bytes_per_row = row_bytes(problem.head_dim, split) + row_bytes(problem.v_head_dim, split)
    rows_that_fit = room_for_tiles(target.shared_bytes, ctas_per_sm=1) // bytes_per_row
    block_m = problem.given.block_m or (128 if split == 1 and rows_that_fit >= 128 + 2 * 32 else 64)
    # A gradient that is cut into columns streams those columns as a third tile.
    streamed = 2 if problem.larger_head_dim <= block_v else 3
    by_memory = (rows_that_fit - block_m) // streamed

    is_heavy = split > 1 or (problem.reads_each_score and not problem.reads_only_to_hide) or problem.has_weight_region
    by_registers = (64 if min(columns, block_v) <= 128 else 32) * (1 if is_heavy else 2)
    if problem.has_long_derivative:  # It keeps several values for each score, which would spill.
        by_registers = 48 if min(columns, block_v) <= 128 else 32
    by_code = CODE_BUDGET // max(_CODE_WITH_DERIVATIVE * problem.score_cost, 1)
    block_n = max(min(by_memory, by_registers, by_code, widest) // 16 * 16, 16)
    return Tuning(block_m=block_m, block_n=block_n, block_v=block_v, cache_kib=target.cache_kib // 2)
