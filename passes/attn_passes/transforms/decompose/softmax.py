"""The online softmax: the only place that knows its equations."""

import math
from collections.abc import Callable
from typing import NamedTuple

from xdsl.dialects.builtin import f32

from attn_dialect.attn.config import TIGHT_SLACK
from attn_passes.build.control import branch
from attn_passes.build.tiles import any_row, reduce_rows
from attn_passes.build.values import (
    Number,
    Val,
    broadcast,
    compare,
    constant,
    constant_of,
    elementwise,
    poison,
    select,
)
from attn_passes.transforms.decompose.vectorize import ANY_ORDER, APPROXIMATE

LOG2_E = math.log2(math.e)
MODERATE = 2.0**12
"""Up to this maximum, rounding max · log2(e) errs by no more than a score's own last bit, and by under 2^-11."""
_LARGEST_GAIN = 2.0**60
_DOMINANT = 4.0
"""A tile dominates its row if it weighs this many times the sum so far, plus 1. Random scores seldom do."""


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

    @property
    def has_no_values(self) -> bool:
        """Whether the IR shows that the accumulator is still zero."""
        return constant_of(self.accumulator.ssa) == 0

    def update(self, scores: Scores, gains: Val | None = None, in_order: bool = False) -> tuple["State", Val]:
        """Takes in a tile of scores. Returns the state, still without the tile's values, and their weights.

        The weights come times their `gains`, and the maximum follows those products, so that they suit f16 however
        small the gains are. With `in_order`, a loop that is stopped and resumed gives the same sum.
        """
        weights, total, new_max, rescale = self._move_max(scores, gains)
        if gains is not None:  # A hidden key's gain may be NaN.
            weights = select(compare("eq", weights, 0.0), 0.0, weights * gains)
        accumulator = self.accumulator if self.has_no_values else self.accumulator * rescale
        return self._advanced(accumulator, total, new_max, rescale, in_order), weights

    def update_lazily(self, scores: Scores, slack: int) -> tuple["State", Val]:
        """As `update`, but most tiles need no maximum and no rescaling.

        Any origin near the maximum gives the same quotient. So this tries the old one, and moves it if the tile's
        weights then add up to more than 2^slack.

        With a tight slack it also moves it for a weight that stands out, in its tile or from all before it. That weight
        then is exactly 1, and loses nothing when it is rounded for the matmul. Any other would differ from its part in
        the sum, by as much as the output's own rounding.
        """

        def keep_max() -> list[Val]:
            weights = _exp_of_fma(scores, scores.tile, self.max * -LOG2_E)
            return [weights, reduce_rows("add", weights)]

        limit: Number = 2.0**slack
        if slack <= TIGHT_SLACK:
            dominant = elementwise("math.fma", self.sum, _DOMINANT, _DOMINANT, fastmath=ANY_ORDER)
            limit = elementwise("arith.minnumf", dominant, float(min(2**slack, scores.tile.shape[1]))).named("limit")
        is_settled = any_row(_is_far(self.max)) ^ True
        failed = [broadcast(poison(f32), scores.tile.shape), broadcast(constant(math.inf, f32), self.sum.shape)]
        weights, total = branch(is_settled, keep_max, failed)
        moves = any_row(total > limit).named("max_moves")
        kept = [weights, total, self.max, broadcast(constant(1, f32), self.sum.shape)]
        weights, total, new_max, rescale = branch(moves, lambda: self._move_max(scores), kept)
        [accumulator] = branch(moves, lambda: [self.accumulator * rescale], [self.accumulator])
        return self._advanced(accumulator, total, new_max, rescale), weights

    def _move_max(self, scores: Scores, gains: Val | None = None) -> list[Val]:
        """The tile's weights and their total, the new maximum, and the factor that brings the old state to it."""
        ranked = scores if gains is None else _with_gains(scores, gains)
        new_max = _larger(self.max, ranked.times_unit(reduce_rows("max", ranked.tile))).named("new_max")
        origin = _origin(new_max)
        rescale = _exp(self.max - origin).named("rescale")
        weights = _weights(scores, origin).named("weights")
        return [weights, reduce_rows("add", weights), new_max, rescale]

    def _advanced(self, accumulator: Val, total: Val, new_max: Val, rescale: Val, in_order: bool = False) -> "State":
        new_sum = elementwise("math.fma", self.sum, rescale, total, **({} if in_order else {"fastmath": ANY_ORDER}))
        return State(accumulator, new_max, new_sum.named("new_sum"))

    def merge(self, other: "State") -> "State":
        new_max, mine, theirs = _rebase(self.max, other.max)
        accumulator = _fma(other.accumulator, theirs, self.accumulator * mine)
        return State(accumulator, new_max, _fma(other.sum, theirs, self.sum * mine))

    def finalize(self, sinks: Val | None, output_scale: Val | None) -> tuple[Val, Val, Val, Val]:
        """The output, LSE, max and sum. A sink is the state (0, sink, 1), which costs the accumulator nothing extra."""
        top, total, numerator = self.max, self.sum, None
        if sinks is not None:
            top, numerator, sink_weight = _rebase(top, sinks)
            total = _fma(total, numerator, sink_weight)
        factor = select(compare("eq", total, 0.0), 0.0, _quotient(1.0 if numerator is None else numerator, total))
        if output_scale is not None:
            factor = factor * output_scale
        return (
            (self.accumulator * factor).named("out"),
            (top + elementwise("math.log", total, fastmath=APPROXIMATE)).named("lse"),
            top,
            total,
        )


