"""How `batch_invariant` splits keys and still keeps a row's bits.

The keys are cut into segments at fixed positions. Each is folded from an empty state, and their states are merged from
left to right. One work tile may do all of that, or several may take a segment each, for a later grid to merge.
"""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import f32

from attn_passes.build.control import branch, loop
from attn_passes.build.values import Int, Val, broadcast, ceil_div, clamp, constant, maximum, minimum, select, value_of
from attn_passes.transforms.convert_to_online import EMPTY_STATE, starts_empty
from attn_passes.transforms.tiling.keys import BandWalk
from attn_passes.transforms.tiling.space import Space
from attn_passes.transforms.tiling.state import merge_tiles

_MOST_WAVES = 16
"""Under a wide page table most shares are empty, and each still takes a worker for a moment."""


def most_segments(space: Space, keys: Int) -> Int:
    """That so many neighbouring keys can lie in."""
    assert space.segment is not None
    return ceil_div(keys, space.segment) + (space.band.left is not None)


def shares_for_segments(space: Space) -> Int:
    affordable = _MOST_WAVES * (space.tuning.workers or 1) // maximum(space.item_count, 1)
    return clamp(minimum(most_segments(space, space.widest_key_range()), affordable), 1, space.tuning.max_splits or 1)


def fold_segments(
    walk: BandWalk, share: Int, shares: Int, state: Sequence[Val], fold_step: Callable[..., list[Val]]
) -> list[Val]:
    """The state after one share's segments.

    Only leading segments may be merged ahead of the others. So if the shares are too few, the first takes the surplus.
    """
    space = walk.space
    assert space.segment is not None
    steps = space.segment // space.block_n
    steps_before_band = walk.begin % space.segment // space.block_n  # type: ignore[operator]
    count = ceil_div(walk.count + steps_before_band, steps)
    surplus = maximum(count - shares, 0)

    start = select(value_of(share) > 0, share + surplus, 0)

    def fold_segment(number: Val, *merged: Val) -> list[Val]:
        first = number * steps - steps_before_band
        empty = [broadcast(constant(start, f32), tile.shape) for start, tile in zip(EMPTY_STATE, state, strict=True)]
        own = loop(maximum(first, 0), minimum(first + steps, walk.count), empty, fold_step)
        if not starts_empty(space.op):
            return merge_tiles(own, merged)
        # Registers cannot hold both states, so a tile with one segment should never touch the other.
        return branch(number > start, lambda: merge_tiles(own, merged), own)

    return loop(start, minimum(share + surplus + 1, count), state, fold_segment)
