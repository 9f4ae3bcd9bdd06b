"""dQ, dK and dV from one sweep over the scores: five matmuls, where two sweeps take seven.

An item takes every n-th tile of one head's keys, in turn. It adds each tile's part of dQ to an f32 copy of its own,
so the order of the additions is fixed. One more grid adds up the n copies.
"""

import math
from functools import partial

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import KEY_CONFIG, Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.control import loop
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import Int, Val, broadcast, cast, ceil_div, clamp, constant, minimum, select, value_of
from attn_passes.targets.backward_calls import WAVES_FOR_ONE_DQ_COPY
from attn_passes.transforms.decompose.backward.products import Products
from attn_passes.transforms.decompose.backward.scores import ScoreTile, Sweeps
from attn_passes.transforms.decompose.backward.shares import add_shares, room_for_shares
from attn_passes.transforms.decompose.backward.spaces import SHARE, GradientSpace, holds_dk_and_dv
from attn_passes.transforms.tiling.items import locate, unflatten
from attn_passes.transforms.tiling.state import destination_for

_KEYS_PER_COPY = 40
"""Clearing a copy of dQ and adding it up takes as long as the work for so many keys."""
_MOST_KEYS = 2048
"""Longer sequences count as this long, so that a small gain is not bought with much memory."""


def takes_one_sweep(op: AttentionBackwardOp) -> bool:
    return Tuning.of(op, KEY_CONFIG).with_dq == 1 and op.allows_with_dq() and holds_dk_and_dv(op)


def in_one_sweep(sweeps: Sweeps) -> dict[str, SSAValue]:
    space, by_queries = GradientSpace(sweeps.op, by_keys=True), GradientSpace(sweeps.op, by_keys=False)
    products, query = Products(space, ["value", "key"]), space.operands["query"]
    shares = by_queries.sizes[SHARE] = _share_count(space)
    copies = room_for_shares(by_queries, query)
    outs = [Indexed(destination_for(operand, space.sizes), operand.dims) for operand in products.operands]
    item_numbered = sweeps.items_of(space, partial(locate, space, 1))

    def body(number: Val, *destinations: SSAValue) -> None:
        head, share = number // shares, number % shares
        _clear(space, copies, unflatten(head, space.steps) | {SHARE: share}, destinations[-1])

        def take_keys(turn: Val) -> list[Val]:
            item = item_numbered(head * space.query_tiles + turn * shares + share)

            def add_tile(tile: ScoreTile, *sums: Val) -> list[Val]:
                sums_after = products.add_tile(tile, *sums)
                rows = item.key_access(query, tile.tile).under(share)
                [score_gradient] = tile.factors(["query"])
                rows.matmul_add(score_gradient, item.held[0], item.item.live_queries, destinations[-1])
                return sums_after

            products.store(item, item.fold(products.shapes(), add_tile), outs, destinations[:-1])
            return []

        loop(0, ceil_div(space.query_tiles - share, shares), [], take_keys)

    tensors = [out.value for out in (*outs, copies)]
    d_value, d_key, d_queries = grid(space.heads * shares, tensors, space.back_end_tuning, body).results
    [d_query] = add_shares(by_queries, [query], [d_queries], cast(Val(space.operands["scale"].value), f32))
    return {"query": d_query, "key": d_key, "value": d_value}


def _share_count(space: GradientSpace) -> Int:
    """The one that ends soonest, when all items take equally long."""
    tuning = Tuning.of(space.op, KEY_CONFIG)
    most, workers = tuning.max_splits or 1, tuning.workers or 1
    heads = minimum(space.heads, WAVES_FOR_ONE_DQ_COPY * workers)
    work = clamp(space.query_count, _KEYS_PER_COPY, _MOST_KEYS)

    def time(shares: int) -> Val:
        return value_of(ceil_div(heads * shares, workers) * (work // shares + _KEYS_PER_COPY))

    best, least = value_of(1), time(1)
    for shares in range(2, most + 1):
        is_sooner = time(shares) < least
        best, least = select(is_sooner, shares, best), select(is_sooner, time(shares), least)
    return best if most > 1 else 1


def _clear(space: GradientSpace, copies: Indexed, at: dict[int, Int], into: SSAValue) -> None:
    """An item's copy of dQ: every query of every head in the group."""
    assert space.key is not None
    counts = space.outer_keys() | {space.key: space.key_count}
    columns = [axis for axis, dim in enumerate(copies.dims) if dim in space.head_sizes]
    zeros = broadcast(constant(0, f32), [1, space.head_size_of(copies)])

    def clear_row(row: Val) -> list[Val]:
        position = at | unflatten(row, counts) | dict.fromkeys(space.head_sizes, 0)
        Access([position[dim] for dim in copies.dims], columns=columns).store(zeros, into)
        return []

    loop(0, math.prod(counts.values()), [], clear_row)  # type: ignore[arg-type]
