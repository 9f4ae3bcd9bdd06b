"""A traced function, as data."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Node = tuple[Any, ...]
"""(operation, dtype, operand...), where an operand is the number of an earlier node. Four operations differ:

    ("argument", dtype, position)
    ("constant", dtype, value)          a float is its repr, so that NaN equals itself and -0.0 differs from 0.0
    ("number", dtype, capture, span)    a Python number that comes with each call, and lies in that one of `SPANS`
    ("load", dtype, capture, index...)
"""

SPANS = ("positive", "moderate", "any")
"""Each includes those before it. The narrower it is, the more can be computed in 32 bits."""


@dataclass(frozen=True)
class Graph:
    """Equal graphs compile to the same code. The values and sizes of captured arrays are not part of one."""

    nodes: tuple[Node, ...]
    result: int
    capture_types: tuple[tuple[str, int | None], ...]
    """The MLIR element type and the rank of each captured array. A Python number has None for its rank."""

    def __hash__(self) -> int:
        return hash(self._text)  # A string keeps its hash, and a tuple does not.

    @cached_property
    def _text(self) -> str:
        return json.dumps(self.nodes)

    def to_json(self) -> dict[str, Any]:
        nodes, captures = (list(map(list, rows)) for rows in (self.nodes, self.capture_types))
        return {"nodes": nodes, "result": self.result, "capture_types": captures}

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Graph":
        return Graph(tuple(map(tuple, data["nodes"])), data["result"], tuple(map(tuple, data["capture_types"])))


class IntArgument(int):
    """Unlike a plain number, it leaves a call's binding as it is."""


class FloatArgument(float):
    """See `IntArgument`."""


class Nodes(dict[Node, int]):
    """A graph that is being built, in which equal nodes are one."""

    def add(self, *node: Any) -> int:
        return self.setdefault(node, len(self))


def operands_of(node: Node) -> tuple[int, ...]:
    return () if node[0] in ("argument", "constant", "number") else node[3:] if node[0] == "load" else node[2:]


def renumbered(node: Node, new_number: Callable[[int], int]) -> Node:
    operands = operands_of(node)
    return (*node[: len(node) - len(operands)], *map(new_number, operands))
