"""The three parts of a spelled-out attention: the softmax, the matmul before it and the matmul after it."""

from dataclasses import dataclass

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from attn_dialect.base import name_of
from attn_dialect.types import shape_of
from attn_passes.build.values import constant_of
from attn_passes.transforms.recognise.elements import (
    Dim,
    Element,
    Loops,
    Position,
    Scalar,
    Term,
    dims_of,
    opened,
    own_axis,
    passed_on,
)

_HOPS = 4
"""A matmul that is more ops than this away from a softmax is not taken for a part of the same attention."""
_UNORDERED = ("13", "14")
"""The predicates of arith.cmpf that hold between a number and itself only if it is NaN."""


class NotFusable(Exception):
    """An attention must stay as it is. The message says why."""


@dataclass(frozen=True)
class Softmax:
    weights: Element
    scores: Term
    key: Dim


@dataclass(frozen=True)
class Matmul:
    result: Element
    left: Element
    right: Element


def operands_if(term: Term, *names: str) -> tuple[Term, ...]:
    term = opened(term)
    return term.operands if isinstance(term, Scalar) and term.name in names else ()


def number_of(term: Term) -> float | None:
    term = opened(term)
    if isinstance(term, Position):
        return None
    value = term.tensor if isinstance(term, Element) else term.op.results[0] if isinstance(term, Scalar) else term
    return constant_of(value)


def softmax_at(op: Operation) -> Softmax | None:
    """linalg.softmax, or the last op of exp(x - shift) / Σ exp(x - shift). Any shift that is one for a row cancels."""
    if len(op.results) != 1 or not name_of(op).startswith("linalg."):
        return None
    result = op.results[0]
    weights = Element(result, tuple(own_axis(result, axis) for axis in range(len(shape_of(result.type)))))
    if name_of(op) == "linalg.softmax":
        keys = weights.axes[op.properties["dimension"].value.data]  # type: ignore[attr-defined]
        return Softmax(weights, Element(op.operands[0], weights.axes), keys[0]) if keys else None
    if not any(name_of(inner) == "arith.divf" for inner in op.walk()):
        return None
    match operands_if(weights, "arith.divf"):
        case power, total if (exponent := operands_if(power, "math.exp")) and (key := _summed_dim(power, total)):
            shifted = operands_if(exponent[0], "arith.subf")
            cancels = shifted and key not in dims_of(opened(shifted[1]))
            return Softmax(weights, shifted[0] if cancels else exponent[0], key)
    return None


def _summand(element: Term) -> Term | None:
    """What a reduction adds up, starting from zero."""
    loops = Loops.of(element.tensor.owner) if isinstance(element, Element) else None
    if not isinstance(element, Element) or not loops or not loops.reduces or constant_of(loops.op.operands[-1]) != 0:
        return None
    step, total = loops.formula(element.axes), Element(loops.op.operands[-1], element.axes)
    if not isinstance(step, Scalar) or step.name != "arith.addf" or step.operands.count(total) != 1:
        return None
    return step.operands[1 - step.operands.index(total)]


def _summed_dim(power: Term, total: Term) -> Dim | None:
    """The dim along which `total` is the sum of `power`."""
    if (summand := _summand(opened(total))) is None:
        return None
    renamed: dict[Dim, Dim] = {}
    if not _alike(opened(summand), opened(power), renamed):
        return None
    summed = set(dims_of(summand)) - set(dims_of(opened(total)))
    changed = {new: old for new, old in renamed.items() if new is not old}
    return next(iter(changed.values())) if len(summed) == 1 and changed.keys() == summed else None


def _alike(one: Term, other: Term, renamed: dict[Dim, Dim]) -> bool:
    """Whether two formulas differ only in their dims. `renamed` gathers which stands for which."""
    if isinstance(one, Scalar) and isinstance(other, Scalar):
        same = (one.name, one.details, len(one.operands)) == (other.name, other.details, len(other.operands))
        return same and all(_alike(*pair, renamed) for pair in zip(one.operands, other.operands, strict=True))
    if isinstance(one, Element) and isinstance(other, Element):
        same = one.tensor is other.tensor and list(map(len, one.axes)) == list(map(len, other.axes))
        return same and all(renamed.setdefault(a, b) is b for a, b in zip(one.dims, other.dims, strict=True))
    return isinstance(one, SSAValue) and one is other


