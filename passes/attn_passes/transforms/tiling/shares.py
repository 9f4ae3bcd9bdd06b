"""What limits the number of shares that a row's keys are split into. The constants were tuned on an H200."""

from attn_passes.build.values import Int
from attn_passes.transforms.tiling.space import DEFAULTS, Space

WAVES = 4
"""With this many work tiles for each worker, an idle last wave costs less than a merge."""
MIN_TILES_PER_SHARE = 2
FEW_SHARES = 8
_LONG_SHARE = 1024
_USUAL_STATE = 64 * 128
"""Elements in the accumulator that `_LONG_SHARE` is for."""
_KEYS_FOR_A_FEW_MORE = 5120
_USUAL_HEADS = 2 * 128
"""The columns of K and V together. A key with more takes longer."""
_USUAL_WORKERS = 264
"""More workers are smaller ones, each of which takes longer for a key."""


def long_share(space: Space, rows: int | None = None) -> int:
    """The keys that a share needs to pay for a further wave, in which each work tile loads Q and stores its state.

    `rows` is how many of the tile's are live, if not all.
    """
    return _LONG_SHARE * max((rows or space.block_m) * space.block_v // _USUAL_STATE, 1)


def shares_worth_merging(space: Space, keys: Int) -> Int:
    """A row's shares are merged one after another, so only many keys pay for many."""
    slowness = _slowness(space.tuning.workers) * max((space.depth + space.rope_depth + space.width) // _USUAL_HEADS, 1)
    return (keys // (_KEYS_FOR_A_FEW_MORE // slowness) + 1) * FEW_SHARES


def default_max_splits(workers: int | None) -> int:
    return (DEFAULTS.max_splits or 1) * _slowness(workers)


def _slowness(workers: int | None) -> int:
    return min(max((workers or 1) // _USUAL_WORKERS, 1), 8)
