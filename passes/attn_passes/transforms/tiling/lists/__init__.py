"""Lists of the key tiles that a `visible` region or a boolean mask may show, made by grids ahead of the main one.

sharing.py          which work tiles share a list
spans.py            the tiles that a list may hold, in spans
region_bounds.py    what the region can give in some tiles, by way of dependence.py, extremes.py and intervals.py
mask_bounds.py      what the mask holds in a tile
grids.py            counts the tiles that are not hidden, and then lists them
walk.py             the key loop over a list
"""

from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.keys import BandWalk
from attn_passes.transforms.tiling.lists.grids import TileLists, lists_for
from attn_passes.transforms.tiling.lists.walk import ListWalk
from attn_passes.transforms.tiling.space import Space

__all__ = ["TileLists", "lists_for", "walk_for"]


def walk_for(space: Space, item: Item, lists: TileLists | None) -> BandWalk:
    return BandWalk(space, item) if lists is None else ListWalk(space, item, lists)
