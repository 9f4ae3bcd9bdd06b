"""Hopper's forward schedule: the widest key tile that the registers and two pipeline stages hold.

The constants were tuned on an H200, with 16-bit inputs unless they say otherwise.
"""

from dataclasses import replace
from functools import partial

from attn_dialect.attn.config import WIDEN_AHEAD, WIDEN_IN_REGISTERS, Tuning
from attn_dialect.gpu.encodings import ceil_div, round_up
from attn_passes.targets import Target
from attn_passes.targets.blocks import keys_for_blocks, rows_for_blocks
from attn_passes.targets.calls import MANY
from attn_passes.targets.problem import Problem
from attn_passes.targets.sm90.calls import (
    LARGEST_SMALL_WINDOW,
    MMA_SYNC_ROWS,
    MMA_SYNC_WARPS_PER_SM,
    MOST_HEAD_DIM_FOR_TWO_CTAS,
    SMALL_WINDOWS,
    best_rows,
    most_rows_over_pages,
    pays_to_widen,
    row_choices,
    widens_in_registers,
)
from attn_passes.targets.sm90.resources import (
    MOST_COLUMNS,
    MOST_COLUMNS_FOR_THREE_CTAS,
    SPARE_REGISTERS,
    WARPGROUP_ROWS,
    keys_for_divided_columns,
    room_for_tiles,
    row_bytes,
    share_registers,
    tile_bytes,
)
from attn_passes.transforms.tiling.widen import WIDEST_WIDENED

CODE_BUDGET = 6400
"""Score code is unrolled across a tile. Beyond this it overflows the instruction cache, and compiles slowly."""
_RESCALE_SLACK = 30
_DECODING_STAGE_BYTES = 24 * 1024
"""With much over 64 KiB in flight, some CTAs starve others, which then end late."""
_LONG_ENOUGH_FOR_A_CLUSTER = 4096
_MOST_KEYS_FOR_THREE_CTAS = 64


