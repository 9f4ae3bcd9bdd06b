"""Sums of floats as i64, which come out the same in any order.

A *slice* of a tensor is all that one row of scores can reach: one position on each axis that does not follow the keys.
So a table for each head has a slice for each head. No element can exceed the sum of the magnitudes of its slice's
terms, and the slice's unit is 2^-58 of that bound. A term that is not finite makes its slice NaN.

The bound must not depend on the order either. So the rows' magnitudes are rounded up and added as integers, in bins
that each cover eight powers of two.
"""

import math
from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import f32, i32, i64
from xdsl.ir import SSAValue

from attn_dialect.types import element_of, shape_of
from attn_passes.build.control import loop
from attn_passes.build.tiles import Access, clamped_positions, read, scatter_add
from attn_passes.build.values import (
    Int,
    Val,
    cast,
    compare,
    constant,
    elementwise,
    maximum,
    select,
)
from attn_passes.transforms.decompose.backward.learned.elementwise import sizes_of, tabulated
from attn_passes.transforms.decompose.backward.learned.reads import Read
from attn_passes.transforms.decompose.backward.learned.survey import Survey
from attn_passes.transforms.decompose.backward.scores import GradientItem, Sweeps
from attn_passes.transforms.decompose.backward.spaces import GradientSpace

_UNITS = 2.0**58
_LEAST_BOUND = 2.0**-64
_BIN_BITS = 8
_LEAST_EXPONENT = -72
"""Bin b counts in units of 2^(_LEAST_EXPONENT + _BIN_BITS · b)."""
_FINITE_BINS = 24
"""One more counts what is too large for them."""


class FixedPointSums:
    def __init__(self, sweeps: Sweeps, space: GradientSpace, survey: Survey) -> None:
        self.tensors, self.reads = list(survey.tensors), survey.reads
        self.slice_axes = {tensor: _slice_axes(tensor, survey.reads) for tensor in self.tensors}

        def count_rows(item: GradientItem, *bins: SSAValue) -> None:
            positions = item.read_positions(self.tensors, 0)
            for number, (read_, at) in enumerate(zip(survey.reads, positions, strict=True)):
                bin_, count = _binned(survey.field(item, number))
                scatter_add(count, bins[self.tensors.index(read_.tensor)], [*self._slice_at(read_.tensor, at), bin_])

        empty_bins = [_zeros([*self._slice_counts(tensor), _FINITE_BINS + 1]) for tensor in self.tensors]
        bins = sweeps.run(space, empty_bins, count_rows, in_place=True)
        self.bounds = {
            tensor: _bounds(counts, self._slice_counts(tensor))
            for tensor, counts in zip(self.tensors, bins, strict=True)
        }

    def zeros(self) -> list[SSAValue]:
        return [_zeros(sizes_of(tensor)) for tensor in self.tensors]

    def add(
        self, terms: Mapping[Read, Val], positions: Sequence[Sequence[Val]], destinations: Sequence[SSAValue]
    ) -> list[Val]:
        """`terms` has some of the survey's reads, and `positions` all. It gives nothing, as a branch's body."""
        for read_, at in zip(self.reads, positions, strict=True):
            if read_ in terms:
                self._add(read_.tensor, terms[read_], at, destinations)
        return []

    def _add(self, tensor: SSAValue, terms: Val, positions: Sequence[Val], destinations: Sequence[SSAValue]) -> None:
        bound = read(self.bounds[tensor], self._slice_at(tensor, positions))
        # The bound was found before δ was refined, so terms that are mere rounding errors may pass it.
        units = elementwise("arith.minnumf", terms * (_UNITS / bound), 4 * _UNITS)
        units = elementwise("arith.maxnumf", units, -4 * _UNITS)
        scatter_add(cast(units, i64), destinations[self.tensors.index(tensor)], clamped_positions(tensor, positions))

    def in_floats(self, sums: Sequence[SSAValue]) -> list[SSAValue]:
        def converted(tensor: SSAValue, integers: SSAValue) -> SSAValue:
            def element(at: list[Int]) -> Val:
                bound = Access([at[axis] for axis in self.slice_axes[tensor]]).load(self.bounds[tensor])
                return cast(Access(at).load(integers), f32) * (bound * (1 / _UNITS))

            return tabulated(sizes_of(tensor), element_of(tensor.type), element)

        return list(map(converted, self.tensors, sums))

    def _slice_at(self, tensor: SSAValue, positions: Sequence[Val]) -> list[Val]:
        clamped = clamped_positions(tensor, positions)
        return [clamped[axis] for axis in self.slice_axes[tensor]]

    def _slice_counts(self, tensor: SSAValue) -> list[Int]:
        """Rows that are not live add their zeros somewhere too."""
        sizes = sizes_of(tensor)
        return [maximum(sizes[axis], 1) for axis in self.slice_axes[tensor]]


def _slice_axes(tensor: SSAValue, reads: Sequence[Read]) -> list[int]:
    own = [read_ for read_ in reads if read_.tensor is tensor]
    axes = range(len(shape_of(tensor.type)))
    return [axis for axis in axes if not any(read_.axes[axis] & read_.key_dims for read_ in own)]


def _unit_exponent(bin_: Val) -> Val:
    return cast(bin_ * _BIN_BITS + _LEAST_EXPONENT, f32)


def _binned(magnitudes: Val) -> tuple[Val, Val]:
    """Each one's bin, and how many of that bin's units cover it."""
    fits = magnitudes < 2.0 ** (_LEAST_EXPONENT + _BIN_BITS * _FINITE_BINS - 1)
    finite = elementwise("arith.maxnumf", select(fits, magnitudes, 0.0), 2.0 ** (_LEAST_EXPONENT + 1))
    bin_ = cast((elementwise("math.log2", finite) - float(_LEAST_EXPONENT)) * (1 / _BIN_BITS), i32)
    count = cast(finite * elementwise("math.exp2", _unit_exponent(bin_) * -1.0), i32) + 1
    return select(fits, bin_, _FINITE_BINS), cast(select(compare("eq", magnitudes, 0.0), 0, count), i64)


def _bounds(bins: SSAValue, slice_counts: list[Int]) -> SSAValue:
    def bound(at: list[Int]) -> Val:
        def count(bin_: Int) -> Val:
            return cast(Access([*at, bin_]).load(bins), f32)

        def add(bin_: Val, total: Val) -> list[Val]:
            return [total + count(bin_) * elementwise("math.exp2", _unit_exponent(bin_))]

        [total] = loop(0, _FINITE_BINS, [constant(_LEAST_BOUND, f32)], add)
        return select(count(_FINITE_BINS) > 0.0, math.nan, total)

    return tabulated(slice_counts, f32, bound)


def _zeros(sizes: list[Int]) -> SSAValue:
    return tabulated(sizes, i64, lambda at: constant(0, i64))
