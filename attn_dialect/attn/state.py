"""Ops on the softmax state (accumulator, max, sum) that `attn.online_attention` leaves."""

from xdsl.dialects.builtin import TensorType
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    opt_operand_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import Pure

from attn_dialect.attn.attention import RESULTS, verify_result_count
from attn_dialect.attn.indexed import IndexedOp
from attn_dialect.base import require
from attn_dialect.types import is_float

STATE = ("accumulator", "max", "sum")


class StateOp(IndexedOp):
    outputs = var_result_def(TensorType)
    traits = traits_def(Pure())

    def verify_state(self) -> None:
        require(len(self.clause("ins")) == 3, "expects the accumulator, max and sum in ins")
        self.verify_results()
        self.verify_maps()
        self.verify_sizes()
        operands = self.indexed()
        for name, operand in operands.items():
            type_ = operand.value.type
            require(isinstance(type_, TensorType) and is_float(type_), f"{name} must be a float tensor, got {type_}")
        require(len(operands["accumulator"].dims) == self.rank, "the accumulator must have every dimension")
        require(set(operands["max"].dims) == set(operands["sum"].dims), "max and sum must have the same dimensions")


@irdl_op_definition
class MergeOp(StateOp):
    """Merges the states in `ins` into the state in `outs`, over the dimensions that `outs` lacks."""

    name = "attn.merge"

    ins = var_operand_def()
    outs = var_operand_def()
    irdl_options = (AttrSizedOperandSegments(),)

    def operand_names(self) -> list[str]:
        return [*STATE, *(f"merged {name}" for name in STATE)]

    def merged_dims(self) -> list[int]:
        return [dim for dim in range(self.rank) if dim not in self.indexed()["merged accumulator"].dims]

    def verify_(self) -> None:
        require(len(self.outs) == 3, "expects the accumulator, max and sum in outs")
        self.verify_state()
        operands, merged = self.indexed(), set(self.merged_dims())
        for name in STATE:
            kept = set(operands[f"merged {name}"].dims)
            valid = set(operands[name].dims) == kept | merged and not kept & merged
            require(valid, f"merged {name} must drop the dimensions that the accumulator drops")


@irdl_op_definition
class FinalizeOp(StateOp):
    """Turns a state into the output, accumulator / sum, and optionally the LSE, max + log(sum).

    `sinks`, `output_scale` and `outs` are those of `attn.attention`. A row whose sum is zero gives zeros.
    """

    name = "attn.finalize"

    ins = var_operand_def()
    sinks = opt_operand_def()
    output_scale = opt_operand_def()
    outs = var_operand_def()
    irdl_options = (AttrSizedOperandSegments(),)

    def operand_names(self) -> list[str]:
        extras = [name for name in ("sinks", "output_scale") if self.clause(name)]
        return [*STATE, *extras, *RESULTS[: len(self.outs)]]

    def verify_(self) -> None:
        verify_result_count(len(self.outs))
        self.verify_state()
        operands = self.indexed()
        rows = set(operands["max"].dims)
        require(len(operands["output"].dims) == self.rank, "the output must have every dimension")
        for name in RESULTS[1 : len(self.outs)]:
            require(set(operands[name].dims) == rows, f"{name} must have the dimensions of max")
        for name in ("sinks", "output_scale"):
            self.verify_dims(name, rows, "the max's")
