"""Remembers traces, by everything that the function read from its surroundings.

A function that is given the same answers asks the same next question, and in the end gives the same graph. So the
memory is a tree: each fork holds a read, and a branch for each answer that it has had. A call repeats the reads on the
function's present surroundings, and needs no trace if they lead to a leaf. Nothing is taken on trust, and no array or
object of the user's is kept alive.
"""

from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from attnc._frontend.tracing.graph import Graph

MAX_BRANCHES = 2**16
_MISSES_BEFORE_WATCHING = 2
"""Watching costs several traces, which does not pay for a number that is new at every step."""
_NEVER = float("-inf")
_BY_VALUE: dict[type, bool] = dict.fromkeys((type(None), bool, int, str, range, type(...)), True)


class Read(NamedTuple):
    """`function(values[source], argument)`, where `values` are the answers so far. With no source it gets them all."""

    function: Callable[[Any, Any], Any]
    source: int | None
    argument: Any = None


class Traced(NamedTuple):
    graph: Graph
    captures: tuple[Any, ...]
    """The arrays that the function indexes, not copies of them. Then any numbers that are passed at each call."""


class Leaf(NamedTuple):
    graph: Graph
    arrays: tuple[int, ...]
    """Which answers are the captured arrays."""
    numbers: tuple[Any, ...]


Path = Sequence[tuple[Read, Hashable]]
Branches = dict[Hashable, Any]
"""For each answer, a fork, a leaf, or the count of the calls that found neither."""


def is_plain(value: Any) -> bool:
    """Whether it is told apart by its value, which cannot change."""
    kind = type(value)
    if kind not in _BY_VALUE:
        is_torchs = kind.__module__ == "torch" and kind.__name__ in ("dtype", "device")
        _BY_VALUE[kind] = is_torchs or issubclass(kind, Enum | np.dtype | type)
    return _BY_VALUE[kind] or isinstance(value, np.generic) or kind is float


def answer_of(value: Any, position: int, positions: dict[int, int]) -> Any:
    """All that a function can learn of a value without another read. That includes which earlier value it is."""
    kind = type(value)
    if (by_value := _BY_VALUE.get(kind)) is None:
        is_plain(value)
        by_value = _BY_VALUE[kind]
    if by_value:
        return kind, value
    if kind is float:
        return value.hex()
    if kind is tuple:
        return len(value)
    first = positions.setdefault(id(value), position)
    if kind is FunctionType:
        return value.__code__, first, value.__defaults__ is None, value.__kwdefaults__ is None
    return (kind, value.tobytes()) if isinstance(value, np.generic) else (kind, first)


class Memo:
    def __init__(self) -> None:
        self._roots: Branches = {}
        self._size = 0

    def recall(self, context: Hashable, function: Any) -> Traced | bool:
        """The graph and its captures, or else whether to watch the function and `remember` what it reads."""
        values = [function]
        positions: dict[int, int] = {}
        branches = self._roots
        answer: Any = context, answer_of(function, 0, positions)
        while type(found := branches.get(answer, 0)) is tuple:
            read, source, argument, branches = found
            try:
                value = read(values if source is None else values[source], argument)
            except Exception:  # The function itself will meet it.
                return False
            kind = type(value)
            answer = (kind, value) if _BY_VALUE.get(kind) else answer_of(value, len(values), positions)
            values.append(value)
        if type(found) is Leaf:
            return Traced(found.graph, (*map(values.__getitem__, found.arrays), *found.numbers))
        # It stays so if the watching fails, which is then not tried again.
        branches[answer] = _NEVER if found >= _MISSES_BEFORE_WATCHING else found + 1
        self._grow(found == 0)
        return bool(found >= _MISSES_BEFORE_WATCHING)

    def remember(self, context: Hashable, function: Any, path: Path, leaf: Leaf) -> None:
        answer: Hashable = (context, answer_of(function, 0, {}))
        branches = self._roots
        for read, next_answer in path:
            fork = branches.get(answer)
            if type(fork) is not tuple or fork[:3] != read:
                fork = branches[answer] = (*read, {})
            branches, answer = fork[3], next_answer
        branches[answer] = leaf
        self._grow(len(path))

    def _grow(self, branches: int) -> None:
        self._size += branches
        if self._size > MAX_BRANCHES:
            self._roots, self._size = {}, 0
