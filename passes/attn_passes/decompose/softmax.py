"""The online softmax: the only place that knows its equations."""

import math
from typing import NamedTuple

from attn_passes.build.control import branch
from attn_passes.build.tiles import any_row, reduce_rows
from attn_passes.build.values import Number, Val, compare, elementwise, select

LOG2_E = math.log2(math.e)
MODERATE = 2.0**12
"""Up to this maximum, rounding max · log2(e) errs by no more than a score's own last bit, and by under 2^-11."""


class Scores(NamedTuple):
    """A tile of scores, as `tile` times a positive scalar `unit`; None stands for 1."""

    tile: Val
    unit: Val | None

    def times_unit(self, value: Val) -> Val:
        return value if self.unit is None else value * self.unit


class State(NamedTuple):
    """For each row, over the keys so far: Σ exp(score − max) · value, max, and Σ exp(score − max)."""

    accumulator: Val
    max: Val
    sum: Val

    def update(self, scores: Scores, slack: int) -> tuple["State", Val]:
        """Takes in a tile of scores. Returns the state, still without the tile's values, and their weights.

        With `slack`, the maximum lags until a score passes it by that many powers of two, which spares most tiles the
        rescaling of the accumulator. Any reference point near the maximum gives the same quotient.
        """
        tile_max = scores.times_unit(reduce_rows("max", scores.tile))
        if slack:
            moves = tile_max - self.max > slack / LOG2_E
            new_max = select(moves, tile_max, self.max).named("new_max")
        else:
            new_max = _larger(self.max, tile_max).named("new_max")
        origin = _origin(new_max)
        rescale = _exp(self.max - origin).named("rescale")
        weights = _weights(scores, origin).named("weights")
        new_sum = _fma(self.sum, rescale, reduce_rows("add", weights)).named("new_sum")
        if slack:
            [accumulator] = branch(any_row(moves), lambda: [self.accumulator * rescale], [self.accumulator])
        else:
            accumulator = self.accumulator * rescale
        return State(accumulator, new_max, new_sum), weights

    def merge(self, other: "State") -> "State":
        new_max, mine, theirs = _rebase(self.max, other.max)
        accumulator = _fma(other.accumulator, theirs, self.accumulator * mine)
        return State(accumulator, new_max, _fma(other.sum, theirs, self.sum * mine))

    def finalize(self, sinks: Val | None, output_scale: Val | None) -> tuple[Val, Val]:
        """The output and the LSE. A sink is the state (0, sink, 1); merging it costs the accumulator nothing extra."""
        top, total, numerator = self.max, self.sum, None
        if sinks is not None:
            top, numerator, sink_weight = _rebase(top, sinks)
            total = _fma(total, numerator, sink_weight)
        factor = select(compare("eq", total, 0.0), 0.0, (1.0 if numerator is None else numerator) / total)
        if output_scale is not None:
            factor = factor * output_scale
        return (self.accumulator * factor).named("out"), (top + elementwise("math.log", total)).named("lse")


def _weights(scores: Scores, origin: Val) -> Val:
    """exp(score − origin), as exp2 of one FMA. Far from zero that would not cancel, so there the origin goes first."""
    far = any_row(elementwise("math.absf", origin) > MODERATE)

    def subtracted() -> list[Val]:
        difference = scores.times_unit(scores.tile) - origin
        return [difference if scores.unit is None else difference * (1.0 / scores.unit)]

    [tile] = branch(far, subtracted, [scores.tile])
    slope = LOG2_E if scores.unit is None else scores.unit * LOG2_E
    return elementwise("math.exp2", _fma(tile, slope, select(far, 0.0, origin * -LOG2_E)))


def _rebase(a: Val, b: Val) -> tuple[Val, Val, Val]:
    """The larger of two maxima, and the factors that bring each side's sums to it."""
    larger = _larger(a, b)
    origin = _origin(larger)
    return larger, _exp(a - origin), _exp(b - origin)


def _origin(maximum: Val) -> Val:
    """A row that has seen no key has a maximum of −inf, and −inf − −inf is NaN."""
    return select(compare("eq", maximum, -math.inf), 0.0, maximum)


def _larger(a: Val, b: Val) -> Val:
    """Ignores a NaN, which reaches the result through the weights instead."""
    return elementwise("arith.maxnumf", a, b)


def _exp(value: Val) -> Val:
    return elementwise("math.exp2", value * LOG2_E)


def _fma(a: Number, b: Number, c: Number) -> Val:
    return elementwise("math.fma", a, b, c)
