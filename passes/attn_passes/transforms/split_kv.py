"""--attn-split-kv"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.passes import ModulePass

from attn_dialect.attn.attention import OnlineAttentionOp
from attn_dialect.attn.config import Tuning
from attn_dialect.attn.indexed import indexing_maps
from attn_dialect.attn.state import STATE, MergeOp
from attn_passes.build.insertion import before, insert, replace
from attn_passes.build.tensors import size_along
from attn_passes.build.values import Int, ceil_div, clamp, maximum, minimum, select, value_of
from attn_passes.targets.calls import FEW_QUERIES
from attn_passes.transforms.cleanup import tidy
from attn_passes.transforms.convert_to_online import ConvertToOnline, restart_online, starts_empty
from attn_passes.transforms.shared_prefix import share_prefix
from attn_passes.transforms.tiling.segments import shares_for_segments
from attn_passes.transforms.tiling.shares import (
    FEW_SHARES,
    MIN_TILES_PER_SHARE,
    WAVES,
    long_share,
    shares_worth_merging,
)
from attn_passes.transforms.tiling.space import Axes, Space, untiled_attentions


@dataclass(frozen=True)
class SplitKV(ModulePass):
    """Gives each share of the keys its own softmax state, then merges them. This feeds a machine when queries are few.

    The number of shares is `splits`, or else worked out from the sizes at run time. Without `splits`, an op whose
    config has `max_splits = 1` is left alone, and so is one with packed queries over pages, which --attn-tile splits
    sequence by sequence. An op with `batch_invariant` is split only between its fixed segments.

    An op with `shared_prefix` is first split in two: one for the pages that all sequences share, and one for the rest.
    """

    name = "attn-split-kv"

    splits: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.splits is not None and not 1 <= self.splits <= 4096:
            raise ValueError(f"splits must be from 1 to 4096, got {self.splits}")
        ConvertToOnline().apply(ctx, op)
        for attention in untiled_attentions(op):
            if attention.shared_prefix is not None and attention.split_dim is None:
                with before(attention):
                    share_prefix(attention)
        for attention in untiled_attentions(op):
            if attention.split_dim is None and _may_split(attention):
                with before(attention):
                    space = Space(attention)
                    if self.splits or (space.tuning.max_splits != 1 and not space.is_mixed_batch):
                        _split(attention, self.splits or _enough_splits(space))
        tidy(op)


def _may_split(op: OnlineAttentionOp) -> bool:
    """An invariant op's first share may merge several segments, so no state must come before those."""
    return op.batch_invariant is None or (Axes(op).has_segments and starts_empty(op))


def _enough_splits(space: Space) -> Int:
    """As many as fill one wave. Several waves even out better if lengths may differ, or if one allows no split."""
    if space.segment:
        return shares_for_segments(space)
    workers, items, keys = space.tuning.workers or 1, maximum(space.item_count, 1), space.widest_key_range()
    one_wave = workers // items
    whole_waves = minimum(keys // (2 * long_share(space)) // maximum(one_wave, 1), WAVES) * one_wave
    # Where items already fill most of a wave, the last ones decide the time, and shorter ones end closer together.
    finer = select(value_of(one_wave) <= 1, 2, 1)
    few = minimum(ceil_div(finer * (WAVES * workers), items), keys // long_share(space), finer * FEW_SHARES)
    # A partial wave of decoding runs faster, since it has the memory to itself. But it must not be tiny.
    may_end_partial = (value_of(space.query_count) <= FEW_QUERIES) & (value_of(few * items) >= workers * 3 // 2)
    wanted = maximum(one_wave, whole_waves, select(may_end_partial, few, 0))
    if space.tuning.pool_shares or (space.packed is None and "key_lengths" not in space.operands):
        wanted = select(value_of(one_wave) > 1, one_wave, wanted)
    by_tiles = ceil_div(keys, MIN_TILES_PER_SHARE * space.block_n)
    return clamp(minimum(wanted, by_tiles, shares_worth_merging(space, keys)), 1, space.tuning.max_splits or 1)


def _split(op: OnlineAttentionOp, splits: Int) -> None:
    split, operands = op.rank, op.indexed()
    whole = [operands[name].dims for name in STATE]
    # A row's parts lie together, so the merge finds them at constant distances.
    rows = whole[1]
    parts = [(*rows, split, *(dim for dim in dims if dim not in rows)) for dims in whole]
    sizes = {split: splits} | {dim: size_along(op, dim) for dim in whole[0]}
    online = restart_online(op, op.rank + 1, parts, sizes)
    online.attributes["split_dim"] = IntegerAttr(split, i64)

    maps = indexing_maps(len(parts[0]), [tuple(map(parts[0].index, dims)) for dims in (*parts, *whole)])
    merge = insert(MergeOp.of(op.result_types, {"indexing_maps": maps}, ins=online.results, outs=op.outs))
    if Tuning.of(op).merge_tree and op.batch_invariant is None:
        Tuning(merge_tree=1).write_to(merge)
    replace(op, merge.results)
