"""dQ from the dS that the grid over keys keeps: five matmuls, where two sweeps take seven.

That grid stores each tile of dS in 16 bits, and dQ is then one matmul over the same tiles. So is dK, if an item has no
room for it beside dV. A loop on the host takes the heads in chunks, so that dS needs only a workspace of a fixed size.
A learned mask's gradient is the sum of the same tiles, and then there is only one chunk.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import KEY_CONFIG, Tuning
from attn_passes.build.control import branch, loop
from attn_passes.build.tiles import grid, matmul
from attn_passes.build.values import Int, Val, broadcast, ceil_div, clamp, constant, maximum, minimum, select, value_of
from attn_passes.transforms.decompose.backward.learned.masks import is_sum_of_kept_ds, mask_gradient_from
from attn_passes.transforms.decompose.backward.products import MULTIPLIES, Products, destination_of, store_gradient
from attn_passes.transforms.decompose.backward.scores import GradientItem, ScoreTile, Sweeps
from attn_passes.transforms.decompose.backward.shares import add_shares
from attn_passes.transforms.decompose.backward.spaces import SHARE, GradientSpace, holds_dk_and_dv
from attn_passes.transforms.decompose.backward.strips import PANEL_QUERIES, Strips, StripSpace, suits_strips
from attn_passes.transforms.decompose.scores import tags_of
from attn_passes.transforms.tiling.access import ItemAccess
from attn_passes.transforms.tiling.items import Item, flatten, head_and_tile, heads_per_section, item_at
from attn_passes.transforms.tiling.keys import BandWalk

Tensors = dict[str, SSAValue]
"""The gradients by their operands' names, and the workspace as "ds"."""


def may_keep_ds(op: AttentionBackwardOp) -> bool:
    return op.allows_keeping_ds() and not op.visible.blocks and ("mask" not in op.wanted() or is_sum_of_kept_ds(op))


def keeps_ds(op: AttentionBackwardOp) -> bool:
    by_keys = Tuning.of(op, KEY_CONFIG)
    # Under a learned mask, a stored schedule may have `ds_kib` beside tiles that are meant for sweeps.
    has_tiles = "mask" not in op.wanted() or suits_strips(Tuning.of(op), by_keys)
    return bool(by_keys.ds_kib) and may_keep_ds(op) and has_tiles


def with_kept_ds(sweeps: Sweeps) -> Tensors:
    """The mask's gradient is among them, if it is wanted."""
    chunks = _Chunks(sweeps)
    found = chunks.gradients()
    if "mask" in sweeps.op.wanted():
        found["mask"] = mask_gradient_from(sweeps, chunks.strips, found["ds"])
    return found


class _Chunk(NamedTuple):
    """Of the heads of Q."""

    first: Int
    heads: Int


