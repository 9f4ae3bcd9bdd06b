"""The passes that a call runs, each with the arguments to time it on and a check of its results."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from attnc._frontend import arrays, training
from attnc._frontend.arrays import Array
from attnc._frontend.binding import Values
from attnc._frontend.specialise import variant_for
from attnc._frontend.training_variants import BACKWARD_ARGUMENTS, check_differentiable, forward_variant
from attnc._frontend.variant import Variant
from attnc.reference.spot_check import SpotCheck, WrongResult

CHECKED_ROWS = 32
LEEWAY = 4
"""The tests' bound is for random inputs, and here every row of the caller's own must meet it."""
_GRADIENT_TOLERANCES = {"f32": 2e-4, "f16": 4e-3, "bf16": 3e-2}
"""Between two schedules, as a part of the largest element."""
_LEAST_GRADIENT = 0.01
"""A gradient whose terms cancel holds only their rounding errors, which differ between schedules."""


class Pass(NamedTuple):
    variant: Variant
    values: Values
    fixed: Values
    check: Callable[[Sequence[Array]], None]


def forward_pass(kind: str, values: Values, wrt: Sequence[str]) -> Pass:
    variant, fixed = variant_for(kind, values)
    results = len(variant.signature.results)
    spots = cache(lambda: SpotCheck(values, CHECKED_ROWS))
    if wrt:
        check_differentiable(variant, wrt)
        variant = forward_variant(variant)
    return Pass(variant, values, fixed, lambda found: spots().check(*found[:results], leeway=LEEWAY))


def backward_pass(values: Values, wrt: Sequence[str]) -> Pass:
    """A float64 gradient of a key takes every query, which is too slow. So the first that are checked set the mark."""
    *results, maximum, total = training.forward(values)
    given = (results[0], maximum, total, *map(_random_like, results))
    values = values | dict(zip(BACKWARD_ARGUMENTS, given, strict=False))
    variant, fixed = training.backward_variant_for(values, wrt)
    tolerance = _GRADIENT_TOLERANCES[variant.signature.parameters[0].type]
    first: dict[str, np.ndarray] = {}

    def check(gradients: Sequence[Array]) -> None:
        for name, gradient in zip(wrt, gradients, strict=True):
            got = arrays.to_numpy(gradient).astype(np.float32)
            expected = first.setdefault(name, got)
            largest = np.abs(expected).max(initial=_LEAST_GRADIENT, where=np.isfinite(expected))
            if not np.allclose(got, expected, rtol=0, atol=tolerance * largest, equal_nan=True):
                raise WrongResult(f"the gradient of {name} is off the default's by {np.abs(got - expected).max():.3g}")

    return Pass(variant, values, fixed, check)


def _random_like(array: Array) -> Array:
    facts = arrays.facts_of("out", array)
    numbers = np.random.default_rng(0).standard_normal(array.shape, np.float32)
    return arrays.converted(
        numbers if type(array) is np.ndarray else arrays.to_torch(numbers, facts.device), facts.type
    )
