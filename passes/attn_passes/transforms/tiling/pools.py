"""Split keys for sequences of different lengths, without a planning grid.

A split gives every sequence the same number of shares, and the longest would end last. So up to eight sequences pool
their work tiles, and deal them out by length. Each work tile works that out for itself, and so does the merge.
"""

import math
from dataclasses import replace

from xdsl.dialects.builtin import IntegerAttr, f32, i32

from attn_dialect.attn.state import MergeOp
from attn_passes.build.control import loop
from attn_passes.build.tiles import clamped_i32, read
from attn_passes.build.values import Int, Val, cast, ceil_div, clamp, compare, maximum, minimum, select, value_of
from attn_passes.targets.calls import POOLED_SEQUENCES
from attn_passes.transforms.convert_to_online import starts_empty
from attn_passes.transforms.tiling.items import Item, Span, first_of_head, head_and_tile, heads_per_section, item_from
from attn_passes.transforms.tiling.merges import LiveParts
from attn_passes.transforms.tiling.shares import MIN_TILES_PER_SHARE, shares_worth_merging
from attn_passes.transforms.tiling.space import Space
from attn_passes.transforms.tiling.state import only_user
from attn_passes.transforms.tiling.work_list import Share

_MOST_OVER_EVEN = 4
"""A sequence may get so many times its even number of shares. There is room for that many states."""
_BISECTIONS = 4
_STEPS_PER_SLOT = 2**_BISECTIONS
_WHOLE = 2**11
"""A sequence's part of its pool's keys is a whole number up to this, so that both grids deal exactly alike."""


def pools_for(space: Space) -> "Pools | None":
    """If the config asks for them, and only one merge reads the states. Those that are left over are never written."""
    op, lengths = space.op, space.operands.get("key_lengths")
    split, merge = op.attributes.get("split_dim"), only_user(op)
    if not (space.tuning.pool_shares and isinstance(split, IntegerAttr) and isinstance(merge, MergeOp)):
        return None
    has_lengths = lengths is not None and len(lengths.dims) == 1 and lengths.dims[0] in space.roles.batch
    is_plain = space.packed is None and not space.is_invariant and "key_starts" not in space.operands
    merged = [_own_dims(space, merge)[dim] for dim in merge.merged_dims()]
    can_grow = merged == [split.value.data] and not op.static_size(split.value.data) and starts_empty(op)
    return Pools(space, merge, split.value.data) if has_lengths and is_plain and can_grow else None


def _own_dims(space: Space, merge: MergeOp) -> dict[int, int]:
    return dict(zip(merge.indexed()["accumulator"].dims, space.operands["accumulator"].dims, strict=True))


class Pools:
    """Pool p holds the sequences p, p + `count`, and so on. A slot is one work tile for each head and tile of queries.

    The space's sequence dimension then counts slots, which the sequences bring to their pools in turn.
    """

    def __init__(self, space: Space, merge: MergeOp, split_dim: int) -> None:
        self.space, self.merge, self.lengths = space, merge, space.operands["key_lengths"]
        [self.sequence_dim], self.split_dim = self.lengths.dims, split_dim
        sequences, even = space.sizes[self.sequence_dim], space.sizes[split_dim]
        self.sequences, self.most_keys = maximum(sequences, 1), space.widest_key_range()
        self.count = ceil_div(self.sequences, POOLED_SEQUENCES)
        self.least_keys = MIN_TILES_PER_SHARE * space.block_n
        useful = minimum(ceil_div(self.most_keys, self.least_keys), shares_worth_merging(space, self.most_keys))
        self.most_shares = maximum(minimum(_MOST_OVER_EVEN * even, useful, space.tuning.max_splits or 1), even)

        others = {dim: steps for dim, steps in space.steps.items() if dim not in (self.sequence_dim, split_dim)}
        heads: Int = math.prod(others.values())  # type: ignore[arg-type]
        one_wave = (space.tuning.workers or 1) // maximum(heads * space.query_tiles, 1)
        slots = value_of(clamp(one_wave, sequences * even, sequences * self.most_shares))
        self.even, self.spare_slots = slots // self.sequences, slots % self.sequences
        space.sizes[split_dim] = self.most_shares
        space.steps, space.heads = {self.sequence_dim: slots} | others, slots * heads
        self.work_tiles = space.heads * space.query_tiles
        self.section_heads = heads_per_section(space)

    def _deal(self, sequence: Val) -> tuple[list[Val], list[Val], Val]:
        """The members of its pool, their shares, and how many members exist: the last few may not."""
        members = [sequence % self.count + self.count * place for place in range(POOLED_SEQUENCES)]
        exist = [member < self.sequences for member in members]
        lengths = (clamped_i32(read(self.lengths.value, [member]), self.most_keys) for member in members)
        keys = [select(exists, length, 0) for exists, length in zip(exist, lengths, strict=True)]
        size = value_of(sum(cast(exists, i32) for exists in exist))
        slots = size * self.even + sum(cast(member < self.spare_slots, i32) for member in members)
        per_key = float(_WHOLE) / sum((cast(own, f32) for own in keys), 1.0)
        parts = [cast(cast(own, f32) * per_key, i32) for own in keys]

        def cuts(rate: Val) -> list[Val]:
            return [part * rate // (_WHOLE * _STEPS_PER_SLOT) for part in parts]

        def bisect(_: Val, rate: Val, step: Val) -> list[Val]:
            return [select(size + sum(cuts(rate + step)) <= slots, rate + step, rate), step // 2]

        # Each sequence takes one slot, and one more for each cut. Rounding down leaves up to `size` slots to use.
        rate, _ = loop(0, _BISECTIONS, [(slots - size) * _STEPS_PER_SLOT, size * (_STEPS_PER_SLOT // 2)], bisect)
        useful = (minimum(own, length // self.least_keys) for own, length in zip(cuts(rate), keys, strict=True))
        return members, [value_of(minimum(own + 1, self.most_shares)) for own in useful], size

    def locate(self, number: Val) -> tuple[Item, Share]:
        """An item in a slot that is left over has no queries."""
        space = self.space
        head, tile = head_and_tile(space, self.section_heads, number, maximum(space.query_tiles, 1))
        at = first_of_head(space, head)
        slot = value_of(at[self.sequence_dim])
        lap, bringer = slot // self.sequences, slot % self.sequences
        members, dealt, size = self._deal(bringer)
        sequence, shares, share = members[0], dealt[0], lap * size + bringer // self.count
        for member, its_shares in zip(members[1:], dealt[1:], strict=True):
            is_later = (share >= shares) & (member < self.sequences)
            sequence, share = select(is_later, member, sequence), select(is_later, share - shares, share)
            shares = select(is_later, its_shares, shares)
        is_used = share < shares
        share = select(is_used, share, 0)
        item = item_from(space, at | {self.sequence_dim: sequence, self.split_dim: share}, tile)
        counts = item.keys.length, item.live_queries, item.stored_queries
        keys, live, stored = (select(is_used, count, 0) for count in counts)
        item = replace(item, keys=Span(item.keys.start, keys), live_queries=live, stored_queries=stored)
        return item, Share(share, shares, value_of(0))

    def live_parts(self) -> LiveParts:
        def shares_of(sequence: Val) -> Val:
            members, dealt, _ = self._deal(sequence)
            pairs = zip(members, dealt, strict=True)
            return value_of(sum(select(compare("eq", member, sequence), shares, 0) for member, shares in pairs))

        [dim] = (theirs for theirs, own in _own_dims(self.space, self.merge).items() if own == self.sequence_dim)
        return LiveParts(dim, self.even, shares_of)
