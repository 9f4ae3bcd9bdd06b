"""Tiles of softmax states: where they lie, and the ops that merge and finalize them."""

import math
from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.indexed import Indexed, IndexedOp, indexing_maps
from attn_dialect.attn.roles import Dims
from attn_dialect.attn.state import STATE, FinalizeOp, MergeOp, StateOp
from attn_dialect.base import OpError
from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.control import loop
from attn_passes.build.insertion import insert
from attn_passes.build.tensors import empty, size_along
from attn_passes.build.tiles import Access, read, row_numbers
from attn_passes.build.values import (
    Int,
    Val,
    broadcast,
    cast,
    constant,
    constant_of,
    minimum,
    value_of,
)
from attn_passes.transforms.tiling.items import unflatten
from attn_passes.transforms.tiling.space import check_count

FINALIZE_EXTRAS: tuple[str, ...] = ("sinks", "output_scale")
BLOCK_ROWS = 4
"""Merging is bound by latency, so many small items beat a few large ones."""
FEW_PARTS = 4
"""A GPU's thread loads so many of a wide tile at once. With more, narrow tiles wait for the memory less often."""


def only_user(op: Operation) -> StateOp | None:
    """The op that takes `op`'s state as its `ins`, if nothing else reads it and both ops mean the same rows."""
    uses = [use for result in op.results for use in result.uses]
    user = uses[0].operation if len(uses) == 3 else None
    if not isinstance(user, StateOp) or user.parent is not op.parent or tuple(user.clause("ins")) != tuple(op.results):
        return None
    assert isinstance(op, IndexedOp)
    written, taken = list(op.indexed().values())[-3:], list(user.indexed().values())[:3]
    return user if _row_axes(*written) == _row_axes(*taken) else None


def _row_axes(accumulator: Indexed, *statistics: Indexed) -> list[list[int]]:
    """For each axis of the max and of the sum, the accumulator's axis that goes with it."""
    return [[accumulator.dims.index(dim) for dim in statistic.dims] for statistic in statistics]


def only_finalize(op: Operation) -> FinalizeOp | None:
    return user if isinstance(user := only_user(op), FinalizeOp) else None


def eventual_finalize(op: Operation) -> FinalizeOp | None:
    """As `only_finalize`, but merges may come between."""
    user = only_user(op)
    return eventual_finalize(user) if isinstance(user, MergeOp) else only_finalize(op)


def renumbered(finalize: FinalizeOp, accumulator_dims: Dims) -> dict[str, Indexed]:
    """Its operands, in the dimensions of the op that made the state."""
    operands = finalize.indexed()
    theirs = dict(zip(operands["accumulator"].dims, accumulator_dims, strict=True))
    return {name: Indexed(it.value, tuple(theirs[dim] for dim in it.dims)) for name, it in operands.items()}


def destination_for(out: Indexed, sizes: Mapping[int, Int]) -> SSAValue:
    """An empty tensor of an out's type: a grid reads no contents, so whatever filled the out can go."""
    axes = zip(shape_of(out.value.type), out.dims, strict=True)
    return empty([value_of(sizes[dim]) if size == DYNAMIC else size for size, dim in axes], element_of(out.value.type))


def initial_tile(tensor: SSAValue, access: Access, shape: Sequence[int]) -> Val:
    number = constant_of(tensor)
    return cast(access.load(tensor, shape), f32) if number is None else broadcast(constant(number, f32), shape)


def merge_tiles(part: Sequence[Val], state: Sequence[Val]) -> list[Val]:
    maps = indexing_maps(2, [(0, 1), (0,), (0,)] * 2)
    ins, outs = ([tile.ssa for tile in tiles] for tiles in (part, state))
    op = MergeOp.of([out.type for out in outs], {"indexing_maps": maps}, ins=ins, outs=outs)
    return list(map(Val, insert(op).results))


def row_extras(results: Mapping[str, Indexed], at: Mapping[int, Int]) -> dict[str, Val]:
    """The sinks and output scales of the rows at these positions."""
    names = [name for name in FINALIZE_EXTRAS if name in results]
    return {name: read(results[name].value, [at[dim] for dim in results[name].dims]) for name in names}


def scattered_rows(dims: Dims, at: Mapping[int, Int], column: int | None, live: Int) -> Access:
    """Whole rows, where `at` may hold a position for each."""
    columns = [axis for axis, dim in enumerate(dims) if dim == column]
    return Access([at.get(dim, 0) for dim in dims], columns=columns, live=live)


def finalize_tiles(state: Sequence[Val], extras: Mapping[str, Val], count: int) -> list[Val]:
    """The first `count` results. `extras` holds the rows' sinks and output scales."""
    rows = state[1].shape
    outs = [empty(shape, f32) for shape in (state[0].shape, *[rows] * (count - 1))]
    maps = [(0, 1), (0,), (0,), *[(0,)] * len(extras), (0, 1), *[(0,)] * (count - 1)]
    op = FinalizeOp.of(
        [out.type for out in outs],
        {"indexing_maps": indexing_maps(2, maps)},
        ins=[part.ssa for part in state],
        outs=outs,
        **{name: broadcast(cast(value, f32), rows).ssa for name, value in extras.items()},
    )
    return list(map(Val, insert(op).results))


class StateTiler:
    def __init__(self, op: StateOp) -> None:
        self.op, self.operands = op, op.indexed()
        self.sizes = {dim: size_along(op, dim) for dim in range(op.rank)}
        merged = op.merged_dims() if isinstance(op, MergeOp) else []
        dims = [dim for dim in self.operands["accumulator"].dims if dim not in merged]
        self.column = next((dim for dim in reversed(dims) if dim not in self.operands["max"].dims), None)
        width = 1 if self.column is None else op.static_size(self.column)
        if not width:
            raise OpError(op, f"needs a static, positive size for d{self.column}: head sizes are compiled in")
        self.width = width
        self.rows = {dim: self.sizes[dim] for dim in dims if dim != self.column}
        self.parts = {dim: self.sizes[dim] for dim in merged}
        check_count(op, "rows", *self.rows.values(), *self.parts.values())
        self.row_count: Int = math.prod(self.rows.values())  # type: ignore[arg-type]
        self.part_count: Int = math.prod(self.parts.values())  # type: ignore[arg-type]

    def locate(self, number: Val) -> tuple[dict[int, Int], Int]:
        first = number * BLOCK_ROWS
        return unflatten(row_numbers(BLOCK_ROWS) + first, self.rows), minimum(self.row_count - first, BLOCK_ROWS)

    def access(self, operand: Indexed, at: Mapping[int, Int], live: Int) -> Access:
        return scattered_rows(operand.dims, at, self.column, live)

    def load(self, prefix: str, at: Mapping[int, Int], live: Int, shape: Sequence[int]) -> list[Val]:
        """The state whose operands' names start so."""
        operands = [self.operands[prefix + name] for name in STATE]
        pairs = zip(operands, (shape, shape[:1], shape[:1]), strict=True)
        return [initial_tile(operand.value, self.access(operand, at, live), own_shape) for operand, own_shape in pairs]

    def state(self, at: dict[int, Int], live: Int, width: int, parts: Int) -> list[Val]:
        """Of a block of rows, with their parts merged from the first to the last."""
        shape = [BLOCK_ROWS, width]

        def merge_part(part: Val, *state: Val) -> list[Val]:
            return merge_tiles(self.load("", at | unflatten(part, self.parts), live, shape), state)

        if isinstance(self.op, FinalizeOp):
            return self.load("", at, live, shape)
        return loop(0, parts, self.load("merged ", at, live, shape), merge_part)
