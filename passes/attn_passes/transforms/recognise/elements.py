"""Reads a tensor's element as a formula, one producer at a time, whatever reshapes lie between the producers.

Formulas are written over *dims*, which are loops of the attention being looked for. An axis of a tensor counts through
a tuple of them: (batch, heads) for the first axis of a batch matmul, and () for an axis of size 1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from xdsl.dialects.builtin import TensorType
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr

from attn_dialect.base import name_of
from attn_dialect.types import DYNAMIC, bits_of, shape_of
from attn_passes.transforms.fold.views import collapse_of, groups_of, view_of
from attn_passes.transforms.recognise.sizes import Size, product, size_of_axis

_SAME_SHAPE = "add sub mul div max min exp tanh negf select reciprocal"
_NAMED_ELEMENTWISE = {f"linalg.{name}" for name in _SAME_SHAPE.split()}


@dataclass(frozen=True, eq=False)
class Dim:
    """It is as long as that axis of that tensor."""

    tensor: SSAValue
    axis: int

    @property
    def size(self) -> int:
        return shape_of(self.tensor.type)[self.axis]


Axis = tuple[Dim, ...]


@dataclass(frozen=True)
class Element:
    tensor: SSAValue
    axes: tuple[Axis, ...]

    @property
    def dims(self) -> list[Dim]:
        return [dim for axis in self.axes for dim in axis]


@dataclass(frozen=True)
class Position:
    axis: Axis


@dataclass(frozen=True)
class Scalar:
    """A scalar op of a loop's body. Two are equal if they compute the same."""

    name: str
    operands: tuple["Term", ...]
    details: str
    op: Operation = field(compare=False)

    @property
    def only_converts(self) -> bool:
        """Between float types. To fewer than 16 bits it is quantisation, which the result shows."""
        return self.name in ("arith.extf", "arith.truncf") and bits_of(self.op.result_types[0]) >= 16


Term = Element | Position | Scalar | SSAValue


def own_axis(tensor: SSAValue, axis: int) -> Axis:
    return () if shape_of(tensor.type)[axis] == 1 else (Dim(tensor, axis),)


def dims_of(term: Term) -> Iterator[Dim]:
    if isinstance(term, Scalar):
        for operand in term.operands:
            yield from dims_of(operand)
    elif not isinstance(term, SSAValue):
        yield from term.dims if isinstance(term, Element) else term.axis


class Loops:
    """A linalg op. `maps` has each operand's loop for each axis, or None where it reads position 0."""

    def __init__(self, op: Operation, maps: Sequence[Sequence[int | None]]) -> None:
        self.op, self.maps = op, maps
        self.reduces = not {loop for map_ in maps for loop in map_} <= {*maps[-1], None}

    @staticmethod
    def of(op: object) -> "Loops | None":
        if not isinstance(op, Operation) or not name_of(op).startswith("linalg.") or len(op.results) != 1:
            return None
        ranks = [len(shape_of(type_)) for type_ in op.operand_types]
        if name_of(op) in _NAMED_ELEMENTWISE or name_of(op) in ("linalg.fill", "linalg.map"):
            return Loops(op, [range(rank) for rank in ranks])
        if name_of(op) == "linalg.reduce":
            reduced = op.properties["dimensions"].get_values()  # type: ignore[attr-defined]
            return Loops(op, [range(ranks[0]), [loop for loop in range(ranks[0]) if loop not in reduced]])
        maps = [it.data.results for it in op.properties.get("indexing_maps", ())]  # type: ignore[union-attr]
        if not maps or not all(isinstance(it, AffineDimExpr) or it == AffineConstantExpr(0) for m in maps for it in m):
            return None
        return Loops(op, [[getattr(expr, "position", None) for expr in map_] for map_ in maps])

    def elements(self, number: int, axes: Sequence[Axis]) -> list[Element]:
        """Each operand's element when that operand has these axes. A loop that it lacks gets a new dim."""
        return self._elements(self._loops(number, axes))

    def formula(self, axes: Sequence[Axis]) -> Term:
        """What the body yields for the result's element with these axes."""
        loops, block = self._loops(-1, axes), self.op.regions[0].block
        elements = self._elements(loops)

        def term(value: SSAValue) -> Term:
            if isinstance(value, BlockArgument) and value.block is block:
                element = elements[value.index]
                return element if isinstance(element.tensor.type, TensorType) else element.tensor
            if not isinstance(value, OpResult) or value.op.parent is not block:
                return value
            if name_of(value.op) == "linalg.index":
                return Position(loops[value.op.properties["dim"].value.data])  # type: ignore[attr-defined]
            details = f"{value.op.properties} {value.type} {value.index}"
            return Scalar(name_of(value.op), tuple(map(term, value.op.operands)), details, value.op)

        assert block.last_op is not None
        return term(block.last_op.operands[0])

    def _loops(self, number: int, axes: Sequence[Axis]) -> dict[int | None, Axis]:
        loops = dict(zip(self.maps[number], axes, strict=True)) | {None: ()}
        for tensor, map_ in zip(self.op.operands, self.maps, strict=True):
            for axis, loop in enumerate(map_):
                loops.setdefault(loop, own_axis(tensor, axis))
        return loops

    def _elements(self, loops: dict[int | None, Axis]) -> list[Element]:
        return [
            Element(tensor, tuple(loops[loop] for loop in map_))
            for tensor, map_ in zip(self.op.operands, self.maps, strict=True)
        ]


