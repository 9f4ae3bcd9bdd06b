"""What the IR shows about the alignment of a tile's rows in global memory."""

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from attn_dialect.attn.tiles import AccessOp
from attn_dialect.base import name_of
from attn_dialect.gpu.kernel import ForEachTileOp
from attn_dialect.types import bytes_of, shape_of
from attn_passes.backends.gpu.passes.slices import end_of
from attn_passes.build.values import constant_of

_KEEP_MULTIPLES = ("arith.muli", "arith.addi", "arith.subi", "arith.minsi", "arith.maxsi", "arith.remui")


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
    return is_whole and is_multiple(op.clause("at")[-1], max(alignment // size, 1))


def is_multiple(value: SSAValue, factor: int) -> bool:
    if factor == 1:
        return True
    if (number := constant_of(value)) is not None:
        return number % factor == 0
    op = value.owner
    if isinstance(value, BlockArgument) and isinstance(tiles := value.block.parent_op(), ForEachTileOp) and value.index:
        return is_multiple(_described(tiles, tiles.fields.get_values()[value.index]), factor)
    if not isinstance(op, Operation) or name_of(op) not in _KEEP_MULTIPLES:
        return False
    return (any if name_of(op) == "arith.muli" else all)(is_multiple(operand, factor) for operand in op.operands)


def _described(tiles: ForEachTileOp, field: int) -> SSAValue:
    """Where that field of a work tile is computed."""
    users = (use.operation for use in tiles.scheduler.uses)
    describe = next(user.describe for user in users if isinstance(user, ForEachTileOp) and user.describe.blocks)
    return end_of(describe.block).operands[field - 1]
