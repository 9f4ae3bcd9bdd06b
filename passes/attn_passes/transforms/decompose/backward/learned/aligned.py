"""Walks over tiles whose scores all read the same elements: across the batch for a mask that it shares, or down a
diagonal for a table of relative positions. Such a walk adds up its tiles in registers, and goes to memory once.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum, auto

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import Tuning
from attn_passes.build.control import loop
from attn_passes.build.tiles import grid, read
from attn_passes.build.values import (
    Int,
    Val,
    broadcast,
    ceil_div,
    clamp,
    constant,
    maximum,
    minimum,
    product_of,
    select,
    value_of,
)
from attn_passes.transforms.decompose.backward.learned.reads import Read, terms_of
from attn_passes.transforms.decompose.backward.scores import GradientItem, ScoreTile, Sweeps, reads_in
from attn_passes.transforms.decompose.backward.spaces import SHARE, GradientSpace
from attn_passes.transforms.decompose.backward.statistics import Field
from attn_passes.transforms.tiling.items import flatten, item_at, unflatten
from attn_passes.transforms.tiling.keys import BandWalk, share_of

QUERY_TILE, KEY_TILE = -5, -6
"""These stand for dimensions that count tiles."""
_STEPS_PER_SHARE = 32
_FEW_ITEMS = 128
_LEAST_STEPS = 4
"""Fewer items than that leave a GPU idle, so their walks are divided down to so many steps."""
_MOST_SHARES = 32
_MOST_ITEMS = 1024
"""Walks are divided only up to this many, since each share sends a tile to memory."""


class Slide(Enum):
    """How a walk's tile moves over the scores, besides going through the heads and sequences that no read follows."""

    STILL = auto()
    DOWN = auto()
    DIAGONAL = auto()


def may_align(op: AttentionBackwardOp) -> bool:
    """Only the usual walk skips what a `visible` region hides, follows lists of keys, or finds packed sequences."""
    return op.packed_dim() is None and not op.regions[1].blocks and not op.key_indices and len(op.roles().k2) == 1


def slide_for(op: AttentionBackwardOp, space: GradientSpace, reads: Sequence[Read]) -> Slide | None:
    """None for the usual walk."""
    if not may_align(op) or not any(read.follows_keys for read in reads):
        return None
    followed = _followed_dims(reads)
    if space.query not in followed:
        return Slide.DOWN
    if all(read.is_diagonal for read in reads):
        return Slide.DIAGONAL
    # Under a window, nearly all of the items would be empty.
    return Slide.STILL if space.steps.keys() - followed and space.band.width is None else None


def _followed_dims(reads: Sequence[Read]) -> frozenset[int]:
    return frozenset().union(*(read.dims for read in reads))


