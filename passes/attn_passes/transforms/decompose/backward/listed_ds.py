"""dQ from a kept dS, where the walks follow lists of tiles.

If the workspace has a slot for each tile, dQ is one matmul that streams dS back. If not, it takes its three. Each way
has a grid, and the other's items then do nothing.
"""

from collections.abc import Callable
from dataclasses import replace

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import KEY_CONFIG, Tuning
from attn_passes.build.control import loop
from attn_passes.build.tiles import Access, grid, matmul
from attn_passes.build.values import Val, broadcast, constant, select
from attn_passes.transforms.decompose.backward.products import Products, destination_of, store_gradient
from attn_passes.transforms.decompose.backward.scores import GradientItem, ScoreTile, Sweeps
from attn_passes.transforms.decompose.backward.slots import Slots, Way
from attn_passes.transforms.decompose.backward.spaces import GradientSpace, holds_dk_and_dv
from attn_passes.transforms.decompose.backward.strips import PANEL_QUERIES
from attn_passes.transforms.decompose.scores import tags_of
from attn_passes.transforms.tiling.access import ItemAccess
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.keys import BandWalk
from attn_passes.transforms.tiling.lists import locator_for, walk_for
from attn_passes.transforms.tiling.space import DEFAULTS, Axes


def keeps_listed_ds(op: AttentionBackwardOp) -> bool:
    return bool(Tuning.of(op, KEY_CONFIG).ds_kib) and suits_slots(op, Tuning.of(op), Tuning.of(op, KEY_CONFIG))


def suits_slots(op: AttentionBackwardOp, by_queries: Tuning, by_keys: Tuning) -> bool:
    """Each tile of the grid over keys must be whole panels of one tile of dQ's."""
    axes, band = Axes(op), op.get_band()
    queries, keys = by_queries.over(DEFAULTS).chosen(), by_keys.over(DEFAULTS).chosen()
    has_lengths = not axes.operands.keys().isdisjoint(("query_lengths", "key_lengths"))
    has_plain_band = band.left is None and (band.right is None or not has_lengths)
    sides = {(dim, size) for dim in (axes.query, axes.key) for size in (queries["block_m"], keys["block_n"])}
    is_regular = all(axes.mask_blocks.cut(dim, size).is_regular for dim, size in sides)
    is_square = queries["block_m"] == queries["block_n"] == keys["block_m"] and queries["pack"] == 1
    has_panels = keys["block_n"] == PANEL_QUERIES and queries["block_m"] % PANEL_QUERIES == 0
    is_whole = holds_dk_and_dv(op) and (by_queries.max_splits or 1) == (by_keys.max_splits or 1) == 1
    is_listed = bool(op.visible.blocks) and op.allows_keeping_ds() and "mask" not in op.wanted()
    return is_listed and has_plain_band and is_regular and is_square and has_panels and is_whole


def with_listed_ds(sweeps: Sweeps) -> dict[str, SSAValue]:
    by_keys, by_queries = GradientSpace(sweeps.op, by_keys=True), GradientSpace(sweeps.op, by_keys=False)
    slots = Slots(by_queries, by_keys, sweeps.lists(False))
    locate = locator_for(by_queries, slots.lists)
    d_value, d_key, workspace = _sweep(sweeps, slots)
    return {"value": d_value, "key": d_key, "query": _query_gradient(sweeps, slots, locate, workspace)}


def _sweep(sweeps: Sweeps, slots: Slots) -> list[SSAValue]:
    products = Products(slots.writer, ["value", "key"])
    outs = [destination_of(slots.writer, operand) for operand in products.operands]

    def body(item: GradientItem, *destinations: SSAValue) -> None:
        *gradients, workspace = destinations
        is_streamed = slots.is_taken(Way.STREAMED)

        def add_tile(tile: ScoreTile, *sums: Val) -> list[Val]:
            sums_after = products.add_tile(tile, *sums)
            [score_gradient] = tile.factors(["key"])
            slots.by_keys(item.item, tile.tile, is_streamed).store(score_gradient, workspace, unordered=True)
            return sums_after

        products.store(item, item.fold(products.shapes(), add_tile), outs, gradients)

    return list(sweeps.run(slots.writer, [*(out.value for out in outs), slots.workspace], body, in_place=True))


def _query_gradient(sweeps: Sweeps, slots: Slots, locate: Callable[[Val], Item], workspace: SSAValue) -> SSAValue:
    space, key = slots.space, slots.space.operands["key"]
    products, out = Products(space, ["query"]), destination_of(space, space.operands["query"])

    def item_and_walk(number: Val, way: Way) -> tuple[Item, BandWalk]:
        is_active, item = slots.has_items(way), locate(number)
        walk = walk_for(space, item, slots.lists)
        walk.tiles = select(is_active, walk.tiles, 0)
        live, stored = (select(is_active, count, 0) for count in (item.live_queries, item.stored_queries))
        return replace(item, live_queries=live, stored_queries=stored), walk

    def recompute(number: Val, d_query: SSAValue) -> None:
        located, walk = item_and_walk(number, Way.RECOMPUTED)
        item = GradientItem(space, sweeps.statistics, slots.lists, located)
        products.store(item, item.fold(products.shapes(), products.add_tile, walk), [out], [d_query])

    def stream(number: Val, d_query: SSAValue) -> None:
        item, walk = item_and_walk(number, Way.STREAMED)
        access, first, [shape] = ItemAccess(space, item), slots.first_of(item), products.shapes()

        def add_tile(step: Val, total: Val) -> list[Val]:
            tile = walk.tile(step)
            keys = access.key_access(key, tile).load(key.value, [space.block_n, shape[1]]).named("key")
            kept = Access([first + step, 0, 0], [1], columns=[2], live=tile.live).load(workspace, slots.shape)
            return [matmul(kept.named("ds"), keys, total, False, tags_of(space.op, "pv_attrs"), transpose_lhs=True)]

        [total] = loop(0, walk.count, [broadcast(constant(0, f32), shape)], add_tile)
        store_gradient(access, "query", total, out, d_query)

    d_query = out.value
    for body in (recompute, stream):
        [d_query] = grid(space.item_count, [d_query], space.back_end_tuning, body, in_place=True).results
    return d_query
