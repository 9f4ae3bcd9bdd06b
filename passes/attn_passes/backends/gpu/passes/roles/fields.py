"""The scalar code that places a work tile. One warp runs it ahead of the others, which then only read its results."""

from xdsl.dialects.builtin import f32, i1, i32
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import WriteOp
from attn_dialect.gpu.kernel import MOST_FIELDS, KernelOp
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.passes.slices import dependents, operands_within, ops_of


def work_tile_fields(kernel: KernelOp) -> list[SSAValue]:
    """The work tile's number, then the scalars that follow from it and that code on tiles needs."""
    number, ops = kernel.body.block.args[0], ops_of(kernel.body.block)
    on_tiles = [op for op in ops if not _is_scalar(op)]
    behind_tiles = {*on_tiles, *dependents([result for op in on_tiles for result in op.results], ops)}
    needed = {operand for op in behind_tiles for operand in operands_within(op)}
    fields: list[SSAValue] = [number]
    for op in reversed(dependents([number], [op for op in ops if op not in behind_tiles])):
        wanted = [result for result in op.results if result in needed]
        if all(result.type in (i1, i32, f32) for result in wanted) and len(fields) + len(wanted) <= MOST_FIELDS:
            fields += wanted
        else:
            needed.update(operands_within(op))
    return fields


def _is_scalar(op: Operation) -> bool:
    return bool(op.results) and not any(
        isinstance(inner, WriteOp) or any(shape_of(result.type) for result in inner.results) for inner in op.walk()
    )
