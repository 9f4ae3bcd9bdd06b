"""Makes a graph from the record of a trace. A Python number that has changed becomes an argument of the kernel."""

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from attnc._frontend.tracing.dtypes import FLOATS
from attnc._frontend.tracing.graph import SPANS, FloatArgument, Graph, IntArgument, Node, Nodes, renumbered
from attnc._frontend.tracing.precision import is_moderate, narrowed
from attnc._frontend.tracing.ranges import MAX_POSITION

MAX_REMEMBERED = 1024
_QUOTIENTS = ("floordiv", "truncdiv")
_DIVISIONS = (*_QUOTIENTS, "mod", "fmod")
_MOST_BLOCK_SIZES, _MOST_BLOCK_OFFSETS = 16, 4
"""The tiles follow a mask's blocks only if those are compiled in, so that many values of each get their own kernels."""


class Tape(NamedTuple):
    """Every step of a trace, with ("constant", dtype, slot) for each use of a number.

    So it is the same whatever the numbers are, even if two of them happen to be equal.
    """

    nodes: tuple[Node, ...]
    result: int
    capture_types: tuple[tuple[str, int], ...]


class _History(NamedTuple):
    first: tuple[Any, ...]
    spans: dict[int, str]
    """Of the slots whose numbers have changed."""
    blocks: dict[int, set[Any]]
    """The values that were compiled in, of each slot that gives the size or the offset of a mask's blocks."""


_histories: dict[Hashable, _History] = {}


def with_arguments(source: Hashable, tape: Tape, constants: tuple[Any, ...]) -> tuple[Graph, list[Any]]:
    """The graph and the numbers to pass to it. The first numbers that `source` came with keep their own kernel."""
    if len(_histories) >= MAX_REMEMBERED:
        _histories.clear()
    first, known_spans, blocks = _histories.setdefault((source, tape), _History(constants, {}, {}))
    if constants == first:
        return graph_of(tape, constants), []
    spans, compiled_in, arguments = [], list(constants), []
    for slot, (dtype, is_divisor) in enumerate(_slots(tape)):
        if most := _block_slots(tape).get(slot):
            values = blocks.setdefault(slot, {first[slot]})
            if constants[slot] in values or len(values) < most:
                values.add(constants[slot])
                continue
        if dtype != "bool" and (slot in known_spans or constants[slot] != first[slot]):
            earlier = known_spans.get(slot) or _span(first[slot], is_divisor)
            known_spans[slot] = span = max(earlier, _span(constants[slot], is_divisor), key=SPANS.index)
            spans.append((slot, span))
            compiled_in[slot] = None
            arguments.append(_argument(constants[slot], dtype))
    return graph_of(tape, tuple(compiled_in), tuple(spans)), arguments


@lru_cache(maxsize=MAX_REMEMBERED)
def graph_of(tape: Tape, constants: Sequence[Any], spans: Sequence[tuple[int, str]] = ()) -> Graph:
    """`spans` names the slots that are arguments."""
    nodes, span_of = Nodes(), dict(spans)
    numbers: list[int] = []
    capture_types: list[tuple[str, int | None]] = list(tape.capture_types)
    for node in tape.nodes:
        name, dtype, slot, *_ = node
        if name != "constant":
            numbers.append(nodes.add(*renumbered(node, numbers.__getitem__)))
        elif slot in span_of:
            numbers.append(nodes.add("number", dtype, len(capture_types), span_of[slot]))
            capture_types.append((_passed_as(dtype, span_of[slot]), None))
        else:
            numbers.append(nodes.add(name, dtype, constants[slot]))
    return narrowed(Graph(tuple(nodes), numbers[tape.result], tuple(capture_types)))


@lru_cache(maxsize=MAX_REMEMBERED)
def _slots(tape: Tape) -> list[tuple[str, bool]]:
    """The type of each, and whether something is divided by it."""
    divisors = {node[3] for node in tape.nodes if node[0] in _DIVISIONS}
    return [(node[1], number in divisors) for number, node in enumerate(tape.nodes) if node[0] == "constant"]


@lru_cache(maxsize=MAX_REMEMBERED)
def _block_slots(tape: Tape) -> dict[int, int]:
    """Those in `(index + offset) // size` in a mask, with how many values of each are compiled in.

    Beside such a quotient, a remainder counts too. By itself it makes no blocks.
    """
    nodes, found = tape.nodes, {}
    has_blocks = nodes[tape.result][1] == "bool" and any(node[0] in _QUOTIENTS for node in nodes)
    for name, dtype, *operands in nodes if has_blocks else ():
        if name in _DIVISIONS and dtype not in FLOATS and nodes[operands[1]][0] == "constant":
            dividend = nodes[operands[0]]
            terms = [nodes[number] for number in dividend[2:]] if dividend[0] in ("add", "sub") else [dividend]
            if sorted(term[0] for term in terms) in (["argument"], ["argument", "constant"]):
                found[nodes[operands[1]][2]] = _MOST_BLOCK_SIZES
                found |= {term[2]: _MOST_BLOCK_OFFSETS for term in terms if term[0] == "constant"}
    return found


def _span(constant: int | str, is_divisor: bool) -> str:
    if isinstance(constant, str):
        return "moderate" if is_moderate(float(constant)) else "any"
    if abs(constant) > MAX_POSITION:
        return "any"
    return "positive" if is_divisor and constant > 0 else "moderate"


def _passed_as(dtype: str, span: str) -> str:
    if dtype in FLOATS:
        return "f64" if dtype == "float64" else "f32"
    return "i64" if span == "any" else "i32"


def _argument(constant: int | str, dtype: str) -> IntArgument | FloatArgument:
    if not isinstance(constant, str):
        return IntArgument(constant)
    number = float(constant)
    return FloatArgument(rounded_to_f32(number) if dtype != "float64" else number)


def rounded_to_f32(number: float) -> float:
    overflows = abs(number) >= 2.0**128 - 2.0**103
    return math.copysign(math.inf, number) if overflows else float(np.float32(number))
