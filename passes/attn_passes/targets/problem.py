"""What a schedule is chosen from."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import bf16
from xdsl.ir import Operation, Region, SSAValue

from attn_dialect.attn.attention import AttentionOp, BaseAttentionOp
from attn_dialect.attn.band import Band
from attn_dialect.attn.config import MATMUL_KEYS, Tuning
from attn_dialect.attn.regions import IndexOp
from attn_dialect.base import name_of
from attn_dialect.gpu.encodings import ceil_div
from attn_dialect.types import bytes_of, element_of
from attn_passes.backends.requests import Request
from attn_passes.build.values import constant_of
from attn_passes.targets.calls import FEW_QUERIES, MANY, ScheduleClass
from attn_passes.transforms.decompose.scores import only_adds, tags_of
from attn_passes.transforms.tiling.blocks import Blocks
from attn_passes.transforms.tiling.space import Axes, value_is_in_key

_DIVISIONS = [f"arith.{name}{sign}i" for name in ("div", "rem", "floordiv", "ceildiv") for sign in "su"]
_COSTS = {
    **{f"math.{name}": 2 for name in ("absf", "absi", "fma", "exp", "exp2", "log", "tanh", "floor", "ceil")},
    **dict.fromkeys(_DIVISIONS, 20),
    "arith.index_cast": 0,
    "tensor.extract": 6,
}
"""Instructions for an op. Any other costs 1, unless it is a function from a library."""
_LIBRARY_FUNCTION = 25
_DIVISION_BY_A_CONSTANT = 3
_LARGEST_GATHERED_BLOCK = 16
"""On an H200, blocks of 32 are a quarter faster as tiles of their own, which TMA copies."""
_USUAL_BLOCKS = Blocks(64)
"""What a boolean mask holds is not known here. If it has blocks, they are likely a multiple of these."""


@dataclass(frozen=True)
class Problem:
    head_dim: int
    """Of Q and K."""
    rope_dim: int
    """The part of `head_dim` that comes in tensors of its own."""
    v_head_dim: int
    query_bytes: int
    key_bytes: int
    """Of one element."""
    group: int
    """Query heads that share K and V, and so can share a tile."""
    queries: int | None
    """In one sequence: exactly, or about. None is many."""
    keys: int | None
    heads: int | None
    """Sequences times K's heads."""
    band: Band
    has_drawn_mask: bool
    """A region or a boolean mask says what each query sees, so an edge may cross any tile."""
    gains_from_mask_bits: bool
    """On a GPU."""
    query_blocks: Blocks | None
    key_blocks: Blocks | None
    heads_pick_apart: bool
    """The heads of a group keep different blocks, so they gain nothing from sharing a tile."""
    has_key_indices: bool
    paged: bool
    packed: bool
    has_key_lengths: bool
    value_is_in_key: bool
    """V is the leading columns of K, as in MLA."""
    score_cost: int
    """About how many instructions the regions add to each score."""
    has_long_derivative: bool
    """The score goes through a function from a library, such as erf, or through as much other code."""
    only_adds_to_scores: bool
    """The score code, if there is any."""
    has_weight_region: bool
    reads_each_score: bool
    """A mask or a region reads memory at places that depend on the key."""
    reads_only_to_hide: bool
    """Only the `visible` region does, so whole tiles do not."""
    gives_only_output: bool
    """No LSE, maximum or sum, so no backward pass can follow."""
    reads_only_a_bias: bool
    """Only an additive mask of 16 bits does, which has a row of adjacent keys for each query."""
    caller: ScheduleClass
    is_bf16: bool
    """Both Q and K are."""
    instructions: tuple[str | None, ...]
    """The matrix instructions that the user has asked for."""
    given: Tuning
    """What the user has chosen already. The rest must fit with it."""

    @staticmethod
    def of(op: BaseAttentionOp, caller: ScheduleClass) -> "Problem":
        axes = Axes(op)
        queries, keys = (1 if dim is None else op.static_size(dim) for dim in (axes.query, axes.key))
        packed = op.packed_dim() is not None
        heads: int | None = 1
        for dim in (*axes.roles.batch, *axes.roles.m, *axes.roles.n):
            if dim not in (axes.query, axes.group, axes.column):
                size = op.static_size(dim)
                heads = None if heads is None or size is None else heads * size
        mask = axes.boolean_mask
        mask_has_rows = mask is not None and axes.query in mask.dims
        gains_from_bits = not caller.few_scores and _gains_from_mask_bits(axes, queries or caller.queries or MANY)
        reads_mask = "mask" in axes.operands and not gains_from_bits
        usual_blocks = _USUAL_BLOCKS if mask_has_rows else None
        has_key_indices = "key_indices" in axes.operands
        blocks = axes.mask_blocks
        key_blocks = blocks.along(axes.key)
        # A tile lies in one block of a table, which is then read once for all its scores.
        uniform = blocks.multiples_of(axes.key, key_blocks) if key_blocks and key_blocks.are_picked else ()
        per_key = [inner for region in op.regions for inner in _ops_along(region, axes.key, uniform)]
        readers = {inner.parent_region() for inner in per_key if name_of(inner) == "tensor.extract"}
        of_score = _ops_along(op.regions[0], None, ())
        return Problem(
            head_dim=axes.depth + axes.rope_depth,
            rope_dim=axes.rope_depth,
            v_head_dim=axes.width,
            query_bytes=bytes_of(axes.operands["query"].value.type),
            key_bytes=bytes_of(axes.operands["key"].value.type),
            group=axes.group_size,
            queries=caller.queries if queries is None or packed else queries,
            keys=None if packed or has_key_indices else keys,
            heads=heads,
            band=op.get_band(),
            has_drawn_mask=bool(op.regions[1].blocks) or mask_has_rows or has_key_indices,
            gains_from_mask_bits=gains_from_bits,
            query_blocks=blocks.along(axes.query) or usual_blocks,
            key_blocks=key_blocks or usual_blocks,
            heads_pick_apart=axes.group in blocks.table_dims(),
            has_key_indices=has_key_indices,
            paged="page_table" in axes.operands,
            packed=packed,
            value_is_in_key=value_is_in_key(op),
            has_key_lengths="key_lengths" in axes.operands,
            score_cost=sum(_cost(inner, inner.parent_region() is op.regions[1]) for inner in per_key),
            has_long_derivative=sum(_cost(inner, False) for inner in of_score) >= _LIBRARY_FUNCTION,
            only_adds_to_scores=only_adds(op.regions[0]),
            has_weight_region=bool(op.regions[2].blocks),
            reads_each_score=reads_mask or bool(readers),
            reads_only_to_hide=not reads_mask and readers == {op.regions[1]},
            gives_only_output=isinstance(op, AttentionOp) and len(op.results) == 1,
            reads_only_a_bias=not readers and _has_bias_rows(axes),
            caller=caller,
            is_bf16=all(element_of(axes.operands[name].value.type) == bf16 for name in ("query", "key")),
            instructions=tuple(Request.of(tags_of(op, key), op).instruction for key in MATMUL_KEYS),
            given=Tuning.of(op),
        )

    @property
    def larger_head_dim(self) -> int:
        return max(self.head_dim, self.v_head_dim)

    @property
    def is_decoding(self) -> bool:
        return (self.queries or MANY) <= FEW_QUERIES

    @property
    def gathers_keys(self) -> bool:
        """Listed blocks that are too small for a tile of their own are copied row by row, as pages are."""
        return self.has_key_indices and self.key_blocks is not None and self.key_blocks.size <= _LARGEST_GATHERED_BLOCK

    def exchanged(self) -> "Problem":
        """As the backward pass's grid over keys sees the blocks: its rows are keys, of one head."""
        blocks = {"query_blocks": self.key_blocks, "key_blocks": self.query_blocks}
        return replace(self, queries=self.keys, keys=self.queries, group=1, **blocks)  # type: ignore[arg-type]

    def share_of_rows_used(self, block_m: int, pack: int) -> float:
        """Under a mask with blocks."""
        assert self.query_blocks is not None
        blocks = self.query_blocks._replace(size=min(self.query_blocks.size, self.queries or MANY))
        return blocks.share_used(block_m // pack) * (block_m - block_m % pack) / block_m

    def keys_seen(self, queries: int) -> int | None:
        """By one tile of queries, if the IR shows it."""
        limits = [self.keys, None if self.band.width is None else self.band.width + queries]
        return min((max(limit, 1) for limit in limits if limit is not None), default=None)

    def best_pack(self, block_m: int) -> int:
        """The divisor of the group that wastes the fewest rows; among equals the largest, which reads K and V least."""

        def tiles(pack: int) -> float:
            if self.query_blocks and self.query_blocks.are_picked:
                return 1 / self.share_of_rows_used(block_m, pack)
            return self.group // pack * ceil_div(self.queries or 2**16, block_m // pack)

        most = 1 if self.heads_pick_apart else min(self.group, block_m)
        packs = [pack for pack in range(1, most + 1) if self.group % pack == 0]
        fewest = min(map(tiles, packs))
        # A call over pages may hold sequences with far fewer queries, for which each further pack reads all keys again.
        leeway = 1.1 if self.paged else 1.02
        return self.given.pack or max(pack for pack in packs if tiles(pack) <= fewest * leeway)


def _gains_from_mask_bits(axes: Axes, queries: int) -> bool:
    """Packing takes about as long as one head's reads. Decoding reads too little of a mask to repay a kernel."""
    mask = axes.boolean_mask
    if mask is None or axes.query not in mask.dims or "key_indices" in axes.operands:
        return False
    is_shared = not {*axes.roles.batch, *axes.roles.m} <= set(mask.dims)
    # An invariant call's tiles may not follow from its queries.
    return is_shared and queries > FEW_QUERIES and not axes.is_invariant


def _has_bias_rows(axes: Axes) -> bool:
    mask = axes.operands.get("mask")
    has_rows = mask is not None and axes.query in mask.dims and mask.dims[-1] == axes.key
    return mask is not None and has_rows and bytes_of(mask.value.type) == 2


def _cost(op: Operation, is_mask_code: bool) -> int:
    name = name_of(op)
    if is_mask_code and name in _DIVISIONS and constant_of(op.operands[1]):
        return _DIVISION_BY_A_CONSTANT
    return _COSTS.get(name, _LIBRARY_FUNCTION if name.startswith("math.") else 1)


def _ops_along(region: Region, dim: int | None, uniform: Container[SSAValue]) -> Iterator[Operation]:
    """Those whose result changes along that dimension within a tile, and is needed there."""
    varying: set[SSAValue] = {argument for block in region.blocks for argument in block.args}
    needed: set[SSAValue] = set()
    for op in region.walk(reverse=True):
        if not op.results or any(result in needed and result not in uniform for result in op.results):
            needed.update(op.operands)
    for op in region.walk():
        if not op.results or op.results[0] in uniform or needed.isdisjoint(op.results):
            continue
        is_index = isinstance(op, IndexOp) and op.dim.value.data == dim
        if is_index or not varying.isdisjoint(op.operands):
            varying.update(op.results)
            yield op
