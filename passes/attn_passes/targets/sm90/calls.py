"""Choices for Hopper that follow from a call's lengths. Calls ask this too, so the module imports no compiler."""

import math
from typing import NamedTuple

from attn_passes.targets import Target
from attn_passes.targets.calls import FEW_QUERIES, MANY, QUERY_CLASSES, Call, count_tiles, pays_to_split_keys


class Tiles(NamedTuple):
    speed: float
    """Measured on an H200 on long, dense bf16 inputs, unless a row says otherwise."""
    keys: int
    """About how many a tile has."""
    window: int = 0
    """The most keys of a window that one tile holds."""


# For a head_dim up to each key, and each number of rows.
_TILES = {
    64: {64: Tiles(0.78, 96, 160), 128: Tiles(0.79, 128, 256), 192: Tiles(1.0, 128, 160), 256: Tiles(0.95, 64)},
    80: {64: Tiles(0.79, 96), 128: Tiles(0.83, 128), 192: Tiles(1.0, 112)},  # Between its neighbours.
    96: {64: Tiles(0.8, 96), 128: Tiles(0.87, 128), 192: Tiles(1.0, 112)},
    128: {64: Tiles(0.85, 96), 128: Tiles(1.0, 128, 192), 192: Tiles(1.03, 80)},
    256: {64: Tiles(0.7, 80), 128: Tiles(1.0, 80)},
}
MOST_HEAD_DIM_FOR_TWO_CTAS = 128
"""Up to this, two CTAs of 64 rows fit on an SM."""

MMA_SYNC_WARPS_PER_SM = 8
"""Where 8-bit keys widen in registers. From 8 to 12 took the same time on an H200."""
MMA_SYNC_ROWS = 16
"""Of one instruction."""
_MOST_ROWS_FOR_MMA_SYNC = 32
SMALL_WINDOWS = 32
"""As a class's `rows`, this stands for one tile of 64 rows that needs no more than 64 keys."""
LARGEST_SMALL_WINDOW = 64

# These were measured on an H200.
_SPEED_OF_ONE_CTA = 0.68
"""By itself, as a part of the speed of two that share the SM."""
_TIME_OF_A_PIECE = 0.7
"""Of 64 rows in the last wave, as a part of a tall tile's. See `last_m`."""
_WORK_TILE_COST = 128
"""A work tile's prologue and epilogue take about as long as this many keys."""
_MERGE_COST = 256
"""Likewise, storing its state and merging it."""
_ROWS_TO_WIDEN = 2048
_LARGE_BATCH = 2
"""Heads of K, over all sequences, for each SM."""


def rows_and_widening(call: Call, target: Target) -> tuple[int, bool | None]:
    typical, keys = call.typical_queries, call.visible_keys
    widen = pays_to_widen(call.queries, call.group, keys, call.is_triangular) if call.has_fp8_keys else None
    if typical and call.queries <= FEW_QUERIES:
        return 64 if typical * call.group <= 64 else 128, widen
    if call.is_dense and _are_small_windows(call, target):
        return SMALL_WINDOWS, widen
    # Prompts come in every length, and should share a compilation. A large call is worth one of its own.
    is_small = call.heads < _LARGE_BATCH * target.workers and keys <= QUERY_CLASSES[-1][0]
    is_chunk = keys > max(2 * call.queries, QUERY_CLASSES[-1][0])
    length_varies = (not call.is_dense and not is_chunk) or (is_small and not call.is_encoder)
    queries, keys = (typical, typical) if typical and length_varies else (call.queries, keys)
    heads = max(call.heads, 1)
    most = MANY if call.is_dense or not is_chunk else 128 if call.has_fp8_keys else most_rows_over_pages(call.head_dim)
    return best_rows(
        call.head_dim, target.workers, heads, queries, call.group, keys, call.is_triangular, call.window, most
    ), widen


