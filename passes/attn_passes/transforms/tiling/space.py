"""How an attention's iteration space is cut into tiles."""

import math
from dataclasses import replace
from functools import cached_property

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation

from attn_dialect.attn.attention import AttentionOp, BaseAttentionOp, OnlineAttentionOp
from attn_dialect.attn.config import Tuning
from attn_dialect.attn.tiles import GridOp
from attn_dialect.base import OpError
from attn_dialect.types import bytes_of, element_of, has_encoding, shape_of
from attn_passes.build.tensors import size_along, size_of
from attn_passes.build.values import Int, ceil_div, minimum
from attn_passes.limits import MAX_COUNT, MAX_HEAD_SIZE
from attn_passes.targets.calls import SEGMENT_KEYS
from attn_passes.transforms.tiling.blocks import MaskBlocks
from attn_passes.transforms.tiling.cuts import Cut

DEFAULTS = Tuning(block_m=64, block_n=64, block_v=256, pack=1, workers=16, max_splits=64, cache_kib=0)
_MOST_TILES_PER_SEGMENT = 32
_FOR_BACK_END = ("warps", "stages", "cluster", "workers", "cache_kib", "widen", "bf16_split", "stage_bias")


def is_tiled(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is not None and (isinstance(parent, GridOp) or is_tiled(parent))


def untiled_attentions(root: Operation) -> list[OnlineAttentionOp]:
    return [op for op in root.walk() if isinstance(op, OnlineAttentionOp) and not is_tiled(op)]


def value_is_in_key(op: BaseAttentionOp) -> bool:
    """Whether V's tiles are loaded from K's tensor, at the same rows: all of its columns, or the leading ones."""
    key, value = (op.indexed()[name] for name in ("key", "value"))
    return key.value is value.value and key.dims[:-1] == value.dims[:-1]


def check_count(op: Operation, what: str, *factors: Int) -> None:
    """Kernels count in 32 bits. Factors that only a call knows are checked then."""
    if (count := math.prod(it for it in factors if isinstance(it, int))) > MAX_COUNT:
        raise OpError(op, f"has at least {count} {what}; the limit is {MAX_COUNT}")


class Axes:
    """The dimensions that a tile spans, and those of their sizes that are compiled in.

    A tile's rows are queries times heads of a group, its columns are keys or part of V's innermost N dimension, and QK
    reduces over all of K1. Any of these may be missing, and then has size 1.
    """

    def __init__(self, op: BaseAttentionOp) -> None:
        self.op, self.roles, self.operands = op, op.roles(), op.indexed()
        if encoded := [name for name, it in self.operands.items() if has_encoding(it.value.type)]:
            raise OpError(op, f"has an encoding on its {encoded[0]}; kernels address plain tensors only")
        self.query, self.key = op.position_dims()
        self.band = op.get_band()
        self.is_invariant = op.batch_invariant is not None and isinstance(op, AttentionOp | OnlineAttentionOp)
        """Only the forward pass is."""
        mask = self.operands.get("mask")
        self.boolean_mask = mask if mask and element_of(mask.value.type) == i1 else None
        groups = {dim: size for dim in self.roles.m if dim != self.query and (size := op.static_size(dim))}
        self.group = max(groups, key=groups.__getitem__, default=None)
        self.group_size = 1 if self.group is None else groups[self.group]
        self.column = op.column_dim()
        self.depth = math.prod(map(self._head_size, self.roles.k1))
        self.width = 1 if self.column is None else self._head_size(self.column)
        rope = self.operands.get("key_rope")
        self.rope_depth = shape_of(rope.value.type)[-1] if rope else 0
        if self.depth + self.rope_depth > MAX_HEAD_SIZE:
            raise OpError(op, f"has a head size of {self.depth + self.rope_depth}; the limit is {MAX_HEAD_SIZE}")

    @property
    def is_mixed_batch(self) -> bool:
        """Packed queries over pages. Their sequences differ so much that a `WorkList` orders and splits them."""
        return {"query_offsets", "page_table"} <= self.operands.keys() and "split_dim" not in self.op.attributes

    @property
    def has_segments(self) -> bool:
        """Whether it is invariant in the way of `segments.py`. A walk over listed tiles is one whole instead."""
        has_lists = self.op.regions[1].blocks or self.boolean_mask or "key_indices" in self.operands
        return self.is_invariant and not has_lists and len(self.roles.k2) == 1

    @cached_property
    def mask_blocks(self) -> MaskBlocks:
        return MaskBlocks(self.op)

    def _head_size(self, dim: int) -> int:
        if not (size := self.op.static_size(dim)):
            raise OpError(self.op, f"needs a static, positive size for d{dim}: head sizes are compiled in")
        return size

    def bytes_per_key(self) -> int:
        key, value = (self.operands[name].value.type for name in ("key", "value"))
        value_bytes = 0 if value_is_in_key(self.op) else self.width * bytes_of(value)
        return (self.depth + self.rope_depth) * bytes_of(key) + value_bytes


class Space(Axes):
    """Adds the tile's sizes and the run-time sizes, which it builds at the insertion point."""

    by_keys = False
    """Whether queries and keys have exchanged their parts."""

    def __init__(self, op: BaseAttentionOp) -> None:
        super().__init__(op)
        self.cut(Tuning.of(op))

    def cut(self, tuning: Tuning) -> None:
        if self.is_invariant:
            tuning = Tuning(max_splits=None if self.has_segments else 1, rescale_slack=0).over(tuning)
        op, self.tuning = self.op, tuning.over(DEFAULTS)
        self.back_end_tuning = Tuning(**{key: value for key, value in tuning.chosen().items() if key in _FOR_BACK_END})
        chosen = self.tuning.chosen()
        self.block_m, self.block_n, self.pack = chosen["block_m"], chosen["block_n"], chosen["pack"]
        tiles_per_segment = min(ceil_div(SEGMENT_KEYS, self.block_n), _MOST_TILES_PER_SEGMENT)
        self.segment = tiles_per_segment * self.block_n if self.has_segments else None
        """Its keys."""
        self.block_v = min(chosen["block_v"], self.width)
        if self.group_size % self.pack or self.pack > self.block_m:
            limits = f"divide the group size, {self.group_size}, and be at most block_m, {self.block_m}"
            raise OpError(op, f"has pack = {self.pack}, which must {limits}")
        if self.pack > 1 and (indices := self.operands.get("key_indices")) and self.group in indices.dims:
            raise OpError(op, f"has pack = {self.pack}, which must be 1, since each head has its own key_indices")
        self.block_queries = self.block_m // self.pack
        self.query_cut = self.mask_blocks.cut(self.query, self.block_queries)
        self.key_cut = self.mask_blocks.cut(self.key, self.block_n)
        """Lists of tiles follow it. A plain band's tiles start at its first key."""
        self.packed = op.packed_dim()
        self.sizes = {dim: self._size(dim) for dim in range(op.rank)}
        self.query_count = 1 if self.query is None else self.sizes[self.query]
        self.key_count = 1 if self.key is None else self.sizes[self.key]

        # Items that read the same K and V are neighbours: the dimensions that K lacks vary fastest.
        dims = (*self._batch_dims(), *self.roles.m, *self.roles.n)
        outer = [dim for dim in dims if dim not in (self.query, self.packed)]
        steps = {self.group: self.pack, self.column: self.block_v}
        self.steps = {dim: ceil_div(self.sizes[dim], steps.get(dim, 1)) for dim in outer}
        """How many items lie along each dimension but the queries', slowest first."""
        check_count(op, "rows", self.query_count, *(self.sizes[dim] for dim in outer if dim != self.column))
        check_count(op, "tiles", self.query_cut.count(self.query_count), *self.steps.values())
        check_count(op, "keys", self.key_count, *self.outer_keys().values())
        self.heads: Int = math.prod(self.steps.values())  # type: ignore[arg-type]
        if self.packed is None:
            self.query_tiles = self.query_cut.count(self.query_count)
        else:
            # Each sequence may end in a partial tile, and so may the rows before the first and after the last.
            self.query_tiles = self.query_cut.first_slot(self.query_count, self.sizes[self.packed] + 2)
        self.item_count = self.heads * self.query_tiles

    def _batch_dims(self) -> list[int]:
        """Where a key's heads lie side by side, so do their items in each share of the keys. They share cache lines."""
        dims, key = list(self.roles.batch), self.operands["key"]
        is_split = "split_dim" in self.op.attributes and not self.is_invariant
        if not is_split or self.key not in key.dims:
            return dims
        return sorted(dims, key=lambda dim: dim in key.dims[key.dims.index(self.key) :])

    def cut_of(self, queries: Int) -> Cut:
        """Of a sequence with so many queries. Unless a mask has blocks, the first tile may be short and the last full.

        Where later queries see more keys, a short tile costs least at the start. But tiles that lie square to the
        diagonal stay so. Most masks are causal too, though their lists cannot follow each packed sequence's lead.
        """
        has_region = bool(self.op.regions[1].blocks)
        rises = self.band.left is None and (self.band.right is not None or (has_region and not self.by_keys))
        is_fixed = self.mask_blocks.along(self.query) or (has_region and self.packed is not None)
        if not rises or is_fixed or self.block_queries % self.block_n == 0:
            return self.query_cut
        return replace(self.query_cut, lead=ceil_div(queries, self.block_queries) * self.block_queries - queries)

    def _size(self, dim: int) -> Int:
        if dim == self.packed:
            return size_of(self.operands["query_offsets"].value, 0) - 1
        if dim == self.key and (table := self.operands.get("page_table")):
            return size_of(table.value, 1) * self.page_size()
        return size_along(self.op, dim)

    @property
    def index_block(self) -> tuple[int, int]:
        """Along a tile's rows, and along its columns."""
        queries, keys = self.op.get_index_block()
        return (keys, queries) if self.by_keys else (queries, keys)

    def outer_keys(self) -> dict[int, Int]:
        """The sizes of the K2 dimensions that the key loop walks besides that of its tiles."""
        return {dim: self.sizes[dim] for dim in self.roles.k2 if dim != self.key}

    def page_size(self) -> Int:
        key = self.operands["key"]
        return size_of(key.value, key.dims.index(self.operands["page_table"].dims[1]))

    @property
    def most_keys_in_band(self) -> int | None:
        """For one tile of queries, if the band has two sides."""
        before_band = self.block_n - 1 if self.is_invariant else 0
        return None if self.band.width is None else min(self.band.width + self.block_queries + before_band, 2**31 - 1)

    def widest_key_range(self) -> Int:
        """The most keys that one tile of queries can see."""
        if (indices := self.operands.get("key_indices")) and not self.by_keys:
            top_k, block = size_of(indices.value, len(indices.dims) - 1), self.index_block[1]
            return minimum(top_k, ceil_div(self.key_count, block)) * block
        return self.key_count if self.most_keys_in_band is None else minimum(self.key_count, self.most_keys_in_band)