def produced_by(element: Element) -> Term | None:
    """The formula of the op that made the element, unless that reduces or is of no known kind."""
    tensor, op = element.tensor, element.tensor.owner
    if isinstance(op, Operation) and name_of(op) == "tensor.expand_shape":
        return Element(op.operands[0], _joined(element.axes, groups_of(op)))
    if isinstance(op, Operation) and name_of(op) == "tensor.reshape":
        return _reshaped(element, op.operands[0])
    if view := view_of(tensor):
        return Element(view.source, tuple(() if axis is None else element.axes[axis] for axis in view.axes))
    if collapse := collapse_of(tensor):
        return _split(element.axes, *collapse)
    loops = Loops.of(op)
    return loops.formula(element.axes) if loops and not loops.reduces else None


def passed_on(element: Element, user: Operation, number: int) -> Element | None:
    """The element of the result that a reshape or an elementwise op makes from this one, its operand `number`."""
    if name_of(user) == "tensor.collapse_shape":
        return Element(user.results[0], _joined(element.axes, groups_of(user)))
    if name_of(user) == "tensor.expand_shape":
        return _split(element.axes, user.results[0], groups_of(user))
    if name_of(user) == "tensor.reshape":
        return _reshaped(element, user.results[0])
    if user.results and (view := view_of(result := user.results[0])):
        known = dict(zip(view.axes, element.axes, strict=True))
        return Element(result, tuple(known.get(it, own_axis(result, it)) for it in range(len(shape_of(result.type)))))
    loops = Loops.of(user)
    if loops is None or loops.reduces:
        return None
    return Element(user.results[0], loops.elements(number, element.axes)[-1].axes)


def _joined(axes: Sequence[Axis], groups: Sequence[Sequence[int]]) -> tuple[Axis, ...]:
    return tuple(tuple(dim for axis in group for dim in axes[axis]) for group in groups)


def _split(axes: Sequence[Axis], expanded: SSAValue, groups: Sequence[Sequence[int]]) -> Element | None:
    """None unless the sizes prove which dims each of the expanded tensor's axes has."""
    shape = shape_of(expanded.type)
    split: list[Axis] = [()] * len(shape)
    for dims, group in zip(axes, groups, strict=True):
        long = [axis for axis in group if shape[axis] != 1]
        sizes = [shape[axis] for axis in long]
        if len(long) == 1:
            split[long[0]] = dims
        elif sizes == [dim.size for dim in dims] and sizes.count(DYNAMIC) < 2:
            for axis, dim in zip(long, dims, strict=True):
                split[axis] = (dim,)
        else:
            return None
    return Element(expanded, tuple(split))


def _reshaped(element: Element, tensor: SSAValue) -> Element | None:
    """In a tensor that has the same elements in the same order, if each of its axes is provably some whole dims.

    One axis needs no proof, since it holds whatever the others leave. Often it is the -1 of a reshape.
    """
    sizes = [size_of_axis(tensor, axis) for axis in range(len(shape_of(tensor.type)))]
    first, rest = _leading_axes(element.dims, sizes)
    last, rest = _leading_axes(rest[::-1], sizes[len(first) :][::-1])
    unproven = len(sizes) - len(first) - len(last)
    if unproven != bool(rest):
        return None
    return Element(tensor, (*first, *[tuple(rest[::-1])] * unproven, *(axis[::-1] for axis in last[::-1])))


def _leading_axes(dims: list[Dim], sizes: Sequence[Size]) -> tuple[list[Axis], list[Dim]]:
    """The dims of as many axes of these sizes as can be proved, and the dims that are left."""
    axes = []
    for wanted in sizes:
        known = [size_of_axis(dim.tensor, dim.axis) for dim in dims]
        count = next((count for count in range(len(dims) + 1) if product(known[:count]) == wanted), None)
        if count is None:
            break
        axes.append(tuple(dims[:count]))
        dims = dims[count:]
    return axes, dims


def origin(element: Element) -> Element:
    """The same number, in the tensor that it was copied from."""
    while isinstance(source := produced_by(element), Element):
        element = source
    return element


def opened(term: Term) -> Term:
    """The first thing on the way up that is more than a copy or a change of float type."""
    while True:
        if isinstance(term, Scalar) and term.only_converts:
            term = term.operands[0]
        elif isinstance(term, Element) and (source := produced_by(term)) is not None:
            term = source
        else:
            return term
