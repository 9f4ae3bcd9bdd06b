"""Sums in 64 bits along a dynamic axis, as in a group norm or a count of tokens. IREE cannot compile them for a GPU.

Each becomes a sum for each of some lanes, which one thread makes, and then a sum of the lanes.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, f64, i32, i64
from xdsl.ir import Attribute, Block, Region, SSAValue

from attn_dialect.attn.indexed import Indexed
from attn_dialect.base import name_of
from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.insertion import before, inside, replace, upstream
from attn_passes.build.linalg import generic, position, sizes_of, unfused
from attn_passes.build.tensors import empty, extract
from attn_passes.build.values import INDEX, Int, Val, ceil_div, constant, elementwise, minimum, select, value_of
from attn_passes.transforms.recognise.elements import Loops

_LANES = 128


def split_wide_sums(module: ModuleOp) -> None:
    for op in list(module.walk()):
        if (loops := Loops.of(op)) and _is_wide_sum(loops) and (axes := _dynamic_summed_axes(loops)):
            with before(op):
                _split(loops, axes[-1])


def _is_wide_sum(loops: Loops) -> bool:
    """It may first widen its terms."""
    op = loops.op
    if len(op.operands) != 2 or not loops.reduces or element_of(op.result_types[0]) not in (f64, i64):
        return False
    body = op.regions[0].block
    term, total = body.args
    *steps, end = body.ops
    if steps and name_of(steps[0]).startswith("arith.ext") and steps[0].operands[0] is term:
        term = steps.pop(0).results[0]  # type: ignore[assignment]
    is_addition = len(steps) == 1 and name_of(steps[0]) in ("arith.addf", "arith.addi")
    is_in_order = list(loops.maps[0]) == list(range(len(loops.maps[0])))
    return is_addition and is_in_order and {*steps[0].operands} == {term, total} and end.operands[0].owner is steps[0]


def _dynamic_summed_axes(loops: Loops) -> list[int]:
    shape = shape_of(loops.op.operand_types[0])
    return [axis for axis, size in enumerate(shape) if size == DYNAMIC and axis not in loops.maps[1]]


def _zeros(sizes: Sequence[Int], element: Attribute) -> SSAValue:
    """IREE takes no splat of a dynamic size."""
    blank, body = empty(sizes, element), Block(arg_types=[element, element])
    with inside(body):
        upstream("linalg.yield", body.args[:1])
    operands, segments = [constant(0, element).ssa, blank], DenseArrayBase.from_list(i32, [1, 1])
    return upstream("linalg.fill", operands, [blank.type], [Region(body)], operandSegmentSizes=segments).results[0]


def _split(loops: Loops, axis: int) -> None:
    terms, initial = loops.op.operands
    sizes, element = sizes_of(terms), element_of(initial.type)
    length, lane = value_of(sizes[axis], INDEX), len(sizes)

    def term(_: Val) -> Val:
        at = list(map(position, range(len(sizes))))
        own = at[axis] * _LANES + position(lane)
        read = extract(terms, [*at[:axis], minimum(own, length - 1), *at[axis + 1 :]])
        if read.element != element:
            read = elementwise(name_of(loops.op.regions[0].block.first_op), read, to=element)
        return select(own < length, read, constant(0, element))

    dims = tuple(range(lane + 1))
    blank = empty([*sizes[:axis], ceil_div(length, _LANES), *sizes[axis + 1 :], _LANES], element)
    padded = unfused(generic([], Indexed(blank, dims), term))
    # The result may have axes of size 1 where it sums.
    kept = tuple(dim if dim is not None else lane + 1 + place for place, dim in enumerate(loops.maps[1]))
    zeros = Indexed(_zeros([*sizes_of(initial), _LANES], element), (*kept, lane))
    lanes = unfused(generic([Indexed(padded, dims)], zeros, Val.__add__))
    replace(loops.op, [generic([Indexed(lanes, zeros.dims)], Indexed(initial, kept), Val.__add__)])
