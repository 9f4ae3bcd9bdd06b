"""Sums, products and extremes over a row. A single number is a row of one."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from attnc._frontend.tracing.dtypes import FLOATS, computed_in
from attnc._frontend.tracing.errors import Untraceable
from attnc._frontend.tracing.functions import (
    add,
    bitwise_and,
    bitwise_or,
    detach,
    has_gradient,
    maximum,
    minimum,
    mul,
    register,
    to,
    where,
)
from attnc._frontend.tracing.rows import elements_of, over_rows
from attnc._frontend.tracing.tracer import Tracer, as_tracer, converted, promoted

Reduction = Callable[[list[Tracer]], Any]


def _elements(row: Any) -> list[Tracer]:
    elements = elements_of(row)
    if elements is not None and not elements:
        raise Untraceable("a row has no elements")
    return list(map(as_tracer, elements or [row]))


def _over_the_row(reduction: Reduction) -> Callable[..., Any]:
    def apply(row: Any, dim: Any = None, keepdim: Any = None, *, axis: Any = None, keepdims: Any = None) -> Any:
        for given in (dim, axis):
            if given not in (None, -1, 0, (-1,), [-1]):
                raise Untraceable(f"a row has one axis, so there is no axis {given}; write -1")
        return reduction(_elements(row))

    return apply


def _accumulated(combine: Callable[..., Tracer], elements: list[Tracer], count: int | None = None) -> Tracer:
    """Integers widen, and 16-bit floats are rounded once. `count` makes a mean."""
    dtype = elements[0].kind if elements[0].kind in FLOATS else promoted(1.0 if count else 1)
    total: Any = reduce(combine, [converted(element, computed_in(dtype)) for element in elements])
    return converted(total / count if count else total, dtype)


def _dot(a: Any, b: Any) -> Tracer:
    left, right = _elements(a), _elements(b)
    if len(left) != len(right):
        raise Untraceable(f"a dot product needs rows of one length, got {len(left)} and {len(right)}")
    dtype = promoted(left[0], right[0])
    wide = [[converted(element, computed_in(dtype)) for element in row] for row in (left, right)]
    return converted(reduce(add, map(mul, *wide)), dtype)


def _extreme(pairwise: Callable[..., Tracer], elements: list[Any]) -> Any:
    """Elements that tie share the gradient evenly, which a chain of pairs would not do."""
    best: Any = reduce(pairwise, elements)
    if len(elements) < 3 or not has_gradient(best):
        return best
    best = detach(best)
    ties = [(element == best) & (abs(best) < float("inf")) for element in elements]
    zeros = [where(tie, element - best, 0) for tie, element in zip(ties, elements, strict=True)]
    count = reduce(add, [converted(tie, best.kind) for tie in ties])
    return best + reduce(add, zeros) / maximum(count, 1)


def _register_extreme(name: str, pairwise: Callable[..., Tracer]) -> None:
    of_row, of_pair = _over_the_row(lambda elements: _extreme(pairwise, elements)), over_rows(pairwise)

    def either(x: Any, other: Any = None, **options: Any) -> Any:
        if type(other) is int or "dim" in options:
            raise Untraceable(
                f"with an axis, torch's {name} gives indices too; write a{name}(x, -1) or {name}imum(x, y)"
            )
        return of_row(x, **options) if other is None else of_pair(x, other)

    register(f"a{name} numpy.{name} jax.{name}", of_row)
    register(name, either)


register("sum", _over_the_row(lambda elements: _accumulated(add, elements)))
register("prod", _over_the_row(lambda elements: _accumulated(mul, elements)))
register("mean", _over_the_row(lambda elements: _accumulated(add, elements, len(elements))))
register("any", _over_the_row(lambda elements: reduce(bitwise_or, [to(element, bool) for element in elements])))
register("all", _over_the_row(lambda elements: reduce(bitwise_and, [to(element, bool) for element in elements])))
register("__matmul__ matmul dot vdot inner vecdot linalg_vecdot", _dot)
_register_extreme("min", minimum)
_register_extreme("max", maximum)
