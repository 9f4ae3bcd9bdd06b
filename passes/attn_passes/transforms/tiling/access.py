"""Where an item's tiles lie in the operands."""

from dataclasses import replace

from attn_dialect.attn.indexed import Indexed
from attn_passes.build.tensors import size_of
from attn_passes.build.tiles import Access, clamped_i32, read, row_numbers
from attn_passes.build.values import Int, Val, compare, maximum, select, value_of
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.keys import KeyTile
from attn_passes.transforms.tiling.space import Space


class ItemAccess:
    def __init__(self, space: Space, item: Item) -> None:
        self.space, self.item = space, item
        self.at = item.at | dict.fromkeys(space.roles.k1, 0)
        if space.query is not None:
            self.at[space.query] += item.queries.start

    def row_access(self, operand: Indexed) -> Access:
        """The item's live rows."""
        space = self.space
        row_dims = [dim for dim in (space.query, space.group if space.pack > 1 else None) if dim is not None]
        rows = [operand.dims.index(dim) for dim in row_dims]
        at = [self.at[dim] for dim in operand.dims]
        return Access(at, rows, space.pack, self._columns(operand), self.item.live_queries * space.pack)

    def result_access(self, operand: Indexed) -> Access:
        """The item's rows in a result, which also has those past the sequence's length."""
        access = self.row_access(operand)
        if "query_lengths" not in self.space.operands:
            return access
        return replace(access, live=self.item.stored_queries * self.space.pack)

    def without_padding(self, tile: Val, filler: Val | float) -> Val:
        """The tile with `filler` in the rows of queries that are not live."""
        if flags := self.space.operands.get("live_queries"):
            tile = select(compare("ne", self.row_values(flags), 0), tile, filler)
        if "query_lengths" not in self.space.operands:
            return tile
        return select(row_numbers(self.space.block_m) < self.item.live_queries * self.space.pack, tile, filler)

    def row_values(self, operand: Indexed) -> Val:
        """An operand that may be broadcast along some of the rows' dimensions."""
        space, row = self.space, row_numbers(self.space.block_m)
        within = {space.query: row // space.pack, space.group: row % space.pack}
        return read(operand.value, [self.at[dim] + within.get(dim, 0) for dim in operand.dims])

    def key_access(self, operand: Indexed, tile: KeyTile, first_read: Int | None = None) -> Access:
        """A tile of keys in K or V."""
        space, at = self.space, self.at | tile.at
        access = Access([], columns=self._columns(operand), live=tile.live)
        position: Int = tile.position(row_numbers(space.block_n))
        if first_read is not None:
            position = maximum(position, first_read)
        if table := space.operands.get("page_table"):
            sequence, key = table.dims
            page_size = maximum(space.page_size(), 1)
            page = read(table.value, [at[sequence], position // page_size])
            pages = size_of(operand.value, operand.dims.index(sequence))
            at |= {sequence: clamped_i32(page, pages - 1), key: value_of(position) % page_size}
        elif space.key is not None and (first_read is not None or tile.gather):
            at[space.key] = position + self.item.keys.start
        elif space.key is not None:
            at[space.key] += self.item.keys.start
            access = replace(access, rows=[operand.dims.index(space.key)])
        return replace(access, at=[at[dim] for dim in operand.dims])

    def _columns(self, operand: Indexed) -> list[int]:
        return [operand.dims.index(dim) for dim in (*self.space.roles.k1, self.space.column) if dim in operand.dims]