def _are_small_windows(call: Call, target: Target) -> bool:
    """Many heads of one small tile each. They are worth a compilation of their own."""
    is_small = max(call.queries * call.group, call.keys, call.head_dim) <= LARGEST_SMALL_WINDOW
    return is_small and call.heads >= MMA_SYNC_WARPS_PER_SM * target.workers and not call.has_fp8_keys


def widens_in_registers(head_dim: int, rows: int) -> bool:
    """Whether so few rows read each 8-bit key that a trip through shared memory in 16 bits would set the pace."""
    return rows <= _MOST_ROWS_FOR_MMA_SYNC and head_dim <= 256


def queries_for_mma_sync(call: Call) -> int | None:
    """The queries of its class, if its 8-bit keys widen in registers. A speculative step may still fit one warp."""
    if not call.has_fp8_keys or call.is_invariant:
        return None
    fits_one_warp = 1 < call.queries <= MMA_SYNC_ROWS // call.group
    queries = MMA_SYNC_ROWS // call.group if fits_one_warp else call.typical_queries
    return queries if widens_in_registers(call.head_dim, (queries or MANY) * call.group) else None


def most_rows_over_pages(head_dim: int) -> int:
    """The producer needs more registers there, and a third consumer of wide heads is left too few keys."""
    return 192 if head_dim <= 96 else 128


def row_choices(head_dim: int) -> dict[int, Tiles]:
    return next((tiles for most, tiles in _TILES.items() if head_dim <= most), {64: Tiles(1.0, 16)})


def best_rows(
    head_dim: int,
    sms: int,
    heads: int,
    queries: int,
    group: int,
    keys: int,
    is_triangular: bool,
    window: int | None,
    most_rows: int = MANY,
) -> int:
    """Tall tiles are efficient, but waste more on a sequence's last rows, on a diagonal, and in the last wave.

    The arguments are those of a `Call`.
    """
    choices = row_choices(head_dim)

    def time(rows: int) -> float:
        speed, block_n, widest_window = choices[rows]
        tiles_per_head = count_tiles(queries, group, rows)
        work_tiles = heads * tiles_per_head
        keys_seen = keys if window is None else min(keys, window + rows // group)
        time_alone = 1 / _SPEED_OF_ONE_CTA if rows == 64 and head_dim <= MOST_HEAD_DIM_FOR_TWO_CTAS else 1
        if work_tiles and pays_to_split_keys(work_tiles / sms, queries, keys_seen, is_ragged=False):
            shares = max(min(sms // work_tiles, keys_seen // (2 * block_n)), 1)
            return (keys_seen / shares + _WORK_TILE_COST + _MERGE_COST) * time_alone * rows / speed
        is_one_tile = window is not None and window + rows // group <= widest_window
        longest = (keys_seen if is_one_tile else math.ceil(keys_seen / block_n) * block_n) + _WORK_TILE_COST
        pairs, odd = divmod(math.ceil(work_tiles / sms), 2)
        waves = 2 * pairs + odd * time_alone
        if rows >= 192 and window is None and not is_triangular and 0 < work_tiles % sms * (rows // 64) <= sms:
            waves -= 1 - _TIME_OF_A_PIECE
        if not is_triangular:
            return waves * longest * rows / speed
        unseen = min((tiles_per_head - 1) * rows / group, keys)
        shortest = min(keys - unseen + block_n / 2 + _WORK_TILE_COST, longest)
        mean = min(keys - unseen / 2 + block_n / 2 + _WORK_TILE_COST, longest)
        # Work tiles differ in length, and the short ones fill the gaps, unless all are long.
        return max(work_tiles * mean / sms, longest * time_alone, waves * shortest) * rows / speed

    # The tallest tiles have few keys, and so cannot take a narrow window in one step.
    return min((rows for rows in choices if rows <= (most_rows if window is None else min(most_rows, 192))), key=time)


def pays_to_widen(queries: int, group: int, keys: int, is_triangular: bool) -> bool:
    """Whether enough rows read each 8-bit key to make up for a trip through memory."""
    share_seen = 1 - is_triangular * min(queries, keys) / 2 / max(keys, 1)
    return group * queries * share_seen >= _ROWS_TO_WIDEN
