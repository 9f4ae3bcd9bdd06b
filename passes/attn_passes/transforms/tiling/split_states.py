"""The softmax states of a mixed batch's split sequences: where work tiles leave them, and the grid that merges them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.indexed import Indexed
from attn_dialect.attn.state import STATE
from attn_passes.build.control import branch, loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import grid, row_numbers
from attn_passes.build.values import Val, broadcast, ceil_div, clamp, constant, maximum, minimum
from attn_passes.transforms.convert_to_online import EMPTY_STATE
from attn_passes.transforms.tiling.access import ItemAccess
from attn_passes.transforms.tiling.items import unflatten
from attn_passes.transforms.tiling.merge_cut import MERGE_ROWS
from attn_passes.transforms.tiling.state import FEW_PARTS, finalize_tiles, merge_tiles, row_extras, scattered_rows
from attn_passes.transforms.tiling.work_list import MergeTile, Share, WorkList

_MERGERS_PER_WORKER = 4
"""About as many as an SM holds at once. Most batches split nothing, and a larger grid would only take longer to end."""


class SplitStates:
    """They have the axes of the op's own state, but that of the queries counts those of each share in turn."""

    def __init__(self, work: WorkList) -> None:
        self.work, self.space = work, work.space
        self.operands = [self.space.operands[name] for name in STATE]

    def destinations(self) -> list[SSAValue]:
        sizes = self.space.sizes | {self.space.query: self.work.most_states}
        return [empty([sizes[dim] for dim in operand.dims], f32) for operand in self.operands]

    def store(
        self, tiler: ItemAccess, share: Share, state: Sequence[Val], destinations: Sequence[SSAValue]
    ) -> list[Val]:
        first = clamp(share.first_state + tiler.item.first_query, 0, self.work.most_states - tiler.item.stored_queries)
        for operand, tile, destination in zip(self.operands, state, destinations, strict=True):
            access = tiler.result_access(operand)
            at = [first if dim == self.space.query else own for dim, own in zip(operand.dims, access.at, strict=True)]
            replace(access, at=at).store(tile, destination)
        return []

    def merge(
        self, states: Sequence[SSAValue], results: Mapping[str, Indexed], outs: dict[str, SSAValue]
    ) -> list[SSAValue]:
        """Adds the split sequences' rows to `outs`, which hold all the others."""
        space, work, cut, query_dim = self.space, self.work, self.work.merge_cut, self.space.query
        assert query_dim is not None
        mergers = minimum(work.most_merge_tiles, _MERGERS_PER_WORKER * work.workers)

        def merge_columns(tile: MergeTile, width: int, destinations: Sequence[SSAValue]) -> list[Val]:
            block, piece = (tile.number // (pieces := ceil_div(space.width, width)), tile.number % pieces)
            at = unflatten(row_numbers(MERGE_ROWS) + block * MERGE_ROWS, {query_dim: space.query_count} | cut.heads)
            live = clamp(tile.queries.length * cut.head_count - block * MERGE_ROWS, 0, MERGE_ROWS)
            first_state = tile.first_state + at[query_dim]
            at[query_dim] = minimum(tile.queries.start + at[query_dim], space.query_count - 1)
            if space.column is not None:
                # The last tile of columns overlaps the one before, so that all have one width.
                at[space.column] = minimum(piece * width, space.width - width)
            shapes = [[MERGE_ROWS, width], [MERGE_ROWS], [MERGE_ROWS]]

            def merge_share(share: Val, *state: Val) -> list[Val]:
                place = {query_dim: clamp(first_state + share * tile.queries.length, 0, work.most_states - 1)}
                part = [
                    scattered_rows(operand.dims, at | place, space.column, live).load(source, shape)
                    for operand, source, shape in zip(self.operands, states, shapes, strict=True)
                ]
                return merge_tiles(part, state)

            state = [broadcast(constant(start, f32), shape) for start, shape in zip(EMPTY_STATE, shapes, strict=True)]
            tiles = loop(0, tile.shares, state, merge_share)
            if "output" in outs:
                tiles = finalize_tiles(tiles, row_extras(results, at), len(outs))
            for name, result, destination in zip(outs, tiles, destinations, strict=True):
                scattered_rows(results[name].dims, at, space.column, live).store(result, destination)
            return []

        def body(number: Val, *destinations: SSAValue) -> None:
            def merge_tile(lap: Val) -> list[Val]:
                tile = work.merge_tile(number + lap * mergers)
                branch(tile.shares > FEW_PARTS, lambda: merge_columns(tile, cut.narrow, destinations))
                return branch(tile.shares <= FEW_PARTS, lambda: merge_columns(tile, cut.wide, destinations))

            loop(0, ceil_div(maximum(work.count_merge_tiles() - number, 0), mergers), [], merge_tile)

        return list(grid(mergers, list(outs.values()), Tuning(), body, in_place=True).results)
