"""Choices for Hopper that follow from a call's lengths. Calls ask this too, so the module imports no compiler."""

from typing import NamedTuple


class Tiles(NamedTuple):
    speed: float
    """Measured on an H200 on long, dense bf16 inputs."""
    keys: int
    """About how many a tile has."""


# For head sizes up to each key, and each number of rows.
_TILES = {
    64: {64: Tiles(0.78, 96), 128: Tiles(0.79, 128), 192: Tiles(1.0, 128), 256: Tiles(0.95, 64)},
    96: {64: Tiles(0.8, 96), 128: Tiles(0.87, 128), 192: Tiles(1.0, 112)},
    128: {64: Tiles(0.85, 96), 128: Tiles(1.0, 128), 192: Tiles(1.03, 80)},
    256: {64: Tiles(0.7, 80), 128: Tiles(1.0, 80)},
}
FEW_QUERIES = 16
"""A call with no more is decoding."""
WIDEST_PAIRED_HEAD = 128
"""Up to this head size, two workgroups with 64 rows share a multiprocessor."""
_ALONE = 0.68
"""The part of their speed that one reaches by itself."""
_ITEM_COST = 128
"""Starting and finishing an item takes about as long as this many keys."""
_ROWS_TO_WIDEN = 2048


def row_choices(head_size: int) -> dict[int, Tiles]:
    return next((tiles for most, tiles in _TILES.items() if head_size <= most), {64: Tiles(1.0, 16)})


def best_rows(
    head_size: int, workers: int, heads: int, queries: int, group: int, keys: int, triangular: bool, window: int | None
) -> int:
    """Tall tiles are efficient, but waste more on a sequence's last rows, on a diagonal, and in the last wave.

    `heads` counts sequences times K's heads. `triangular` says that queries see more or fewer keys, about half in all.
    `window` is the width of a band that has two sides.
    """

    def time(rows: int) -> float:
        tiles, (speed, width) = -(-queries * group // rows), choices[rows]
        seen = keys if window is None else min(keys, window + rows // group)
        items, longest = heads * tiles, -(-seen // width) * width + _ITEM_COST
        alone = 1 / _ALONE if rows == 64 and head_size <= WIDEST_PAIRED_HEAD else 1
        pairs, odd = divmod(-(-items // workers), 2)
        waves = 2 * pairs + odd * alone
        if triangular:
            unseen = min((tiles - 1) * rows / group, keys)
            shortest, mean = (min(keys - it + width / 2 + _ITEM_COST, longest) for it in (unseen, unseen / 2))
            # Items differ in length, and the short ones fill the gaps, unless all are long.
            length = max(items * mean / workers, longest * alone, waves * shortest)
        else:
            length = waves * longest
        return length * rows / speed

    choices = row_choices(head_size)
    # The tallest tiles have few keys, and so cannot take a narrow window in one step.
    return min((rows for rows in choices if window is None or rows <= 192), key=time)


def pays_to_widen(queries: int, group: int, keys: int, triangular: bool) -> bool:
    """Whether enough rows read each 8-bit key to make up for a trip through memory."""
    return group * queries * (1 - triangular * min(queries, keys) / 2 / max(keys, 1)) >= _ROWS_TO_WIDEN
