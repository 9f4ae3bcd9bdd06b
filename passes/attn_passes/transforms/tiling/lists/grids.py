"""The two grids that make the lists. An item takes one span of one list, in scalar code that one GPU thread runs.

The first grid counts and marks the tiles that are not hidden. The second writes them where the counts say. A list is

    first step, last step + 1, shift, entry...          entry = 2 · (a group's number) + whether it is partial

where a group has 2^shift tiles, and step s of the key loop takes tile s % 2^shift of entry s / 2^shift. The shift is 0
unless the list keeps more tiles than it has room for.
"""

from functools import partial, reduce
from operator import and_

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.control import Body, branch, loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import Val, cast, ceil_div, compare, elementwise, maximum, minimum, select, value_of
from attn_passes.transforms.tiling.lists.dependence import Dependence
from attn_passes.transforms.tiling.lists.intervals import Interval
from attn_passes.transforms.tiling.lists.mask_bounds import MaskBounds, is_worth_reading
from attn_passes.transforms.tiling.lists.order import LongestFirst
from attn_passes.transforms.tiling.lists.region_bounds import RUN, SPAN, RegionBounds
from attn_passes.transforms.tiling.lists.sharing import Sharing
from attn_passes.transforms.tiling.lists.spans import BandTiles, Spans, store_if
from attn_passes.transforms.tiling.space import Space

