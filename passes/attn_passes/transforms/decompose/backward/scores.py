"""Recomputes the weights of each tile that an item visits, and finds the gradient of its scores."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from xdsl.dialects.builtin import f32, i1
from xdsl.ir import Operation, Region, SSAValue

from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.base import name_of
from attn_passes.build.control import loop
from attn_passes.build.tiles import any_row, column_numbers, grid, matmul
from attn_passes.build.values import Int, Val, broadcast, cast, compare, constant, product_of
from attn_passes.transforms.decompose.backward.spaces import SHARE, GradientSpace
from attn_passes.transforms.decompose.backward.statistics import Field, Statistics
from attn_passes.transforms.decompose.scores import hidden, tags_of, with_unit
from attn_passes.transforms.decompose.softmax import Normaliser, normalised_weights, weights_after_addend
from attn_passes.transforms.decompose.vectorize import Vectorized, scaled_tile, vectorize
from attn_passes.transforms.differentiate.scalar import pull_back
from attn_passes.transforms.tiling.access import ItemAccess
from attn_passes.transforms.tiling.items import Item, unflatten
from attn_passes.transforms.tiling.keys import BandWalk, KeyTile, share_of
from attn_passes.transforms.tiling.lists import TileLists, lists_for, locator_for, walk_for
from attn_passes.transforms.tiling.regions import TileRegions

_OF_QUERIES, _OF_KEYS = ("query", "output_gradient"), ("key", "value")


class Sweeps:
    """Builds grids that visit every visible score. They share the statistics, and the lists of tiles."""

    def __init__(self, op: AttentionBackwardOp) -> None:
        self.op, self.statistics = op, Statistics(op)
        self.lists = cache(lambda by_keys: lists_for(GradientSpace(op, by_keys).of_lists()))

    def run(
        self, space: GradientSpace, outs: Sequence[SSAValue], body: Callable[..., None], in_place: bool = False
    ) -> Sequence[SSAValue]:
        """The results of a grid that runs `body(GradientItem, *destinations)`."""
        item_numbered = self.items_of(space, locator_for(space, self.lists(space.by_keys)))

        def run_item(number: Val, *destinations: SSAValue) -> None:
            body(item_numbered(number), *destinations)

        return grid(space.item_count, outs, space.back_end_tuning, run_item, in_place).results

    def items_of(self, space: GradientSpace, locate: Callable[[Val], Item]) -> Callable[[Val], "GradientItem"]:
        """To be called ahead of the grid, since the lists of tiles have grids of their own."""
        lists = self.lists(space.by_keys)
        return lambda number: GradientItem(space, self.statistics, lists, locate(number))


class GradientItem(ItemAccess):
    """Holds the two operands of its rows, and streams the other two."""

    space: GradientSpace

    def __init__(self, space: GradientSpace, statistics: Statistics, lists: TileLists | None, item: Item) -> None:
        super().__init__(space, item)
        self.statistics, self.lists = statistics, lists
        self.scale = cast(Val(space.operands["scale"].value), f32)
        self.whole = ItemAccess(space, replace(item, at=item.at | dict.fromkeys(space.head_sizes, 0)))
        """Addresses all of a head's columns."""
        self.held = [
            self.whole.row_access(operand).load(operand.value, [space.block_m, space.head_size_of(operand)]).named(name)
            for name in (_OF_KEYS if space.by_keys else _OF_QUERIES)
            for operand in [space.operands[name]]
        ]
        self.of_rows: dict[Field, Val] = {}
        if not space.by_keys:
            for field in (Field.SHIFT, Field.ORIGIN, Field.MINUS_DELTA):
                self.of_rows[field] = statistics.of_rows(field, self.row_access, space.block_m)

    def read_positions(self, tensors: Collection[SSAValue], first_key: Int) -> list[list[Val]]:
        """As `ScoreTile`'s, with no scores. So only the positions that do not follow from a score are right."""
        space, walk = self.space, BandWalk(self.space, self.item)
        tile = walk.tile_from(first_key, dict.fromkeys(space.outer_keys(), 0))
        score, shape = TileRegions(space, self.item, walk, tile).score(), [space.block_m, space.block_n]
        positions = _read_positions(score, Vectorized(score, [broadcast(constant(0, f32), shape)], shape), tensors)
        score.drop_all_references()
        return positions

    def fold(
        self, shapes: Sequence[Sequence[int]], body: Callable[..., Sequence[Val]], walk: BandWalk | None = None
    ) -> list[Val]:
        """`sums = body(ScoreTile, *sums)` for each tile that the item sees, from zeros of these shapes."""
        zeros, group = [broadcast(constant(0, f32), shape) for shape in shapes], self.space.outer_keys()
        if not self.space.lists_heads_apart:
            return self._fold_walk(walk or walk_for(self.space, self.item, self.lists), {}, zeros, body)

        def fold_head(number: Val, *sums: Val) -> list[Val]:
            head = unflatten(number, group)
            own_walk = walk_for(self.space.of_lists(), replace(self.item, at=self.item.at | head), self.lists)
            return self._fold_walk(own_walk, head, sums, body)

        return loop(0, product_of(group.values()), zeros, fold_head)

    def _fold_walk(
        self, walk: BandWalk, head: dict[int, Int], sums: Sequence[Val], body: Callable[..., Sequence[Val]]
    ) -> list[Val]:
        # Walks that end together then read each tile at about the same time, and find it in the cache.
        end_together = walk.band.left is not None and walk.band.right is None and self.lists is None
        from_the_end = end_together and bool(self.space.tuning.cache_kib)

        def step(number: Val, *sums: Val) -> Sequence[Val]:
            keys = walk.tile(walk.count - 1 - number if from_the_end else number)
            tile = ScoreTile(self, walk, replace(keys, at=keys.at | head))
            sums_after = body(tile, *sums)
            tile.close()
            return sums_after

        steps = share_of(walk.count, self.at[SHARE], self.space.sizes[SHARE]) if SHARE in self.at else (0, walk.count)
        return loop(*steps, sums, step)


