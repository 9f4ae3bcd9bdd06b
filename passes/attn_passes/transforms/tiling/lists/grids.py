"""The two grids that make the lists. An item takes one span of one list, in scalar code that one GPU thread runs.

The first grid counts the tiles that are not hidden. The second writes them where the counts say. A list is

    first step, last step + 1, shift, entry...          entry = 2 · (a group's number) + whether it is partial

where a group has 2^shift tiles, and step s of the key loop takes tile s % 2^shift of entry s / 2^shift. The shift is 0
unless the list keeps more tiles than it has room for.
"""

from functools import reduce
from operator import and_

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.control import branch, loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import Val, cast, compare, elementwise, select, value_of
from attn_passes.transforms.tiling.lists.dependence import Dependence
from attn_passes.transforms.tiling.lists.intervals import Interval
from attn_passes.transforms.tiling.lists.mask_bounds import MaskBounds, is_worth_reading
from attn_passes.transforms.tiling.lists.region_bounds import RegionBounds
from attn_passes.transforms.tiling.lists.sharing import Sharing
from attn_passes.transforms.tiling.lists.spans import BandTiles, Spans, store_if, sums_before
from attn_passes.transforms.tiling.space import Space

FIRST_STEP, STOP, SHIFT, HEADER = range(4)
_TILES, _GROUPS = range(2)


def mask_lists_for(space: Space) -> "MaskLists | None":
    mask = space.boolean_mask
    mask_to_read = mask if mask and is_worth_reading(space, mask) else None
    dependence = Dependence(space) if space.op.regions[1].blocks else None
    if space.key is None or not (dependence or mask_to_read):
        return None
    return MaskLists(space, dependence, mask_to_read)


class MaskLists:
    def __init__(self, space: Space, dependence: Dependence | None, mask: Indexed | None) -> None:
        used = dependence.dims_of(dependence.result) if dependence else set()
        self.sharing = Sharing(space, used | set(mask.dims if mask else ()))
        self.spans = spans = Spans(self.sharing, mask)
        self.knows_whole_tiles = mask == space.boolean_mask
        self.region = RegionBounds(spans, dependence) if dependence else None
        self.mask = MaskBounds(spans, mask) if mask else None

        lists, items = self.sharing.count, self.sharing.count * spans.count
        [self.counts] = grid(items, [empty([lists, spans.count, 2], i32)], Tuning(), self._count).results
        [self.lists] = grid(items, [empty([lists, spans.room + HEADER], i32)], Tuning(), self._write).results

    def _locate(self, number: Val) -> tuple[BandTiles, Val]:
        return BandTiles(self.spans, self.sharing.item(number // self.spans.count)), number % self.spans.count

    def _sort(self, tiles: BandTiles, tile: Val) -> Interval:
        """Whether the tile is whole, and whether it may be visible."""
        answers = [bounds.in_tile(tiles, tile) for bounds in (self.region, self.mask) if bounds]
        return Interval(*(reduce(and_, ends) for ends in zip(*answers, strict=True)))

    def _count(self, number: Val, counts: SSAValue) -> None:
        tiles, span = self._locate(number)
        first, stop = tiles.part(span, self.spans.tiles_per_span)
        shift = elementwise("math.cttz", self.spans.tiles_per_group)
        if region := self.region:
            [stop] = branch(first < stop, lambda: [select(region.in_span(tiles, first, stop).high, stop, 0)], [stop])

        def add_tile(tile: Val, tile_count: Val, group_count: Val, last_group: Val) -> list[Val]:
            is_visible = self._sort(tiles, tile).high
            group = select(is_visible, elementwise("arith.shrui", tile, shift), last_group)
            return [tile_count + cast(is_visible, i32), group_count + cast(group > last_group, i32), group]

        found = loop(first, stop, [value_of(0), value_of(0), value_of(-1)], add_tile)
        for column in (_TILES, _GROUPS):
            Access([tiles.list, span, column]).store(found[column], counts)

    def _write(self, number: Val, lists: SSAValue) -> None:
        tiles, span = self._locate(number)
        has_tiles = Access([tiles.list, span, _TILES]).load(self.counts) > 0

        def write() -> list[Val]:
            tile_count, group_count = sums_before(self.counts, tiles.list, self.spans.count, [_TILES, _GROUPS])
            fits = tile_count <= self.spans.room
            [earlier] = sums_before(self.counts, tiles.list, span, [select(fits, _TILES, _GROUPS)])
            group_size = select(fits, 1, self.spans.tiles_per_group)
            self._write_span(lists, tiles, span, earlier, select(fits, tile_count, group_count), group_size)
            store_if(span < 1, elementwise("math.cttz", group_size), lists, [tiles.list, SHIFT])
            for place in (FIRST_STEP, STOP):
                store_if(tile_count < 1, 0, lists, [tiles.list, place])
            return []

        branch(has_tiles | (span < 1), write)

    def _write_span(self, lists: SSAValue, tiles: BandTiles, span: Val, earlier: Val, total: Val, size: Val) -> None:
        """Each of a group's visible tiles writes its entry, and the last of them knows whether it is whole."""
        shift = elementwise("math.cttz", size)

        def add_tile(tile: Val, entries: Val, last_group: Val, whole_tiles: Val) -> list[Val]:
            is_whole, is_visible = self._sort(tiles, tile)
            group = select(is_visible, elementwise("arith.shrui", tile, shift), last_group)
            is_new = group > last_group
            entries = entries + cast(is_new, i32)
            whole_tiles = select(is_new, 0, whole_tiles) + cast(is_whole, i32)
            step = (entries - 1) * size + (tile & (size - 1))
            store_if(is_visible, group * 2 + cast(whole_tiles < size, i32), lists, [tiles.list, entries + (HEADER - 1)])
            store_if(is_new & compare("eq", entries, 1), step, lists, [tiles.list, FIRST_STEP])
            store_if(is_visible & compare("eq", entries, total), step + 1, lists, [tiles.list, STOP])
            return [entries, group, whole_tiles]

        first, stop = tiles.part(span, self.spans.tiles_per_span)
        has_tiles = Access([tiles.list, span, _TILES]).load(self.counts) > 0
        loop(first, select(has_tiles, stop, 0), [earlier, value_of(-1), value_of(0)], add_tile)
