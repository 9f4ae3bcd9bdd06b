"""The grid that reads a boolean mask once, to find the tiles where it is all false or all true."""

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.control import loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, any_row, column_numbers, grid, read, reduce_rows, row_numbers
from attn_passes.build.values import Val, broadcast, cast, ceil_div, clamp, compare, maximum, select, value_of
from attn_passes.transforms.tiling.lists.intervals import Interval
from attn_passes.transforms.tiling.lists.spans import BandTiles, Spans, log2
from attn_passes.transforms.tiling.space import Space

_GROUPS_PER_ITEM = 4
_SOME_TRUE, _SOME_FALSE = 1, 2


def is_worth_reading(space: Space, mask: Indexed) -> bool:
    """If several heads or sequences then share what was found, or if it is read along its rows, which is cheap."""
    shared = [count for dim, count in space.steps.items() if dim not in mask.dims]
    shared += space.outer_keys().values()
    is_shared = space.pack > 1 or any(not isinstance(count, int) or count > 1 for count in shared)
    along_keys = set(mask.dims) & set(space.roles.k2) == {space.key}
    has_rows = space.query in mask.dims and mask.dims[-1] == space.key
    return (is_shared or has_rows) and along_keys and (space.pack == 1 or space.group not in mask.dims)


class MaskBounds:
    """Its table has an element for each group of tiles. A group is one tile, unless all queries share a long mask."""

    def __init__(self, spans: Spans, mask: Indexed) -> None:
        self.spans, self.mask = spans, mask
        self.parts = maximum(ceil_div(spans.most_groups, _GROUPS_PER_ITEM), 1)
        table = empty([spans.sharing.count, spans.most_groups], i32)
        [self.table] = grid(spans.sharing.count * self.parts, [table], Tuning(), self._read).results

    def in_tile(self, tiles: BandTiles, tile: Val) -> Interval:
        shift = log2(self.spans.tiles_per_group)
        seen = read(self.table, [tiles.list, (tile >> shift) - (tiles.first >> shift)])
        return Interval(compare("eq", seen, _SOME_TRUE), compare("ne", seen, _SOME_FALSE))

    def _read(self, number: Val, table: SSAValue) -> None:
        space, size = self.spans.sharing.space, self.spans.tiles_per_group
        item = self.spans.sharing.item(number // self.parts)
        tiles = BandTiles(self.spans, item)
        first_group = number % self.parts * _GROUPS_PER_ITEM
        groups = select(tiles.stop > tiles.first, ceil_div(tiles.stop, size) - tiles.first // size, 0)
        live = clamp(groups - first_group, 0, _GROUPS_PER_ITEM)
        firsts, stops = tiles.part(row_numbers(_GROUPS_PER_ITEM) + first_group, size)
        first_keys, last_keys = tiles.keys_of(firsts, stops - 1)
        queries = item.live_queries if space.query in self.mask.dims else 1

        def read_tile(tile: Val, seen: Val) -> list[Val]:
            keys = clamp(column_numbers(space.block_n) + tile * space.block_n + first_keys, 0, last_keys)

            def read_query(query: Val, seen: Val) -> list[Val]:
                moved = {space.query: query + item.first_query + item.queries.start, space.key: keys + item.keys.start}
                shows = read(self.mask.value, [moved[dim] if dim in moved else item.at[dim] for dim in self.mask.dims])
                return [seen | select(shows, _SOME_TRUE, _SOME_FALSE)]

            [seen] = read_query(value_of(0), seen)
            # Under a mask with no structure, the first query shows that all the tiles are partial.
            is_open = any_row(_in_rows(seen) < _SOME_TRUE + _SOME_FALSE)
            return loop(1, select(is_open, queries, 0), [seen], read_query)

        nothing = broadcast(value_of(0), [_GROUPS_PER_ITEM, space.block_n])
        [seen] = loop(0, select(value_of(live) > 0, size, 0), [nothing], read_tile)
        Access([tiles.list, first_group], rows=[1], live=live).store(_in_rows(seen), table)


def _in_rows(seen: Val) -> Val:
    """The flags that any column of a row has."""
    some_true, some_false = (reduce_rows("max", cast(seen & flag, f32)) for flag in (_SOME_TRUE, _SOME_FALSE))
    return some_true + some_false
