"""The grid that reads a boolean mask once, to find the cells where it is all false or all true."""

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.control import loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, column_numbers, grid, read, reduce_rows, row_numbers
from attn_passes.build.values import Val, broadcast, cast, ceil_div, clamp, compare, maximum, select, value_of
from attn_passes.transforms.tiling.lists.cells import Cells, Sharing
from attn_passes.transforms.tiling.lists.intervals import Interval
from attn_passes.transforms.tiling.space import Space

_CELLS_PER_ITEM = 4
_SOME_TRUE, _SOME_FALSE = 1, 2


def is_worth_reading(space: Space, mask: Indexed) -> bool:
    """Only if several heads or sequences then share what was found."""
    shared = [count for dim, count in space.steps.items() if dim not in mask.dims]
    shared += space.outer_keys().values()
    is_shared = space.pack > 1 or any(not isinstance(count, int) or count > 1 for count in shared)
    along_keys = set(mask.dims) & set(space.roles.k2) == {space.key}
    return is_shared and along_keys and (space.pack == 1 or space.group not in mask.dims)


class MaskBounds:
    def __init__(self, sharing: Sharing, mask: Indexed) -> None:
        self.sharing, self.mask = sharing, mask
        self.parts, lists = maximum(ceil_div(sharing.most_cells, _CELLS_PER_ITEM), 1), sharing.space.item_count
        [self.table] = grid(lists * self.parts, [empty([lists, sharing.most_cells], i32)], Tuning(), self._read).results

    def in_cell(self, cells: Cells, cell: Val) -> Interval:
        seen = Access([cells.list, cell]).load(self.table)
        return Interval(compare("eq", seen, _SOME_TRUE), compare("ne", seen, _SOME_FALSE))

    def _read(self, number: Val, table: SSAValue) -> None:
        space, (cells, part) = self.sharing.space, self.sharing.locate(number, self.parts)
        item, first_cell = cells.item, part * _CELLS_PER_ITEM
        live = clamp(cells.count - first_cell, 0, _CELLS_PER_ITEM)
        first_keys, last_keys = cells.keys_of(row_numbers(_CELLS_PER_ITEM) + first_cell)
        queries = item.live_queries if space.query in self.mask.dims else 1

        def read_tile(tile: Val, seen: Val) -> list[Val]:
            keys = clamp(column_numbers(space.block_n) + tile * space.block_n + first_keys, 0, last_keys)

            def read_query(query: Val, seen: Val) -> list[Val]:
                moved = {space.query: query + item.first_query + item.queries.start, space.key: keys + item.keys.start}
                shows = read(self.mask.value, [moved[dim] if dim in moved else item.at[dim] for dim in self.mask.dims])
                return [seen | select(shows, _SOME_TRUE, _SOME_FALSE)]

            return loop(0, queries, [seen], read_query)

        nothing = broadcast(value_of(0), [_CELLS_PER_ITEM, space.block_n])
        [seen] = loop(0, select(value_of(live) > 0, self.sharing.tiles_per_cell, 0), [nothing], read_tile)
        some_true, some_false = (reduce_rows("max", cast(seen & it, f32)) for it in (_SOME_TRUE, _SOME_FALSE))
        Access([cells.list, first_cell], rows=[1], live=live).store(some_true + some_false, table)
