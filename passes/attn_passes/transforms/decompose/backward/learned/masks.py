"""A mask's gradient is dS, summed over the axes that the mask lacks.

Each element belongs to one walk, so floats will do: a walk's shares each store their total, and one more grid adds
those up in a fixed order. A walk recomputes dS, unless the grid over keys has kept it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import Tuning
from attn_dialect.types import element_of
from attn_passes.build.control import branch, loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, column_numbers, grid, matmul, row_numbers
from attn_passes.build.values import (
    Int,
    Val,
    broadcast,
    cast,
    ceil_div,
    compare,
    constant,
    maximum,
    minimum,
    product_of,
    select,
    value_of,
)
from attn_passes.transforms.decompose.backward.learned.aligned import (
    KEY_TILE,
    QUERY_TILE,
    AlignedWalk,
    AlignedWalks,
    Slide,
    may_align,
)
from attn_passes.transforms.decompose.backward.learned.elementwise import sizes_of
from attn_passes.transforms.decompose.backward.learned.reads import mask_read
from attn_passes.transforms.decompose.backward.scores import Sweeps
from attn_passes.transforms.decompose.backward.spaces import SHARE
from attn_passes.transforms.decompose.backward.strips import Strips
from attn_passes.transforms.decompose.scores import only_adds
from attn_passes.transforms.fold.reshapes import collapsed
from attn_passes.transforms.tiling.items import flatten, unflatten
from attn_passes.transforms.tiling.keys import BandWalk

_ROWS = 8
_WIDTHS = (1, 8, 32, 256)
"""Of the tiles in which the totals are added up. The widest that the keys fill is taken."""


def has_own_walks(op: AttentionBackwardOp) -> bool:
    """Any other mask is treated as a table."""
    mask, key = op.indexed()["mask"], op.position_dims()[1]
    is_read_again = any(mask.value in inner.operands for inner in op.score.walk())
    return may_align(op) and key in mask.dims and not is_read_again


def is_sum_of_kept_ds(op: AttentionBackwardOp) -> bool:
    """Whether the mask's gradient can come from the workspace, as accurately as from a sweep of its own."""
    operands, band = op.indexed(), op.get_band()
    is_rounded_alike = element_of(operands["mask"].value.type) == element_of(operands["key"].value.type)
    # Strips leave out what a band hides, and hold anything for the queries past a length.
    has_whole_strips = band.left is None and band.right is None and "query_lengths" not in operands
    return has_own_walks(op) and _has_rows(op) and is_rounded_alike and has_whole_strips and only_adds(op.score)


def mask_gradient(sweeps: Sweeps) -> SSAValue:
    """In a sweep of its own."""
    return _sum_of(_walks_for(sweeps), lambda walk: walk.totals()[0])


def mask_gradient_from(sweeps: Sweeps, strips: Strips, workspace: SSAValue) -> SSAValue:
    """From a kept dS. That lies transposed, so a matmul with the identity turns each tile as it adds it."""
    walks = _walks_for(sweeps)
    space, keys = walks.space, walks.space.block_n

    def fill(_: Val, into: SSAValue) -> None:
        _tile_at([0, 0]).store(cast(compare("eq", row_numbers(keys), column_numbers(keys)), f32), into)

    [identity] = grid(1, [empty([keys, keys], strips.element)], Tuning(), fill).results

    def total_of(walk: AlignedWalk) -> Val:
        turn = _tile_at([0, 0]).load(identity, [keys, keys]).named("identity")

        def add_tile(number: Val, total: Val) -> list[Val]:
            access, first_key = walk.step(number)
            tile = BandWalk(space, access.item).tile_from(first_key, {})
            tile = tile if tile.live is None else replace(tile, live=maximum(tile.live, 0))
            place = strips.by_queries(flatten(access.item.at, space.steps), access.item, tile)
            kept = place.load(workspace, [keys, space.block_m]).named("ds")
            return [matmul(kept, turn, total, False, {}, transpose_lhs=True)]

        return loop(walk.start, walk.stop, [broadcast(constant(0, f32), [space.block_m, keys])], add_tile)[0]

    return _sum_of(walks, total_of)


