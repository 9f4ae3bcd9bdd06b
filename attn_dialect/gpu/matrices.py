"""Between the registers of a wgmma's result and swizzled shared memory, which TMA fills or empties."""

from xdsl.dialects.builtin import IntegerAttr, TensorType, UnitAttr, i32
from xdsl.ir import Attribute
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_operand_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure

from attn_dialect.base import require
from attn_dialect.gpu.base import GpuOp, HandleType, require_encoding, require_owner
from attn_dialect.gpu.buffers import BufferOp, buffer_of
from attn_dialect.gpu.copies import MappedOp
from attn_dialect.gpu.encodings import ceil_div, encoding_of
from attn_dialect.gpu.kernel import role_of, warps_at
from attn_dialect.gpu.lanes import Lanes
from attn_dialect.gpu.layouts import Mma
from attn_dialect.gpu.shared import PANEL, Swizzled
from attn_dialect.types import bits_of, element_of, shape_of

BY_TMA = "attn_gpu.tma"
"""On an attn.store: it becomes an attn_gpu.tma_store, if the pipelines leave room in shared memory."""
WARP_ROWS = 16


def is_in_matrices(tile: Attribute) -> bool:
    """Whether each warp holds 16 rows, in the 8×8 matrices that stmatrix and ldmatrix move."""
    layout, shape = encoding_of(tile), shape_of(tile)
    is_alike = isinstance(layout, Mma) and (layout.lanes, layout.warp_rows) == (Lanes(per_row=4, run=2), WARP_ROWS)
    return is_alike and len(shape) == 2 and shape[0] > 1 and shape[1] % 8 == 0


def warp_share_of(tile: Attribute, pack: int) -> TensorType:
    """What the tensor map of a store describes."""
    return Swizzled(rows=WARP_ROWS, pack=pack).tile(TensorType(element_of(tile), [WARP_ROWS, shape_of(tile)[1]]))


def panel_for(warps: int) -> TensorType:
    """A stage of the buffer that stores go through: 128 bytes of each row, of whatever type."""
    return Swizzled(rows=warps * WARP_ROWS).tile(TensorType(i32, [warps * WARP_ROWS, PANEL // 4]))


@irdl_op_definition
class TmaStoreOp(MappedOp):
    """Writes a tile's first `live` rows, rounded up to whole packs, to the tensor of a `map`.

    Each warp puts its own rows into the buffer's next stages, 128 bytes of a row in each, and has TMA take them from
    there. It waits only until TMA has read what those stages held before. The writes land in any order, and by the end
    of the kernel.
    """

    name = "attn_gpu.tma_store"

    value = operand_def(TensorType)
    map = operand_def(HandleType)
    at = var_operand_def(i32)
    live = opt_operand_def(i32)
    through = operand_def(HandleType)

    irdl_options = (AttrSizedOperandSegments(),)

    def verify_(self) -> None:
        super().verify_()
        require_owner(self.through, BufferOp)
        tile, tensor_map = self.value.type, self.tensor_map
        require(is_in_matrices(tile) and bits_of(tile) in (16, 32), "expects a wgmma's layout, and 16 or 32 bits")
        require(tensor_map.is_for_stores, "needs a tensor map with no warp")
        share = warp_share_of(tile, tensor_map.pack_size)
        require(WARP_ROWS % tensor_map.pack_size == 0, f"needs a pack that divides {WARP_ROWS}")
        require(tensor_map.tile == share, f"needs a tensor map for a warp's rows, {share}")
        panel = panel_for(warps_at(self))
        require(buffer_of(self.through).tile_types == (panel,), f"needs a buffer of {panel}")
        users = [use.operation for use in self.through.uses]
        is_own = all(isinstance(user, TmaStoreOp) and role_of(user) is role_of(self) for user in users)
        require(is_own, "needs a buffer that only its own role's stores use")


@irdl_op_definition
class ReadTileOp(GpuOp):
    """Reads a 16-bit tile from shared memory into registers. Rows from `live` on repeat the last live pack.

    Each row is read `repeat` times. With `transposed`, those rows are the result's columns.
    """

    name = "attn_gpu.read_tile"
    traits = traits_def(Pure())

    tile = operand_def(TensorType)
    live = operand_def(i32)
    result = result_def(TensorType)
    repeat = opt_attr_def(IntegerAttr)
    transposed = opt_attr_def(UnitAttr)

    def verify_(self) -> None:
        require_encoding(self.tile.type, Swizzled)
        self.require_range("repeat", 1, 256)
        result, held = self.result.type, shape_of(self.tile.type)
        is_whole = is_in_matrices(result) and all(size % WARP_ROWS == 0 for size in shape_of(result))
        require(is_whole and bits_of(result) == 16, f"gives a wgmma's layout, in whole {WARP_ROWS}s, and 16 bits")
        require(element_of(result) == element_of(self.tile.type), "must keep the element type")
        rows, columns = shape_of(result)[:: -1 if self.transposed else 1]
        require(held == (ceil_div(rows, self.number("repeat", 1)), columns), "must give the rows that it reads")
