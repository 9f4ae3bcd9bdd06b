"""Finds a captured array that is too short for a call's sizes, where the shapes alone show it."""

from collections.abc import Sequence

from attnc._frontend.tracing.graph import Graph, operands_of
from attnc._frontend.tracing.ranges import MAX_POSITION, ranges_of

_NAMES = ("b", "h", "q_idx", "kv_idx")
_MONOTONIC = ("add", "sub", "mul", "floordiv", "min", "max", "cast")


def check_indices(graph: Graph, role: str, shapes: Sequence[Sequence[int]], sizes: Sequence[int | None]) -> None:
    """`sizes` are those of b, h, q_idx and kv_idx; None is one that the shapes do not show.

    An index is checked if it is a constant, or a monotonic function of one of those, since it then does reach both
    ends of its range. The kernel clamps any other.
    """
    if 0 in sizes:
        return
    first = sum(node[0] == "argument" for node in graph.nodes) - len(sizes)
    ranges = ranges_of(graph, [(0, 0)] * first + [(0, size - 1 if size else MAX_POSITION) for size in sizes])
    follows: dict[int, list[int]] = {}
    for number, node in enumerate(graph.nodes):
        operands = operands_of(node)
        if node[0] == "constant":
            follows[number] = []
        elif node[0] == "argument" and node[2] >= first and sizes[node[2] - first]:
            follows[number] = [node[2] - first]
        elif node[0] in _MONOTONIC and node[1] == "int64" and all(it in follows for it in operands):
            if len(arguments := [argument for it in operands for argument in follows[it]]) <= 1:
                follows[number] = arguments
        elif node[0] == "load":
            shape = tuple(shapes[node[2]])
            for axis, index in enumerate(operands):
                for end in (ranges[index] or ()) if index in follows else ():
                    if not -shape[axis] <= end < shape[axis]:
                        cause = "".join(
                            f", since {_NAMES[it]} runs up to {(sizes[it] or 0) - 1}" for it in follows[index]
                        )
                        raise ValueError(f"{role} reads index {end} on axis {axis} of an array of shape {shape}{cause}")
