"""A traced function, as data."""

from dataclasses import dataclass
from typing import Any

Node = tuple[Any, ...]
"""(operation, dtype, operand...), where an operand is the number of an earlier node. Three operations differ:

    ("argument", dtype, position)
    ("constant", dtype, value)          a float is its repr, so that NaN equals itself and -0.0 differs from 0.0
    ("load", dtype, capture, index...)
"""


@dataclass(frozen=True)
class Graph:
    """Equal graphs compile to the same code. The values and sizes of captured arrays are not part of one."""

    nodes: tuple[Node, ...]
    result: int
    capture_types: tuple[tuple[str, int], ...]
    """The MLIR element type and the rank of each captured array."""

    def to_json(self) -> dict[str, Any]:
        nodes, captures = (list(map(list, it)) for it in (self.nodes, self.capture_types))
        return {"nodes": nodes, "result": self.result, "capture_types": captures}

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Graph":
        return Graph(tuple(map(tuple, data["nodes"])), data["result"], tuple(map(tuple, data["capture_types"])))


def operands_of(node: Node) -> tuple[int, ...]:
    return () if node[0] in ("argument", "constant") else node[3:] if node[0] == "load" else node[2:]
