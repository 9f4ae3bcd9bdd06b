"""How the softmax states of a mixed batch's split sequences are cut into tiles, to be merged."""

import math

from attn_passes.build.values import Int, Val, ceil_div, select
from attn_passes.transforms.tiling.space import Space
from attn_passes.transforms.tiling.state import FEW_PARTS

MERGE_ROWS = 16
_WIDE, _NARROW = 128, 32


class MergeCut:
    """A sequence has a row for each query and head."""

    def __init__(self, space: Space) -> None:
        dims = space.operands["accumulator"].dims
        self.heads = {dim: space.sizes[dim] for dim in dims if dim not in (space.query, space.column)}
        self.head_count: Int = math.prod(self.heads.values())  # type: ignore[arg-type]
        self.width = space.width
        self.wide, self.narrow = min(self.width, _WIDE), min(self.width, _NARROW)

    def count(self, queries: Val, shares: Val) -> Int:
        per_row = select(shares > FEW_PARTS, ceil_div(self.width, self.narrow), ceil_div(self.width, self.wide))
        return ceil_div(queries * self.head_count, MERGE_ROWS) * per_row

    def most_tiles(self, states: Int) -> Int:
        """A split query has at least two states."""
        return states // 2 * ceil_div(self.head_count, MERGE_ROWS) * ceil_div(self.width, self.narrow)
