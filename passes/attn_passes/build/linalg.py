"""Loops over whole tensors, for the work around an attention that IREE compiles."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, IntegerAttr, UnregisteredAttr, i32, i64
from xdsl.ir import Attribute, Block, Region, SSAValue

from attn_dialect.attn.indexed import Indexed, indexing_maps
from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.insertion import inside, upstream
from attn_passes.build.tensors import empty
from attn_passes.build.values import INDEX, Int, Val, constant

_ITERATOR = UnregisteredAttr.with_name_and_type("linalg.iterator_type", False)


def sizes_of(tensor: SSAValue, axes: Sequence[int] | None = None) -> list[Int]:
    """A number for each static axis, and an `index` for each dynamic one."""
    shape = shape_of(tensor.type)

    def size(axis: int) -> Int:
        if shape[axis] != DYNAMIC:
            return shape[axis]
        return Val(upstream("tensor.dim", [tensor, constant(axis, INDEX).ssa], [INDEX]).results[0])

    return [size(axis) for axis in (range(len(shape)) if axes is None else axes)]


def dynamic_sizes(tensor: SSAValue) -> list[SSAValue]:
    return [size.ssa for size in sizes_of(tensor) if isinstance(size, Val)]


def unfused(tensor: SSAValue) -> SSAValue:
    """A copy that IREE drops, but only after it has formed its kernels."""
    return upstream("flow.tensor.clone", [tensor, *dynamic_sizes(tensor)], [tensor.type]).results[0]


def generic(inputs: Sequence[Indexed], out: Indexed, body: Callable[..., Val]) -> SSAValue:
    """`out = body(*inputs, out)` at each point, so the dimensions that `out` lacks are reduced."""
    operands = [*inputs, out]
    dims = list(dict.fromkeys(dim for operand in (out, *inputs) for dim in operand.dims))
    block = Block(arg_types=[element_of(operand.value.type) for operand in operands])
    with inside(block):
        upstream("linalg.yield", [body(*map(Val, block.args)).ssa])
    kinds = ["parallel" if dim in out.dims else "reduction" for dim in dims]
    return upstream(
        "linalg.generic",
        [operand.value for operand in operands],
        [out.value.type],
        [Region(block)],
        indexing_maps=indexing_maps(len(dims), [tuple(map(dims.index, operand.dims)) for operand in operands]),
        iterator_types=ArrayAttr(_ITERATOR("linalg.iterator_type", False, False, kind) for kind in kinds),
        operandSegmentSizes=DenseArrayBase.from_list(i32, [len(inputs), 1]),
    ).results[0]


def position(axis: int) -> Val:
    """Inside the body of `generic`, the position along an axis of its `out`."""
    return Val(upstream("linalg.index", results=[INDEX], dim=IntegerAttr(axis, i64)).results[0])


def mapped(tensor: SSAValue, body: Callable[[Val], Val], element: Attribute | None = None) -> SSAValue:
    """A tensor of the same shape, with `body` applied to each element."""
    dims = tuple(range(len(shape_of(tensor.type))))
    out = empty(sizes_of(tensor), element or element_of(tensor.type))
    return generic([Indexed(tensor, dims)], Indexed(out, dims), lambda value, _: body(value))
