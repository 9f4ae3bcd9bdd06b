"""Sorts backward calls into classes, by their speed and by the memory that it costs.

Every such call asks this, so the module imports no compiler. Its thresholds were tuned on an H200.
"""

import math

from attn_passes.targets import Target
from attn_passes.targets.calls import GPU_KEY_ROWS, USUAL_ROWS, Call, ScheduleClass, workers_of
from attn_passes.targets.kept_ds import how_to_keep_ds

WIDEST_WITH_ADDENDS = 96
"""The matmuls of wider heads hide the reads of the LSE and δ."""
MOST_DQ_COPIES = 4
"""In f32, where a CPU's grid over keys gives dQ too."""
WAVES_FOR_ONE_DQ_COPY = 16
"""With so many heads for each core, further copies would gain nothing."""
_MIN_QUERIES_TO_SPLIT = 2048
"""That see a key, over its group's heads, for their walk to be split."""
_LONG_WALK = 640
"""Queries of a head that see a key. With fewer, addends take longer to prepare than they save."""
_LEAST_RAGGED_WAVES = 4
_LEAST_OCCUPANCY = 0.85
_MOST_TOKENS_WITHOUT_A_BOUND = 2**16
"""In one call. Shorter ones need more than their inputs' size to keep every SM busy with dS."""
_LEAST_BOUND_BYTES = 256 * 10**6
_STATISTICS_BYTES = 24
_ADDEND_BYTES = 32
"""Both for each query of each head."""


def backward_class(call: Call, target: Target) -> ScheduleClass:
    work_tiles = call.heads * math.ceil(call.keys / (USUAL_ROWS if target.cpu else GPU_KEY_ROWS))
    queries_per_key = call.queries if call.window is None else min(call.queries, call.window)
    is_long = queries_per_key * call.group >= _MIN_QUERIES_TO_SPLIT
    split = is_long and 0 < work_tiles <= workers_of(target)
    room = _room_for_workspace(call)
    if target.cpu:
        takes_one_sweep = _heads_occupy(call, target) and _dq_copy_bytes(call, target) <= room
        return ScheduleClass(split=split if split or takes_one_sweep else None)
    mean_walk = queries_per_key * (1 - call.is_triangular / 2)
    may_take_addends = target.backend == "hopper" and call.head_dim <= WIDEST_WITH_ADDENDS
    is_short = may_take_addends and (mean_walk < _LONG_WALK or call.rows * _ADDEND_BYTES > room)
    keep_ds, ds_kib = how_to_keep_ds(call, target, room)
    has_tall_tiles = target.backend == "hopper" and call.has_bias and call.is_dense and call.head_dim <= 64
    # Beside a stream of stores, two CTAs of one consumer are faster at any length.
    rows = USUAL_ROWS if has_tall_tiles and (keep_ds or _pads_tall_tiles(call)) else None
    return ScheduleClass(split=split, rows=rows, keep_ds=keep_ds, ds_kib=ds_kib, short_walks=is_short)


def _pads_tall_tiles(call: Call) -> bool:
    """Whether the three consumers that small heads take under a bias would have so few live rows that one is faster."""

    def padded(rows: int) -> int:
        return sum(math.ceil(length / rows) * rows for length in (call.queries, call.keys))

    return padded(3 * USUAL_ROWS) >= padded(USUAL_ROWS) * (1.3 if call.head_dim <= 32 else 1.1)


def _room_for_workspace(call: Call) -> float:
    """In bytes. A long call takes no more memory than Q, K and V do, or 256 MB if that is more."""
    if call.sequences * max(call.queries, call.keys) <= _MOST_TOKENS_WITHOUT_A_BOUND:
        return math.inf
    return max(call.input_bytes, _LEAST_BOUND_BYTES) - call.rows * _STATISTICS_BYTES


def _heads_occupy(call: Call, target: Target) -> bool:
    """Whether whole heads, or a few shares of each, keep the workers so busy that five matmuls beat seven."""
    waves = call.heads / workers_of(target)
    if call.is_ragged or not waves:
        return call.is_dense and waves >= _LEAST_RAGGED_WAVES
    return any(
        waves * shares >= _LEAST_OCCUPANCY * math.ceil(waves * shares) for shares in range(1, MOST_DQ_COPIES + 1)
    )


def _dq_copy_bytes(call: Call, target: Target) -> int:
    """At most. Heads that come out even among the cores need only one copy."""
    waves = min(call.heads / workers_of(target), WAVES_FOR_ONE_DQ_COPY)
    copies = MOST_DQ_COPIES if waves % 1 else 1
    return copies * call.rows * call.head_dim * 4
