"""From global memory to shared memory, or to a matmul's operand. Tiles are addressed as by `attn.load`.

With `aligned`, an op relies on adjacent columns and on rows that start at multiples of 16 bytes.
"""

from xdsl.dialects.builtin import IntegerAttr, StringAttr, TensorType, UnitAttr, i1, i32
from xdsl.ir import Attribute, SSAValue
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
)
from xdsl.traits import Pure

from attn_dialect.attn.tiles import AccessOp
from attn_dialect.base import require
from attn_dialect.gpu.base import GpuOp, HandleType, require_encoding, require_owner
from attn_dialect.gpu.buffers import AcquireOp, origin_of
from attn_dialect.gpu.encodings import EncodingAttr, encoding_of
from attn_dialect.gpu.kernel import RoleOp, kernel_of
from attn_dialect.gpu.layouts import Fetched, Layout, Mma, Operand
from attn_dialect.gpu.shared import Addend, Padded, Shared, Swizzled, Vector
from attn_dialect.types import element_of, shape_of, tile_shape

ENGINES = ("tma", "cp_async", "registers")


class TileReadOp(AccessOp, GpuOp):
    source = operand_def(TensorType)
    at = var_operand_def()
    live = opt_operand_def(i32)
    aligned = opt_attr_def(UnitAttr)

    irdl_options = (AttrSizedOperandSegments(),)

    @property
    def tile_type(self) -> Attribute:
        """The tile as it is in global memory."""
        return TensorType(element_of(self.source.type), shape_of(self.shaped_like()))

    def shaped_like(self) -> Attribute:
        return self.result_types[0]

    def verify_(self) -> None:
        self.verify_access(self.source, self.tile_type)


@irdl_op_definition
class LoadSharedOp(TileReadOp):
    """Loads a tile into shared memory. The later passes turn it into a buffer, a copy and a wait.

    `engine` is "tma", "cp_async", or "registers" for a tile that threads convert or must read element by element.
    By TMA and without `aligned`, its tensor map is `guarded`.
    """

    name = "attn_gpu.load_shared"
    traits = traits_def(Pure())

    result = result_def(TensorType)
    engine = attr_def(StringAttr)

    def verify_(self) -> None:
        super().verify_()
        require_encoding(self.result.type, Swizzled, Padded, Addend)
        require(self.engine.data in ENGINES, f"engine must be one of {', '.join(ENGINES)}, got {self.engine}")


@irdl_op_definition
class LoadOperandOp(TileReadOp):
    """Each lane loads its own part of a matmul's first tile."""

    name = "attn_gpu.load_operand"
    traits = traits_def(Pure())

    result = result_def(TensorType)

    def verify_(self) -> None:
        super().verify_()
        require_encoding(self.result.type, Operand)


class ThreadReadOp(TileReadOp):
    threads = opt_attr_def(EncodingAttr)

    @property
    def layout(self) -> Layout | None:
        """Which thread works out which row's address."""
        return self.threads.data if self.threads and isinstance(self.threads.data, Layout) else None


@irdl_op_definition
class CopyOp(ThreadReadOp):
    """The threads copy a tile `into` shared memory, and convert it if its type there differs.

    With `asynchronous` they only start to, by cp.async. `threads` is the layout in which they address its rows. A
    vector is copied by one warp, and has none. Nor has an addend, which TMA copies as one run of bytes.

    With a `map`, the rows must lie in runs like that map's tile, and TMA copies those in place of cp.async. It
    then heeds `evict_first`, as `attn_gpu.tma_load` does.
    """

    name = "attn_gpu.copy"

    source = operand_def(TensorType)  # xDSL would put inherited operands last.
    at = var_operand_def()
    live = opt_operand_def(i32)
    into = operand_def(TensorType)
    map = opt_operand_def(HandleType)
    evict_first = opt_operand_def(i1)
    asynchronous = opt_attr_def(UnitAttr)

    def shaped_like(self) -> Attribute:
        return self.into.type

    def verify_(self) -> None:
        super().verify_()
        origin_of(self.into)
        if self.asynchronous:
            require(element_of(self.into.type) == element_of(self.source.type), "cannot convert asynchronously")
        if self.layout is None:
            require_encoding(self.into.type, Vector, Addend)
        if self.map:
            require_owner(self.map, TensorMapOp)
            require_owner(self.into, AcquireOp)
            require_encoding(self.into.type, Swizzled)
            tensor_map = self.map.owner
            assert isinstance(tensor_map, TensorMapOp)
            (rows, columns), (run, its_columns) = shape_of(self.into.type), shape_of(tensor_map.tile)
            is_alike = tensor_map.source is self.source and columns == its_columns and len(tensor_map.row_axes) == 1
            require(is_alike and rows % run == 0, "must copy whole tiles of its map, from that map's source")
            require(self.asynchronous and not self.row_axes, "with a map must be asynchronous, and have no `rows`")


@irdl_op_definition
class FetchOp(ThreadReadOp):
    """The first half of a copy through registers, for the shared tile `tile`. `attn_gpu.deposit` is the second."""

    name = "attn_gpu.fetch"

    result = result_def(TensorType)
    tile = attr_def(TensorType)

    def verify_(self) -> None:
        super().verify_()
        require(self.layout, "needs the layout of its threads")
        require_encoding(self.result.type, Fetched)
        require_encoding(self.tile, Padded)


@irdl_op_definition
class NothingFetchedOp(GpuOp):
    """Stands for a tile that a loop would have fetched, had it run."""

    name = "attn_gpu.nothing_fetched"
    traits = traits_def(Pure())

    result = result_def(TensorType)

    def verify_(self) -> None:
        require_encoding(self.result.type, Fetched)


