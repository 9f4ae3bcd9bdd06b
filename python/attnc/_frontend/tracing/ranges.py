"""The least and greatest value of each integer in a graph."""

from collections.abc import Sequence
from itertools import product

from attnc._frontend.tracing.dtypes import INTEGERS
from attnc._frontend.tracing.graph import Graph, Node, operands_of

Range = tuple[int, int]
MAX_POSITION = 2**30 - 1
_SPAN_RANGES = {"positive": (1, MAX_POSITION), "moderate": (-MAX_POSITION, MAX_POSITION), "any": INTEGERS["int64"]}


def ranges_of(graph: Graph, arguments: Sequence[Range] = ((0, MAX_POSITION),) * 5) -> list[Range | None]:
    """A range for each node, or None for a float."""
    ranges: list[Range | None] = []
    for node in graph.nodes:
        dtype = node[1]
        if dtype not in INTEGERS:
            ranges.append((0, 1) if dtype == "bool" else None)
        elif node[0] == "number":
            ranges.append(_SPAN_RANGES[node[3]])
        elif node[0] in ("argument", "constant"):
            ranges.append(arguments[node[2]] if node[0] == "argument" else (node[2], node[2]))
        else:
            exact = unwrapped_range(node, ranges)
            ranges.append(exact if exact and fits(exact, dtype) else INTEGERS[dtype])
    return ranges


def fits(range_: Range, dtype: str) -> bool:
    return INTEGERS[dtype][0] <= range_[0] and range_[1] <= INTEGERS[dtype][1]


def unwrapped_range(node: Node, ranges: Sequence[Range | None]) -> Range | None:
    """What an operation would give if integers did not overflow; None if nothing is known."""
    operands = [it for number in operands_of(node) if (it := ranges[number])]
    if node[0] == "load" or not operands:
        return None
    (low, high), last = operands[0], operands[-1]
    largest, pairs = max(-low, high), list(product(operands[0], last))
    match node[0]:
        case "cast":
            return low, high
        case "where":
            ends = [*operands[1], *last]
        case "abs":
            return max(low, -high, 0), largest
        case "add" | "sub" | "mul" | "min" | "max" as name:
            ends = [
                {"add": a + b, "sub": a - b, "mul": a * b, "min": min(a, b), "max": max(a, b)}[name] for a, b in pairs
            ]
        case "floordiv" if last[0] > 0:
            ends = [a // b for a, b in pairs]
        case "floordiv" | "truncdiv":
            return 0 if low >= 0 and last[0] >= 0 else -largest, largest
        case "mod":
            return min(last[0] + 1, 0), max(last[1] - 1, 0)
        case "fmod":
            return min(low, 0), max(high, 0)
        case "shl" | "shr" as name if last[0] >= 0 and last[1] < 64:
            ends = [a << b if name == "shl" else a >> b for a, b in pairs]
        case "shr":
            return min(low, 0), max(high, 0)
        case "and" if low >= 0 or last[0] >= 0:
            return 0, min(it[1] for it in operands if it[0] >= 0)
        case "and" | "or" | "xor":
            size = 1 << max((end if end >= 0 else ~end).bit_length() for end in (low, high, *last))
            return 0 if low >= 0 and last[0] >= 0 else -size, size - 1
        case _:
            return None
    return min(ends), max(ends)
