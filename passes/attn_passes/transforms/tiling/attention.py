"""Tiles one attn.online_attention, together with the attn.finalize that consumes it."""

from collections.abc import Sequence

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, f32, i64
from xdsl.ir import SSAValue

from attn_dialect.attn.attention import RESULTS, SAVED, OnlineAttentionOp
from attn_dialect.attn.config import CONFIG, TIGHT_SLACK, TUNING_KEYS, entries_of
from attn_dialect.attn.indexed import indexing_maps
from attn_dialect.attn.state import STATE
from attn_passes.build.control import branch, loop
from attn_passes.build.insertion import before, insert, replace
from attn_passes.build.tensors import assert_sizes_agree
from attn_passes.build.tiles import grid
from attn_passes.build.values import Int, Val, cast, constant_of, select, value_of
from attn_passes.transforms.convert_to_online import EMPTY_STATE
from attn_passes.transforms.tiling.access import ItemAccess
from attn_passes.transforms.tiling.items import Item
from attn_passes.transforms.tiling.keys import BandWalk, KeyTile, share_of
from attn_passes.transforms.tiling.last_wave import cut_last_wave
from attn_passes.transforms.tiling.lists import TileLists, lists_for, locator_for, walk_for
from attn_passes.transforms.tiling.merges import tile_state
from attn_passes.transforms.tiling.pools import pools_for
from attn_passes.transforms.tiling.regions import COLUMN, DEPTH, KEY, ROW, TileRegions
from attn_passes.transforms.tiling.segments import fold_segments
from attn_passes.transforms.tiling.space import Space
from attn_passes.transforms.tiling.split_states import SplitStates
from attn_passes.transforms.tiling.state import (
    FINALIZE_EXTRAS,
    destination_for,
    eventual_finalize,
    finalize_tiles,
    initial_tile,
    only_finalize,
    renumbered,
)
from attn_passes.transforms.tiling.work_list import Share, WorkList

_TILE_MAPS = [(ROW, DEPTH), (KEY, DEPTH), (KEY, COLUMN), ()]
_STATE_MAPS = [(ROW, COLUMN), (ROW,), (ROW,)]


def tile_attention(op: OnlineAttentionOp) -> None:
    finalize = only_finalize(op)
    with before(finalize or op):
        assert_sizes_agree(op)
        space = Space(op)
        lists = lists_for(space)
        locate = locator_for(space, lists)
        work = WorkList(space) if space.is_mixed_batch else None
        count, locate = (work.work_tiles, locate) if work else cut_last_wave(space, locate)
        pools = None if lists else pools_for(space)
        count = pools.work_tiles if pools else count
        states = SplitStates(work) if work and work.max_shares > 1 else None
        results = renumbered(finalize, space.operands["accumulator"].dims) if finalize else space.operands
        names = [name for name in (RESULTS if finalize else STATE) if name in results]
        # The max and the sum for a backward pass come with an LSE, which mostly nothing reads.
        skips_lse = finalize and SAVED[0] in names and finalize.results[1].first_use is None
        stored = [name for name in names if not (skips_lse and name == "lse")]
        outs = [destination_for(results[name], space.sizes) for name in stored]
        most_slack = _most_slack(op)

        def body(number: Val, *destinations: SSAValue) -> None:
            item, share = dealer.locate(number) if (dealer := work or pools) else (locate(number), None)
            tiler = _ItemTiler(space, item, share if states or pools else None, most_slack)
            # Read before the key loop, which then hides their latency.
            extras = {name: tiler.row_values(results[name]) for name in FINALIZE_EXTRAS if name in results}
            tiles = tiler.fold_keys(lists)

            def store_results() -> list[Val]:
                finished = finalize_tiles(tiles, extras, len(names)) if finalize else tiles
                for name, destination in zip(stored, destinations, strict=False):
                    tiler.result_access(results[name]).store(finished[names.index(name)], destination)
                return []

            if states and share:
                branch(share.total > 1, lambda: states.store(tiler, share, tiles, destinations[len(stored) :]))
                branch(share.total <= 1, store_results)
            else:
                store_results()

        outs += states.destinations() if states else []
        tiled: Sequence[SSAValue] = grid(count, outs, space.back_end_tuning, body).results
        if states:
            tiled = states.merge(tiled[len(stored) :], results, dict(zip(stored, tiled, strict=False)))
    written = dict(zip(stored, tiled, strict=True))
    replace(finalize or op, [written.get(name, results[name].value) for name in names])
    if finalize:
        replace(op, op.outs)
    if pools:
        tile_state(pools.merge, pools.live_parts())


