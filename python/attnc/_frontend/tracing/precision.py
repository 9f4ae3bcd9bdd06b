"""Moves float64 arithmetic to f32 wherever its result is about to be rounded to f32, and loses no more by it.

NumPy makes float64 of `score - slope * distance`, which f32 computes as well and much faster. In `score + t[j] - t[i]`
the two sums may cancel, so those stay in float64, and so does whatever is compared, floored or made an integer.
"""

import math

from attnc._frontend.tracing.dtypes import INTEGERS, SCORE
from attnc._frontend.tracing.graph import Graph, Node, Nodes, operands_of, renumbered
from attnc._frontend.tracing.ranges import ranges_of

_F32 = ("float32", SCORE)
_EXPONENTIALS = ("exp", "exp2", "expm1")
_WELL_CONDITIONED = ("where", "abs", "min", "max", "detach", "tanh", "erf", "atan", *_EXPONENTIALS)
_LOGARITHMS = ("log", "log2", "log10", "log1p")

# Bounds on the size of a value's binary exponent, to keep products within f32's range.
_F32_EXPONENT = 127
_MODERATE_EXPONENT = 40
_EXPONENTIAL_EXPONENT = 64
_F64_EXPONENT = 1024


def is_moderate(number: float) -> bool:
    return number == 0 or not math.isfinite(number) or abs(math.log2(abs(number))) <= _MODERATE_EXPONENT


def narrowed(graph: Graph) -> Graph:
    if all(node[1] != "float64" for node in graph.nodes):
        return graph
    in_f32 = _Analysis(graph).fit_for_f32()
    nodes = Nodes()
    numbers: dict[int, int] = {}
    dtypes: dict[int, str] = {}

    def converted(old: int, dtype: str) -> int:
        """A float64 constant or conversion is made where it is used, in the type that is wanted there."""
        node = graph.nodes[old]
        if node[:2] == ("constant", "float64"):
            return nodes.add("constant", dtype, node[2])
        if node[:2] == ("cast", "float64"):
            return converted(node[2], dtype)
        return numbers[old] if dtypes[old] == dtype else nodes.add("cast", dtype, numbers[old])

    for old, node in enumerate(graph.nodes):
        name, dtype = node[:2]
        wide = [operand for operand in operands_of(node) if graph.nodes[operand][1] == "float64"]
        if dtype == "float64" and name in ("constant", "cast"):
            dtypes[old] = dtypes[node[2]] if name == "cast" else dtype
            continue
        if old in in_f32:
            dtype = SCORE if any(dtypes[operand] == SCORE for operand in wide) else "float32"
        if name == "cast" and wide and dtype in _F32:
            numbers[old] = converted(node[2], dtype)
        else:
            new = numbers | {operand: converted(operand, dtype if old in in_f32 else "float64") for operand in wide}
            numbers[old] = nodes.add(*renumbered((name, dtype, *node[2:]), new.__getitem__))
        dtypes[old] = dtype
    return Graph(tuple(nodes), numbers[graph.result], graph.capture_types)


class _Analysis:
    def __init__(self, graph: Graph) -> None:
        self.nodes, self.ranges = graph.nodes, ranges_of(graph)
        self.exponents: list[float] = []
        self.inexact: set[int] = set()
        """The values that carry the score's own rounding error, in proportion to their size."""
        for number, node in enumerate(graph.nodes):
            self.exponents.append(self._exponent(number, node))
            if self._is_inexact(node):
                self.inexact.add(number)

    def fit_for_f32(self) -> set[int]:
        fit: set[int] = set()
        needed_exactly: set[int] = set()
        for number, node in reversed(list(enumerate(self.nodes))):
            if node[1] == "float64" and number not in needed_exactly and self._takes_rounded_operands(number, node):
                fit.add(number)
            elif not (node[0] == "cast" and node[1] in _F32):
                needed_exactly.update(operands_of(node))
        return fit

    def _takes_rounded_operands(self, number: int, node: Node) -> bool:
        name, operands = node[0], operands_of(node)
        inexact_count = sum(operand in self.inexact for operand in operands)
        if name in ("add", "sub"):  # Two terms that carry the score's error may cancel it, as in s * t[j] - s * t[i].
            return inexact_count == 1
        if name in ("mul", "div"):
            scales_score = inexact_count > 0 and any(self.nodes[operand][0] == "load" for operand in operands)
            return scales_score or self.exponents[number] < _F32_EXPONENT
        if name in ("sqrt", "rsqrt", "pow"):  # A root would bring back an exponential that f32 has made zero.
            return self.exponents[number] < _F32_EXPONENT and self.exponents[operands[0]] < _EXPONENTIAL_EXPONENT
        if name in _LOGARITHMS:  # Where one is near zero it needs every digit, and a narrower type has no more.
            return self.nodes[operands[0]][0] == "cast" and self.exponents[number] < _F32_EXPONENT
        return name in _WELL_CONDITIONED or name == "cast"

    def _is_inexact(self, node: Node) -> bool:
        name, dtype, operands = node[0], node[1], operands_of(node)
        if name == "where":
            return self.inexact.issuperset(operands[1:])
        if dtype == SCORE:
            return name == "argument" or not self.inexact.isdisjoint(operands)
        return name in ("cast", "mul", "div", "abs", "tanh") and not self.inexact.isdisjoint(operands)

    def _exponent(self, number: int, node: Node) -> float:
        name, dtype = node[:2]
        if range_ := self.ranges[number]:
            return max(map(abs, range_)).bit_length() if dtype in INTEGERS else 0
        if dtype != "float64" or (name == "number" and node[3] != "any"):
            return _MODERATE_EXPONENT
        if name == "constant":
            value = abs(float(node[2]))
            return abs(math.log2(value)) if 0 < value < math.inf else 0
        if name == "pow" and (power := self.nodes[node[3]])[0] == "constant":
            return self.exponents[node[2]] * max(abs(float(power[2])), 1) if abs(float(power[2])) < 8 else _F64_EXPONENT
        if name in ("load", "number", "pow"):
            return _F64_EXPONENT
        if name in _EXPONENTIALS:  # One that decays may vanish in f32, which is harmless. Any other may overflow.
            return _EXPONENTIAL_EXPONENT if self._sign(node[2]) < 0 else _F64_EXPONENT
        exponents = [self.exponents[operand] for operand in operands_of(node)]
        return sum(exponents) if name in ("mul", "div") else max(exponents) + (name in ("add", "sub"))

    def _sign(self, number: int) -> int:
        """1 if the value is never negative, -1 if it is never positive, and 0 if neither is known."""
        node = self.nodes[number]
        if range_ := self.ranges[number]:
            return -1 if range_[1] <= 0 else int(range_[0] >= 0)
        if node[0] == "constant":
            return -1 if float(node[2]) <= 0 else 1
        if node[0] in ("cast", "mul", "div"):
            return math.prod(map(self._sign, operands_of(node)))
        return int(node[0] == "abs")
