"""Which work tiles share a list."""

import math
from collections.abc import Mapping
from copy import copy

from attn_passes.build.values import Int, Val, minimum
from attn_passes.transforms.tiling.items import Item, flatten, locate
from attn_passes.transforms.tiling.space import Space


class Sharing:
    """One list serves all the items that differ only along dimensions that are not `used`, nor set the lengths."""

    def __init__(self, space: Space, used: set[int]) -> None:
        lengths = [space.operands[name] for name in ("query_lengths", "key_lengths") if name in space.operands]
        used = used.union(*(operand.dims for operand in lengths))
        self.space = shared = copy(space)
        """Has an item for each list."""
        shared.steps = {dim: count if dim in used else 1 for dim, count in space.steps.items()}
        shared.heads = math.prod(shared.steps.values())  # type: ignore[arg-type]
        shared.item_count = shared.heads * space.query_tiles * minimum(space.heads, 1)

    @property
    def count(self) -> Int:
        return self.space.item_count

    def item(self, number: Val) -> Item:
        return locate(self.space, 1, number)

    def digits(self, at: Mapping[int, Int]) -> dict[int, Int]:
        """An item's number along each dimension of `space.steps`."""
        space = self.space
        return {dim: at[dim] // (space.pack if dim == space.group else 1) for dim in space.steps if dim in at}

    def head_of(self, at: Mapping[int, Int]) -> Int:
        return flatten(self.digits(at), self.space.steps)

    def list_of(self, item: Item) -> Int:
        return self.head_of(item.at) * self.space.query_tiles + item.slot
