"""Matmuls on tensor cores, and their first operands."""

from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, StringAttr, TensorType, UnitAttr, f32, i1
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    attr_def,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_operand_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import Pure

from attn_dialect.base import require
from attn_dialect.gpu.base import GpuOp, HandleType, require_encoding, require_owner
from attn_dialect.gpu.encodings import encoding_as, encoding_of
from attn_dialect.gpu.kernel import WARPGROUP_WARPS, warps_at
from attn_dialect.gpu.layouts import Mma, Operand
from attn_dialect.gpu.shared import PANEL, Addend, Padded, Shared, Swizzled
from attn_dialect.types import bytes_of, element_of, is_float, shape_of


class BaseMmaOp(GpuOp):
    BARE_FIRST_CLAUSE: ClassVar[bool] = False

    ins = var_operand_def(TensorType)
    plus = opt_operand_def(TensorType)
    transpose_lhs = opt_attr_def(UnitAttr)
    transpose_rhs = opt_attr_def(UnitAttr)
    first_column = opt_attr_def(IntegerAttr)

    irdl_options = (AttrSizedOperandSegments(),)

    @property
    def product(self) -> Attribute:
        """The result's type."""
        return self.result_types[0]

    @property
    def columns(self) -> int:
        return shape_of(self.product)[1]

    @property
    def reduction(self) -> int:
        return shape_of(self.ins[0].type)[0 if self.transpose_lhs else 1]

    @property
    def addend(self) -> SSAValue | None:
        """`plus`, if it is in shared memory."""
        return self.plus if self.plus and isinstance(encoding_of(self.plus.type), Addend) else None

    def verify_product(self) -> None:
        result = self.product
        are_tiles = all(is_float(tile.type) and len(shape_of(tile.type)) == 2 for tile in self.ins)
        require(len(self.ins) == 2 and are_tiles, "expects two float tiles of rank 2 in ins")
        lhs, rhs = (tile.type for tile in self.ins)
        require_encoding(lhs, Operand, Swizzled, Padded)
        require_encoding(rhs, Swizzled, Padded)
        require_encoding(result, Mma)
        first = encoding_of(lhs)
        assert isinstance(first, Operand | Shared)
        widens = isinstance(self, MmaOp) and "WIDENING" in self.instruction.data
        are_types_right = bytes_of(rhs) == 1 if widens else element_of(lhs) == element_of(rhs)
        require(getattr(encoding_of(rhs), "interleave", 1) == 1 + widens, "has interleaved rows just if it widens them")
        is_alike = are_types_right and first.split == encoding_as(Shared, rhs).split
        require(is_alike and bytes_of(lhs) <= 2, "expects tiles of one type, of 8 or 16 bits, and with one split")
        can_transpose = isinstance(first, Shared) and bytes_of(lhs) == 2 and encoding_as(Mma, result).ctas == 1
        require(can_transpose or not self.transpose_lhs, "transposes only a shared 16-bit tile, in no cluster")
        rows, reduction = shape_of(lhs)[::-1] if self.transpose_lhs else shape_of(lhs)
        require(reduction == shape_of(rhs)[1 if self.transpose_rhs else 0], "reduces over tiles of different lengths")
        columns = shape_of(rhs)[0 if self.transpose_rhs else 1]
        if self.first_column is not None:
            start = self.number("first_column")
            is_part = isinstance(encoding_of(rhs), Swizzled) and not self.transpose_rhs and len(shape_of(result)) == 2
            is_inside = is_part and 0 <= start <= columns - self.columns and start * bytes_of(rhs) % PANEL == 0
            require(is_inside, "first_column must start a panel of a swizzled tile that has the result's columns")
            columns = self.columns
        is_right = shape_of(result) == (rows, columns) and element_of(result) == f32
        require(is_right, f"must accumulate in {rows}x{columns}xf32")
        if self.addend:
            terms = Addend.for_columns(columns)
            require(self.addend.type == terms and bytes_of(rhs) == 2, f"needs tiles of 16 bits, and {terms} in plus")
        else:
            require(self.plus is None or self.plus.type == result, "plus must have the result's type")
        if isinstance(first, Operand):
            require(first.mma == encoding_of(result), "the first tile must have its rows where the result has them")


@irdl_op_definition
class MmaOp(BaseMmaOp):
    """As `attn.matmul`. The second tile is in shared memory, and the first is there too or is an operand in registers.

    `instruction` is "WGMMA", or IREE's name for one of `mma.sync`, MFMA or WMMA. Of the reduction, a lane takes `k_run`
    adjacent elements at a time. With `first_column`, it multiplies by the second tile's columns from there on, as many
    as the result has. With "WGMMA", `plus` may be an `#attn_gpu.addend`, with a row for each column.
    """

    name = "attn_gpu.mma"
    traits = traits_def(Pure())

    result = result_def(TensorType)
    instruction = attr_def(StringAttr)
    k_run = attr_def(IntegerAttr)

    def verify_(self) -> None:
        self.verify_product()
        self.require_range("k_run", 1, 32)
        require(not self.addend or self.instruction.data == "WGMMA", "takes an addend only as a WGMMA")
        first = encoding_of(self.ins[0].type)
        require(not isinstance(first, Operand) or first.k_run == self.number("k_run"), "has its operand's k_run")


