"""The least and greatest answer of the `visible` region in a tile, or in a run or a span: one for each row."""

from collections.abc import Mapping, Sequence
from functools import partial

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.regions import DimensionOp, IndexOp
from attn_dialect.base import name_of
from attn_passes.build.control import branch, loop
from attn_passes.build.lifting import lifted
from attn_passes.build.tiles import any_row, clamped_positions, greatest, read
from attn_passes.build.values import (
    INDEX,
    Int,
    Val,
    broadcast,
    cast,
    clamp,
    common_shape,
    compare,
    minimum,
    select,
    value_of,
)
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.lists.dependence import Dependence
from attn_passes.transforms.tiling.lists.extremes import Extremes
from attn_passes.transforms.tiling.lists.intervals import Interval, anything, bound, either, hull
from attn_passes.transforms.tiling.lists.spans import TILES_PER_RUN, BandTiles, Spans

_MOST_READS = 256
"""Of one array for one tile. A tile of 128 by 128 spans as many blocks of 8."""
TILE, RUN, SPAN = range(3)


class RegionBounds:
    def __init__(self, spans: Spans, dependence: Dependence) -> None:
        self.spans, self.space, self.dependence = spans, spans.sharing.space, dependence
        # The extremes of a stretch take a step for each of its tiles, so those that nothing will look up are short.
        stretches = [select(spans.tests_spans, size, 1) for size in (TILES_PER_RUN, spans.tiles_per_span)]
        self.extremes = Extremes(dependence, stretches)

    def in_tile(self, tiles: BandTiles, tile: Val) -> Interval:
        return self._between(tiles, tile, tile, TILE)

    def may_show(self, tiles: BandTiles, first: Val, last: Val, level: int) -> Val:
        """Any of some tiles that lie in one `RUN` or one `SPAN`."""
        return self._between(tiles, first, last, level).high

    def _between(self, tiles: BandTiles, first_tile: Val, last_tile: Val, level: int) -> Interval:
        space, item = self.space, tiles.item
        first_key, last_key = tiles.keys_of(first_tile, last_tile)
        firsts = dict.fromkeys(space.outer_keys(), 0) | item.at | {space.key: first_key}
        lasts = {space.query: item.first_query + item.live_queries - 1, space.key: last_key}
        lasts |= {dim: size - 1 for dim, size in space.outer_keys().items()}
        if space.group is not None:
            lasts[space.group] = item.at[space.group] + (space.pack - 1)
        query_cut = space.cut_of(space.query_count)
        query_tile = query_cut.tile_of(item.first_query)
        known = self.extremes.look_up(self.spans.sharing.digits(item.at), query_tile, first_tile, level)
        points = space.mask_blocks.uniform(space.query, query_cut, item.first_query)
        if level == TILE:
            points |= space.mask_blocks.uniform(space.key, tiles.cut, first_key)
        known |= {value: _point(number) for value, number in points.items()}
        evaluate = partial(self._evaluate, item, firsts, lasts, known)
        if not self.dependence.reads_boxes(known, points):
            return evaluate(_MOST_READS)

        def try_to_decide(attempt: Val, *answer: Val) -> list[Val]:
            """The rest of the region often decides without the reads, so the first attempt leaves them out."""
            is_open = any_row(compare("ne", *answer))
            return branch(is_open, lambda: for_each_row(evaluate(select(attempt < 1, 1, _MOST_READS))), answer)

        def for_each_row(answer: Interval) -> list[Val]:
            return [broadcast(end, first_tile.shape) for end in answer]

        return Interval(*loop(0, 2, for_each_row(anything(i1)), try_to_decide))

    def _evaluate(
        self,
        item: Item,
        firsts: Mapping[int | None, Int],
        lasts: Mapping[int | None, Int],
        given: Mapping[SSAValue, Interval],
        most_reads: Int,
    ) -> Interval:
        space, known = self.space, dict(given)

        def interval(value: SSAValue) -> Interval:
            return known.get(value) or _point(Val(value))

        for op in self.dependence.ops_short_of(known):
            operands = list(map(interval, op.operands))
            if isinstance(op, DimensionOp):
                dim = op.dim.value.data
                first = _index(firsts[dim] if isinstance(op, IndexOp) else item.extent(space, dim))
                results = [Interval(first, _index(lasts[dim]) if self.dependence.varies(op.result) else first)]
            elif all(operand.low is operand.high for operand in operands):
                results = list(map(_point, lifted(op, [operand.low for operand in operands])))
            elif name_of(op) == "tensor.extract":
                results = [_read_box(op, operands[1:], most_reads)]
            else:
                results = bound(op, operands)
            known.update(zip(op.results, results, strict=True))
        return interval(self.dependence.result)


def _read_box(op: Operation, indices: Sequence[Interval], most_reads: Int) -> Interval:
    """The hull of all the elements that a read can give, if they are few."""
    array = op.operands[0]
    lows, highs = (clamped_positions(array, ends) for ends in zip(*indices, strict=True))
    axes = [axis for axis, index in enumerate(indices) if index.low is not index.high]
    # In a row whose tile does not exist, the bounds may cross.
    sides = {axis: clamp(highs[axis] - lows[axis] + 1, 1, _MOST_READS + 1) for axis in axes}
    volume: Int = 1
    for side in sides.values():
        volume = minimum(side * volume, _MOST_READS + 1)
    is_small = value_of(volume) <= most_reads
    lengths = {axis: greatest(select(is_small, side, 0)) for axis, side in sides.items()}

    def widen(at: list[Val], axes: Sequence[int], *ends: Val) -> list[Val]:
        if not axes:
            element = read(array, at)
            return [hull([ends[0], element]).low, hull([ends[1], element]).high]
        axis, *inner = axes

        def step(number: Val, *ends: Val) -> list[Val]:
            """A row with a shorter box reads its last element again."""
            position = value_of(minimum(lows[axis] + number, highs[axis]))
            return widen([*at[:axis], position, *at[axis + 1 :]], inner, *ends)

        return loop(0, lengths[axis], ends, step)

    corner = broadcast(read(array, lows), common_shape([*lows, *highs]))
    return either(is_small, Interval(*widen(lows, axes, corner, corner)), anything(op.results[0].type))


def _index(position: Int) -> Val:
    return cast(value_of(position), INDEX)


def _point(value: Val) -> Interval:
    return Interval(value, value)
