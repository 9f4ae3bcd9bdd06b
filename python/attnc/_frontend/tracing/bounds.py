"""Finds a visible score that indexes a captured array out of range, where the shapes and lengths show one.

Interval arithmetic clears most indices. For any other, the graph is run on a sample of the scores, so an error always
names a score that has the fault. The kernel clamps whatever is left.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from attnc._frontend.tracing.dtypes import FLOATS
from attnc._frontend.tracing.evaluate import values_of
from attnc._frontend.tracing.graph import Graph, operands_of
from attnc._frontend.tracing.ranges import ranges_of

_NAMES = ("b", "h", "q_idx", "kv_idx")
_MAX_PAIRS = 2**16
"""Of queries and keys: up to this many are all tried, and so are as many along each edge and diagonal."""
_MAX_SAMPLE = 2**20
_NO, _MAYBE, _YES = np.int8(0), np.int8(1), np.int8(2)
"""An answer is "maybe" if it depends on what an array holds. So `and` is a minimum, and `or` a maximum."""


class Scores(NamedTuple):
    """What a call's shapes and options say about its scores."""

    sizes: tuple[int | None, ...]
    """Those of b, h, q_idx and kv_idx. None is one that an array holds."""
    reach: tuple[int | None, int | None] = (None, None)
    align_end: bool = True
    has_mask: bool = False
    sequence: int | None = None
    """The one value of b that the lengths hold for, if sequences differ."""


class Function(NamedTuple):
    graph: Graph
    captures: Sequence[Any]
    """The shape of each array, and each Python number itself."""


class _Read(NamedTuple):
    """An index that may be out of range, by the numbers of its load and of its own node."""

    load: int
    position: int
    axis: int
    shape: tuple[int, ...]
    follows: frozenset[int]
    """The arguments that it depends on."""


def check_indices(functions: Mapping[str, Function], scores: Scores) -> None:
    """`functions` has the call's score_mod, its mask_mod, or both."""
    if 0 in scores.sizes:
        return
    sizes = [size or 1 for size in scores.sizes]  # Whatever a length is, there is a position 0.
    graphs = {role: _with_numbers(*function) for role, function in functions.items()}
    suspects = {role: list(_suspects(graphs[role], functions[role].captures, sizes)) for role in graphs}
    if not any(suspects.values()):
        return
    sample = _sample(sizes, scores)
    runs = {role: _Run(graph, sample) for role, graph in graphs.items()}
    visible = _in_band(sample[2], sample[3], scores)
    for role in sorted(runs):  # mask_mod decides where score_mod matters.
        used = runs[role].where_used(visible)
        for read in suspects[role]:
            _check(role, read, runs[role].values[read.position], used[read.load], sample)
        if role == "mask_mod":
            visible = np.minimum(visible, runs[role].truths[graphs[role].result])


def _check(role: str, read: _Read, index: Any, used: Any, sample: Sequence[Any]) -> None:
    size = read.shape[read.axis]
    # An array that is too short for an axis is a mistake, even if another array might hide the rest of that axis.
    counts = used >= (_MAYBE if len(read.follows) < 2 else _YES)
    index = index.astype(np.int64)
    excess = np.where(counts, np.maximum(index, ~index) - (size - 1), 0)
    if excess.max() > 0:
        index, excess, *positions = np.broadcast_arrays(index, excess, *sample)
        worst = np.unravel_index(excess.argmax(), excess.shape)
        place = " and ".join(f"{_NAMES[axis]} = {positions[axis][worst]}" for axis in sorted(read.follows))
        problem = f"{role} reads index {index[worst]} on axis {read.axis} of an array of shape {read.shape}"
        raise ValueError(f"{problem}, at {place}" if place else problem)


def _with_numbers(graph: Graph, captures: Sequence[Any]) -> Graph:
    nodes = [("constant", node[1], captures[node[2]]) if node[0] == "number" else node for node in graph.nodes]
    return Graph(tuple(nodes), graph.result, graph.capture_types)


def _first_index(graph: Graph) -> int:
    """The position of b among the arguments."""
    return int(graph.nodes[0][1] in FLOATS)