class _Chunks:
    def __init__(self, sweeps: Sweeps) -> None:
        op, tuning = sweeps.op, Tuning.of(sweeps.op, KEY_CONFIG)
        self.sweeps, self.by_keys = sweeps, GradientSpace(op, by_keys=True)
        self.swept = ["value", "key"] if holds_dk_and_dv(op) else ["value" if "value" in op.wanted() else "key"]
        """The gradients that the sweep over the scores adds up itself."""
        self.streamed: dict[str, GradientSpace] = {"query": StripSpace(op, by_keys=False)}
        if "key" not in self.swept:
            self.streamed["key"] = GradientSpace(op, True, tuning=replace(tuning, block_n=PANEL_QUERIES))
        self.spaces = dict.fromkeys(self.swept, self.by_keys) | self.streamed
        self.group = self.by_keys.outer_keys()
        self.is_split = (tuning.max_splits or 1) > 1
        for space in {space for space in self.spaces.values() if space.by_keys and self.is_split}:
            space.split_group()
        self.outs = {name: destination_of(space, space.operands[name]) for name, space in self.spaces.items()}
        self.strips = Strips(self.streamed["query"], self.by_keys)

    def gradients(self) -> Tensors:
        heads, group = self.by_keys.heads, self.strips.group
        groups = self._groups_in_chunk()
        count, size = ceil_div(heads, groups), groups * group
        initial = {name: out.value for name, out in self.outs.items()} | {"ds": self.strips.workspace(size)}

        def take_chunk(number: Val, *carried: Val) -> list[Val]:
            chunk = _Chunk(number * size, minimum(heads * group - number * size, size))
            tensors = {name: tensor.ssa for name, tensor in zip(initial, carried, strict=True)}
            tensors |= self._sweep(chunk, tensors)
            for name in reversed(self.streamed):
                tensors |= self._stream(name, chunk, tensors)
            return list(map(Val, tensors.values()))

        results = loop(0, count, list(map(Val, initial.values())), take_chunk)
        found = {name: result.ssa for name, result in zip(initial, results, strict=True)}
        if self.is_split:
            names = [name for name in self.outs if name != "query"]
            operands, shares = [self.by_keys.operands[name] for name in names], [found[name] for name in names]
            found.update(zip(names, add_shares(self.by_keys, operands, shares), strict=True))
        return found

    def _groups_in_chunk(self) -> Int:
        """Items of one length should fill whole waves. Those of many lengths need every chunk to be large."""
        space = self.by_keys
        heads, most = maximum(space.heads, 1), maximum(self.strips.groups_in(space.tuning.ds_kib or 0), 1)
        if "mask" in self.sweeps.op.wanted():  # Its gradient adds up the dS of all sequences.
            return heads
        even = ceil_div(heads, ceil_div(heads, most))
        if (space.band.left is None) != (space.band.right is None):
            return even
        tiles, workers = maximum(space.query_tiles, 1), space.tuning.workers or 1

        def waves(size: Int) -> Val:
            whole_chunks = heads // size * ceil_div(size * tiles, workers)
            return value_of(whole_chunks + ceil_div((heads - heads // size * size) * tiles, workers))

        in_whole_waves = clamp(maximum(minimum(most, heads) * tiles // workers, 1) * workers // tiles, 1, most)
        return select(waves(even) <= waves(in_whole_waves), even, in_whole_waves)

    def _sweep(self, chunk: _Chunk, tensors: Tensors) -> Tensors:
        space, products = self.by_keys, Products(self.by_keys, self.swept)

        def body(head: Val, located: Item, *destinations: SSAValue) -> None:
            item, walk = GradientItem(space, self.sweeps.statistics, None, located), self.strips.walk(space, located)
            *gradients, workspace = destinations

            def add_tile(tile: ScoreTile, *sums: Val) -> list[Val]:
                sums_after = products.add_tile(tile, *sums)
                [score_gradient] = tile.factors(["key"])
                self.strips.by_keys(head, located, tile.tile.at).store(score_gradient, workspace, unordered=True)
                return sums_after

            sums = item.fold(products.shapes(), add_tile, walk)
            products.store(self._at_share(item), sums, [self.outs[name] for name in self.swept], gradients)
            if space.band.left is not None or space.band.right is not None or "key" in self.streamed:
                self.strips.clear_margins(head, located, walk, workspace)

        return self._grid(space, chunk, {name: tensors[name] for name in (*self.swept, "ds")}, body)

    def _stream(self, name: str, chunk: _Chunk, tensors: Tensors) -> Tensors:
        """dQ or dK."""
        space, tags = self.streamed[name], tags_of(self.sweeps.op, "pv_attrs")
        other = space.operands[MULTIPLIES[name]]
        columns = space.head_size_of(other)

        def body(head: Val, item: Item, destination: SSAValue) -> None:
            if space.by_keys:
                walk: BandWalk = self.strips.walk(space, item)
            else:
                item = self._in_strip(item, destination)
                walk = BandWalk(space, item)
            access = ItemAccess(space, item)

            def add_tile(step: Val, total: Val) -> list[Val]:
                tile = walk.tile(step)
                rhs = access.key_access(other, tile).load(other.value, [space.block_n, columns]).named(MULTIPLIES[name])
                if space.by_keys:
                    lhs = self.strips.by_keys(head, item, tile.at).load(tensors["ds"], [space.block_m, space.block_n])
                else:
                    lhs = self.strips.by_queries(head, item, tile).load(tensors["ds"], [space.block_n, space.block_m])
                return [matmul(lhs.named("ds"), rhs, total, False, tags, transpose_lhs=not space.by_keys)]

            [total] = loop(0, walk.count, [broadcast(constant(0, f32), [space.block_m, columns])], add_tile)
            store_gradient(self._at_share(access), name, total, self.outs[name], destination, unordered=True)

        return self._grid(space, chunk, {name: tensors[name]}, body)

    def _in_strip(self, item: Item, d_query: SSAValue) -> Item:
        """The queries before the first strip see no key, and get zeros here."""
        space = self.streamed["query"]
        if not self.strips.has_origin:
            return item
        assert space.query is not None
        item, earlier = self.strips.from_origin(item, space.query)

        def clear() -> list[Val]:
            zeros = broadcast(constant(0, f32), [space.block_m, space.head_size_of(self.outs["query"])])
            ItemAccess(space, earlier).result_access(self.outs["query"]).store(zeros, d_query)
            return []

        branch(value_of(earlier.stored_queries) > 0, clear)
        return item

    def _at_share(self, access: ItemAccess) -> ItemAccess:
        """If the group is split, an item's head in it says which share of dK and dV it gives."""
        if self.is_split and access.space.by_keys:
            access.at[SHARE] = flatten(access.at, self.group)
        return access

    def _grid(self, space: GradientSpace, chunk: _Chunk, tensors: Tensors, body: Callable[..., None]) -> Tensors:
        """Runs `body(head, Item, *destinations)` for the chunk's items. `head` is the item's first in the workspace."""
        group, part = self.strips.group if space.by_keys else 1, copy(space)
        first, part.heads = chunk.first // group, chunk.heads // group
        section_heads = heads_per_section(part)

        def run_item(number: Val, *destinations: SSAValue) -> None:
            head, slot = head_and_tile(part, section_heads, number, maximum(space.query_tiles, 1))
            body(head * group, item_at(space, head + first, slot), *destinations)

        op = grid(
            part.heads * space.query_tiles, list(tensors.values()), space.back_end_tuning, run_item, in_place=True
        )
        return dict(zip(tensors, op.results, strict=True))
