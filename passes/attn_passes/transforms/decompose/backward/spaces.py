"""The backward grids as spaces that the forward pass's items, walks and lists understand."""

import math
from copy import copy
from dataclasses import replace

from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.band import Band
from attn_dialect.attn.config import CONFIG, KEY_CONFIG, Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.values import ceil_div, clamp, maximum, minimum, product_of
from attn_passes.transforms.tiling.space import DEFAULTS, Axes, Space

SHARE = -4
"""Stands for the dimension that counts the shares of a split walk."""
_WAVES = 2
"""With this many items for each worker, long and short ones even out."""
_LEAST_STEPS = 8
_EXCHANGED = {"query_offsets": "key_offsets", "query_lengths": "key_lengths"}
_EXCHANGED |= {of_keys: of_queries for of_queries, of_keys in _EXCHANGED.items()}


def holds_dk_and_dv(op: AttentionBackwardOp) -> bool:
    """Whether both are wanted, and an item has room for both. They then share a grid, and so the weights."""
    axes, room = Axes(op), Tuning.of(op, KEY_CONFIG).over(DEFAULTS).chosen()["block_v"]
    return {"key", "value"} <= set(op.wanted()) and axes.depth + axes.width <= room


class GradientSpace(Space):
    """A space whose items divide the head dimension `column`, or none.

    With `by_keys`, queries and keys exchange their parts. Whatever the tiling code calls a query is then a key, and its
    "key loop" walks the queries that see a tile of keys, for each head of the group.
    """

    def __init__(
        self, op: AttentionBackwardOp, by_keys: bool, column: int | None = None, tuning: Tuning | None = None
    ) -> None:
        Axes.__init__(self, op)
        self.by_keys, roles = by_keys, self.roles
        self.head_sizes = {roles.k1[0]: self.depth, roles.n[0]: self.width}
        whole = tuple(dim for dim in self.head_sizes if dim != column)
        self.roles, self.column = replace(roles, k1=whole, n=() if column is None else (column,)), column
        if column is not None:
            self.depth, self.width = self.head_sizes[whole[0]], self.head_sizes[column]
        if by_keys:
            self.roles = replace(self.roles, m=roles.k2, k2=roles.m)
            self.query, self.key, self.group, self.group_size = self.key, self.query, None, 1
            self.operands = {_EXCHANGED.get(name, name): operand for name, operand in self.operands.items()}
            self.band = Band(self.band.right, self.band.left, self.band.align_end)
        self.cut(tuning or Tuning.of(op, KEY_CONFIG if by_keys else CONFIG))

    def head_size_of(self, operand: Indexed) -> int:
        return next(self.head_sizes[dim] for dim in operand.dims if dim in self.head_sizes)

    def split_walks(self) -> bool:
        """If the config sets `max_splits`, gives each item's walk to as many items as the machine needs."""
        most = Tuning.of(self.op, KEY_CONFIG if self.by_keys else CONFIG).max_splits or 1
        if most > 1:
            steps = math.prod(self.outer_keys().values(), start=ceil_div(self.widest_key_range(), self.block_n))  # type: ignore[arg-type]
            wanted = ceil_div(_WAVES * (self.tuning.workers or 1), maximum(self.item_count, 1))
            shares = self.sizes[SHARE] = self.steps[SHARE] = clamp(minimum(wanted, steps // _LEAST_STEPS), 1, most)
            self.heads, self.item_count = self.heads * shares, self.item_count * shares
        return most > 1

    def split_group(self) -> None:
        """Gives each head of the group items of its own, whose results are shares."""
        self.sizes[SHARE] = product_of(self.outer_keys().values())
        self._take_heads_apart()

    @property
    def lists_heads_apart(self) -> bool:
        """By keys, an item walks all heads of a group. If they pick apart, one list would hold all that any keeps."""
        return self.by_keys and not self.mask_blocks.table_dims().isdisjoint(self.outer_keys())

    def of_lists(self) -> "GradientSpace":
        """The space whose items each have one list of tiles."""
        space = copy(self)
        if self.lists_heads_apart:
            space._take_heads_apart()
        return space

    def _take_heads_apart(self) -> None:
        assert self.key is not None
        group = self.outer_keys()
        size = product_of(group.values())
        self.roles, self.steps = replace(self.roles, k2=(self.key,)), self.steps | group
        self.heads, self.item_count = self.heads * size, self.item_count * size
