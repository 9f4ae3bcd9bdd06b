"""The key tiles that a list may hold. They lie in spans, and those in runs. A hidden span or run costs one test."""

from attn_dialect.attn.indexed import Indexed
from attn_passes.build.tensors import size_of
from attn_passes.build.values import Int, Val, ceil_div, elementwise, maximum, minimum, select, value_of
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.keys import BandWalk, KeyTile
from attn_passes.transforms.tiling.lists.sharing import Sharing

MOST_ENTRIES = 1024
"""Bounds a list, so that the memory for all of them stays linear in the length, unless the mask's own does not."""
MOST_SPANS = 64
TILES_PER_RUN = 32
_FEW_TILES = 256
"""Testing each of so many takes no longer than finding the spans that are hidden first."""


class Spans:
    """Sizes that hold for every list. Spans, runs and groups start at multiples of their size."""

    def __init__(self, sharing: Sharing, mask: Indexed | None) -> None:
        self.sharing = sharing
        space, cut = sharing.space, sharing.space.key_cut
        tiles = cut.count(space.key_count)
        if space.most_keys_in_band is not None:
            tiles = minimum(tiles, (ceil_div(space.most_keys_in_band, cut.block) + 1) * cut.tiles_per_block)
        self.most_tiles = tiles
        maps = [size_of(*axis) * cut.tiles_per_block for axis in space.mask_blocks.axes_of_maps(space.key)]
        room = tiles if mask and space.query in mask.dims else maximum(MOST_ENTRIES, *maps)
        self.tiles_per_group = _next_power_of_two(ceil_div(tiles, maximum(room, 1)))
        """A list with too many tiles for its room holds groups of this many instead."""
        self.tiles_per_span = _next_power_of_two(maximum(ceil_div(tiles, MOST_SPANS), TILES_PER_RUN))
        self.has_map = bool(maps)
        # Up to where a span is longer than a run, a map's own elements are as quick to read.
        self.tests_spans = value_of(tiles) > (MOST_SPANS * TILES_PER_RUN if maps else _FEW_TILES)
        # A band may start within a group, and so reach into one more.
        spare = int(space.band.left is not None)
        self.most_groups = ceil_div(tiles, self.tiles_per_group) + spare
        self.room = maximum(minimum(tiles, room), self.most_groups)


class BandTiles:
    """The tiles from `first` up to `stop` hold the keys that the band shows to an item."""

    def __init__(self, spans: Spans, item: Item) -> None:
        self.item, self.cut = item, spans.sharing.space.key_cut
        self.list = spans.sharing.list_of(item)
        self.band = band = BandWalk(spans.sharing.space, item)
        self.begin, self.end = value_of(band.begin), value_of(band.end)
        self.first = value_of(self.cut.tile_of(band.begin))
        self._starts_at_zero = isinstance(band.begin, int) and not band.begin
        self.stop = select(self.end > self.begin, self.cut.count(self.end), self.first)

    def part(self, number: Int, size: Int) -> tuple[Val, Val]:
        """The first tile and the stop of the band's `number`-th group."""
        start = (self.first // size + number) * size
        return value_of(maximum(start, self.first)), value_of(minimum(start + size, self.stop))

    def tile_at(self, number: Val) -> KeyTile:
        """It is partial if the band or the lengths may hide some of its scores."""
        return self.band.tile_of_cut(number, {})

    def keys_of(self, first_tile: Int, last_tile: Int) -> tuple[Int, Int]:
        """The first and the last."""
        start, (last_start, last_size) = self.cut.bounds(first_tile)[0], self.cut.bounds(last_tile)
        first_key = start if self._starts_at_zero else maximum(start, self.begin)
        return first_key, minimum(last_start + last_size, self.end) - 1


def log2(power_of_two: Int) -> Val:
    return elementwise("math.cttz", power_of_two)


def _next_power_of_two(number: Int) -> Int:
    """At least 1, in the few ops that a launch plan can do."""
    below = maximum(number, 1) - 1
    for shift in (1, 2, 4, 8, 16):
        below = below | below // 2**shift  # type: ignore[operator]
    return below + 1
