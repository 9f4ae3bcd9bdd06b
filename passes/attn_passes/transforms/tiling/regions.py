"""Rewrites an attention's regions for one tile, so that they still see absolute indices."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import and_

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Region, SSAValue

from attn_dialect.attn.regions import DimensionOp, IndexOp
from attn_passes.build.control import attn_region
from attn_passes.build.insertion import insert
from attn_passes.build.tensors import extract
from attn_passes.build.values import INDEX, Int, Val, cast, value_of
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.keys import BandWalk, KeyTile
from attn_passes.transforms.tiling.space import Space

ROW, DEPTH, KEY, COLUMN = range(4)
"""The iteration dimensions of an attention on tiles."""


def inline(
    region: Region,
    arguments: Sequence[Val],
    dimension: Callable[[DimensionOp], Int],
    known: Mapping[SSAValue, Val] | None = None,
) -> Val:
    """Copies a region's code to the insertion point, with `dimension` answering attn.index and attn.extent.

    `known` replaces some of the region's values.
    """
    values: dict[SSAValue, SSAValue] = {old: new.ssa for old, new in zip(region.block.args, arguments, strict=True)}
    *ops, end = region.block.ops
    for op in ops:
        if isinstance(op, DimensionOp):
            values[op.result] = cast(value_of(dimension(op)), INDEX).ssa
        elif known and op.results[0] in known:
            values[op.results[0]] = known[op.results[0]].ssa
        else:
            insert(op.clone(values)).location = op.location
    return Val(values.get(end.operands[0], end.operands[0]))


class TileRegions:
    """Builds the three regions. The mask operand, the band and the live length all become code in them."""

    def __init__(self, space: Space, item: Item, walk: BandWalk, tile: KeyTile) -> None:
        self.space, self.item, self.walk, self.tile = space, item, walk, tile
        self.mask = space.operands.get("mask")
        self.boolean_mask = space.boolean_mask is not None

    def score(self) -> Region:
        def body(score: Val) -> list[Val]:
            score = self._inline(self.space.op.regions[0], score)
            return [score if self.mask is None or self.boolean_mask else score + cast(self._mask_element(), f32)]

        return attn_region([f32], body)

    def visible(self) -> Region | None:
        region = self.space.op.regions[1]
        if self.tile.partial is None and not region.blocks and not self.boolean_mask:
            return None

        def body() -> list[Val]:
            place = self.tile, _local(ROW) // self.space.pack, _local(KEY)
            in_bits = self.walk.mask_shows(*place)
            tests = [
                self.walk.shows(*place) if in_bits is None else in_bits,
                self._inline(region) if region.blocks else None,
                self._mask_element() if self.boolean_mask and in_bits is None else None,
            ]
            return [reduce(and_, [test for test in tests if test is not None])]

        return attn_region([], body)

    def partial(self) -> SSAValue | None:
        """The flag that spares whole tiles the `visible` region."""
        always = (self.boolean_mask or self.space.op.regions[1].blocks) and not self.walk.knows_whole_tiles
        return None if always or self.tile.partial is None else self.tile.partial.ssa

    def weight(self) -> Region | None:
        region = self.space.op.regions[2]
        return attn_region([f32], lambda weight: [self._inline(region, weight)]) if region.blocks else None

    def _inline(self, region: Region, *arguments: Val) -> Val:
        def dimension(op: DimensionOp) -> Int:
            dim = op.dim.value.data
            return self._index(dim) if isinstance(op, IndexOp) else self.item.extent(self.space, dim)

        return inline(region, arguments, dimension, self.item.preloaded | self.walk.uniform(self.tile))

    def _index(self, dim: int) -> Int:
        space, first = self.space, (self.item.at | self.tile.at)[dim]
        if dim == space.query:
            return _local(ROW) // space.pack + first
        if dim == space.group:
            return _local(ROW) % space.pack + first
        return self.tile.position(_local(KEY)) if dim == space.key else first

    def _mask_element(self) -> Val:
        assert self.mask is not None
        starts = {self.space.query: self.item.queries.start, self.space.key: self.item.keys.start}
        return extract(self.mask.value, [self._index(dim) + starts.get(dim, 0) for dim in self.mask.dims])


def _local(dim: int) -> Val:
    return cast(Val(insert(IndexOp.along(dim)).result), i32)
