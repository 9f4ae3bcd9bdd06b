"""Stores that consumers hand to another warp, through a pipeline. A stage is a panel: 128 bytes of each row."""

from xdsl.dialects.builtin import IntegerAttr, TensorType, i32
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_operand_def,
    var_operand_def,
)

from attn_dialect.base import require
from attn_dialect.gpu.base import GpuOp, HandleType, require_owner
from attn_dialect.gpu.buffers import AcquireOp, WaitOp
from attn_dialect.gpu.copies import MappedOp
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.kernel import warps_at
from attn_dialect.gpu.matrices import WARP_ROWS, is_in_matrices, panel_for
from attn_dialect.gpu.shared import Swizzled
from attn_dialect.types import bits_of, shape_of


@irdl_op_definition
class WritePanelOp(GpuOp):
    """Each warp writes its rows of a tile, from `first_column` on, `into` an acquired stage, and arrives there once."""

    name = "attn_gpu.write_panel"

    value = operand_def(TensorType)
    into = operand_def(TensorType)
    first_column = opt_attr_def(IntegerAttr)

    def verify_(self) -> None:
        require_owner(self.into, AcquireOp)
        tile, panel = self.value.type, panel_for(warps_at(self))
        require(is_in_matrices(tile) and bits_of(tile) in (16, 32), "expects a wgmma's layout, and 16 or 32 bits")
        require(self.into.type == panel, f"needs a stage of {panel}")
        self.require_range("first_column", 0, shape_of(tile)[1] - 1)
        require(self.number("first_column") % 8 == 0, "first_column must be a multiple of 8")


@irdl_op_definition
class StorePanelOp(MappedOp):
    """TMA writes a stage's first `live` rows, rounded up to whole packs, to the tensor of a `map`.

    The warp releases the stage once TMA has read it. The writes land in any order, and by the end of the kernel.
    """

    name = "attn_gpu.store_panel"

    panel = operand_def(TensorType)
    map = operand_def(HandleType)
    at = var_operand_def(i32)
    live = opt_operand_def(i32)

    irdl_options = (AttrSizedOperandSegments(),)

    def verify_(self) -> None:
        super().verify_()
        wait = self.panel.owner
        require(isinstance(wait, WaitOp) and wait.proxy_fence, "needs a stage from an attn_gpu.wait with proxy_fence")
        require(warps_at(self) == 1, "must be in a role of one warp")
        require(self.tensor_map.is_for_stores, "needs a tensor map with no warp")
        panel = panel_for(encoding_as(Swizzled, self.tensor_map.tile).rows // WARP_ROWS)
        require(self.panel.type == panel, f"needs a stage of {panel}, as high as its tensor map's tile")
