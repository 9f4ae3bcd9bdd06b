"""What the IR shows about the alignment of a tile's rows in global memory."""

from xdsl.ir import Block, Operation, SSAValue

from attn_dialect.attn.tiles import AccessOp
from attn_dialect.base import name_of
from attn_dialect.types import bytes_of, shape_of
from attn_passes.build.values import constant_of

_KEEP_MULTIPLES = ("arith.muli", "arith.addi", "arith.subi", "arith.minsi", "arith.maxsi")


def is_argument(tensor: SSAValue) -> bool:
    """Whether it is the caller's memory, or a view of it, rather than another kernel's result."""
    op = tensor.owner
    return isinstance(op, Block) or (name_of(op).startswith("tensor.") and any(map(is_argument, op.operands[:1])))


def has_adjacent_columns(op: AccessOp, tensor: SSAValue) -> bool:
    return op.column_axes == (len(shape_of(tensor.type)) - 1,)


def has_aligned_rows(op: AccessOp, tensor: SSAValue, columns: int, alignment: int) -> bool:
    """Whether, in a contiguous tensor, each row of the tile is whole chunks of `alignment` bytes."""
    if not has_adjacent_columns(op, tensor):
        return False
    width, size = shape_of(tensor.type)[-1], bytes_of(tensor.type)
    is_whole = width > 0 and width * size % alignment == 0 and columns * size % alignment == 0
    return is_whole and _is_multiple(op.clause("at")[-1], max(alignment // size, 1))


def _is_multiple(value: SSAValue, factor: int) -> bool:
    if (number := constant_of(value)) is not None:
        return number % factor == 0
    op = value.owner
    if not isinstance(op, Operation) or name_of(op) not in _KEEP_MULTIPLES:
        return False
    return (any if name_of(op) == "arith.muli" else all)(_is_multiple(operand, factor) for operand in op.operands)
