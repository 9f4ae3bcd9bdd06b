"""The key loop over a list."""

from dataclasses import replace

from xdsl.ir import SSAValue

from attn_passes.build.tiles import Access
from attn_passes.build.values import Int, Val, compare
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.keys import BandWalk, KeyTile
from attn_passes.transforms.tiling.lists.grids import FIRST_STEP, HEADER, SHIFT, STOP, MaskLists
from attn_passes.transforms.tiling.space import Space


class ListWalk(BandWalk):
    """The list says which tiles are partial, so a whole one takes no arithmetic but for its address."""

    def __init__(self, space: Space, item: Item, lists: MaskLists) -> None:
        super().__init__(space, item)
        self.item, self.lists = item, lists
        self.knows_whole_tiles = lists.knows_whole_tiles
        self.list = lists.sharing.list_of(item)
        self.shift = self._read(SHIFT)
        self.first_step = self._read(FIRST_STEP)
        self.tiles = self._read(STOP) - self.first_step

    @property
    def has_one_tile(self) -> bool:
        return isinstance(tiles := self.lists.spans.most_tiles, int) and tiles <= 1

    def _read(self, place: Int) -> Val:
        return Access([self.list, place]).load(self.lists.lists)

    def numbered(self, number: Int, at: dict[int, Int]) -> KeyTile:
        step = self.first_step + number
        place = step >> self.shift
        entry = self._read(place + HEADER).named("entry")
        tile = self.tile_of_cut(((entry // 2 - place) << self.shift) + step, at)
        return replace(tile, partial=compare("ne", entry & 1, 0).named("partial"))

    def mask_shows(self, tile: KeyTile, query: Val, column: Val) -> Val | None:
        if self.lists.bits is None:
            return None
        cut = self.space.key_cut
        return self.lists.bits.shows(self.list, cut.tile_of(tile.first_key) - cut.tile_of(self.begin), query, column)

    def uniform(self, tile: KeyTile) -> dict[SSAValue, Val]:
        space, blocks = self.space, self.space.mask_blocks
        of_queries = blocks.uniform(space.query, space.cut_of(self.item.queries.length), self.item.first_query)
        return of_queries | blocks.uniform(space.key, space.key_cut, tile.first_key)
