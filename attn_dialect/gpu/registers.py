"""Ops on tiles in registers that depend on their layout."""

from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, TensorType, f32, i1, i32
from xdsl.ir import Attribute
from xdsl.irdl import (
    AttrSizedOperandSegments,
    attr_def,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure

from attn_dialect.base import require
from attn_dialect.gpu.base import GpuOp, require_encoding
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.layouts import Layout, Mma
from attn_dialect.types import element_of, shape_of

VECTOR = "attn_gpu.vector"
"""On an attn.load or attn.store: how many adjacent elements one access moves. The rows must be aligned to that.
On an attn.gather whose last position counts the columns: the same, for each warp that finds its rows aligned."""


@irdl_op_definition
class ConvertLayoutOp(GpuOp):
    """Shuffles a tile between the layouts of two matrix instructions. Each row stays in its warp."""

    name = "attn_gpu.convert_layout"
    traits = traits_def(Pure())

    source = operand_def(TensorType)
    result = result_def(TensorType)

    def verify_(self) -> None:
        for tile in (self.source, self.result):
            require_encoding(tile.type, Mma)
        old, new = (encoding_as(Mma, tile.type) for tile in (self.source, self.result))
        require(self.result.type == new.tile(self.source.type), "must keep the shape and the element type")
        require((old.rows, old.warp_rows) == (new.rows, new.warp_rows), "must keep each row in its warp")


@irdl_op_definition
class ColumnMaskOp(GpuOp):
    """Flags the columns from every `start` on and below every `stop`. Each bound is a scalar or a value for each row.

    A thread keeps its flags as the bits of a word. On NVIDIA one then costs a seventh of an instruction, since ptxas
    moves bits to predicates several at a time. On AMD they do not fill the scalar registers. With a
    `margin`, the columns at least so far from both ends are flagged whatever the bounds say.
    """

    name = "attn_gpu.column_mask"
    traits = traits_def(Pure())
    BARE_FIRST_CLAUSE: ClassVar[bool] = False

    start = var_operand_def()
    stop = var_operand_def()
    margin = opt_attr_def(IntegerAttr)
    result = result_def(TensorType)

    irdl_options = (AttrSizedOperandSegments(),)

    def verify_(self) -> None:
        type_ = self.result.type
        require_encoding(type_, Layout)
        require(element_of(type_) == i1 and len(shape_of(type_)) == 2, "gives a tile of i1 with rank 2")
        period = encoding_as(Layout, type_).lanes.period
        is_even = self.number("margin") % period == shape_of(type_)[1] % period == 0
        require(self.margin is None or is_even, f"needs its margin and its columns in multiples of {period}")
        per_row = encoding_as(Layout, type_).tile(TensorType(i32, shape_of(type_)[:1]))
        are_bounds = self.operands and all(bound.type in (i32, per_row) for bound in self.operands)
        require(are_bounds, f"expects bounds of i32 or {per_row}")


@irdl_op_definition
class LaneSumsOp(GpuOp):
    """Each lane adds up its own part of each row, with no shuffle. The result has a column for each lane of a row."""

    name = "attn_gpu.lane_sums"
    traits = traits_def(Pure())

    source = operand_def(TensorType)
    result = result_def(TensorType)

    def verify_(self) -> None:
        require_encoding(self.source.type, Layout)
        require(element_of(self.source.type) == f32 and len(shape_of(self.source.type)) == 2, "adds up an f32 tile")
        expected = lane_sums_type(self.source.type)
        require(self.result.type == expected, f"must give {expected}")


def lane_sums_type(tile: Attribute) -> TensorType:
    layout = encoding_as(Layout, tile).of_rows()
    return layout.tile(TensorType(f32, [shape_of(tile)[0], layout.lanes_per_row]))


@irdl_op_definition
class VoteOp(GpuOp):
    """Whether any flag that the warp holds is set."""

    name = "attn_gpu.vote"
    traits = traits_def(Pure())

    source = operand_def(TensorType)
    result = result_def(i1)

    def verify_(self) -> None:
        require_encoding(self.source.type, Layout)
        require(element_of(self.source.type) == i1, "expects a tile of i1")


def _require_f32_tile(tile: Attribute) -> None:
    require_encoding(tile, Layout)
    require(element_of(tile) == f32, "expects a tile of f32")


class BaseTanhOp(GpuOp):
    source = operand_def(TensorType)
    times = operand_def(f32)
    eighths = attr_def(IntegerAttr)

    def verify_(self) -> None:
        _require_f32_tile(self.source.type)
        self.require_range("eighths", 1, 8)


@irdl_op_definition
class TanhOp(BaseTanhOp):
    """tanh of a tile `times` a scalar. Where `attn_gpu.tanh_reaches`, it is good to 11 bits or better.

    So many `eighths` of the elements take a polynomial, which spares the special-function unit.
    """

    name = "attn_gpu.tanh"
    traits = traits_def(Pure())

    result = result_def(TensorType)

    def verify_(self) -> None:
        super().verify_()
        require(self.result.type == self.source.type, "must keep the type")


@irdl_op_definition
class TanhReachesOp(BaseTanhOp):
    """Whether all that the warp would give to the polynomial of such an `attn_gpu.tanh` is small enough for it."""

    name = "attn_gpu.tanh_reaches"
    traits = traits_def(Pure())

    result = result_def(i1)


@irdl_op_definition
class SpliceOp(GpuOp):
    """The first `columns` of `left` and the others of `right`. What it leaves out of either is never computed."""

    name = "attn_gpu.splice"
    traits = traits_def(Pure())

    left = operand_def(TensorType)
    right = operand_def(TensorType)
    columns = attr_def(IntegerAttr)
    result = result_def(TensorType)

    def verify_(self) -> None:
        type_ = self.result.type
        _require_f32_tile(type_)
        require(self.left.type == self.right.type == type_ and len(shape_of(type_)) == 2, "needs one type, of rank 2")
        self.require_range("columns", 1, shape_of(type_)[1])
        period = encoding_as(Layout, type_).lanes.period
        require(self.number("columns") % period == 0, f"needs its columns in multiples of {period}")


@irdl_op_definition
class PinOp(GpuOp):
    """The same tile. LLVM must have computed it by here, and so cannot move that work out of a branch."""

    name = "attn_gpu.pin"
    traits = traits_def(Pure())

    source = operand_def(TensorType)
    result = result_def(TensorType)

    def verify_(self) -> None:
        _require_f32_tile(self.source.type)
        require(self.result.type == self.source.type, "must keep the type")