class Normaliser(NamedTuple):
    """Gives a finished row's weights again, as exp2((score − origin) · log2(e) + shift). The origin is mostly zero."""

    origin: Val
    shift: Val

    @staticmethod
    def of(maximum: Val, total: Val) -> "Normaliser":
        origin = far_origin(maximum)
        shift = (origin - maximum) * LOG2_E - elementwise("math.log2", total, fastmath=APPROXIMATE)
        return Normaliser(origin, select(compare("eq", total, 0.0), -math.inf, shift))

    def weight_of(self, logit: Val) -> Val:
        return elementwise("math.exp2", _fma(logit - self.origin, LOG2_E, self.shift))

    def addend(self, scale: Val) -> Val:
        """What the QK matmul adds for `weights_after_addend`. A far row's scores would swallow it."""
        return select(compare("eq", self.origin, 0.0), elementwise("arith.divf", self.shift, _log2_unit(scale)), 0.0)


def far_origin(maximum: Val) -> Val:
    return select(_is_far(maximum), _origin(maximum), 0.0)


def normalised_weights(scores: Scores, shift: Val, far: Val, origin: Callable[[], Val]) -> Val:
    """A `Normaliser`'s weights. Where the scalar `far` is false its origin is zero throughout, and is not read."""
    [tile] = branch(far, lambda: [_less(scores, origin())], [scores.tile])
    return _exp_of_fma(scores, tile, shift)


def weights_after_addend(scores: Scores, far: Val, normaliser: Callable[[], Normaliser]) -> Val:
    """The same weights, of scores that hold its addend. Only where `far` is true is the normaliser read."""

    def shift_far_rows() -> list[Val]:
        origin, shift = normaliser()
        missing = select(compare("eq", origin, 0.0), 0.0, shift)
        return [_fma(missing, _quotient(1.0, _log2_unit(scores.unit)), _less(scores, origin))]

    [tile] = branch(far, shift_far_rows, [scores.tile])
    return elementwise("math.exp2", tile * _log2_unit(scores.unit))


def _with_gains(scores: Scores, gains: Val) -> Scores:
    """score + log |gain|, with the gain bounded so that the sum of the weights stays finite."""
    size = elementwise("arith.minnumf", _larger(elementwise("math.absf", gains), 1 / _LARGEST_GAIN), _LARGEST_GAIN)
    logarithm = elementwise("math.log", size, fastmath=APPROXIMATE)
    return Scores(_fma(scores.tile, 1.0 if scores.unit is None else scores.unit, logarithm), None)


def _less(scores: Scores, origin: Val) -> Val:
    """score − origin, in the scores' unit."""
    difference = scores.times_unit(scores.tile) - origin
    return difference if scores.unit is None else difference * _quotient(1.0, scores.unit)


def _weights(scores: Scores, origin: Val) -> Val:
    """exp(score − origin), as exp2 of one FMA. Far from zero that would not cancel, so there the origin goes first."""
    far = _is_far(origin)
    # Row by row, so that no row's bits depend on another's.
    [tile] = branch(any_row(far), lambda: [select(far, _less(scores, origin), scores.tile)], [scores.tile])
    return _exp_of_fma(scores, tile, select(far, 0.0, origin * -LOG2_E))


def _exp_of_fma(scores: Scores, tile: Val, shift: Val) -> Val:
    return elementwise("math.exp2", _fma(tile, _log2_unit(scores.unit), shift))


def _log2_unit(unit: Val | None) -> Number:
    return LOG2_E if unit is None else unit * LOG2_E


def _is_far(origin: Val) -> Val:
    return elementwise("math.absf", origin) > MODERATE


def _rebase(a: Val, b: Val) -> tuple[Val, Val, Val]:
    """The larger of two maxima, and the factors that bring each side's sums to it."""
    larger = _larger(a, b)
    origin = _origin(larger)
    return larger, _exp(a - origin), _exp(b - origin)


def _origin(maximum: Val) -> Val:
    """A row that has seen no key has a maximum of −inf, and −inf − −inf is NaN."""
    return select(compare("eq", maximum, -math.inf), 0.0, maximum)


def _larger(a: Val, b: Number) -> Val:
    """Ignores a NaN, which reaches the result through the weights instead."""
    return elementwise("arith.maxnumf", a, b)


def _exp(value: Val) -> Val:
    return elementwise("math.exp2", value * LOG2_E)


def _quotient(a: Number, b: Number) -> Val:
    return elementwise("arith.divf", a, b, fastmath=APPROXIMATE)


def _fma(a: Number, b: Number, c: Number) -> Val:
    return elementwise("math.fma", a, b, c)