class AlignedWalks:
    """A grid with an item for each share of each walk."""

    def __init__(self, sweeps: Sweeps, slide: Slide, reads: Sequence[Read]) -> None:
        self.statistics, self.slide, self.reads = sweeps.statistics, slide, reads
        self.tensors = {read.tensor for read in reads}
        self.space = space = GradientSpace(sweeps.op, by_keys=False, tuning=_square_tuning(sweeps))
        followed = _followed_dims(reads)
        self.free = {dim: count for dim, count in space.steps.items() if dim not in followed}
        self.free_count = product_of(self.free.values())
        self.diagonals_below: Int = 0
        if slide is Slide.DIAGONAL:
            self.diagonals_below = maximum(space.query_tiles - 1, 0) * (space.block_m // space.block_n)
        across = {dim: count for dim, count in space.steps.items() if dim in followed}
        tiles = {
            QUERY_TILE: space.query_tiles if slide is Slide.STILL else 1,
            KEY_TILE: ceil_div(space.key_count, space.block_n) + self.diagonals_below,
        }
        walks = product_of((across | tiles).values())
        longest = self.free_count * (1 if slide is Slide.STILL else space.query_tiles)
        to_occupy = minimum(_FEW_ITEMS // maximum(walks, 1), longest // _LEAST_STEPS)
        shares = minimum(maximum(ceil_div(longest, _STEPS_PER_SHARE), to_occupy), _MOST_ITEMS // maximum(walks, 1))
        self.counts = across | {SHARE: clamp(shares, 1, _MOST_SHARES)} | tiles

    def run(self, outs: Sequence[SSAValue], body: Callable[..., None], in_place: bool = False) -> Sequence[SSAValue]:
        """The results of a grid that runs `body(AlignedWalk, *destinations)`."""

        def run_item(number: Val, *destinations: SSAValue) -> None:
            body(AlignedWalk(self, unflatten(number, self.counts)), *destinations)

        count = product_of(self.counts.values())
        return grid(count * self.has_scores(), outs, self.space.back_end_tuning, run_item, in_place).results

    def has_scores(self) -> Int:
        """1 or 0. With no scores there are no items, since they could not be located."""
        return minimum(self.space.query_count, self.space.key_count, self.free_count, 1)


def _square_tuning(sweeps: Sweeps) -> Tuning:
    """That of dQ, but a tile of queries spans whole tiles of keys. The back end chooses stages that fit four loads."""
    space = GradientSpace(sweeps.op, by_keys=False)
    block_n = max(keys for keys in range(1, space.block_n + 1) if space.block_m % keys == 0)
    return replace(Tuning.of(sweeps.op), block_n=block_n, pack=1, stages=None)


class AlignedWalk:
    def __init__(self, walks: AlignedWalks, at: dict[int, Int]) -> None:
        self.walks, self.at = walks, at
        self.origin = value_of((at[KEY_TILE] - walks.diagonals_below) * walks.space.block_n)
        """Its first key: in every tile of queries, or on a diagonal in the very first."""
        self.first_tile, end = self._query_tiles()
        self.tiles = maximum(end - self.first_tile, 0)
        steps = share_of(self.tiles * walks.free_count, at[SHARE], walks.counts[SHARE])
        self.start, self.stop = map(value_of, steps)
        item, first_key = self.step(0)
        self.positions = item.read_positions(walks.tensors, first_key)
        """Of each read. They hold for every step."""

    def totals(self, prepare: Callable[[GradientItem], None] | None = None) -> list[Val]:
        """Of each read's terms. Each step has an item of its own, whose statistics `prepare` may change."""
        space, reads = self.walks.space, self.walks.reads
        elements = [read(read_.tensor, at) for read_, at in zip(reads, self.positions, strict=True)]

        def statistics_at(number: Int) -> dict[Field, Val]:
            item, _ = self.step(minimum(number, maximum(self.stop - 1, 0)))
            if prepare:
                prepare(item)
            return item.of_rows

        # Each step reads the next one's, and so never waits for its own.
        statistics = statistics_at(self.start)

        def add_tile(number: Val, *carried: Val) -> Sequence[Val]:
            item, first_key = self.step(number)
            totals = carried[: len(reads)]
            item.of_rows = dict(zip(statistics, carried[len(reads) :], strict=True))
            walk = BandWalk(item.space, item.item)
            keys = walk.tile_from(first_key, {})
            tile = ScoreTile(item, walk, keys if keys.live is None else replace(keys, live=maximum(keys.live, 0)))
            totals_after = [total + terms for total, terms in zip(totals, terms_of(tile, reads), strict=True)]
            for op, element in zip(reads_in(tile.score, self.walks.tensors), elements, strict=True):
                tile.values[op.results[0]].ssa.replace_all_uses_with(element.ssa)
            tile.close()
            return [*totals_after, *statistics_at(number + 1).values()]

        shapes = [[space.block_m, space.block_n][: 1 + read_.follows_keys] for read_ in reads]
        zeros = [broadcast(constant(0, f32), shape) for shape in shapes]
        return loop(self.start, self.stop, [*zeros, *statistics.values()], add_tile)[: len(reads)]

    def step(self, number: Int) -> tuple[GradientItem, Val]:
        """Its tile of queries, and its first key."""
        walks, space = self.walks, self.walks.space
        tiles = 1 if walks.slide is Slide.STILL else self.tiles
        counts = {dim: maximum(count, 1) for dim, count in (walks.free | {QUERY_TILE: tiles}).items()}
        at = self.at | unflatten(number, counts)
        tile = self.at[QUERY_TILE] if walks.slide is Slide.STILL else self.first_tile + at[QUERY_TILE]
        item = item_at(space, value_of(flatten(at, space.steps)), value_of(tile))
        first_key = self.origin + item.first_query if walks.slide is Slide.DIAGONAL else self.origin
        return GradientItem(space, walks.statistics, None, item), first_key

    def _query_tiles(self) -> tuple[Int, Int]:
        """The first that the walk visits, and the one after the last."""
        space, slide = self.walks.space, self.walks.slide

        def tiles_before(query: Int) -> Int:
            return minimum(ceil_div(maximum(query, 0), space.block_m), space.query_tiles)

        least, most = self._visible_gaps()
        if slide is Slide.DIAGONAL:
            is_visible = (self.origin >= least) & (self.origin <= most)
            return tiles_before(0 - self.origin), select(is_visible, tiles_before(space.key_count - self.origin), 0)
        first, end = tiles_before(self.origin - most), tiles_before(self.origin - least + 1)
        if slide is Slide.DOWN:
            return first, end
        return maximum(first, self.at[QUERY_TILE]), minimum(end, self.at[QUERY_TILE] + 1)

    def _visible_gaps(self) -> tuple[Int, Int]:
        """The least and the most that a tile's first key lies past its first query, if the band shows any of it."""
        space = self.walks.space
        band, least, most = space.band, 0 - space.query_count, space.key_count
        if band.align_end and not space.operands.keys().isdisjoint(("query_lengths", "key_lengths")):
            return least, most
        shift = space.key_count - space.query_count if band.align_end else 0
        if band.left is not None:
            least = maximum(least, shift - band.left - (space.block_n - 1))
        if band.right is not None:
            most = minimum(most, shift + band.right + (space.block_m - 1))
        return least, most
