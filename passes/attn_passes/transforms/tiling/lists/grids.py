"""The grid that makes the lists. An item takes one list, in 32 rows, which on a GPU are the lanes of a warp.

Each row tests some neighbouring tiles, and keeps a bit for each. A prefix sum then tells it where to write. A list is

    first step, last step + 1, shift, entry...          entry = 2 · (a group's number) + whether it is partial

where a group has 2^shift tiles, and step s of the key loop takes tile s % 2^shift of entry s / 2^shift. The shift is 0
unless the list keeps more tiles than it has room for.
"""

from functools import partial, reduce
from operator import and_

from xdsl.dialects.builtin import i1, i32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.control import Body, branch, loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, greatest, grid, row_numbers, scan
from attn_passes.build.values import Val, broadcast, cast, ceil_div, elementwise, minimum, select, value_of
from attn_passes.transforms.tiling.lists.dependence import Dependence
from attn_passes.transforms.tiling.lists.intervals import Interval
from attn_passes.transforms.tiling.lists.mask_bits import MaskBits
from attn_passes.transforms.tiling.lists.mask_bounds import MaskBounds, can_be_sorted, is_packed
from attn_passes.transforms.tiling.lists.order import LongestFirst, room_for_lengths
from attn_passes.transforms.tiling.lists.region_bounds import RUN, SPAN, RegionBounds
from attn_passes.transforms.tiling.lists.sharing import Sharing
from attn_passes.transforms.tiling.lists.spans import TILES_PER_RUN, BandTiles, Spans, log2
from attn_passes.transforms.tiling.lists.stretches import ROWS, fold_stretches
from attn_passes.transforms.tiling.space import Space

FIRST_STEP, STOP, SHIFT, HEADER = range(4)
_NO_TILE = 2**31 - 1


def mask_lists_for(space: Space) -> "MaskLists | None":
    mask = space.boolean_mask
    mask_to_read = mask if mask and space.tuning.sort_mask != 0 and can_be_sorted(space, mask) else None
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
        self.bits = MaskBits(self.mask) if self.mask and is_packed(space, self.mask.mask) else None

        # The element after a list's room takes the writes of rows that have nothing to write.
        outs = [empty([self.sharing.count, spans.room + HEADER + 1], i32), room_for_lengths(self.sharing)]
        self.lists, lengths = grid(self.sharing.count, outs, Tuning(), self._make_list).results
        # As with sections of heads, only a schedule with a cache asks for an order. A mixed batch has its own.
        is_ordered = space.tuning.cache_kib and not space.is_mixed_batch
        self.order = LongestFirst(space, self.sharing, lengths) if is_ordered else None

    def _make_list(self, number: Val, lists: SSAValue, lengths: SSAValue) -> None:
        tiles, spans = BandTiles(self.spans, self.sharing.item(number)), self.spans

        def write(shift: Val, first: Val, stop: Val) -> list[Val]:
            nothing = [value_of(0), *(broadcast(value_of(tile), [ROWS]) for tile in (_NO_TILE, -1))]
            append = partial(self._append, lists, tiles, shift)
            entries, firsts, lasts = self._fold_unhidden(tiles, first, stop, shift, nothing, append)
            in_group = (value_of(1) << shift) - 1
            header = first & in_group, (entries - 1 << shift) + (stop - 1 & in_group) + 1, shift
            for place, value in zip((FIRST_STEP, STOP, SHIFT), header, strict=True):
                Access([tiles.list, place]).store(value, lists)
            Access([tiles.list]).store(header[STOP], lengths)
            return [entries > spans.room, scan("min", firsts)[1], greatest(lasts) + 1]

        def attempt(number: Val, is_needed: Val, *ends: Val) -> list[Val]:
            """The first lists tiles. If they do not fit, the second lists groups, between the ends that it found."""
            return branch(is_needed, lambda: write(number * log2(spans.tiles_per_group), *ends), [is_needed, *ends])

        loop(0, 2, [value_of(1, i1), tiles.first, tiles.stop], attempt)

    def _fold_unhidden(
        self, tiles: BandTiles, first: Val, stop: Val, shift: Val, initial: list[Val], body: Body
    ) -> list[Val]:
        """A loop over stretches of whole groups, which leaves out the spans and the runs that the region hides.

        A stretch has at most 32 groups for each row, as many as an i32 has bits.
        """
        spans, region = self.spans, self.region

        def fold_runs(first: Val, stop: Val, *carried: Val) -> list[Val]:
            test = None
            # Testing a run would read as much of a map as testing its tiles does.
            if region and not spans.has_map:
                is_tested = (value_of(spans.tiles_per_span) > TILES_PER_RUN) & (shift < 1)
                test = is_tested, partial(region.may_show, tiles, level=RUN)
            return fold_stretches(first, stop, shift + log2(TILES_PER_RUN), test, carried, body)

        if not region:
            return fold_runs(first, stop, *initial)
        test = spans.tests_spans, partial(region.may_show, tiles, level=SPAN)
        return fold_stretches(first, stop, log2(spans.tiles_per_span), test, initial, fold_runs)

    def _append(self, lists: SSAValue, tiles: BandTiles, shift: Val, first: Val, stop: Val, *carried: Val) -> list[Val]:
        """Lists the visible groups of a stretch. Carries their count, and the first and the last that each row met."""
        entries, firsts, lasts = carried
        groups_per_row = value_of(ceil_div((stop - 1 >> shift) - (first >> shift) + 1, ROWS))
        first_group = row_numbers(ROWS) * groups_per_row + (first >> shift)
        last_group = first_group + (groups_per_row - 1)

        def mark(step: Val, visible: Val, partly_hidden: Val) -> list[Val]:
            """Each group's bit comes in at the low end."""
            tile, starts_group = (first_group << shift) + step, cast(step >> shift << shift >= step, i32)
            exists = (tile >= first) & (tile < stop)
            is_whole, is_visible = (cast(end & exists, i32) for end in self._sort(tiles, tile))
            return [visible << starts_group | is_visible, partly_hidden << starts_group | is_whole ^ 1]

        visible, partly_hidden = loop(0, groups_per_row << shift, [broadcast(value_of(0), [ROWS])] * 2, mark)
        counts, room = elementwise("math.ctpop", visible), self.spans.room
        earlier, total = scan("add", counts)

        def write(number: Val, left: Val) -> list[Val]:
            bit = _highest_bit(left | 1)
            entry = (last_group - bit) * 2 + (partly_hidden >> bit & 1)
            place = select(counts > number, minimum(earlier + entries + number, room), room)
            Access([tiles.list, place + HEADER]).store(entry, lists)
            return [left ^ value_of(1) << bit]

        loop(0, greatest(counts), [visible], write)
        firsts = select(counts > 0, minimum(firsts, last_group - _highest_bit(visible)), firsts)
        return [entries + total, firsts, select(counts > 0, last_group - elementwise("math.cttz", visible), lasts)]

    def _sort(self, tiles: BandTiles, tile: Val) -> Interval:
        """Whether each row's tile is whole, and whether it may be visible."""
        answers = [bounds.in_tile(tiles, tile) for bounds in (self.region, self.mask) if bounds]
        if (is_at_an_edge := tiles.tile_at(tile).partial) is not None:
            answers.append(Interval(is_at_an_edge ^ True, value_of(1, i1)))
        return Interval(*(reduce(and_, ends) for ends in zip(*answers, strict=True)))


def _highest_bit(bits: Val) -> Val:
    return 31 - elementwise("math.ctlz", bits)
