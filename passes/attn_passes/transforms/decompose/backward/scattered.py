"""The gradients of the tensors that score code reads, at positions that any number of items may share.

Floats added in the order that items happen to run would differ from run to run. Integers do not. So one sweep finds
the sum of the magnitudes of all that a tensor will get, which no element can exceed, and a second adds each term as an
i64, in units of 2^-60 of that bound. A term that is not finite makes the bound, and so the whole gradient, NaN.
"""

import math
from collections.abc import Callable, Sequence
from operator import add

from xdsl.dialects.builtin import f32, i64
from xdsl.ir import Attribute, SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.types import DYNAMIC, bits_of, element_of, shape_of, tile_shape
from attn_passes.build.control import loop
from attn_passes.build.tensors import empty, size_of
from attn_passes.build.tiles import Access, clamped_positions, grid, read, reduce_rows, row_numbers, scatter_add
from attn_passes.build.values import Int, Val, cast, ceil_div, constant, elementwise, maximum, select, value_of
from attn_passes.transforms.decompose.backward.scores import GradientItem, ScoreTile, Sweeps
from attn_passes.transforms.decompose.backward.spaces import GradientSpace
from attn_passes.transforms.decompose.backward.statistics import Field, total_of
from attn_passes.transforms.tiling.items import unflatten

_UNITS = 2.0**60
_ELEMENTS_PER_ITEM = 32


def scattered_gradients(sweeps: Sweeps, tensors: Sequence[SSAValue]) -> list[SSAValue]:
    if not tensors:
        return []
    space = GradientSpace(sweeps.op, by_keys=False)
    refine = _delta_refiner(space, sweeps)
    bounds = _bounds(space, sweeps, tensors, refine)

    def bound(number: int) -> Val:
        return Access([number]).load(bounds)

    def add_terms(item: GradientItem, *destinations: SSAValue) -> None:
        refine(item)
        limits = list(map(bound, range(len(tensors))))

        def add_tile(tile: ScoreTile) -> list[Val]:
            for number, positions, terms in _terms(tile, tensors):
                units = select(limits[number] < math.inf, terms * (_UNITS / limits[number]), 0.0)
                scatter_add(cast(units, i64), destinations[number], positions)
            return []

        item.fold([], add_tile)

    zeros = [_elementwise(tensor, i64, lambda at: constant(0, i64)) for tensor in tensors]
    sums = sweeps.run(space, zeros, add_terms, in_place=True)

    def in_floats(number: int) -> SSAValue:
        def element(at: list[Int]) -> Val:
            return cast(Access(at).load(sums[number]), f32) * (bound(number) * (1 / _UNITS))

        return _elementwise(tensors[number], element_of(tensors[number].type), element)

    return list(map(in_floats, range(len(tensors))))


def _terms(tile: ScoreTile, tensors: Sequence[SSAValue]) -> list[tuple[int, list[Val], Val]]:
    """For each read: its tensor's number, its positions, and what to add there."""
    space, found = tile.item.space, []
    is_live = row_numbers(space.block_m) < value_of(tile.item.item.live_queries * space.pack)
    for tensor, at, gradient in tile.read_gradients(tensors):
        positions = clamped_positions(tensor, at)
        if all(tile_shape(position.type)[1] == 1 for position in positions):
            gradient = reduce_rows("add", gradient)
        found.append((tensors.index(tensor), positions, select(is_live, gradient, 0.0)))
    return found


def _delta_refiner(space: GradientSpace, sweeps: Sweeps) -> Callable[[GradientItem], None]:
    """Gives an item δ = Σ P · dP − dLSE from the weights themselves, where the output was rounded to 16 bits.

    A row's dS must add up to zero closely here, since a factor such as a distance multiplies whatever is left over.
    """
    if bits_of(space.operands["output"].value.type) > 16:
        return lambda item: None

    def own_rows(item: GradientItem) -> Access:
        return Access([item.number * space.block_m], rows=[0])

    def fill(item: GradientItem, table: SSAValue) -> None:
        delta, total = item.fold([[space.block_m]] * 2, lambda tile, *sums: list(map(add, sums, tile.delta_terms())))
        if lse_gradient := space.operands.get("lse_gradient"):
            delta -= cast(item.row_values(lse_gradient), f32)
        own_rows(item).store(select(total > 0.0, delta * -1.0, 0.0), table)

    def refine(item: GradientItem) -> None:
        item.of_rows[Field.MINUS_DELTA] = own_rows(item).load(table, [space.block_m])

    [table] = sweeps.run(space, [empty([space.item_count * space.block_m], f32)], fill)
    return refine


def _bounds(
    space: GradientSpace, sweeps: Sweeps, tensors: Sequence[SSAValue], refine: Callable[[GradientItem], None]
) -> SSAValue:
    """For each tensor, the sum of its terms' magnitudes."""

    def by_row(item: GradientItem, table: SSAValue) -> None:
        refine(item)

        def add_tile(tile: ScoreTile, *before: Val) -> list[Val]:
            sums = list(before)
            for number, _, terms in _terms(tile, tensors):
                sizes = elementwise("math.absf", terms)
                sums[number] += reduce_rows("add", sizes) if len(sizes.shape) == 2 else sizes
            return sums

        for number, sums in enumerate(item.fold([[space.block_m]] * len(tensors), add_tile)):
            Access([number, item.number * space.block_m], rows=[1]).store(sums, table)

    rows = space.item_count * space.block_m
    [table] = sweeps.run(space, [empty([len(tensors), rows], f32)], by_row)

    def by_tensor(number: Val, bounds: SSAValue) -> None:
        total = total_of(1, rows, lambda _, row: read(table, [number, row]))
        Access([number]).store(elementwise("arith.maximumf", total, 1 / _UNITS), bounds)

    return grid(len(tensors), [empty([len(tensors)], f32)], Tuning(), by_tensor).results[0]


def _elementwise(like: SSAValue, type_: Attribute, element: Callable[[list[Int]], Val]) -> SSAValue:
    """A tensor of the same shape with `element(positions)` everywhere. Neighbouring items take neighbouring ones."""
    sizes = [value_of(size_of(like, axis)) if it == DYNAMIC else it for axis, it in enumerate(shape_of(like.type))]
    *outer, length = sizes or [1]
    lanes = maximum(ceil_div(length, _ELEMENTS_PER_ITEM), 1)
    counts = dict(enumerate([*outer, lanes]))

    def body(number: Val, destination: SSAValue) -> None:
        digits = unflatten(number, counts)
        *line, lane = (digits[axis] for axis in counts)

        def write(step: Val) -> list[Val]:
            at = [*line, step * lanes + lane][: len(sizes)]
            Access(at).store(element(at), destination)
            return []

        loop(0, ceil_div(length - lane, lanes), [], write)

    return grid(math.prod(counts.values()), [empty(sizes, type_)], Tuning(), body).results[0]  # type: ignore[arg-type]
