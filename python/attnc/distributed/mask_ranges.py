"""Proves, from the ranges of its indices, that a mask_mod hides a whole block."""

from collections.abc import Sequence

from attnc._frontend.tracing.graph import Graph, operands_of
from attnc._frontend.tracing.ranges import Range, ranges_of


def may_be_true(mask: Graph, indices: Sequence[range]) -> bool:
    """`indices` are those of b, h, q_idx and kv_idx. What depends on an array or a float may be anything."""
    ranges = ranges_of(mask, [(positions.start, positions.stop - 1) for positions in indices])
    for number, node in enumerate(mask.nodes):
        operands = [known for operand in operands_of(node) if (known := ranges[operand])]
        if node[1] == "bool" and node[0] == "constant":
            ranges[number] = node[2], node[2]
        elif node[1] == "bool" and len(operands) == 2:
            ranges[number] = _truth(node[0], *operands)
    return ranges[mask.result] != (False, False)


def _truth(name: str, a: Range, b: Range) -> Range:
    """Whether it must hold, and whether it may."""
    must_equal = a[0] == a[1] == b[0] == b[1]
    may_equal = a[0] <= b[1] and b[0] <= a[1]
    known = {
        "lt": (a[1] < b[0], a[0] < b[1]),
        "le": (a[1] <= b[0], a[0] <= b[1]),
        "gt": (a[0] > b[1], a[1] > b[0]),
        "ge": (a[0] >= b[1], a[1] >= b[0]),
        "eq": (must_equal, may_equal),
        "ne": (not may_equal, not must_equal),
        "xor": (not may_equal, not must_equal),
        "and": (a[0] and b[0], a[1] and b[1]),
        "or": (a[0] or b[0], a[1] or b[1]),
    }
    return known.get(name, (False, True))
