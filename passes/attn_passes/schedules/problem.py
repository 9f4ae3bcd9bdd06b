"""What a schedule is chosen from."""

from dataclasses import dataclass

from xdsl.ir import Region, SSAValue

from attn_dialect.attention import BaseAttentionOp
from attn_dialect.band import Band
from attn_dialect.base import name_of
from attn_dialect.config import Tuning
from attn_dialect.regions import IndexOp
from attn_dialect.types import bytes_of
from attn_passes.tiling.space import Axes


@dataclass(frozen=True)
class Problem:
    depth: int
    """The head size of Q and K."""
    width: int
    """The head size of V."""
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
    paged: bool
    packed: bool
    score_ops: int
    """How much code the regions and the mask add to each score."""
    has_visible_region: bool
    has_weight_region: bool
    reads_each_score: bool
    """A mask or a region reads memory at places that depend on the key."""
    rows: int | None
    """The tile height that suits the caller's sizes, which the IR does not show."""
    given: Tuning
    """What the user has chosen already. The rest must fit with it."""

    @staticmethod
    def of(op: BaseAttentionOp, expected_queries: int | None, rows: int | None = None) -> "Problem":
        axes = Axes(op)
        queries, keys = (1 if dim is None else op.static_size(dim) for dim in (axes.query, axes.key))
        packed = op.packed_dim() is not None
        heads: int | None = 1
        for dim in (*axes.roles.batch, *axes.roles.m, *axes.roles.n):
            if dim not in (axes.query, axes.group, axes.column):
                size = op.static_size(dim)
                heads = None if heads is None or size is None else heads * size
        return Problem(
            depth=axes.depth,
            width=axes.width,
            query_bytes=bytes_of(axes.operands["query"].value.type),
            key_bytes=bytes_of(axes.operands["key"].value.type),
            group=axes.group_size,
            queries=expected_queries if queries is None or packed else queries,
            keys=None if packed else keys,
            heads=heads,
            band=op.get_band(),
            paged="page_table" in axes.operands,
            packed=packed,
            score_ops=sum(len(region.block.ops) - 1 for region in (op.regions[0], op.regions[2]) if region.blocks)
            + 4 * ("mask" in axes.operands),
            has_visible_region=bool(op.regions[1].blocks),
            has_weight_region=bool(op.regions[2].blocks),
            reads_each_score="mask" in axes.operands or any(_reads_along(it, axes.key) for it in op.regions),
            rows=rows,
            given=Tuning.of(op),
        )

    def best_pack(self, block_m: int) -> int:
        """The divisor of the group that wastes the fewest rows; among equals the largest, which reads K and V least."""

        def tiles(pack: int) -> int:
            return self.group // pack * -(-(self.queries or 2**16) // (block_m // pack))

        packs = [pack for pack in range(1, min(self.group, block_m) + 1) if self.group % pack == 0]
        fewest = min(map(tiles, packs))
        return self.given.pack or max(pack for pack in packs if tiles(pack) <= fewest * 1.02)


def _reads_along(region: Region, dim: int | None) -> bool:
    varying: set[SSAValue] = set()
    for op in region.walk():
        if (isinstance(op, IndexOp) and op.dim.value.data == dim) or not varying.isdisjoint(op.operands):
            if name_of(op) == "tensor.extract":
                return True
            varying.update(op.results)
    return False