FIRST_STEP, STOP, SHIFT, HEADER = range(4)
_TILES, _GROUPS, _MARKS = range(3)
"""What the first grid notes of a span's visible tiles: their count, their groups' count, and bits for their places."""
_MARK_BITS = 32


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
        [self.counts] = grid(items, [empty([lists, spans.count, _MARKS + 1], i32)], Tuning(), self._count).results
        outs = [empty([lists, spans.room + HEADER], i32), empty([lists], i32)]
        self.lists, lengths = grid(items, outs, Tuning(), self._write).results
        # As with sections of heads, only a schedule with a cache asks for an order. A mixed batch has its own.
        is_ordered = space.tuning.cache_kib and not space.is_mixed_batch
        self.order = LongestFirst(space, self.sharing, lengths) if is_ordered else None

    def _locate(self, number: Val) -> tuple[BandTiles, Val]:
        return BandTiles(self.spans, self.sharing.item(number // self.spans.count)), number % self.spans.count

    def _sort(self, tiles: BandTiles, tile: Val) -> Interval:
        """Whether the tile is whole, and whether it may be visible."""
        answers = [bounds.in_tile(tiles, tile) for bounds in (self.region, self.mask) if bounds]
        return Interval(*(reduce(and_, ends) for ends in zip(*answers, strict=True)))

    def _count(self, number: Val, counts: SSAValue) -> None:
        tiles, span = self._locate(number)
        shift = elementwise("math.cttz", self.spans.tiles_per_group)

        def add_tile(tile: Val, tile_count: Val, group_count: Val, marks: Val, last_group: Val) -> list[Val]:
            is_visible = self._sort(tiles, tile).high
            group = select(is_visible, elementwise("arith.shrui", tile, shift), last_group)
            bit = elementwise("arith.shrui", tile, self._mark_shift()) % _MARK_BITS
            marks = marks | elementwise("arith.shli", cast(is_visible, i32), bit)
            return [tile_count + cast(is_visible, i32), group_count + cast(group > last_group, i32), marks, group]

        found = self._fold_span(tiles, span, [value_of(0), value_of(0), value_of(0), value_of(-1)], add_tile)
        for column in (_TILES, _GROUPS, _MARKS):
            Access([tiles.list, span, column]).store(found[column], counts)

    def _mark_shift(self) -> Val:
        """A bit of a span's marks stands for 2^this tiles."""
        return elementwise("math.cttz", ceil_div(self.spans.tiles_per_span, _MARK_BITS))

    def _fold_span(self, tiles: BandTiles, span: Val, initial: list[Val], body: Body) -> list[Val]:
        """A loop over the span's tiles, which passes over those that the region hides together."""
        first, stop = tiles.part(span, self.spans.tiles_per_span)
        if not (region := self.region):
            return loop(first, stop, initial, body)
        size = self.spans.tiles_per_run
        is_long = (first < stop) & compare("gt", self.spans.tiles_per_span, size)
        [stop] = branch(is_long, lambda: [region.stop_unless_hidden(tiles, first, stop, SPAN)], [stop])
        if self.spans.has_map:  # Testing a run would read as much of the map as testing its tiles does.
            return loop(first, stop, initial, body)

        def fold_run(run: Val, *carried: Val) -> list[Val]:
            start, end = value_of(maximum(run * size, first)), value_of(minimum(run * size + size, stop))
            return loop(start, region.stop_unless_hidden(tiles, start, end, RUN), carried, body)

        return loop(first // size, select(first < stop, ceil_div(stop, size), 0), initial, fold_run)

    def _fold_marked(self, tiles: BandTiles, span: Val, marks: Val, initial: list[Val], body: Body) -> list[Val]:
        """A loop over those of the span's tiles that its marks stand for."""
        first, stop = tiles.part(span, self.spans.tiles_per_span)
        size = elementwise("arith.shli", 1, self._mark_shift())
        origin = first & size * -_MARK_BITS

        def fold_mark(_: Val, marks: Val, *carried: Val) -> list[Val]:
            start = origin + elementwise("math.cttz", marks) * size
            return [marks & marks - 1, *loop(maximum(start, first), minimum(start + size, stop), carried, body)]

        return loop(0, elementwise("math.ctpop", marks), [marks, *initial], fold_mark)[1:]

    def _write(self, number: Val, lists: SSAValue, lengths: SSAValue) -> None:
        tiles, span = self._locate(number)
        marks = Access([tiles.list, span, _MARKS]).load(self.counts)

        def add_span(other: Val, *sums: Val) -> list[Val]:
            counts = [Access([tiles.list, other, column]).load(self.counts) for column in (_TILES, _GROUPS)]
            terms = [*counts, *(select(other < span, count, 0) for count in counts)]
            return [total + term for total, term in zip(sums, terms, strict=True)]

        def write() -> list[Val]:
            tile_count, group_count, *earlier = loop(0, self.spans.count, [value_of(0)] * 4, add_span)
            fits = tile_count <= self.spans.room
            group_size = select(fits, 1, self.spans.tiles_per_group)
            add_tile = partial(self._write_tile, lists, tiles, select(fits, tile_count, group_count), group_size)
            self._fold_marked(tiles, span, marks, [select(fits, *earlier), value_of(-1), value_of(0)], add_tile)
            store_if(span < 1, elementwise("math.cttz", group_size), lists, [tiles.list, SHIFT])
            store_if(span < 1, tile_count, lengths, [tiles.list])
            for place in (FIRST_STEP, STOP):
                store_if(tile_count < 1, 0, lists, [tiles.list, place])
            return []

        branch(compare("ne", marks, 0) | (span < 1), write)

    def _write_tile(
        self, lists: SSAValue, tiles: BandTiles, total: Val, size: Val, tile: Val, *carried: Val
    ) -> list[Val]:
        """Each of a group's visible tiles writes its entry, and the last of them knows whether it is whole."""
        entries, last_group, whole_tiles = carried
        is_whole, is_visible = self._sort(tiles, tile)
        group = select(is_visible, elementwise("arith.shrui", tile, elementwise("math.cttz", size)), last_group)
        is_new = group > last_group
        entries = entries + cast(is_new, i32)
        whole_tiles = select(is_new, 0, whole_tiles) + cast(is_whole, i32)
        step = (entries - 1) * size + (tile & (size - 1))
        store_if(is_visible, group * 2 + cast(whole_tiles < size, i32), lists, [tiles.list, entries + (HEADER - 1)])
        store_if(is_new & compare("eq", entries, 1), step, lists, [tiles.list, FIRST_STEP])
        store_if(is_visible & compare("eq", entries, total), step + 1, lists, [tiles.list, STOP])
        return [entries, group, whole_tiles]