@irdl_op_definition
class WgmmaOp(BaseMmaOp):
    """Starts a matmul as one wgmma group. Only `attn_gpu.wgmma_wait`, later in the same block, gives its result."""

    name = "attn_gpu.wgmma"

    result = result_def(HandleType)

    @property
    def product(self) -> Attribute:
        use = self.result.first_use
        assert use is not None
        return use.operation.result_types[use.index]

    def verify_(self) -> None:
        wait = self.result.get_user_of_unique_use()
        is_awaited = isinstance(wait, WgmmaWaitOp) and wait.parent is self.parent
        require(is_awaited, "needs one attn_gpu.wgmma_wait in its own block")
        assert isinstance(wait, WgmmaWaitOp)
        require(len(wait.operands) == len(wait.results), "has a wait without one result for each wgmma")
        self.verify_product()
        require_encoding(self.ins[0].type, Operand, Swizzled)
        require_encoding(self.ins[1].type, Swizzled)
        layout = encoding_as(Mma, self.product)
        is_native = (layout.lanes_per_row, layout.run, layout.lane_stride, layout.warp_rows) == (4, 2, 1, 16)
        require(is_native and warps_at(self) % WARPGROUP_WARPS == 0, "needs whole warpgroups, of 64 rows each")
        require(self.columns <= 256, f"gives at most 256 columns, got {self.columns}")


@irdl_op_definition
class WgmmaWaitOp(GpuOp):
    """Waits for those wgmmas, and gives their results. Those that started after the last of them stay in flight."""

    name = "attn_gpu.wgmma_wait"

    started = var_operand_def(HandleType)
    tiles = var_result_def(TensorType)

    @property
    def in_flight(self) -> int:
        count, earlier = 0, self.prev_op
        while earlier is not None and not (isinstance(earlier, WgmmaOp) and earlier.result in self.started):
            count += isinstance(earlier, WgmmaOp)
            earlier = earlier.prev_op
        return count

    def verify_(self) -> None:
        require(self.started, "needs a wgmma to wait for")
        for handle in self.started:
            require_owner(handle, WgmmaOp)


@irdl_op_definition
class PingPongOp(GpuOp):
    """The warpgroups of a role start their matmuls in turn, so that one has the tensor cores while the others do not.

    `action` is "start", once, which gives the first warpgroup the turn; "wait" for the turn; or "pass" it on.
    """

    name = "attn_gpu.ping_pong"

    action = attr_def(StringAttr)

    def verify_(self) -> None:
        require(self.action.data in ("start", "wait", "pass"), f"action is start, wait or pass, got {self.action}")
        warpgroups, spare = divmod(warps_at(self), WARPGROUP_WARPS)
        require(warpgroups > 1 and not spare, "needs two or more whole warpgroups")


@irdl_op_definition
class ToOperandOp(GpuOp):
    """Rounds a tile in registers to a matmul's type, and packs it."""

    name = "attn_gpu.to_operand"
    traits = traits_def(Pure())

    source = operand_def(TensorType)
    result = result_def(TensorType)

    def verify_(self) -> None:
        require_encoding(self.result.type, Operand)
        is_in_place = encoding_of(self.source.type) == encoding_as(Operand, self.result.type).mma
        require(is_in_place and shape_of(self.source.type) == shape_of(self.result.type), "moves no element")
        require(is_float(self.source.type) and bytes_of(self.result.type) == 2, "goes from floats to 16 bits")


@irdl_op_definition
class FromOperandOp(GpuOp):
    """An operand's elements, as a tile in the same registers."""

    name = "attn_gpu.from_operand"
    traits = traits_def(Pure())

    source = operand_def(TensorType)
    result = result_def(TensorType)

    def verify_(self) -> None:
        require_encoding(self.source.type, Operand)
        operand = encoding_as(Operand, self.source.type)
        is_plain = operand.split == 1 and operand.k_run == operand.run and bytes_of(self.source.type) == 2
        require(is_plain, "expects an operand of 16 bits, with no split, whose k_run is its run")
        require(self.result.type == (tile := operand.mma.tile(self.source.type)), f"must give {tile}")


@irdl_op_definition
class MaskOperandOp(GpuOp):
    """Zeroes an operand's elements but for those that `keep` marks."""

    name = "attn_gpu.mask_operand"
    traits = traits_def(Pure())

    source = operand_def(TensorType)
    keep = operand_def(TensorType)
    result = result_def(TensorType)

    def verify_(self) -> None:
        require_encoding(self.source.type, Operand)
        require(self.result.type == self.source.type, "must keep the type")
        flags = encoding_as(Operand, self.source.type).mma.tile(self.source.type, i1)
        require(self.keep.type == flags, f"keep must be {flags}")


@irdl_op_definition
class MoveOperandOp(GpuOp):
    """Copies an operand to other registers.

    One that a loop carries needs this if it was made while a wgmma still read its forerunner. Left to itself, ptxas
    would serialize the wgmmas.
    """

    name = "attn_gpu.move_operand"
    traits = traits_def(Pure())

    source = operand_def(TensorType)
    result = result_def(TensorType)

    def verify_(self) -> None:
        require_encoding(self.source.type, Operand)
        require(self.result.type == self.source.type, "must keep the type")


def has_wgmma(scope: Operation) -> bool:
    """Before pipelining."""
    return any(isinstance(op, MmaOp) and op.instruction.data == "WGMMA" for op in scope.walk())
