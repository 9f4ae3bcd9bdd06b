"""Tiles attn.merge and attn.finalize."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from attn_dialect.attn.attention import RESULTS
from attn_dialect.attn.config import Tuning
from attn_dialect.attn.state import STATE, FinalizeOp, MergeOp, StateOp
from attn_passes.build.control import branch, loop
from attn_passes.build.insertion import before, replace
from attn_passes.build.tensors import assert_sizes_agree
from attn_passes.build.tiles import grid, rotate_rows, row_numbers
from attn_passes.build.values import Int, Val, broadcast, ceil_div, minimum, select, value_of
from attn_passes.transforms.convert_to_online import EMPTY_STATE
from attn_passes.transforms.tiling.items import unflatten
from attn_passes.transforms.tiling.space import check_count
from attn_passes.transforms.tiling.state import (
    BLOCK_ROWS,
    FEW_PARTS,
    StateTiler,
    destination_for,
    finalize_tiles,
    merge_tiles,
    only_finalize,
    renumbered,
    row_extras,
)

_NARROW = 128
"""Columns of a tile, where a wide row has more than a few parts."""
_GROUPS = 16
_PIECE = 8
"""Columns: in f32, a sector of a GPU's cache."""

_Store = Callable[[list[Val], dict[int, Int], Int], list[Val]]
"""Takes a state, its rows' positions, and how many of them are live."""


class LiveParts(NamedTuple):
    """Of a merge whose rows have only their first few parts."""

    dim: int
    usual: Int
    count_at: Callable[[Val], Val]
    """A position along that dimension."""


def tile_state(op: StateOp, live_parts: LiveParts | None = None) -> None:
    """A grid over the rows. A merge takes the finalize that consumes it along."""
    operands = op.indexed()
    finalize = op if isinstance(op, FinalizeOp) else only_finalize(op)
    results = operands if finalize in (op, None) else renumbered(finalize, operands["merged accumulator"].dims)
    names = [name for name in (RESULTS if finalize else [f"merged {it}" for it in STATE]) if name in results]
    with before(finalize or op):
        assert_sizes_agree(op)
        is_tree = isinstance(op, MergeOp) and Tuning.of(op).merge_tree and not live_parts
        tiler = _TreeTiler(op) if is_tree else _RowTiler(op, live_parts)

        def body(number: Val, *destinations: SSAValue) -> None:
            def store(tiles: list[Val], at: dict[int, Int], live: Int) -> list[Val]:
                if finalize:
                    tiles = finalize_tiles(tiles, row_extras(results, at), len(names))
                for name, tile, destination in zip(names, tiles, destinations, strict=True):
                    tiler.access(results[name], at, live).store(tile, destination)
                return []

            tiler.run(number, store)

        outs = [destination_for(results[name], tiler.sizes) for name in names]
        tiled = grid(tiler.item_count, outs, Tuning(), body)
    replace(finalize or op, tiled.results)
    if finalize not in (op, None):
        replace(op, op.clause("outs"))


class _RowTiler(StateTiler):
    """An item merges all parts of a few rows, from the first to the last."""

    def __init__(self, op: StateOp, live_parts: LiveParts | None) -> None:
        super().__init__(op)
        self.live_parts = live_parts
        # The rows of an item must have the same parts.
        outer = self.rows.pop(live_parts.dim) if live_parts else 1
        self.row_count = math.prod(self.rows.values())  # type: ignore[arg-type]
        self.blocks = ceil_div(self.row_count, BLOCK_ROWS)
        self.may_be_narrow = bool(self.parts) and self.width > 2 * _NARROW
        self.is_narrow = value_of(live_parts.usual if live_parts else self.part_count) > FEW_PARTS
        self.tiles_per_row = select(self.is_narrow, ceil_div(self.width, _NARROW), 1) if self.may_be_narrow else 1
        self.item_count: Int = outer * self.blocks * self.tiles_per_row

    def run(self, number: Val, store: _Store) -> None:
        block, parts = number // self.tiles_per_row, self.part_count
        at, live = self.locate(block % self.blocks if self.live_parts else block)
        if self.live_parts:
            at[self.live_parts.dim] = outer = block // self.blocks
            parts = self.live_parts.count_at(outer)
        if self.may_be_narrow and self.column is not None:
            # The last tile of columns overlaps the one before, so that all have one width.
            at[self.column] = minimum(number % self.tiles_per_row * _NARROW, self.width - _NARROW)
            branch(self.is_narrow, lambda: store(self.state(at, live, _NARROW, parts), at, live))
            branch(self.is_narrow ^ True, lambda: store(self.state(at, live, self.width, parts), at, live))
        else:
            store(self.state(at, live, self.width, parts), at, live)


class _TreeTiler(StateTiler):
    """For few rows with many parts. An item takes a few columns of one row, and each row of its tile a group of parts.

    The groups are then merged as a tree, which leaves the result in the tile's first row.
    """

    def __init__(self, op: StateOp) -> None:
        super().__init__(op)
        self.pieces = ceil_div(self.width, _PIECE)
        check_count(op, "pieces of rows", self.row_count, self.pieces)
        self.item_count: Int = self.row_count * self.pieces

    def run(self, number: Val, store: _Store) -> None:
        group, shape = row_numbers(_GROUPS), [_GROUPS, min(_PIECE, self.width)]
        at = unflatten(broadcast(number // self.pieces, [_GROUPS]), self.rows)
        if self.column is not None:
            at[self.column] = minimum(number % self.pieces * _PIECE, self.width - shape[1])

        def merge_part(step: Val, *state: Val) -> list[Val]:
            part = group + step * _GROUPS
            place = at | unflatten(minimum(part, self.part_count - 1), self.parts)
            return merge_tiles(_or_empty(part < self.part_count, self.load("", place, _GROUPS, shape)), state)

        # A GPU loads several parts at once. An odd rest would wait for the memory again.
        steps = ceil_div(self.part_count, _GROUPS * FEW_PARTS) * FEW_PARTS
        state = loop(0, steps, _or_empty(group < 1, self.load("merged ", at, _GROUPS, shape)), merge_part)
        for level in range(1, _GROUPS.bit_length()):
            state = merge_tiles([rotate_rows(tile, _GROUPS >> level) for tile in state], state)
        store(state, at, 1)


def _or_empty(exists: Val, state: Sequence[Val]) -> list[Val]:
    return [select(exists, tile, empty) for tile, empty in zip(state, EMPTY_STATE, strict=True)]
