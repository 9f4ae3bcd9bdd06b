"""Which items share a list, and how their keys are cut into cells: of one tile, or more where keys are many."""

import math
from copy import copy

from attn_passes.build.values import Int, Val, ceil_div, maximum, minimum, select, value_of
from attn_passes.transforms.tiling.items import Item, flatten, locate
from attn_passes.transforms.tiling.keys import BandWalk
from attn_passes.transforms.tiling.space import Space

MAX_CELLS = 1024
"""Bounds a list, so that the memory for all of them stays linear in the length."""


class Sharing:
    """One list serves all the items that differ only along dimensions that are not `used`, nor set the keys' length."""

    def __init__(self, space: Space, used: set[int]) -> None:
        lengths = [space.operands[name] for name in ("query_lengths", "key_lengths") if name in space.operands]
        used = used.union(*(operand.dims for operand in lengths))
        self.space = shared = copy(space)
        """Has an item for each list."""
        shared.steps = {dim: count if dim in used else 1 for dim, count in space.steps.items()}
        shared.heads = math.prod(shared.steps.values())  # type: ignore[arg-type]
        shared.item_count = shared.heads * space.query_tiles * minimum(space.heads, 1)

        tiles = ceil_div(space.widest_key_range(), space.block_n)
        self.tiles_per_cell = _next_power_of_two(maximum(ceil_div(tiles, MAX_CELLS), 1))
        # A band's keys may start within a cell, and so reach into one more.
        self.most_cells = ceil_div(tiles, self.tiles_per_cell) + int(space.band.left is not None)

    def locate(self, number: Val, parts: Int) -> tuple["Cells", Val]:
        """For a grid that has `parts` items for each list: the list's cells, and which part this is."""
        return Cells(self, locate(self.space, 1, number // parts)), number % parts


class Cells:
    """The cells that hold the keys which the band shows to an item. They start at multiples of their size."""

    def __init__(self, sharing: Sharing, item: Item) -> None:
        space, band = sharing.space, BandWalk(sharing.space, item)
        self.item = item
        self.digits = {dim: item.at[dim] // (space.pack if dim == space.group else 1) for dim in space.steps}
        """The item's number along each dimension of `space.steps`."""
        self.list = flatten(self.digits, space.steps) * space.query_tiles + item.slot
        self.block, self.size = space.block_n, sharing.tiles_per_cell * space.block_n
        self.begin, self.end = value_of(band.begin), value_of(band.end)
        self.origin = self.begin - self.begin % self.size
        self.count = select(self.end > self.begin, ceil_div(self.end - self.origin, self.size), 0)

    def keys_of(self, cell: Val) -> tuple[Int, Int]:
        """The first and the last."""
        first = self.origin + cell * self.size
        return maximum(first, self.begin), minimum(first + self.size, self.end) - 1

    def tiles_outside(self) -> tuple[Val, Val]:
        """How many tiles of the first cell lie before the band, and how many of the last lie after it."""
        after = self.origin + self.count * self.size - self.end
        return (self.begin - self.origin) // self.block, after // self.block


def _next_power_of_two(number: Int) -> Int:
    """In the few ops that a launch plan can do."""
    below = number - 1
    for shift in (1, 2, 4, 8, 16):
        below = below | below // 2**shift  # type: ignore[operator]
    return below + 1
