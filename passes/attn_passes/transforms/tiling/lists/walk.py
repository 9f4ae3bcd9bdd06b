"""The key loop over a list."""

from dataclasses import replace

from attn_passes.build.tiles import Access
from attn_passes.build.values import Int, Val, compare, elementwise, maximum
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.keys import BandWalk, KeyTile
from attn_passes.transforms.tiling.lists.cells import Cells
from attn_passes.transforms.tiling.lists.grids import HEADER, TileLists
from attn_passes.transforms.tiling.space import Space


class ListWalk(BandWalk):
    """Its tiles start at multiples of their size, but for the first, which the band may cut."""

    def __init__(self, space: Space, item: Item, lists: TileLists) -> None:
        super().__init__(space, item)
        self.lists, self.knows_whole_tiles = lists.lists, lists.knows_whole_tiles
        self.cells, self.tiles_per_cell = Cells(lists.sharing, item), lists.sharing.tiles_per_cell
        self.shift = elementwise("math.cttz", self.tiles_per_cell)
        self.first_step = self._read(0)
        self.tiles = self._read(1) - self.first_step

    def _read(self, place: Int) -> Val:
        return Access([self.cells.list, place]).load(self.lists)

    def numbered(self, number: Int, at: dict[int, Int]) -> KeyTile:
        step, block = self.first_step + number, self.space.block_n
        entry = self._read(elementwise("arith.shrui", step, self.shift) + HEADER).named("entry")
        first = entry // 2 * self.cells.size + (step & (self.tiles_per_cell - 1)) * block
        if self.band.left is None:
            tile = self.tile_from(first, at)
        else:
            first += self.cells.origin
            cut = maximum(first, self.begin)
            tile = self.tile_from(cut, at, most=first + block - cut)
        partial = compare("ne", entry & 1, 0)
        return replace(tile, partial=partial if tile.partial is None else partial | tile.partial)
