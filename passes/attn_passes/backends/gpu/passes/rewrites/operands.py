"""Moves the packing of a matmul's first tile into the branches that make the tile, or ahead of them."""

from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.rewriter import Rewriter

from attn_dialect.base import name_of
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.layouts import Operand
from attn_dialect.gpu.matmuls import FromOperandOp, MaskOperandOp, ToOperandOp
from attn_dialect.gpu.registers import ConvertLayoutOp
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.passes.building import build
from attn_passes.backends.gpu.passes.slices import copy_op, end_of
from attn_passes.build.insertion import before, replace
from attn_passes.build.values import constant_of


def pack_operands_in_branches(kernel: KernelOp) -> None:
    """A tile that only a matmul will read then leaves a branch in half the registers."""
    for op in list(kernel.body.walk()):
        if isinstance(op, ToOperandOp):
            _round_once(op)
            _move_into_branch(op)


def _round_once(packing: ToOperandOp) -> None:
    """A store of the same tile, in the same type, takes the operand's registers."""
    operand = encoding_as(Operand, packing.result.type)
    if operand.split > 1 or operand.k_run != operand.run or operand.columns != shape_of(packing.source.type)[1]:
        return
    for user in [use.operation for use in packing.source.uses]:
        is_alike = name_of(user) == "arith.truncf" and user.result_types[0] == operand.mma.tile(packing.result.type)
        if is_alike and user.parent is packing.parent and packing.is_before_in_block(user):
            with before(user):
                replace(user, build(FromOperandOp, *user.result_types, source=packing.result).results)


def _move_into_branch(packing: ToOperandOp) -> None:
    steps: list[Operation] = [packing]
    if isinstance(packing.source.owner, ConvertLayoutOp) and packing.source.has_one_use():
        steps.insert(0, packing.source.owner)
    tile = steps[0].operands[0]
    if not isinstance(tile, OpResult) or name_of(tile.op) != "scf.if" or not tile.has_one_use():
        return
    packed = Rewriter.replace_value_with_new_type(tile, packing.result.type)
    moved = []
    for end in (end_of(arm.block) for arm in tile.op.regions):
        renaming: dict[SSAValue, SSAValue] = {packed: end.operands[tile.index]}
        with before(end):
            moved.append([copy_op(step, renaming) for step in steps][-1])
        end.operands[tile.index] = renaming[packing.result]
    for step in reversed(steps):
        replace(step, [packed])
    for copy in moved:
        assert isinstance(copy, ToOperandOp)
        _move_into_branch(copy)


def mask_packed_operands(kernel: KernelOp) -> None:
    """Where a branch only zeroes some elements, the tile is packed before it, among the instructions that make it."""
    for branch in [op for op in kernel.body.walk() if name_of(op) == "scf.if" and op.results]:
        ends = [end_of(arm.block) for arm in branch.regions]
        for number in range(len(branch.results)):
            masked, plain = (end.operands[number].owner for end in ends)
            if not isinstance(masked, ToOperandOp) or not isinstance(plain, ToOperandOp):
                continue
            select = masked.source.owner
            if not isinstance(select, Operation) or name_of(select) != "arith.select":
                continue
            keep, kept, filler = select.operands
            is_zeroing = kept is plain.source and constant_of(filler) == 0 and not branch.is_ancestor(kept.owner)
            if is_zeroing and shape_of(keep.type):
                with before(branch):
                    packed = copy_op(plain, {}).results[0]
                with before(masked):
                    replace(masked, build(MaskOperandOp, packed.type, source=packed, keep=keep).results)
                replace(plain, [packed])
