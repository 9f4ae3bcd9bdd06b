"""Lists of the key tiles that a `visible` region or a boolean mask may show, made by grids ahead of the main one.

cells.py            which items share a list, and how their keys are cut into cells
region_bounds.py    what the region can give in a cell, by way of dependence.py, extremes.py and intervals.py
mask_bounds.py      what the mask holds in a cell
grids.py            classifies the cells, and gathers those that are not hidden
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
