"""The grid that reads a boolean mask once, to find the tiles where it is all false or all true."""

import math
from functools import reduce
from operator import or_

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import SORT_AND_PACK, Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.control import loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, any_row, column_numbers, grid, read, reduce_rows, row_numbers
from attn_passes.build.values import (
    Val,
    broadcast,
    cast,
    ceil_div,
    clamp,
    compare,
    maximum,
    minimum,
    product_of,
    select,
    value_of,
)
from attn_passes.transforms.tiling.items import unflatten
from attn_passes.transforms.tiling.lists.intervals import Interval
from attn_passes.transforms.tiling.lists.spans import BandTiles, Spans, log2
from attn_passes.transforms.tiling.space import Space

_GROUPS_PER_ITEM = 4
_PIECES = 8
"""Of a tile that is packed too. Such a shared mask has few tiles, and a GPU waits for each line of a piece in turn."""
_SOME_TRUE, _SOME_FALSE = 1, 2


def can_be_sorted(space: Space, mask: Indexed) -> bool:
    """Whether all the scores of a tile lie in one matrix of the mask."""
    along_keys = set(mask.dims) & set(space.roles.k2) == {space.key}
    return along_keys and (space.pack == 1 or space.group not in mask.dims)


def is_packed(space: Space, mask: Indexed) -> bool:
    return space.tuning.sort_mask == SORT_AND_PACK and space.query in mask.dims


class MaskBounds:
    """Its table has an element for each piece of each group of tiles.

    A group is one tile, unless all queries share a long mask. A piece is some lines along the mask's last axis.
    """

    def __init__(self, spans: Spans, mask: Indexed) -> None:
        self.spans, self.mask = spans, mask
        self.pieces = _PIECES if is_packed(spans.sharing.space, mask) else 1
        items_per_piece = maximum(ceil_div(spans.most_groups, _GROUPS_PER_ITEM), 1)
        self.counts = [spans.sharing.count, self.pieces, items_per_piece]
        table = empty([spans.sharing.count, self.pieces, spans.most_groups], i32)
        [self.table] = grid(product_of(self.counts), [table], Tuning(), self._read).results

    def in_tile(self, tiles: BandTiles, tile: Val) -> Interval:
        shift = log2(self.spans.tiles_per_group)
        group = (tile >> shift) - (tiles.first >> shift)
        seen = reduce(or_, (read(self.table, [tiles.list, piece, group]) for piece in range(self.pieces)))
        return Interval(compare("eq", seen, _SOME_TRUE), compare("ne", seen, _SOME_FALSE))

    def _read(self, number: Val, table: SSAValue) -> None:
        space, size = self.spans.sharing.space, self.spans.tiles_per_group
        digits = unflatten(number, dict(enumerate(self.counts)))
        item, piece, first_group = self.spans.sharing.item(value_of(digits[0])), digits[1], digits[2] * _GROUPS_PER_ITEM
        tiles = BandTiles(self.spans, item)
        groups = select(tiles.stop > tiles.first, ceil_div(tiles.stop, size) - tiles.first // size, 0)
        live = clamp(groups - first_group, 0, _GROUPS_PER_ITEM)
        firsts, stops = tiles.part(row_numbers(_GROUPS_PER_ITEM) + first_group, size)
        first_keys, last_keys = tiles.keys_of(firsts, stops - 1)
        keys_are_lines = self.mask.dims[-1] == space.query
        queries = space.block_queries if space.query in self.mask.dims else 1
        lines = math.ceil((space.block_n if keys_are_lines else queries) / self.pieces)
        columns = queries if keys_are_lines else space.block_n

        def shows(query: Val, key: Val) -> Val:
            """Past the tile's end, its last query or key is read again."""
            at = item.at | {
                space.query: minimum(query, item.live_queries - 1) + item.first_query + item.queries.start,
                space.key: clamp(key + first_keys, 0, last_keys) + item.keys.start,
            }
            return read(self.mask.value, [at[dim] for dim in self.mask.dims])

        def read_tile(tile: Val, seen: Val) -> list[Val]:
            def read_line(number: Val, seen: Val) -> list[Val]:
                line, column = number + piece * lines, column_numbers(columns)
                query, key = (column, line) if keys_are_lines else (line, column)
                return [seen | select(shows(query, key + tile * space.block_n), _SOME_TRUE, _SOME_FALSE)]

            [seen] = read_line(value_of(0), seen)
            # Under a mask with no structure, the first line shows that all the tiles are partial.
            is_open = any_row(_in_rows(seen) < _SOME_TRUE + _SOME_FALSE)
            return loop(1, select(is_open, lines, 0), [seen], read_line)

        nothing = broadcast(value_of(0), [_GROUPS_PER_ITEM, columns])
        [seen] = loop(0, select(value_of(live) > 0, size, 0), [nothing], read_tile)
        Access([tiles.list, piece, first_group], rows=[2], live=live).store(_in_rows(seen), table)


def _in_rows(seen: Val) -> Val:
    """The flags that any column of a row has."""
    some_true, some_false = (reduce_rows("max", cast(seen & flag, f32)) for flag in (_SOME_TRUE, _SOME_FALSE))
    return some_true + some_false
