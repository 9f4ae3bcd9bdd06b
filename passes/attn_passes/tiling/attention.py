"""Tiles one attn.online_attention, together with the attn.finalize that consumes it."""

from collections.abc import Sequence
from dataclasses import replace as updated

from xdsl.dialects.builtin import DictionaryAttr, f32
from xdsl.ir import SSAValue

from attn_dialect.attention import OnlineAttentionOp
from attn_dialect.config import CONFIG, TUNING_KEYS, Tuning, entries_of
from attn_dialect.indexed import Indexed, indexing_maps
from attn_dialect.state import STATE
from attn_passes.build.control import loop
from attn_passes.build.insertion import before, insert, replace
from attn_passes.build.tensors import assert_sizes_agree, size_of
from attn_passes.build.tiles import Access, clamped_i32, grid, read, row_numbers
from attn_passes.build.values import Int, Val, cast, maximum
from attn_passes.tiling.items import Item, heads_per_section, locate
from attn_passes.tiling.keys import BandWalk, KeyTile, share_of
from attn_passes.tiling.lists import TileLists, lists_for, walk_for
from attn_passes.tiling.regions import COLUMN, DEPTH, KEY, ROW, TileRegions
from attn_passes.tiling.space import Space
from attn_passes.tiling.state import destination_for, finalize_tiles, initial_tile, only_finalize, renumbered

_TILE_MAPS = [(ROW, DEPTH), (KEY, DEPTH), (KEY, COLUMN), ()]
_STATE_MAPS = [(ROW, COLUMN), (ROW,), (ROW,)]


def tile_attention(op: OnlineAttentionOp) -> None:
    finalize = only_finalize(op)
    with before(finalize or op):
        assert_sizes_agree(op)
        space = Space(op)
        section_heads, lists = heads_per_section(space), lists_for(space)
        results = renumbered(finalize, space.operands["accumulator"].dims) if finalize else space.operands
        names = [name for name in (("output", "lse") if finalize else STATE) if name in results]
        outs = [destination_for(results[name], space.sizes) for name in names]

        def body(number: Val, *destinations: SSAValue) -> None:
            tiler = _ItemTiler(space, locate(space, section_heads, number), exact_max=finalize is None)
            # Read before the key loop, which then hides their latency.
            extras = {name: tiler.row_values(results[name]) for name in ("sinks", "output_scale") if name in results}
            tiles = tiler.fold_keys(lists)
            if finalize:
                tiles = finalize_tiles(tiles, extras, with_lse="lse" in names)
            for name, tile, destination in zip(names, tiles, destinations, strict=True):
                tiler.row_access(results[name]).store(tile, destination)

        for_back_end = Tuning(warps=space.tuning.warps, stages=space.tuning.stages, cluster=space.tuning.cluster)
        tiled = grid(space.item_count, outs, for_back_end, body)
    replace(finalize or op, tiled.results)
    if finalize:
        replace(op, op.outs)


