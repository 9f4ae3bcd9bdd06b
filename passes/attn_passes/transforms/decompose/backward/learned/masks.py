"""A mask's gradient is dS, summed over the axes that the mask lacks.

Each element belongs to one walk, so floats will do: a walk's shares each store their total, and one more grid adds
those up in a fixed order.
"""

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.types import element_of
from attn_passes.build.control import loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access
from attn_passes.build.values import Int, Val, cast, constant
from attn_passes.transforms.decompose.backward.learned.aligned import (
    KEY_TILE,
    QUERY_TILE,
    AlignedWalk,
    AlignedWalks,
    Slide,
    may_align,
)
from attn_passes.transforms.decompose.backward.learned.elementwise import sizes_of, tabulated
from attn_passes.transforms.decompose.backward.learned.reads import mask_read
from attn_passes.transforms.decompose.backward.scores import Sweeps
from attn_passes.transforms.decompose.backward.spaces import SHARE


def has_own_walks(op: AttentionBackwardOp) -> bool:
    """Any other mask is treated as a table."""
    mask, key = op.indexed()["mask"], op.position_dims()[1]
    is_read_again = any(mask.value in inner.operands for inner in op.score.walk())
    return may_align(op) and key in mask.dims and not is_read_again


def mask_gradient(sweeps: Sweeps) -> SSAValue:
    mask, (query, key) = sweeps.op.indexed()["mask"], sweeps.op.position_dims()
    has_rows = query in mask.dims
    walks = AlignedWalks(sweeps, Slide.STILL if has_rows else Slide.DOWN, [mask_read(sweeps.op)])
    space, counts = walks.space, walks.counts
    outer = [dim for dim in mask.dims if dim not in (query, key)]
    padded = [counts[QUERY_TILE] * space.block_m, counts[KEY_TILE] * space.block_n]
    is_summed = bool(walks.free) or not has_rows
    totals = empty(
        [counts[SHARE], *(counts[dim] for dim in outer), *padded], f32 if is_summed else element_of(mask.value.type)
    )

    def store_total(walk: AlignedWalk, into: SSAValue) -> None:
        at = [*(walk.at[dim] for dim in (SHARE, *outer)), walk.at[QUERY_TILE] * space.block_m, walk.origin]
        [total] = walk.totals()
        Access(at, rows=[len(at) - 2], columns=[len(at) - 1]).store(total, into)

    [totals] = walks.run([totals], store_total)
    rows = 1 if has_rows else space.block_m
    terms = counts[SHARE] * rows * walks.has_scores()

    def element(positions: list[Int]) -> Val:
        at: dict[int | None, Int] = dict(zip(mask.dims, positions, strict=True))

        def add(term: Val, total: Val) -> list[Val]:
            place = [term // rows, *(at[dim] for dim in outer), at[query] if has_rows else term % rows, at[key]]
            return [total + cast(Access(place).load(totals), f32)]

        return loop(0, terms, [constant(0, f32)], add)[0]

    return tabulated(sizes_of(mask.value), element_of(mask.value.type), element, cost=rows)
