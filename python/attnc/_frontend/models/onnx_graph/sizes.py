"""The sizes of an ONNX graph's tensors, as formulas of the sizes of its inputs."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import sympy

Size = Any
"""A sympy expression."""
Shape = tuple[Size, ...]

_IN_PYTHON = {"Add": "({} + {})", "Mul": "({} * {})", "Div": "({} // {})", "Min": "min({}, {})", "Max": "max({}, {})"}


class Sizes:
    """IREE broadcasts only the axes that are 1 in its types. Any others that meet must be equal, which is checked."""

    def __init__(self) -> None:
        self.origins: dict[Size, tuple[str, int]] = {}
        """The tensor and axis that each symbol is the size of."""
        self.equal: list[tuple[Size, Size]] = []
        self._simpler: dict[Size, Size] = {}

    def new(self, tensor: str, axis: int) -> Size:
        symbol = sympy.Symbol(f"size{len(self.origins)}", integer=True, nonnegative=True)
        self.origins[symbol] = tensor, axis
        return symbol

    def simplest(self, size: Size | int) -> Size:
        size = sympy.sympify(size)
        while (simpler := size.xreplace(self._simpler)) != size:
            size = simpler
        return size

    def same(self, one: Size, other: Size) -> Size:
        """Notes that two sizes must be equal, and returns the simpler."""
        one, other = sorted(map(self.simplest, (one, other)), key=self._complexity)
        if sympy.expand(one - other) != 0:
            if other.is_number:
                raise ValueError(f"the sizes {one} and {other} of its inputs do not agree")
            self.equal.append((other, one))
            if not one.has(other):
                self._simpler[other] = one
        return one

    def broadcast(self, shapes: Iterable[Shape]) -> Shape:
        shapes = list(shapes)
        rank = max(map(len, shapes))
        padded = [(1,) * (rank - len(shape)) + tuple(shape) for shape in shapes]
        return tuple(
            reduce(self.same, [size for size in axis if size != 1] or [1]) for axis in zip(*padded, strict=True)
        )

    def tensors_in(self, sizes: Iterable[Size]) -> list[str]:
        return sorted({self.origins[symbol][0] for size in sizes for symbol in size.free_symbols})

    def in_python(self, size: Size, tensors: list[str], form: str = "arg{number}.size()[{axis}]") -> str:
        """By default as `lowering/guards.py` reads it, where these tensors are the arguments."""

        def leaf(size: Size) -> str:
            if isinstance(size, int):
                return str(size)
            tensor, axis = self.origins[size]
            return form.format(number=tensors.index(tensor), name=tensor, axis=axis)

        return str(spelled(size, leaf, {name: operator.format for name, operator in _IN_PYTHON.items()}))

    def _complexity(self, size: Size) -> tuple[int, int]:
        return sympy.count_ops(size), max(map(list(self.origins).index, size.free_symbols), default=-1)


def count_of(shape: Iterable[Size]) -> Size:
    return sympy.sympify(math.prod(shape))


def spelled(size: Size, leaf: Callable[[Any], Any], operators: Mapping[str, Callable[[Any, Any], Any]]) -> Any:
    """The formula in another language. `leaf` takes a symbol or an int. `operators` are Add, Mul, Div, Min and Max."""
    if size.is_Symbol or size.is_Integer:
        return leaf(size if size.is_Symbol else int(size))
    name, operands = type(size).__name__, size.args
    if name == "floor":
        name, operands = "Div", operands[0].as_numer_denom()
    elif name == "Pow":
        name, operands = "Mul", [size.base] * int(size.exp)
    return reduce(operators[name], [spelled(operand, leaf, operators) for operand in operands])