@irdl_op_definition
class DepositOp(GpuOp):
    """Converts a fetched tile and stores it `into` shared memory."""

    name = "attn_gpu.deposit"

    fetched = operand_def(TensorType)
    into = operand_def(TensorType)
    threads = attr_def(EncodingAttr)

    def verify_(self) -> None:
        require_encoding(self.fetched.type, Fetched)
        require_encoding(self.into.type, Padded)
        require(isinstance(self.threads.data, Layout), "needs the layout of its threads")
        origin_of(self.into)


@irdl_op_definition
class PrefetchOp(ThreadReadOp):
    """Brings the live rows of a tile of the type `tile` into the L2 cache."""

    name = "attn_gpu.prefetch"

    tile = attr_def(TensorType)

    def shaped_like(self) -> Attribute:
        return self.tile

    def verify_(self) -> None:
        super().verify_()
        require(self.layout, "needs the layout of its threads")


@irdl_op_definition
class CommitGroupOp(GpuOp):
    """Closes a group of the thread's asynchronous copies."""

    name = "attn_gpu.commit_group"


@irdl_op_definition
class WaitGroupOp(GpuOp):
    """Waits until at most `in_flight` of the thread's latest groups of copies are still under way."""

    name = "attn_gpu.wait_group"

    in_flight = attr_def(IntegerAttr)

    def verify_(self) -> None:
        self.require_range("in_flight", 0, 16)


@irdl_op_definition
class TensorMapOp(AccessOp, GpuOp):
    """Describes, for TMA, tiles of the type `tile` in a tensor. The CTA's warp `warp` prepares it, and alone uses it.

    With `multicast`, each CTA of the cluster loads its share of the rows for all. A map for stores has no `warp`: it
    stands at the start of a role, and serves all of its warps. A `guarded` one takes any tensor, but a load may have
    live rows only if `attn_gpu.has_aligned_rows`, and its columns must start at a multiple of 16 bytes.
    """

    name = "attn_gpu.tensor_map"

    source = operand_def(TensorType)
    result = result_def(HandleType)
    tile = attr_def(TensorType)
    warp = opt_attr_def(IntegerAttr)
    multicast = opt_attr_def(UnitAttr)
    guarded = opt_attr_def(UnitAttr)

    @property
    def is_for_stores(self) -> bool:
        return self.warp is None

    def verify_(self) -> None:
        if self.is_for_stores:
            require(self.source in kernel_of(self).body.block.args, "has no warp, so it must describe a destination")
            is_in_role = isinstance(self.parent_op(), RoleOp) and not self.multicast
            require(is_in_role, "has no warp, so it must be directly inside an attn_gpu.role, without multicast")
        require_encoding(self.tile, Swizzled)
        self.verify_axes_of(self.source, self.tile)
        is_box = self.row_axes and self.column_axes == (len(shape_of(self.source.type)) - 1,)
        require(is_box and len(shape_of(self.tile)) == 2, "needs rows, and columns along the tensor's last axis")


@irdl_op_definition
class HasAlignedRowsOp(GpuOp):
    """Whether a tensor, with the address and the strides that it has at run time, suits TMA."""

    name = "attn_gpu.has_aligned_rows"
    traits = traits_def(Pure())

    source = operand_def(TensorType)
    result = result_def(i1)

    def verify_(self) -> None:
        require(shape_of(self.source.type) and not encoding_of(self.source.type), "expects a tensor in global memory")


class MappedOp(GpuOp):
    """Addresses a tile through a tensor map."""

    @property
    def tensor_map(self) -> TensorMapOp:
        owner = self.clause("map")[0].owner
        assert isinstance(owner, TensorMapOp)
        return owner

    def verify_(self) -> None:
        require_owner(self.clause("map")[0], TensorMapOp)
        rank, at = len(shape_of(self.tensor_map.source.type)), self.clause("at")
        require(len(at) == rank, f"expects {rank} positions in at, got {len(at)}")


@irdl_op_definition
class TmaLoadOp(MappedOp):
    """One thread starts a TMA copy `into` an acquired stage, which becomes full when the bytes have landed.

    Where `evict_first` is true, the L2 cache drops them before anything else.
    """

    name = "attn_gpu.tma_load"

    map = operand_def(HandleType)
    at = var_operand_def(i32)
    live = opt_operand_def(i32)
    into = operand_def(TensorType)
    evict_first = opt_operand_def(i1)

    irdl_options = (AttrSizedOperandSegments(),)

    def verify_(self) -> None:
        super().verify_()
        require(not self.tensor_map.is_for_stores, "needs a tensor map with a warp")
        require_owner(self.into, AcquireOp)
        require(self.into.type == self.tensor_map.tile, "must fill a tile of its tensor map's type")


@irdl_op_definition
class ReadOp(GpuOp):
    """Reads a vector from shared memory: as a scalar, as one row, or as every row of a tile."""

    name = "attn_gpu.read"
    traits = traits_def(Pure())

    vector = operand_def(TensorType)
    result = result_def()

    def verify_(self) -> None:
        require_encoding(self.vector.type, Vector)
        origin_of(self.vector)
        require(tile_shape(self.result.type)[1] == tile_shape(self.vector.type)[1], "must keep the columns")
        require(element_of(self.result.type) == element_of(self.vector.type), "must keep the element type")
        if shape_of(self.result.type):
            require_encoding(self.result.type, Mma)


def is_shared(value: SSAValue) -> bool:
    type_ = value.type
    return isinstance(type_, TensorType) and isinstance(getattr(type_.encoding, "data", None), Shared)