def _has_rows(op: AttentionBackwardOp) -> bool:
    return op.position_dims()[0] in op.indexed()["mask"].dims


def _walks_for(sweeps: Sweeps) -> AlignedWalks:
    return AlignedWalks(sweeps, Slide.STILL if _has_rows(sweeps.op) else Slide.DOWN, [mask_read(sweeps.op)])


def _sum_of(walks: AlignedWalks, total_of: Callable[[AlignedWalk], Val]) -> SSAValue:
    space, counts, mask = walks.space, walks.counts, walks.space.operands["mask"]
    outer = [dim for dim in mask.dims if dim not in (space.query, space.key)]
    # A static last axis shows that the stores are aligned.
    padded = [counts[QUERY_TILE] * space.block_m, counts[KEY_TILE], space.block_n]
    is_summed = bool(walks.free) or walks.slide is Slide.DOWN
    totals = empty(
        [counts[SHARE], *(counts[dim] for dim in outer), *padded], f32 if is_summed else element_of(mask.value.type)
    )

    def store_total(walk: AlignedWalk, into: SSAValue) -> None:
        at = [*(walk.at[dim] for dim in (SHARE, *outer)), walk.at[QUERY_TILE] * space.block_m, walk.at[KEY_TILE], 0]
        Access(at, rows=[len(at) - 3], columns=[len(at) - 1]).store(total_of(walk), into)

    [totals] = walks.run([totals], store_total)
    key_axis = len(outer) + 2
    return _add_up(walks, collapsed(totals, [*([axis] for axis in range(key_axis)), [key_axis, key_axis + 1]]))


def _add_up(walks: AlignedWalks, totals: SSAValue) -> SSAValue:
    """Over the shares, and over a tile's rows if the mask has none."""
    space, mask = walks.space, walks.space.operands["mask"]
    query, key = space.op.position_dims()
    assert key is not None
    sizes = dict(zip(mask.dims, sizes_of(mask.value), strict=True))
    rows, terms_per_share = (_ROWS, 1) if query in sizes else (1, space.block_m)
    terms = walks.counts[SHARE] * terms_per_share * walks.has_scores()
    width: Int = 1
    for wider in _WIDTHS[1:]:
        width = select(value_of(sizes[key]) >= wider, wider, width)
    steps = {dim: {query: rows, key: width}.get(dim, 1) for dim in sizes}
    counts = {dim: ceil_div(size, steps[dim]) for dim, size in sizes.items()}

    def body(number: Val, gradient: SSAValue) -> None:
        at = {dim: digit * steps[dim] for dim, digit in unflatten(number, counts).items()}
        # A store has no dead columns, so the last tile overlaps the one before.
        at[key] = minimum(at[key], sizes[key] - width)
        outer = [at[dim] for dim in mask.dims if dim not in (query, key)]
        result = Access([at[dim] for dim in mask.dims], columns=[mask.dims.index(key)])
        if query in at:
            result = replace(result, rows=[mask.dims.index(query)], live=minimum(sizes[query] - at[query], rows))

        def add(term: Val, total: Val) -> list[Val]:
            place = [term // terms_per_share, *outer, at[query] if query in at else term % terms_per_share, at[key]]
            return [total + cast(replace(_tile_at(place), live=result.live).load(totals, total.shape), f32)]

        def write(columns: int) -> list[Val]:
            result.store(loop(0, terms, [broadcast(constant(0, f32), [rows, columns])], add)[0], gradient)
            return []

        for columns in _WIDTHS:
            branch(compare("eq", width, columns), partial(write, columns))

    gradient = empty(list(sizes.values()), element_of(mask.value.type))
    return grid(product_of(counts.values()), [gradient], Tuning(), body).results[0]


def _tile_at(at: Sequence[Int]) -> Access:
    return Access(at, rows=[len(at) - 2], columns=[len(at) - 1])
