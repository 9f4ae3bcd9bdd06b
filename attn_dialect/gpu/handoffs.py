"""Registers that one role hands to another through shared memory. Each thread's go to its like in the other role."""

from collections.abc import Sequence

from xdsl.dialects.builtin import TensorType, i32
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, operand_def, var_operand_def, var_result_def

from attn_dialect.base import require
from attn_dialect.gpu.base import GpuOp, require_owner
from attn_dialect.gpu.buffers import AcquireOp, WaitOp
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.kernel import warps_at
from attn_dialect.gpu.layouts import Layout, Operand, register_shape
from attn_dialect.gpu.shared import PerThread
from attn_dialect.types import bits_of, shape_of

_WARP_SIZE = 32


def stage_type_for(types: Sequence[Attribute], warps: int) -> TensorType:
    """Each register takes a word."""
    words = sum(rows * columns for rows, columns in map(register_shape, types))
    return PerThread(words=words).tile(TensorType(i32, [words, warps * _WARP_SIZE]))


def _verify_handoff(op: GpuOp, types: Sequence[Attribute], stage: Attribute) -> None:
    for type_ in types:
        is_in_registers = not shape_of(type_) or isinstance(encoding_of(type_), Layout | Operand)
        require(is_in_registers and bits_of(type_) <= 32, f"moves registers of up to 32 bits, got {type_}")
    needed = stage_type_for(types, warps_at(op))
    (words, threads), room = shape_of(needed), encoding_of(stage)
    fits = isinstance(room, PerThread) and shape_of(stage) == (room.words, threads) and words <= room.words
    require(types and fits, "needs a stage with a word for each register")


@irdl_op_definition
class SendOp(GpuOp):
    """Writes each thread's registers of the `values` `into` an acquired stage."""

    name = "attn_gpu.send"

    values = var_operand_def()
    into = operand_def(TensorType)

    def verify_(self) -> None:
        require_owner(self.into, AcquireOp)
        _verify_handoff(self, self.values.types, self.into.type)


@irdl_op_definition
class ReceiveOp(GpuOp):
    """Reads what an `attn_gpu.send` wrote into that stage."""

    name = "attn_gpu.receive"

    stage = operand_def(TensorType)
    values = var_result_def()

    def verify_(self) -> None:
        require_owner(self.stage, WaitOp)
        _verify_handoff(self, self.result_types, self.stage.type)
