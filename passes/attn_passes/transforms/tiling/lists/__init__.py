"""Lists of the key tiles that a work tile visits, made by grids ahead of the main one.

sharing.py          which work tiles share a list

From a `visible` region or a boolean mask:
spans.py            the tiles that a list may hold, in spans
region_bounds.py    what the region can give in some tiles, by way of dependence.py, extremes.py and intervals.py
mask_bounds.py      what the mask holds in a tile
mask_bits.py        its partial tiles, with a bit for each score
stretches.py        passes over hidden spans and runs
grids.py            lists the tiles that are not hidden
order.py            which work tiles start first
walk.py             the key loop over such a list

From `key_indices`:
indices.py          the blocks of keys that each work tile picks
inverse.py          the blocks of queries that pick each block of keys
index_walk.py       the key loop over either
"""

from collections.abc import Callable
from functools import partial

from attn_passes.build.values import Val
from attn_passes.transforms.tiling.items import Item, heads_per_section, locate
from attn_passes.transforms.tiling.keys import BandWalk
from attn_passes.transforms.tiling.lists.grids import MaskLists, mask_lists_for
from attn_passes.transforms.tiling.lists.index_walk import GatherWalk, IndexWalk
from attn_passes.transforms.tiling.lists.indices import IndexLists
from attn_passes.transforms.tiling.lists.inverse import InverseLists
from attn_passes.transforms.tiling.lists.walk import ListWalk
from attn_passes.transforms.tiling.space import Space

TileLists = MaskLists | IndexLists | InverseLists


def lists_for(space: Space) -> TileLists | None:
    """Builds the grids at the insertion point, if the attention has anything for them to go by."""
    if "key_indices" in space.operands:
        return InverseLists(space.op) if space.by_keys else IndexLists(space)
    return mask_lists_for(space)


def locator_for(space: Space, lists: TileLists | None) -> Callable[[Val], Item]:
    """From the number of an item, in the order in which they should start. To be called ahead of their grid."""
    if isinstance(lists, MaskLists) and lists.order:
        return partial(lists.order.locate, space, heads_per_section(space, items_per_worker=0))
    return partial(locate, space, heads_per_section(space))


def walk_for(space: Space, item: Item, lists: TileLists | None) -> BandWalk:
    if lists is None:
        return BandWalk(space, item)
    if isinstance(lists, MaskLists):
        return ListWalk(space, item, lists)
    has_room_for_two_blocks = 2 * space.index_block[1] <= space.block_n
    return (GatherWalk if has_room_for_two_blocks else IndexWalk)(space, item, lists)