def matmul_at(element: Term) -> Matmul | None:
    summand = _summand(element)
    if not isinstance(element, Element) or not isinstance(summand, Scalar) or summand.name != "arith.mulf":
        return None
    left, right = (
        it.operands[0] if isinstance(it, Scalar) and it.name == "arith.extf" else it for it in summand.operands
    )
    return Matmul(element, left, right) if isinstance(left, Element) and isinstance(right, Element) else None


def product_in(softmax: Softmax) -> tuple[Matmul, set[Term]]:
    """Q Kᵀ, with K on the right, and the terms on the way from it to the scores."""
    found: list[Matmul] = []
    holds: dict[Term, bool] = {}

    def search(term: Term) -> bool:
        if (term := opened(term)) not in holds:
            if isinstance(term, Scalar):
                holds[term] = any(list(map(search, term.operands)))
            else:
                matmul = None if found else matmul_at(term)
                sides = sorted((matmul.left, matmul.right), key=lambda it: softmax.key in it.dims) if matmul else []
                holds[term] = [softmax.key in side.dims for side in sides] == [False, True]
                found.extend([Matmul(matmul.result, *sides)] if matmul and holds[term] else [])
        return holds[term]

    if not search(softmax.scores):
        raise NotFusable("its scores do not come from a matmul by way of elementwise ops alone")
    return found[0], {term for term, on_the_way in holds.items() if on_the_way}


def weighted_sum_of(softmax: Softmax) -> Matmul | None:
    """The matmul of the weights, on the left, with V. None if they reach none: then this is no attention."""
    matmuls, strangers, pending, seen = [], [], [softmax.weights], set()
    while pending:
        element = pending.pop()
        for use in element.tensor.uses:
            user = use.operation
            if name_of(user) == "tensor.dim" or user in seen or _only_gives_shape(user, use.index):
                continue
            seen.add(user)
            if onward := passed_on(element, user, use.index):
                pending.append(onward)
            elif (loops := Loops.of(user)) and len(user.operands) == 3 and use.index < 2:
                *factors, total = loops.elements(use.index, element.axes)
                matmul = Matmul(Element(user.results[0], total.axes), element, factors[1 - use.index])
                if softmax.key in matmul.right.dims and softmax.key not in total.dims and matmul_at(matmul.result):
                    matmuls.append(matmul)
                else:
                    strangers.append(user)
            else:
                strangers.append(user)
    if not matmuls:
        for user in strangers:
            if name_of(user).startswith("tensor.") and _leads_to_matmul(user, _HOPS):
                raise NotFusable(
                    f"its weights reach the matmul with V through a {name_of(user)} that attnc cannot follow"
                )
        return None
    if strangers or len(matmuls) > 1:
        other = name_of(strangers[0]) if strangers else "another matmul"
        raise NotFusable(f"its weights are also used by {other}, so they must be written out")
    if opened(_without_nan_guard(matmuls[0].left)) != opened(softmax.weights):
        raise NotFusable("its weights are changed between the softmax and the matmul with V")
    return matmuls[0]


def _leads_to_matmul(op: Operation, hops: int) -> bool:
    if (loops := Loops.of(op)) and loops.reduces:
        return len(op.operands) == 3
    users = [use.operation for result in op.results for use in result.uses if isinstance(result.type, TensorType)]
    return hops > 0 and any(_leads_to_matmul(user, hops - 1) for user in users)


def _only_gives_shape(user: Operation, number: int) -> bool:
    if not name_of(user).startswith("linalg.") or number < len(user.operands) - len(user.results):
        return False
    arguments = user.regions[0].block.args if user.regions else ()
    return number >= len(arguments) or arguments[number].first_use is None


def _without_nan_guard(weights: Term) -> Term:
    """Exporters follow a softmax with where(isnan(w), 0, w), for the zeros that attention gives a row with no key."""
    match operands_if(weights, "arith.select"):
        case condition, zero, kept if number_of(zero) == 0 and isinstance(test := opened(condition), Scalar):
            is_unordered = test.name == "arith.cmpf" and str(test.op.properties["predicate"]).startswith(_UNORDERED)
            if is_unordered and {opened(it) for it in test.operands} == {opened(kept)}:
                return kept
    return weights
