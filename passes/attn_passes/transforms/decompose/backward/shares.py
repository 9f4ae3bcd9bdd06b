"""Adds up a gradient that several items each gave a share of."""

import math
from collections.abc import Sequence

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.control import loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import Int, Number, Val, broadcast, ceil_div, constant, minimum
from attn_passes.transforms.decompose.backward.spaces import SHARE, GradientSpace
from attn_passes.transforms.tiling.items import unflatten
from attn_passes.transforms.tiling.state import destination_for

_ROWS = 8


def room_for_shares(space: GradientSpace, operand: Indexed) -> Indexed:
    dims = (SHARE, *operand.dims)
    return Indexed(empty([space.sizes[dim] for dim in dims], f32), dims)


def add_shares(
    space: GradientSpace, operands: Sequence[Indexed], shares: Sequence[SSAValue], factor: Number = 1
) -> Sequence[SSAValue]:
    """The sums, times `factor`. The operands differ in their head dimension alone."""
    rows = space.query
    assert rows is not None
    counts = {dim: space.sizes[dim] for dim in operands[0].dims if dim not in (rows, *space.head_sizes)}
    counts[rows] = ceil_div(space.query_count, _ROWS)

    def body(number: Val, *destinations: SSAValue) -> None:
        at = unflatten(number, counts) | dict.fromkeys(space.head_sizes, 0)
        at[rows] *= _ROWS
        live = minimum(space.query_count - at[rows], _ROWS)

        def access(dims: Sequence[int], share: Int = 0) -> Access:
            columns = [axis for axis, dim in enumerate(dims) if dim in space.head_sizes]
            return Access([at.get(dim, share) for dim in dims], [dims.index(rows)], columns=columns, live=live)

        def add(share: Val, *sums: Val) -> list[Val]:
            return [
                total + access((SHARE, *operand.dims), share).load(tensor, total.shape)
                for operand, tensor, total in zip(operands, shares, sums, strict=True)
            ]

        zeros = [broadcast(constant(0, f32), [_ROWS, space.head_size_of(operand)]) for operand in operands]
        totals = loop(0, space.sizes[SHARE], zeros, add)
        for operand, total, destination in zip(operands, totals, destinations, strict=True):
            access(operand.dims).store(total * factor, destination)

    outs = [destination_for(operand, space.sizes) for operand in operands]
    return grid(math.prod(counts.values()), outs, Tuning(), body).results  # type: ignore[arg-type]
