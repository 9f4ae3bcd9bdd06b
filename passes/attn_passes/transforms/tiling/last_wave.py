"""Tiles of equal cost run in waves. Where the last would leave most workers idle, its tiles are cut into pieces."""

from collections.abc import Callable
from dataclasses import replace

from attn_passes.build.values import Int, Val, ceil_div, clamp, maximum, minimum, select, value_of
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.space import Space


def cut_last_wave(space: Space, locate: Callable[[Val], Item]) -> tuple[Int, Callable[[Val], Item]]:
    """The number of items, and where each lies."""
    query, workers, queries = space.query, space.tuning.workers or 1, (space.tuning.last_m or 0) // space.pack
    if query is None or not 0 < queries < space.block_queries:
        return space.item_count, locate
    pieces = ceil_div(space.block_queries, queries)
    left_over = value_of(space.item_count) % workers
    cut_tiles = select(left_over * pieces <= workers, left_over, 0)
    whole_tiles = space.item_count - cut_tiles

    def locate_piece(number: Val) -> Item:
        piece = value_of(maximum(number - whole_tiles, 0))
        item = locate(value_of(minimum(number, whole_tiles) + piece // pieces))
        skipped, most = piece % pieces * queries, select(number < whole_tiles, space.block_queries, queries)
        first = value_of(item.first_query + skipped).named("first_query")
        live, stored = (clamp(count - skipped, 0, most) for count in (item.live_queries, item.stored_queries))
        return replace(item, at=item.at | {query: first}, first_query=first, live_queries=live, stored_queries=stored)

    return whole_tiles + cut_tiles * pieces, locate_piece