def _suspects(graph: Graph, shapes: Sequence[Any], sizes: Sequence[int]) -> Iterator[_Read]:
    first = _first_index(graph)
    ranges = ranges_of(graph, [(0, 0)] * first + [(0, size - 1) for size in sizes])
    follows: dict[int, frozenset[int]] = {}  # Of the nodes that depend neither on an array nor on the score.
    for number, node in enumerate(graph.nodes):
        operands = operands_of(node)
        if node[0] == "load":
            shape = tuple(shapes[node[2]])
            for axis, index in enumerate(operands):
                if index in follows and not all(-shape[axis] <= end < shape[axis] for end in ranges[index] or ()):
                    yield _Read(number, index, axis, shape, follows[index])
        elif node[0] == "argument":
            if node[2] >= first:
                follows[number] = frozenset([node[2] - first])
        elif all(operand in follows for operand in operands):
            follows[number] = frozenset().union(*(follows[operand] for operand in operands))


def _sample(sizes: Sequence[int], scores: Scores) -> list[Any]:
    """b, h, q_idx and kv_idx, which broadcast. Edges hold every position and every distance; bands end on diagonals."""
    batch, heads, q_len, kv_len = sizes
    if q_len * kv_len <= _MAX_PAIRS:
        q, kv = np.divmod(np.arange(q_len * kv_len), kv_len)
    else:
        queries, keys = _spread(q_len, _MAX_PAIRS), _spread(kv_len, _MAX_PAIRS)
        left, right = scores.reach
        shift = (kv_len - q_len) * scores.align_end
        lines = [(end, keys) for end in {0, q_len - 1}] + [(queries, end) for end in {0, kv_len - 1}]
        lines += [(queries, queries + offset) for offset in {0, shift, shift - (left or 0), shift + (right or 0)}]
        q, kv = np.concatenate([np.broadcast_arrays(*line) for line in lines], axis=1)
        kv = kv.clip(0, kv_len - 1)
    count = max(2, math.isqrt(_MAX_SAMPLE // len(q)))
    sequences = _spread(batch, count) if scores.sequence is None else np.array([scores.sequence])
    return [sequences[:, None, None], _spread(heads, count)[:, None], q, kv]


def _spread(size: int, most: int) -> np.ndarray:
    """Positions that include the first and the last."""
    return np.arange(size) if size <= most else np.arange(most) * (size - 1) // (most - 1)


def _in_band(q: Any, kv: Any, scores: Scores) -> Any:
    (left, right), (q_len, kv_len) = scores.reach, scores.sizes[2:]
    at_best = _MAYBE if scores.has_mask else _YES
    if left is right is None:
        return at_best
    if not scores.align_end:
        behind = q - kv
    elif q_len and kv_len:
        behind = q - kv + (kv_len - q_len)
    else:
        return _MAYBE
    inside = (behind <= (math.inf if left is None else left)) & (-behind <= (math.inf if right is None else right))
    return np.where(inside, at_best, _NO)


class _Run:
    """A graph on the sample, with nothing known of its arrays or of the score."""

    def __init__(self, graph: Graph, sample: Sequence[Any]) -> None:
        self.graph = graph
        self.values = values_of(graph, [None] * len(graph.capture_types), [None] * _first_index(graph) + [*sample])
        self.truths: dict[int, Any] = {}
        for number, node in enumerate(graph.nodes):
            if node[1] == "bool":
                self.truths[number] = self._truth(number, node[0], operands_of(node))

    def _truth(self, number: int, name: str, operands: Sequence[int]) -> Any:
        if self.values[number] is not None:
            return np.where(self.values[number], _YES, _NO)
        if name not in ("and", "or", "xor"):
            return _MAYBE
        a, b = (self.truths[operand] for operand in operands)
        either, both = np.maximum(a, b), np.minimum(a, b)
        return {"and": both, "or": either, "xor": np.minimum(either, _YES - both)}[name]

    def where_used(self, visible: Any) -> list[Any]:
        """For each node, whether it has a bearing on a visible score. The other arm of a `where` has none."""
        used: list[Any] = [_NO] * len(self.values)
        used[self.graph.result] = visible
        for number, node in reversed(list(enumerate(self.graph.nodes))):
            operands = operands_of(node)
            gates = [_YES] * len(operands)
            if node[0] == "where":
                gates[1:] = self.truths[operands[0]], _YES - self.truths[operands[0]]
            elif node[0] in ("and", "or") and node[1] == "bool":
                others = [self.truths[operand] for operand in reversed(operands)]
                gates = others if node[0] == "and" else [_YES - truth for truth in others]
            for operand, gate in zip(operands, gates, strict=True):
                used[operand] = np.maximum(used[operand], np.minimum(used[number], gate))
        return used
