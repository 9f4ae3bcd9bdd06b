"""The grid that packs a boolean mask's tiles into bits. The heads that share it then each read a word for 32 scores."""

import math

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_passes.build.control import loop
from attn_passes.build.tensors import empty, extract
from attn_passes.build.tiles import Access, column_numbers, grid, read, row_numbers
from attn_passes.build.values import Int, Val, broadcast, cast, compare, select, value_of
from attn_passes.transforms.tiling.lists.mask_bounds import MaskBounds
from attn_passes.transforms.tiling.lists.spans import BandTiles

_BITS = 32


class MaskBits:
    """Its table is [list, tile, word, query]. Tiles count from the first that the band shows.

    A bit is also clear where the band or the lengths hide a score.
    """

    def __init__(self, bounds: MaskBounds) -> None:
        self.bounds, self.spans, self.mask = bounds, bounds.spans, bounds.mask
        self.space = space = self.spans.sharing.space
        self.words = math.ceil(space.block_n / _BITS)
        lists, tiles = self.spans.sharing.count, self.spans.most_groups
        table = empty([lists, tiles, self.words, space.block_queries], i32)
        [self.table] = grid(lists * tiles, [table], Tuning(), self._pack).results

    def shows(self, list_: Int, tile: Int, query: Val, column: Val) -> Val:
        """In a region. Each read depends on the query alone."""
        word, *others = (extract(self.table, [list_, tile, number, query]) for number in range(self.words))
        for number, other in enumerate(others, 1):
            word = select(compare("eq", column // _BITS, number), other, word)
        # A lane's columns lie eight apart. So it shifts each word once, and then tests fixed bits.
        return compare("ne", word >> column % 8 & value_of(1) << (column & _BITS - 8), 0)

    def _pack(self, number: Val, table: SSAValue) -> None:
        space, place = self.space, number % self.spans.most_groups
        item = self.spans.sharing.item(number // self.spans.most_groups)
        tiles = BandTiles(self.spans, item)
        tile = tiles.first + place
        # A tile's columns follow the mask's last axis, so that neighbouring lanes read neighbouring bytes.
        if self.mask.dims[-1] == space.key:
            shape, axes = [space.block_queries, self.words], ([3], [2])
            query, word = row_numbers(space.block_queries), column_numbers(self.words)
        else:
            shape, axes = [self.words, space.block_queries], ([2], [3])
            word, query = row_numbers(self.words), column_numbers(space.block_queries)
        keys = tiles.tile_at(tile)
        at = item.at | {space.query: query + (item.first_query + item.queries.start)}

        def add_bit(bit: Val, bits: Val) -> list[Val]:
            column = word * _BITS + bit
            key = column + (keys.first_key + item.keys.start)
            shows = read(self.mask.value, [key if dim == space.key else at[dim] for dim in self.mask.dims])
            if (is_in_band := tiles.band.shows(keys, query, column)) is not None:
                shows &= is_in_band
            return [bits | cast(shows, i32) << bit]

        is_whole, is_visible = self.bounds.in_tile(tiles, tile)
        if keys.partial is not None:
            is_whole &= keys.partial ^ True
        is_mixed = (tile < tiles.stop) & is_visible & (is_whole ^ True)
        [bits] = loop(0, select(is_mixed, _BITS, 0), [broadcast(select(is_whole, -1, value_of(0)), shape)], add_bit)
        Access([tiles.list, place, 0, 0], rows=axes[0], columns=axes[1]).store(bits, table)