def choose(problem: Problem, target: Target) -> Tuning:
    given = problem.given
    if _widens_in_registers(problem):
        return _with_mma_sync(problem, target)
    if problem.caller.rows == SMALL_WINDOWS:
        problem = _of_small_windows(problem)
    if block_n := _keys_with_divided_columns(problem, target):
        return _with_divided_columns(problem, target, block_n)
    widens = _widens(problem)
    if widens:
        problem = _after_widening(problem)
    block_v = given.block_v or min(problem.v_head_dim, MOST_COLUMNS)
    cluster = given.cluster or (2 if _gains_from_a_cluster(problem) else 1)
    block_m = given.block_m or cluster * (given.warps * 16 if given.warps else _rows(problem, target))
    pack = problem.best_pack(block_m // cluster if block_m >= cluster else block_m)
    ctas_per_sm = 2 if block_m <= WARPGROUP_ROWS and _gains_from_two_ctas(problem) else 1
    consumers = ceil_div(block_m, WARPGROUP_ROWS * cluster)

    if block_m <= WARPGROUP_ROWS and _only_streams(problem):
        usual_keys, stages = _decoding_pipeline(problem, ctas_per_sm)
    elif consumers == 2 and _gains_from_a_third_stage(problem):
        usual_keys, stages = 128, 3
    else:
        usual_keys, stages = _usual_keys(problem, ctas_per_sm, consumers), given.stages
    keys = problem.keys_seen(block_m // pack)
    widest = partial(_widest_keys, problem, target, consumers, ctas_per_sm, block_v, stages or 2)
    in_one_tile = problem.keys if problem.has_drawn_mask else keys
    if in_one_tile is not None and in_one_tile <= widest(is_only_tile=True):
        block_n = round_up(max(in_one_tile, 1), 8 if _has_plain_window(problem) else 16)
    else:
        block_n = keys_for_blocks(problem, even_tiles(keys, min(widest(is_only_tile=False), usual_keys)))

    if ctas_per_sm == 2 and _gains_from_three_ctas(problem, block_n, block_v):
        ctas_per_sm = 3
        if block_n <= 32 and problem.larger_head_dim > 64:  # A third stage then takes the room of a second Q.
            stages = stages or 3

    # A lazy maximum keeps a tile's scores beside its weights, so those must shrink to 16 bits as they are made.
    is_lazy = (keys or MANY) > 2 * block_n and problem.query_bytes < 4 and not problem.has_weight_region
    return Tuning(
        block_m=block_m,
        block_n=block_n,
        block_v=block_v,
        pack=pack,
        stages=stages,
        cluster=cluster if cluster > 1 else None,
        workers=target.workers * ctas_per_sm,
        cache_kib=target.cache_kib // 4,
        rescale_slack=_RESCALE_SLACK if is_lazy else 0,
        widen=WIDEN_AHEAD if widens else None,
        last_m=WARPGROUP_ROWS if consumers > 2 and _has_even_tiles(problem) else None,
    )


def _widens_in_registers(problem: Problem) -> bool:
    given, rows = problem.given, (problem.queries or MANY) * problem.group
    if given.widen is not None:
        return given.widen == WIDEN_IN_REGISTERS
    is_open = not (given.block_m or given.warps or given.cluster)
    is_fp8 = problem.key_bytes == 1 and problem.query_bytes <= 2
    # Packed queries over pages count as few only in a short step. Others may hide a long sequence behind their mean.
    knows_queries = problem.paged or not problem.packed
    return is_open and is_fp8 and knows_queries and widens_in_registers(problem.larger_head_dim, rows)


def _with_mma_sync(problem: Problem, target: Target) -> Tuning:
    """wgmma cannot widen its second tile. Small CTAs that each stream their own keys take its place."""
    given, rows = problem.given, (problem.queries or MANY) * problem.group
    block_m = given.block_m or MMA_SYNC_ROWS * (given.warps or min(ceil_div(rows, MMA_SYNC_ROWS), 4))
    warps = given.warps or ceil_div(block_m, MMA_SYNC_ROWS)
    return Tuning(
        block_m=block_m,
        block_n=64 if problem.larger_head_dim <= 64 else 32,
        block_v=min(problem.v_head_dim, MOST_COLUMNS),
        pack=problem.best_pack(block_m),
        warps=warps,
        stages=2,
        workers=target.workers * max(MMA_SYNC_WARPS_PER_SM // warps // ceil_div(problem.larger_head_dim, 128), 1),
        cache_kib=target.cache_kib // 4,
        rescale_slack=0 if problem.has_weight_region else _RESCALE_SLACK,
        widen=WIDEN_IN_REGISTERS,
    )


def _of_small_windows(problem: Problem) -> Problem:
    caller = problem.caller._replace(rows=WARPGROUP_ROWS)
    return replace(problem, keys=problem.keys or LARGEST_SMALL_WINDOW, caller=caller)


def _keys_with_divided_columns(problem: Problem, target: Target) -> int:
    """Of a tile, if two consumers should divide a wide head's columns, so that QK is computed once. Else 0."""
    given = problem.given
    block_v = given.block_v or problem.v_head_dim
    has_one_warpgroup = (given.block_m or 0) <= WARPGROUP_ROWS and (given.warps or 0) <= 4 and not given.cluster
    if not (MOST_COLUMNS < block_v <= 2 * MOST_COLUMNS and has_one_warpgroup and problem.query_bytes <= 2):
        return 0
    # FP8 widens to one type for QK, and may to another for PV.
    is_one_tile = problem.value_is_in_key and block_v == problem.v_head_dim and problem.key_bytes == 2
    bytes_per_key = _head_bytes(problem, 1) + (0 if is_one_tile else row_bytes(block_v, 1))
    query_bytes = WARPGROUP_ROWS * _head_bytes(problem, 1)
    keys = min(keys_for_divided_columns(target.shared_bytes, query_bytes, bytes_per_key), 64) // 16 * 16
    return keys if keys >= 32 else 16 if given.block_v else 0


def _with_divided_columns(problem: Problem, target: Target, keys: int) -> Tuning:
    block_m = problem.given.block_m or WARPGROUP_ROWS
    return Tuning(
        block_m=block_m,
        block_n=keys,
        block_v=problem.v_head_dim,
        pack=problem.best_pack(block_m),
        stages=2,
        workers=target.workers,
        cache_kib=target.cache_kib // 4,
        rescale_slack=0 if problem.has_weight_region else _RESCALE_SLACK,
    )


def _head_bytes(problem: Problem, split: int) -> int:
    """Of a row of Q or K in shared memory. A rotary part has tiles of its own."""
    return row_bytes(problem.head_dim - problem.rope_dim, split) + row_bytes(problem.rope_dim, split)


def even_tiles(count: int | None, widest: int) -> int:
    """The narrowest width that needs no more tiles than the widest does."""
    return widest if count is None else round_up(ceil_div(count, ceil_div(count, widest)), 16)


def split_of(problem: Problem) -> int:
    """How many 16-bit tiles hold an operand: an f32 takes a bf16x3 split."""
    return 3 if problem.query_bytes == 4 else 1


def _usual_keys(problem: Problem, ctas_per_sm: int, consumers: int = 1) -> int:
    """Two CTAs halve the shared memory. They serve odd lengths, which 96 pads least, but masks come in round blocks."""
    if consumers > 2 and _streams_a_bias(problem):
        return 64  # Whole panels of the bias, which also divide most lengths.
    if problem.head_dim + problem.v_head_dim > 384 and not (problem.paged or problem.is_decoding or _converts(problem)):
        return 64  # Wider tiles would leave no room for the output on its way to TMA.
    if ctas_per_sm == 1:
        if not problem.paged or problem.is_decoding or _converts(problem):
            return 128
        return 176 if problem.packed else 160  # A mixed batch's decoding tiles then have more bytes in flight.
    has_mask = problem.has_drawn_mask or problem.reads_each_score
    if not problem.is_decoding and not has_mask:
        return 96
    if problem.key_bytes == 1 and problem.head_dim > 64:
        return 96  # The producer's registers then hold more bytes in flight.
    return 128 if problem.head_dim <= 64 else 64


def _widens(problem: Problem) -> bool:
    if problem.key_bytes != 1 or problem.query_bytes > 2 or problem.larger_head_dim > WIDEST_WIDENED:
        return False
    if problem.given.widen is not None:
        return problem.given.widen == WIDEN_AHEAD
    if problem.band.left is not None or problem.paged or problem.has_key_lengths or problem.has_drawn_mask:
        return False  # Some keys may never be read.
    if problem.caller.widen is not None:
        return problem.caller.widen
    return pays_to_widen(problem.queries or MANY, problem.group, problem.keys or MANY, problem.band.right is not None)


def _after_widening(problem: Problem) -> Problem:
    """Where QK stays in 8 bits it is short, and a third consumer helps to hide the softmax."""
    rows = 192 if problem.query_bytes == 1 and problem.caller.rows == 128 else problem.caller.rows
    return replace(problem, query_bytes=2, key_bytes=2, caller=problem.caller._replace(rows=rows))


def _only_streams(problem: Problem) -> bool:
    """Whether memory alone sets the pace, and the user has left the pipeline open."""
    is_plain = not _converts(problem) and not problem.has_drawn_mask
    is_open = problem.given.block_n is None and problem.given.stages is None
    return is_plain and is_open and problem.is_decoding and problem.head_dim + problem.v_head_dim <= 512


def _decoding_pipeline(problem: Problem, ctas_per_sm: int) -> tuple[int, int | None]:
    """Its keys and its stages."""
    if ctas_per_sm == 2:
        return _usual_keys(problem, ctas_per_sm), 3 if problem.paged or problem.head_dim > 64 else 2
    if problem.paged:
        return 128, 2
    key_bytes = 2 * (problem.head_dim + problem.v_head_dim)
    return min(round_up(_DECODING_STAGE_BYTES // key_bytes, 16), 128), 3


def _gains_from_a_third_stage(problem: Problem) -> bool:
    """Pages take long to arrive. Where three stages of 128 keys just fit, they beat two wider ones."""
    is_open = problem.given.block_n is None and problem.given.stages is None
    just_fits = all(64 < size <= 128 for size in (problem.head_dim, problem.v_head_dim))
    is_plain = not (problem.is_decoding or _converts(problem) or _streams_a_bias(problem))
    return problem.paged and just_fits and is_plain and is_open


def _has_plain_window(problem: Problem) -> bool:
    """Its one tile need not be whole steps of the PV matmul, and fewer scores take less time."""
    has_code = problem.reads_each_score or problem.has_drawn_mask or problem.has_weight_region
    return problem.band.width is not None and not (
        has_code or problem.paged or problem.is_decoding or _converts(problem)
    )


def _has_even_tiles(problem: Problem) -> bool:
    """Whether all work tiles take the same time."""
    is_ragged = problem.packed or problem.paged or problem.has_key_lengths or problem.has_drawn_mask
    return not is_ragged and problem.band.left is None and problem.band.right is None


def _gains_from_two_ctas(problem: Problem) -> bool:
    """Two CTAs on an SM hide each other's waits.

    With split keys they would only add to the merge, unless their producers have keys to convert, or a page's keys
    are so small that one consumer cannot keep up with the memory.
    """
    is_small = problem.larger_head_dim <= MOST_HEAD_DIM_FOR_TWO_CTAS and problem.query_bytes < 4
    is_slow = problem.key_bytes == 1 or (problem.paged and problem.is_decoding and problem.larger_head_dim <= 64)
    return is_small and (problem.caller.split is False or (problem.caller.split is True and is_slow))


def _gains_from_three_ctas(problem: Problem, block_n: int, block_v: int) -> bool:
    """Small blocks make short steps, which mostly wait. Score code would not fit the registers that are left."""
    is_plain = not (problem.score_cost or problem.reads_each_score or problem.has_weight_region or _converts(problem))
    is_picked = problem.key_blocks is not None and problem.key_blocks.are_picked
    fits = block_n <= _MOST_KEYS_FOR_THREE_CTAS and block_n + block_v <= MOST_COLUMNS_FOR_THREE_CTAS
    return is_plain and is_picked and fits and not (problem.paged or problem.gathers_keys or problem.is_decoding)


def _gains_from_a_cluster(problem: Problem) -> bool:
    """Wide heads leave room for few rows, so long calls wait for the L2 cache unless two CTAs share the keys."""
    is_regular = not (problem.packed or problem.score_cost or problem.key_blocks or problem.paged or _converts(problem))
    is_long = min(problem.queries or MANY, problem.keys_seen(1) or MANY) >= _LONG_ENOUGH_FOR_A_CLUSTER
    is_open = problem.given.block_m is None and problem.given.warps is None and problem.given.pack is None
    is_wide = problem.v_head_dim > 128 and 128 < problem.head_dim <= 256 and 128 % problem.group == 0
    return is_regular and is_long and is_open and is_wide and not _streams_a_bias(problem)


def _converts(problem: Problem) -> bool:
    """Whether the producer's threads convert tiles on their way to shared memory."""
    return problem.key_bytes != 2 or problem.query_bytes != 2


def _streams_a_bias(problem: Problem) -> bool:
    """Whether TMA can load its tiles, which then take shared memory instead of registers."""
    has_aligned_tiles = problem.band.left is None and not (problem.packed or problem.gathers_keys)
    is_wanted = problem.given.stage_bias != 0
    return (
        problem.reads_only_a_bias
        and has_aligned_tiles
        and is_wanted
        and not (problem.is_decoding or _converts(problem))
    )


def _rows(problem: Problem, target: Target) -> int:
    head_dim, band = problem.larger_head_dim, problem.band
    rows = problem.caller.rows or best_rows(
        head_dim,
        target.workers,
        problem.heads or MANY,
        problem.queries or MANY,
        problem.group,
        problem.keys or MANY,
        is_triangular=band.right is not None and band.left is None,
        window=band.width,
    )
    most = max(row_choices(head_dim))
    if problem.query_bytes == 4:
        most = 128 if head_dim <= 64 else 64
    elif problem.query_bytes == 1 and rows >= 128 and not (problem.paged or problem.reads_each_score):
        # The producer widens V, and more rows give it more time for each tile.
        rows = 192
    elif problem.paged and not (_converts(problem) or problem.reads_each_score or problem.has_drawn_mask):
        most = min(most, most_rows_over_pages(head_dim))
    elif problem.paged or problem.gathers_keys or _converts(problem) or problem.reads_each_score:
        is_streamed = _streams_a_bias(problem) and head_dim <= 64 and not problem.paged
        most = most if is_streamed else min(most, 128)
    elif problem.has_drawn_mask and head_dim > 96 and not (problem.query_blocks and problem.query_blocks.are_picked):
        most = min(most, 128)  # Taller tiles are hardly faster, and more of them are partial.
    rows = min(rows, most)
    # A call that has too few queries for tall tiles keeps its short ones.
    tallest = rows if rows == WARPGROUP_ROWS else max(most, rows)
    speeds = {height: tiles.speed for height, tiles in row_choices(head_dim).items() if height <= tallest}
    return rows_for_blocks(problem, rows, speeds)


def _widest_keys(
    problem: Problem, target: Target, consumers: int, ctas_per_sm: int, block_v: int, stages: int, is_only_tile: bool
) -> int:
    split = split_of(problem)
    query_bytes = WARPGROUP_ROWS * consumers * _head_bytes(problem, split)
    stage_bytes_per_key = _head_bytes(problem, split) + row_bytes(block_v, split)
    stage_room = (room_for_tiles(target.shared_bytes, ctas_per_sm) - query_bytes) // stages
    by_memory = stage_room // stage_bytes_per_key
    streams_a_bias = _streams_a_bias(problem)
    if streams_a_bias:
        rows, widths = WARPGROUP_ROWS * consumers, range(16, by_memory + 1, 16)
        fitting = (keys for keys in widths if keys * stage_bytes_per_key + tile_bytes(rows, keys) <= stage_room)
        by_memory = max(fitting, default=16)

    registers = share_registers(
        consumers, ctas_per_sm, problem.paged or problem.gathers_keys, _converts(problem)
    ).consumer
    free_registers = registers - block_v // 2 - SPARE_REGISTERS
    # For each key, a thread holds half a register of scores, and a quarter for each part of the last tile's weights.
    for_weights = 0.125 if is_only_tile and split == 1 else 0.25 * split
    by_registers = int(free_registers / (0.5 + for_weights + 0.5 * (problem.reads_each_score and not streams_a_bias)))

    by_code = CODE_BUDGET // max(problem.score_cost, 1)
    return max(min(by_memory, by_registers, by_code, MOST_COLUMNS) // 16 * 16, 16)