class _ItemTiler:
    """Builds the work of one item of the grid."""

    def __init__(self, space: Space, item: Item, exact_max: bool) -> None:
        self.space, self.item, self.exact_max = space, item, exact_max
        self.at = item.at | dict.fromkeys(space.roles.k1, 0)
        if space.query is not None:
            self.at[space.query] += item.queries.start

    def row_access(self, operand: Indexed) -> Access:
        """The item's rows in Q or in a result."""
        space = self.space
        row_dims = [dim for dim in (space.query, space.group if space.pack > 1 else None) if dim is not None]
        rows = [operand.dims.index(dim) for dim in row_dims]
        at = [self.at[dim] for dim in operand.dims]
        return Access(at, rows, space.pack, self._columns(operand), self.item.live_queries * space.pack)

    def row_values(self, operand: Indexed) -> Val:
        """An operand that may be broadcast along some of the rows' dimensions."""
        space, row = self.space, row_numbers(self.space.block_m)
        within = {space.query: row // space.pack, space.group: row % space.pack}
        return read(operand.value, [self.at[dim] + within.get(dim, 0) for dim in operand.dims])

    def _columns(self, operand: Indexed) -> list[int]:
        return [operand.dims.index(dim) for dim in (*self.space.roles.k1, self.space.column) if dim in operand.dims]

    def _key_access(self, operand: Indexed, tile: KeyTile) -> Access:
        space, at = self.space, self.at | tile.at
        access = Access([], columns=self._columns(operand), live=tile.live)
        if table := space.operands.get("page_table"):
            sequence, key = table.dims
            position, page_size = row_numbers(space.block_n) + tile.first_key, maximum(space.page_size(), 1)
            page = read(table.value, [at[sequence], position // page_size])
            pages = size_of(operand.value, operand.dims.index(sequence))
            at |= {sequence: clamped_i32(page, pages - 1), key: position % page_size}
        elif space.key is not None:
            at[space.key] += self.item.keys.start
            access = updated(access, rows=[operand.dims.index(space.key)])
        return updated(access, at=[at[dim] for dim in operand.dims])

    def fold_keys(self, lists: TileLists | None) -> list[Val]:
        """The state after the item's keys."""
        space, operands = self.space, self.space.operands
        query = self.row_access(operands["query"]).load(operands["query"].value, [space.block_m, space.depth])
        shapes = [[space.block_m, space.block_v], [space.block_m], [space.block_m]]
        state = [
            initial_tile(operands[name].value, self.row_access(operands[name]), shape)
            for name, shape in zip(STATE, shapes, strict=True)
        ]
        walk = walk_for(space, self.item, lists)
        steps: tuple[Int, Int] = 0, walk.count
        if (split := space.op.attributes.get("split_dim")) is not None:
            steps = share_of(walk.count, self.at[split.value.data], space.sizes[split.value.data])  # type: ignore[attr-defined]
        # Score code tends to favour near keys. Meeting those first, a lazy maximum seldom has to move.
        backwards = (
            space.tuning.rescale_slack
            and space.op.get_band().right is not None
            and len(space.op.regions[0].block.ops) > 1
        )

        def fold(step: Val, *state: Val) -> list[Val]:
            tile = walk.tile(steps[0] + steps[1] - 1 - step if backwards else step)
            return self._fold_tile(query.named("q"), walk, tile, state)

        return loop(*steps, state, fold)

    def _fold_tile(self, query: Val, walk: BandWalk, tile: KeyTile, state: Sequence[Val]) -> list[Val]:
        space, operands = self.space, self.space.operands
        key, value = (
            self._key_access(operands[name], tile).load(operands[name].value, [space.block_n, width]).named(name[0])
            for name, width in (("key", space.depth), ("value", space.block_v))
        )
        regions = TileRegions(space, self.item, walk, tile)
        partial = regions.partial()
        maps = indexing_maps(4, [*_TILE_MAPS, *([] if partial is None else [()]), *_STATE_MAPS])
        online = OnlineAttentionOp.of(
            [part.type for part in state],
            {"indexing_maps": maps, CONFIG: self._config()},
            ins=[query.ssa, key.ssa, value.ssa, cast(Val(operands["scale"].value), f32).ssa],
            partial=partial,
            outs=[part.named(name).ssa for part, name in zip(state, ("acc", "max", "sum"), strict=True)],
            score=regions.score(),
            visible=regions.visible(),
            weight=regions.weight(),
        )
        return list(map(Val, insert(online).results))

    def _config(self) -> DictionaryAttr | None:
        """What decomposition reads. A maximum that a user sees must be the true one."""
        kept = () if self.exact_max else ("rescale_slack",)
        entries = {
            key: value for key, value in entries_of(self.space.op).items() if key not in TUNING_KEYS or key in kept
        }
        return DictionaryAttr(entries) if entries else None