def _most_slack(op: OnlineAttentionOp) -> int | None:
    """A maximum that a user sees must be the true one. An LSE may go to a backward pass, which magnifies rounding."""
    finalize = eventual_finalize(op)
    return 0 if finalize is None else TIGHT_SLACK if len(finalize.outs) > 1 else None


class _ItemTiler(ItemAccess):
    """Builds the work of one item of the grid."""

    def __init__(self, space: Space, item: Item, share: Share | None, most_slack: int | None) -> None:
        super().__init__(space, item)
        self.share, self.most_slack = share, most_slack

    def _initial_state(self) -> list[Val]:
        space, state = self.space, []
        shapes = [[space.block_m, space.block_v], [space.block_m], [space.block_m]]
        for name, shape, empty in zip(STATE, shapes, EMPTY_STATE, strict=True):
            operand = space.operands[name]
            tile = initial_tile(operand.value, self.result_access(operand), shape)
            if self.share and constant_of(operand.value) != empty:
                tile = select(self.share.number > 0, empty, tile)
            state.append(tile)
        return state

    def _share_of_keys(self) -> tuple[Int, Int] | None:
        """Its number, and how many there are."""
        if self.share:
            return self.share.number, self.share.total
        if isinstance(split := self.space.op.attributes.get("split_dim"), IntegerAttr):
            return self.at[split.value.data], self.space.sizes[split.value.data]
        return None

    def fold_keys(self, lists: TileLists | None) -> list[Val]:
        """The state after the item's keys."""
        space, operands = self.space, self.space.operands
        query, *query_rope = (
            self.row_access(operands[name]).load(operands[name].value, [space.block_m, width]).named(name[0])
            for name, width in (("query", space.depth), ("query_rope", space.rope_depth))
            if width
        )
        state = self._initial_state()
        walk = walk_for(space, self.item, lists)
        share = self._share_of_keys()
        steps = share_of(walk.count, *share) if share else (0, walk.count)
        # Score code tends to favour near keys. Meeting those first, a lazy maximum seldom has to move.
        may_be_causal = space.band.right is not None or space.op.regions[1].blocks
        backwards = space.tuning.rescale_slack and may_be_causal and len(space.op.regions[0].block.ops) > 1

        def fold(step: Val, *state: Val) -> list[Val]:
            tile = walk.tile(steps[0] + steps[1] - 1 - step if backwards else step)
            return self._fold_tile(query, query_rope, walk, tile, state)

        if space.segment:
            folded = fold_segments(walk, *(share or (0, 1)), state, fold)
        elif walk.has_one_tile and not space.outer_keys():
            # Without a loop, the empty state takes no registers beside the scores.
            first = value_of(steps[0])
            folded = branch(first < steps[1], lambda: fold(first, *state), state)
        else:
            folded = loop(*steps, state, fold)
        return list(map(self.without_padding, folded, state))

    def _fold_tile(
        self, query: Val, query_rope: list[Val], walk: BandWalk, tile: KeyTile, state: Sequence[Val]
    ) -> list[Val]:
        space, operands = self.space, self.space.operands
        key, *key_rope, value = (
            self.key_access(operands[name], tile, walk.first_read)
            .load(operands[name].value, [space.block_n, width])
            .named(name[0])
            for name, width in (("key", space.depth), ("key_rope", space.rope_depth), ("value", space.block_v))
            if width
        )
        regions = TileRegions(space, self.item, walk, tile)
        partial = regions.partial()
        rope_maps = _TILE_MAPS[:2] if key_rope else []
        maps = indexing_maps(4, [*_TILE_MAPS, *rope_maps, *([] if partial is None else [()]), *_STATE_MAPS])
        online = OnlineAttentionOp.of(
            [part.type for part in state],
            {"indexing_maps": maps, CONFIG: self._config(), "batch_invariant": space.op.batch_invariant},
            ins=[query.ssa, key.ssa, value.ssa, cast(Val(operands["scale"].value), f32).ssa],
            query_rope=[part.ssa for part in query_rope],
            key_rope=[part.ssa for part in key_rope],
            partial=partial,
            outs=[part.named(name).ssa for part, name in zip(state, ("acc", "max", "sum"), strict=True)],
            score=regions.score(),
            visible=regions.visible(),
            weight=regions.weight(),
        )
        return list(map(Val, insert(online).results))

    def _config(self) -> DictionaryAttr | None:
        """What decomposition reads."""
        entries = {key: value for key, value in entries_of(self.space.op).items() if key not in TUNING_KEYS}
        if (slack := self.space.tuning.rescale_slack) is not None and self.most_slack != 0:
            entries["rescale_slack"] = IntegerAttr(min(slack, self.most_slack or slack), i64)
        return DictionaryAttr(entries) if entries else None