class ScoreTile:
    """Its tiles are transposed if the item's rows are keys. Hidden scores are zeroed last, so no NaN there survives."""

    def __init__(self, item: GradientItem, walk: BandWalk, tile: KeyTile) -> None:
        self.item, self.tile, space = item, tile, item.space
        regions = TileRegions(space, item.item, walk, tile)
        self.score, self.visible, self.weight = regions.score(), regions.visible() or Region(), regions.weight()
        self.partial, self.shape = regions.partial(), [space.block_m, space.block_n]
        self._shown: dict[SSAValue, Val] = {}
        self.added = item.statistics.added if space.by_keys else []
        # Read before the matmuls, which then hide their latency.
        shift, self.minus_delta = (
            None if field in self.added else self._statistic(field) for field in (Field.SHIFT, Field.MINUS_DELTA)
        )
        far = self._may_be_far()
        query_or_key, gradient_or_value = _OF_QUERIES if space.by_keys else _OF_KEYS
        products = self._product(item.held[0], query_or_key, Field.SHIFT).named("qk")
        self.weight_gradient = self._product(item.held[1], gradient_or_value, Field.MINUS_DELTA).named("dp")
        self.values = Vectorized(self.score, [scaled_tile(products, item.scale)], self.shape)
        scores, origin = with_unit(self.values.result), partial(self._statistic, Field.ORIGIN)
        if shift is None:
            weights = weights_after_addend(scores, far, lambda: Normaliser(origin(), self._statistic(Field.SHIFT)))
        else:
            weights = normalised_weights(scores, shift, far, origin)
        self.weights = weights.named("weights")

    def _product(self, held: Val, name: str, field: Field) -> Val:
        streamed = self.streamed(name, self.item.whole, held.shape[1])
        plus = self.item.statistics.addend(field, self._position(), self.shape) if field in self.added else None
        return matmul(held, streamed, plus, True, tags_of(self.item.space.op, "qk_attrs"))

    def streamed(self, name: str, access: ItemAccess, columns: int) -> Val:
        operand = self.item.space.operands[name]
        return access.key_access(operand, self.tile).load(operand.value, [self.shape[1], columns]).named(name)

    def factors(self, names: Sequence[str]) -> list[Val]:
        """For each operand's gradient: what multiplied V in the forward pass, or else the gradient of the products."""
        tiles = [self._weighted(self.weights) if name == "value" else self._product_gradient for name in names]
        return [
            tile.named("p" if name == "value" else "ds") for name, tile in zip(names, self.shown(*tiles), strict=True)
        ]

    @cached_property
    def final_score_gradient(self) -> Val:
        """That of what the score code gives."""
        gradient = self._weighted(self.weight_gradient)
        return self.weights * (gradient if self.minus_delta is None else gradient + self.minus_delta)

    @cached_property
    def _product_gradient(self) -> Val:
        return self._pulled_back([self.score.block.args[0]], ())[0]

    def read_gradients(self, tensors: Collection[SSAValue]) -> list[Val]:
        """Of what each read from one of the tensors gives."""
        return self.shown(*self._pulled_back([op.results[0] for op in reads_in(self.score, tensors)], tensors))

    def read_positions(self, tensors: Collection[SSAValue]) -> list[list[Val]]:
        return _read_positions(self.score, self.values, tensors)

    def close(self) -> None:
        for region in (self.score, self.visible, self.weight or Region()):
            region.drop_all_references()

    def _pulled_back(self, values: Sequence[SSAValue], tensors: Collection[SSAValue]) -> list[Val]:
        found = pull_back(self.score.block, self.values, self.final_score_gradient, tensors)
        return [found.get(value, broadcast(constant(0, f32), self.shape)) for value in values]

    def _weighted(self, tile: Val) -> Val:
        """The weight region is linear, so it is its own derivative."""
        return vectorize(self.weight, [tile], self.shape) if self.weight else tile

    def shown(self, *tiles: Val) -> list[Val]:
        """With zeros for the hidden scores. Each tile is masked only once."""
        if new := [tile for tile in dict.fromkeys(tile.ssa for tile in tiles) if tile not in self._shown]:
            self._shown |= zip(new, hidden(list(map(Val, new)), 0.0, self.visible, self.partial), strict=True)
        return [self._shown[tile.ssa] for tile in tiles]

    def _may_be_far(self) -> Val:
        if self.item.space.by_keys and self.tile.gather:
            return constant(1, i1)
        if self.item.space.by_keys:
            return self.item.statistics.may_be_far(self._position())
        return any_row(compare("ne", self._statistic(Field.ORIGIN), 0.0)).named("far")

    def _statistic(self, field: Field) -> Val:
        item = self.item
        return item.statistics.of_columns(field, self._position()) if item.space.by_keys else item.of_rows[field]

    def _position(self) -> dict[int, Val | int]:
        item = self.item
        query = self.tile.position(column_numbers(self.shape[1])) if self.tile.gather else self.tile.first_key
        return item.at | self.tile.at | {item.statistics.query: query + item.item.keys.start}


def reads_in(score: Region, tensors: Collection[SSAValue]) -> list[Operation]:
    return [op for op in score.block.ops if name_of(op) == "tensor.extract" and op.operands[0] in tensors]


def _read_positions(score: Region, values: Vectorized, tensors: Collection[SSAValue]) -> list[list[Val]]:
    return [[values[position] for position in op.operands[1:]] for op in reads_in(score, tensors)]
