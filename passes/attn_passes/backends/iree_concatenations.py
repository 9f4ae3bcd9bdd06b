"""Concatenations of short rows as loops that pick each element, which IREE fuses with their neighbours.

It would copy each piece with a kernel of its own. Rotary embeddings and the indices of a scatter are such rows.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.indexed import Indexed
from attn_dialect.base import name_of
from attn_dialect.types import DYNAMIC, element_of, has_encoding, shape_of
from attn_passes.build.insertion import before, insert, replace
from attn_passes.build.linalg import generic, position, sizes_of
from attn_passes.build.tensors import empty, extract
from attn_passes.build.values import INDEX, Int, Val, clamp, select, value_of
from attn_passes.transforms.fold.views import groups_of, view_of
from attn_passes.transforms.recognise.elements import Loops

_LONGEST_ROW = 256
_MOST_PIECES = 8
"""A dispatch has few bindings."""
_CHEAP = {"linalg.index", "linalg.yield", *(f"arith.{name}" for name in ("negf", "addi", "subi", "index_cast"))}


def concatenations_to_loops(module: ModuleOp) -> None:
    for op in [op for op in module.walk() if name_of(op) == "tensor.concat" and _joins_short_rows(op)]:
        with before(op):
            out = empty(_sizes_of_result(op), element_of(op.result_types[0]))
            dims = tuple(range(len(shape_of(out.type))))
            picker = _Picker(op)
            replace(op, [generic([], Indexed(out, dims), lambda _: picker.pick(list(map(position, dims))))])  # noqa: B023


def _joins_short_rows(op: Operation) -> bool:
    *rows, length = shape_of(op.result_types[0])
    is_along_rows = op.properties["dim"].value.data == len(rows)  # type: ignore[attr-defined]
    is_plain = all(shape_of(type_)[-1] > 0 and not has_encoding(type_) for type_ in op.operand_types)
    return is_along_rows and is_plain and 0 < length <= _LONGEST_ROW and len(op.operands) <= _MOST_PIECES


def _sizes_of_result(op: Operation) -> list[Int]:
    shape = shape_of(op.result_types[0])
    return [_dynamic_size(op.operands[0], axis) if size == DYNAMIC else size for axis, size in enumerate(shape)]


def _dynamic_size(tensor: SSAValue, axis: int) -> Val:
    return value_of(sizes_of(tensor, [axis])[0], INDEX)


class _Picker:
    """Builds the loop's body."""

    def __init__(self, concatenation: Operation) -> None:
        self.concatenation = concatenation

    def pick(self, at: Sequence[Val]) -> Val:
        """Every piece is read, so each at a position that it has."""
        *row, column = at
        start, picked = 0, None
        for piece in self.concatenation.operands:
            length = shape_of(piece.type)[-1]
            element = self._element(piece, [*row, clamp(column - start, 0, length - 1) if length > 1 else 0])
            picked = element if picked is None else select(column >= start, element, picked)
            start += length
        assert picked is not None
        return picked

    def _element(self, tensor: SSAValue, at: Sequence[Int]) -> Val:
        """Looks through the ops that cost less to repeat than to launch."""
        op, name = tensor.owner, name_of(tensor.owner)
        if view := view_of(tensor):
            return self._element(view.source, [0 if axis is None else at[axis] for axis in view.axes])
        if not isinstance(op, Operation):
            return extract(tensor, at)
        if name == "tensor.extract_slice" and (source_at := _before_slice(op, at)):
            return self._element(op.operands[0], source_at)
        if name == "tensor.expand_shape":
            return self._element(op.operands[0], [self._joined(tensor, group, at) for group in groups_of(op)])
        if name == "tensor.collapse_shape" and at:
            parts = (self._parts(op.operands[0], *pair) for pair in zip(groups_of(op), at, strict=True))
            return self._element(op.operands[0], [part for group in parts for part in group])
        if name == "linalg.generic" and (loops := Loops.of(op)) and _is_cheap(loops):
            return self._computed(loops, at)
        return extract(tensor, at)

    def _size(self, tensor: SSAValue, axis: int) -> Int:
        with before(self.concatenation):
            return sizes_of(tensor, [axis])[0]

    def _joined(self, tensor: SSAValue, group: Sequence[int], at: Sequence[Int]) -> Int:
        joined = at[group[0]]
        for axis in group[1:]:
            joined = joined * self._size(tensor, axis) + at[axis]
        return joined

    def _parts(self, tensor: SSAValue, group: Sequence[int], joined: Int) -> list[Int]:
        parts = []
        for axis in reversed(group[1:]):
            size = self._size(tensor, axis)
            parts.append(value_of(joined, INDEX) % size)
            joined = value_of(joined, INDEX) // size
        return [joined, *reversed(parts)]

    def _computed(self, loops: Loops, at: Sequence[Int]) -> Val:
        along = dict(zip(loops.maps[-1], at, strict=True)) | {None: 0}
        body = loops.op.regions[0].block
        known: dict[SSAValue, SSAValue] = {}
        for argument, operand, map_ in zip(body.args, loops.op.operands, loops.maps, strict=True):
            if not isinstance(operand.type, TensorType):
                known[argument] = operand
            elif argument.first_use:
                known[argument] = self._element(operand, [along[loop] for loop in map_]).ssa
        *steps, end = body.ops
        for step in steps:
            if name_of(step) == "linalg.index":
                known[step.results[0]] = value_of(along[step.properties["dim"].value.data], INDEX).ssa  # type: ignore[attr-defined]
            else:
                insert(step.clone(known))
        return Val(known.get(end.operands[0], end.operands[0]))


def _before_slice(op: Operation, at: Sequence[Int]) -> list[Int] | None:
    """None if the slice drops an axis, or if where it starts or how it steps is dynamic."""
    offsets, strides = (op.properties[f"static_{name}"].get_values() for name in ("offsets", "strides"))  # type: ignore[attr-defined]
    if len(offsets) != len(at) or DYNAMIC in (*offsets, *strides):
        return None
    return [own * stride + offset for own, offset, stride in zip(at, offsets, strides, strict=True)]


def _is_cheap(loops: Loops) -> bool:
    """It then reads one tensor at most, apart from single numbers."""
    *inputs, _ = loops.op.operand_types
    tensors = sum(any(size != 1 for size in shape_of(type_)) for type_ in inputs)
    return not loops.reduces and tensors <= 1 and all(name_of(op) in _CHEAP for op in loops.op.regions[0].block.ops)
