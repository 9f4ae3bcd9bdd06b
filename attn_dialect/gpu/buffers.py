"""Shared memory, and the pipelines that hand its stages from a producer to its consumers."""

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, TensorType, UnitAttr, i32
from xdsl.ir import Attribute, BlockArgument, Operation, OpResult, SSAValue
from xdsl.irdl import attr_def, irdl_op_definition, operand_def, opt_attr_def, result_def, traits_def, var_result_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from attn_dialect.base import name_of, require
from attn_dialect.gpu.base import GpuOp, HandleType, require_encoding, require_owner
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.kernel import BARRIER_BYTES, KernelOp
from attn_dialect.gpu.shared import Shared, shared_bytes


class BaseBufferOp(GpuOp):
    result = result_def(HandleType)
    tiles = attr_def(ArrayAttr)
    stages = attr_def(IntegerAttr)
    offset = opt_attr_def(IntegerAttr)

    @property
    def tile_types(self) -> tuple[Attribute, ...]:
        return self.tiles.data

    @property
    def stage_bytes(self) -> int:
        return sum(map(shared_bytes, self.tile_types))

    @property
    def size(self) -> int:
        return self.number("stages") * self.stage_bytes

    @property
    def alignment(self) -> int:
        return max(encoding_as(Shared, tile).alignment for tile in self.tile_types)

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), KernelOp), "must be directly inside an attn_gpu.kernel")
        require(self.tile_types, "needs a tile")
        for tile in self.tile_types:
            require_encoding(tile, Shared)
        self.require_range("stages", 1, 16)
        self.require_range("offset", 0, 2**20)
        require(self.number("offset") % self.alignment == 0, f"offset must be a multiple of {self.alignment}")


@irdl_op_definition
class BufferOp(BaseBufferOp):
    """Shared memory for so many `stages` of the `tiles`, from the byte `offset` on. Barriers order its accesses."""

    name = "attn_gpu.buffer"


@irdl_op_definition
class PipelineOp(BaseBufferOp):
    """A buffer whose stages go round between a producer and its consumers, with a full and an empty mbarrier each.

    The producer does `acquire`, fills the stage and does `commit`; each consumer warp does `wait`, reads and does
    `release`. `writers` and `readers` count the arrivals that make a stage full and empty. With `multicast`, every CTA
    of the cluster writes into each stage. The mbarriers lie at the byte `barriers`.
    """

    name = "attn_gpu.pipeline"

    writers = attr_def(IntegerAttr)
    readers = attr_def(IntegerAttr)
    multicast = opt_attr_def(UnitAttr)
    barriers = opt_attr_def(IntegerAttr)

    @property
    def barrier_bytes(self) -> int:
        return 2 * self.number("stages") * BARRIER_BYTES

    def verify_(self) -> None:
        super().verify_()
        self.require_range("writers", 1, 1024)
        self.require_range("readers", 1, 1024)


class TakeStageOp(GpuOp):
    """Gives the tiles of one stage."""

    buffer = operand_def(HandleType)
    tiles = var_result_def(TensorType)

    def verify_stage_of(self, kind: type[BaseBufferOp]) -> None:
        require_owner(self.buffer, kind)
        require(self.result_types == buffer_of(self.buffer).tile_types, "must give its buffer's tiles")


@irdl_op_definition
class StageOp(TakeStageOp):
    """Stage `turn` of a buffer, counted round and round."""

    name = "attn_gpu.stage"
    traits = traits_def(Pure())

    buffer = operand_def(HandleType)  # xDSL would put an inherited operand last.
    turn = operand_def(i32)

    def verify_(self) -> None:
        self.verify_stage_of(BufferOp)


@irdl_op_definition
class AcquireOp(TakeStageOp):
    """The producer takes a pipeline's next stage, once the consumers have released it."""

    name = "attn_gpu.acquire"

    def verify_(self) -> None:
        self.verify_stage_of(PipelineOp)


@irdl_op_definition
class WaitOp(TakeStageOp):
    """A consumer takes a pipeline's next stage, once it is full. `proxy_fence` shows wgmma what cp.async wrote."""

    name = "attn_gpu.wait"

    proxy_fence = opt_attr_def(UnitAttr)

    def verify_(self) -> None:
        self.verify_stage_of(PipelineOp)


@irdl_op_definition
class CommitOp(GpuOp):
    """Each thread that filled the tile's stage arrives at its full mbarrier.

    With `asynchronous` it does so once its cp.async copies have landed. TMA needs no commit.
    """

    name = "attn_gpu.commit"

    tile = operand_def(TensorType)
    asynchronous = opt_attr_def(UnitAttr)

    def verify_(self) -> None:
        require_owner(self.tile, AcquireOp)


@irdl_op_definition
class ReleaseOp(GpuOp):
    """Each warp hands the tile's stage back to the producer. Nothing may read it afterwards."""

    name = "attn_gpu.release"

    tile = operand_def(TensorType)

    def verify_(self) -> None:
        require(isinstance(origin_of(self.tile).owner, WaitOp), "expects a tile from an attn_gpu.wait")


def origin_of(tile: SSAValue) -> OpResult:
    """The result of the op that first took a shared tile which loops then carry."""
    owner = tile.owner.parent_op() if isinstance(tile, BlockArgument) else tile.owner
    if isinstance(tile, OpResult) and isinstance(owner, TakeStageOp):
        return tile
    if isinstance(owner, Operation) and name_of(owner) == "scf.for" and isinstance(tile, OpResult | BlockArgument):
        return origin_of(owner.operands[3 + tile.index - isinstance(tile, BlockArgument)])
    raise VerifyException(f"expects a stage of a buffer, got {tile.type}")


def buffer_of(value: SSAValue) -> BaseBufferOp:
    """Of a handle, or of a shared tile."""
    return value.owner if isinstance(value.owner, BaseBufferOp) else buffer_of(origin_of(value).op.operands[0])
