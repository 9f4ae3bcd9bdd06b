"""A grid that walks the keys as an attention would, and only notes what it meets."""

from xdsl.dialects.builtin import i8
from xdsl.ir import SSAValue

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.config import Tuning
from attn_passes.build.control import loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import Val, select, value_of
from attn_passes.transforms.tiling.items import locate
from attn_passes.transforms.tiling.lists import lists_for, walk_for
from attn_passes.transforms.tiling.space import Space

SKIPPED, PARTIAL, WHOLE = range(3)


def record_visits(op: BaseAttentionOp) -> SSAValue:
    """One of the three for each [head, tile of queries, tile of keys]. A tile is noted where its first key lies."""
    space = Space(op)
    lists, key_tiles = lists_for(space), space.key_cut.count(space.key_count)

    def body(number: Val, visits: SSAValue) -> None:
        item = locate(space, 1, number)
        walk = walk_for(space, item, lists)

        def note(column: Val, kind: Val) -> list[Val]:
            Access([number // space.query_tiles, item.slot, column]).store(kind, visits)
            return []

        def visit(step: Val) -> list[Val]:
            tile = walk.tile(step)
            kind = value_of(WHOLE) if tile.partial is None else select(tile.partial, PARTIAL, WHOLE)
            return note(value_of(space.key_cut.tile_of(tile.first_key)), kind)

        loop(0, key_tiles, [], lambda column: note(column, value_of(SKIPPED)))
        loop(0, walk.count, [], visit)

    return grid(space.item_count, [empty([space.heads, space.query_tiles, key_tiles], i8)], Tuning(), body).results[0]
