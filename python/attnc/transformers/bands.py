"""Reads the causal band or the window off a traced mask function."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from attnc._frontend.tracing.graph import Graph, operands_of
from attnc._frontend.tracing.ranges import MAX_POSITION

Linear = dict[str, int]
"""A sum of multiples of "q_idx", "kv_idx", "one" and the arrays' first elements. No factor is zero."""
Slopes = tuple[int | None, ...]
_INDICES = {2: "q_idx", 3: "kv_idx"}
"""By their positions among a mask function's arguments."""


class Band(NamedTuple):
    """The mask hides every key that is more than `left` before its query or more than `right` after it."""

    left: int | None
    right: int | None
    is_exact: bool
    """Whether it hides nothing else."""

    def options(self) -> dict[str, Any]:
        if self.right == 0:
            return {"causal": True} if self.left is None else {"causal": True, "window": self.left + 1}
        return {} if self.left is None and self.right is None else {"window": (self.left, self.right)}


@lru_cache(maxsize=256)
def band_of(graph: Graph, slopes: Slopes = ()) -> Band:
    """Only what the graph proves counts, so a condition in an unknown form costs speed and never the result.

    `slopes` may say, for each captured array of [1, tokens], by how much it grows from one token to the next.
    """
    lefts, rights, is_exact = [], [], True
    for condition in _conjuncts(graph, graph.result):
        forms = _as_inequalities(graph, condition, slopes)
        is_exact &= forms is not None
        for form in forms or ():
            reach = form.pop("one", 0)
            if reach >= 0 and form == {"kv_idx": 1, "q_idx": -1}:
                lefts.append(reach)
            elif reach >= 0 and form == {"q_idx": 1, "kv_idx": -1}:
                rights.append(reach)
            else:  # It may always hold, since no index is negative.
                is_exact &= reach >= 0 and form in ({}, {"q_idx": 1}, {"kv_idx": 1})
    return Band(min(lefts, default=None), min(rights, default=None), is_exact)


def _conjuncts(graph: Graph, number: int) -> Iterator[int]:
    node = graph.nodes[number]
    if node[0] == "and":
        for operand in operands_of(node):
            yield from _conjuncts(graph, operand)
    elif node != ("constant", "bool", True):
        yield number


def _as_inequalities(graph: Graph, condition: int, slopes: Slopes) -> list[Linear] | None:
    """Sums that are all at least 0 exactly where the condition holds."""
    comparison, operands = graph.nodes[condition][0], operands_of(graph.nodes[condition])
    if comparison == "ne":  # As `new_ones((), dtype=torch.bool)` is traced.
        is_true = [_linear(graph, operand, slopes) for operand in operands] == [{"one": 1}, {}]
        return [] if is_true else None
    if comparison not in ("lt", "le", "gt", "ge", "eq"):
        return None
    lesser, greater = reversed(operands) if comparison in ("gt", "ge") else operands
    is_absolute = comparison != "eq" and graph.nodes[lesser][:2] == ("abs", "int64")
    low = _linear(graph, operands_of(graph.nodes[lesser])[0] if is_absolute else lesser, slopes)
    high = _linear(graph, greater, slopes)
    if low is None or high is None:
        return None
    if comparison == "eq":
        return [_sum(high, low, -1), _sum(low, high, -1)]
    if comparison in ("lt", "gt"):
        high = _sum(high, {"one": -1})
    return [_sum(high, low, -1), _sum(high, low)] if is_absolute else [_sum(high, low, -1)]


def _linear(graph: Graph, number: int, slopes: Slopes) -> Linear | None:
    match graph.nodes[number]:
        case ("argument", "int64", position) if position in _INDICES:
            return {_INDICES[position]: 1}
        case ("constant", "int64", value) if abs(value) <= MAX_POSITION:  # Far from overflow.
            return {"one": value} if value else {}
        case ("add" | "sub" as operation, "int64", first, second):
            a, b = _linear(graph, first, slopes), _linear(graph, second, slopes)
            if a is not None and b is not None:
                return _sum(a, b, 1 if operation == "add" else -1)
        case ("load", "int64", capture, _, token) if slopes and (slope := slopes[capture]) is not None:
            index = _linear(graph, token, slopes)
            if index in ({"q_idx": 1}, {"kv_idx": 1}):
                return _sum({f"array {capture}": 1}, index, slope)
    return None


def _sum(a: Linear, b: Linear, times: int = 1) -> Linear:
    """a + times · b"""
    return {term: factor for term in a | b if (factor := a.get(term, 0) + times * b.get(term, 0))}
