"""A kernel, its warp roles and its tile scheduler."""

from typing import ClassVar

from xdsl.dialects.builtin import (
    DenseArrayBase,
    DictionaryAttr,
    IntegerAttr,
    IntegerType,
    StringAttr,
    UnitAttr,
    f32,
    i1,
    i32,
)
from xdsl.ir import Operation
from xdsl.irdl import (
    attr_def,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_operand_def,
    region_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure

from attn_dialect.attn.regions import YieldOp
from attn_dialect.attn.tiles import BaseGridOp
from attn_dialect.base import require
from attn_dialect.gpu.base import GpuOp, HandleType, require_owner

STAGES = ("layouts", "roles", "pipelined", "allocated")
WARPGROUP_WARPS = 4
BARRIER_BYTES = 8
MOST_FIELDS = 32


@irdl_op_definition
class KernelOp(BaseGridOp, GpuOp):
    """An `attn.grid` as a GPU runs it. Every tile inside has an encoding, and every thread runs the body.

    The body takes the number of its CTA's work tile and the destinations. With `tile_per_warp` or `tile_per_thread`,
    each warp or thread has a work tile of its own. A CTA has `warps`, a cluster has `cluster` CTAs, and `ctas_per_sm`
    are resident together. `stage` names the last pass that has run: "layouts", "roles", "pipelined" or "allocated".
    With `direct` it was planned for attnc's own launcher, which pads rows and uses programmatic dependent launch. With
    `coarse_math`, an op that has the `afn` flag need only be good to 11 bits.
    """

    name = "attn_gpu.kernel"
    BARE_FIRST_CLAUSE: ClassVar[bool] = False

    target = attr_def(StringAttr)
    stage = attr_def(StringAttr)
    warps = attr_def(IntegerAttr)
    cluster = opt_attr_def(IntegerAttr)
    ctas_per_sm = opt_attr_def(IntegerAttr)
    tile_per_warp = opt_attr_def(UnitAttr)
    tile_per_thread = opt_attr_def(UnitAttr)
    direct = opt_attr_def(UnitAttr)
    coarse_math = opt_attr_def(UnitAttr)
    decomposition_config = opt_attr_def(DictionaryAttr)

    def verify_(self) -> None:
        super().verify_()
        require(self.stage.data in STAGES, f"stage must be one of {', '.join(STAGES)}, got {self.stage}")
        self.require_range("warps", 1, 32)
        self.require_range("ctas_per_sm", 1, 12)
        require(self.number("cluster", 1) in (1, 2, 4), "cluster must be 1, 2 or 4")
        require(not (self.tile_per_warp and self.tile_per_thread), "has tile_per_warp, and so no tile_per_thread")


def kernel_of(op: Operation) -> KernelOp:
    parent = op.parent_op()
    require(parent is not None, "must be inside an attn_gpu.kernel")
    return parent if isinstance(parent, KernelOp) else kernel_of(parent)  # type: ignore[arg-type]


def role_of(op: Operation) -> "RoleOp | KernelOp":
    """The kernel, for an op that all warps run."""
    parent = op.parent_op()
    require(parent is not None, "must be inside an attn_gpu.kernel")
    return parent if isinstance(parent, KernelOp | RoleOp) else role_of(parent)  # type: ignore[arg-type]


def warps_at(op: Operation) -> int:
    """How many of a CTA's warps run the op together."""
    return 1 if kernel_of(op).tile_per_warp else role_of(op).number("warps")


def _require_plain_end(op: Operation) -> None:
    end = op.regions[0].block.last_op
    require(isinstance(end, YieldOp) and not end.operands, "the body must end with an empty attn.yield")


@irdl_op_definition
class SpecializeOp(GpuOp):
    """Warp specialization: deals its `warps` out, in order, to the `attn_gpu.role` ops in its body."""

    name = "attn_gpu.specialize"

    body = region_def("single_block")
    warps = attr_def(IntegerAttr)

    @property
    def roles(self) -> list["RoleOp"]:
        return [op for op in self.body.block.ops if isinstance(op, RoleOp)]

    def verify_(self) -> None:
        _require_plain_end(self)
        require(len(self.roles) == len(self.body.block.ops) - 1, "may hold only attn_gpu.role ops")
        total = sum(role.number("warps") for role in self.roles)
        require(
            total == self.number("warps") == warps_at(self), f"has roles for {total} warps, but {warps_at(self)} run it"
        )


@irdl_op_definition
class RoleOp(GpuOp):
    """What so many `warps` run. `registers` is each thread's share, by `setmaxnreg`. `label` is for the reader."""

    name = "attn_gpu.role"

    body = region_def("single_block")
    label = attr_def(StringAttr)
    warps = attr_def(IntegerAttr)
    registers = opt_attr_def(IntegerAttr)

    def verify_(self) -> None:
        _require_plain_end(self)
        require(isinstance(self.parent_op(), SpecializeOp), "must be directly inside an attn_gpu.specialize")
        self.require_range("warps", 1, 32)
        self.require_range("registers", 24, 256)
        if self.registers is not None:
            is_whole = self.number("warps") % WARPGROUP_WARPS == 0 and self.number("registers") % 8 == 0
            require(is_whole, "registers go to whole warpgroups, in multiples of 8")


@irdl_op_definition
class WarpIdOp(GpuOp):
    """The warp's number in its CTA."""

    name = "attn_gpu.warp_id"
    traits = traits_def(Pure())

    result = result_def(i32)


@irdl_op_definition
class TileSchedulerOp(GpuOp):
    """Makes the kernel persistent: its CTAs stay resident and take one work tile after another from a counter.

    A work tile reaches every warp as so many `fields`, of which the first is its number. They and their mbarriers lie
    at the byte `barriers` of shared memory.
    """

    name = "attn_gpu.tile_scheduler"
    STAGES: ClassVar[int] = 2

    result = result_def(HandleType)
    fields = attr_def(IntegerAttr)
    barriers = opt_attr_def(IntegerAttr)

    @property
    def barrier_bytes(self) -> int:
        return self.STAGES * (2 * BARRIER_BYTES + 4 * self.number("fields"))

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), KernelOp), "must be directly inside an attn_gpu.kernel")
        self.require_range("fields", 1, MOST_FIELDS)
        loops = [use.operation for use in self.result.uses if isinstance(use.operation, ForEachTileOp)]
        if sum(map(warps_at, loops)) != warps_at(self) or sum(bool(loop.describe.blocks) for loop in loops) != 1:
            require(False, "needs an attn_gpu.for_each_tile in every warp, and one of them with a describe region")


@irdl_op_definition
class ForEachTileOp(GpuOp):
    """Runs its body for each work tile that the CTA gets, on the tile's `fields` that it names.

    One such loop has a `describe` region, from a work tile's number to its other fields. Its first warp fetches each
    next tile and runs that region, ahead of the other warps and for the whole cluster. With a `limit`, which all CTAs
    must agree on, it leaves out the work tiles from that number on.
    """

    name = "attn_gpu.for_each_tile"

    scheduler = operand_def(HandleType)
    limit = opt_operand_def(i32)
    body = region_def("single_block")
    describe = region_def()
    fields = attr_def(DenseArrayBase[IntegerType])

    def verify_(self) -> None:
        _require_plain_end(self)
        require_owner(self.scheduler, TileSchedulerOp)
        count, fields = self.scheduler.owner.number("fields"), self.fields.get_values()  # type: ignore[union-attr]
        are_known = fields[:1] == (0,) and all(0 <= field < count for field in fields)
        require(are_known, f"fields must start with 0, and the scheduler has {count}")
        types = list(self.body.block.arg_types)
        require(len(types) == len(fields), "the body must take one argument for each of its fields")
        if self.describe.blocks:
            block = self.describe.blocks[0]
            is_whole = isinstance(block.last_op, YieldOp) and len(block.last_op.operands) == count - 1
            require(is_whole and block.arg_types == (i32,), f"describe must take an i32 and yield {count - 1} fields")
            types += block.last_op.operand_types  # type: ignore[union-attr]
        require(types[0] == i32 and all(type_ in (i1, i32, f32) for type_ in types), "a field is an i1, i32 or f32")


@irdl_op_definition
class BarrierOp(GpuOp):
    """All warps of the CTA, or of the `cluster`, meet here. With `init` it also publishes new mbarriers."""

    name = "attn_gpu.barrier"

    cluster = opt_attr_def(UnitAttr)
    init = opt_attr_def(UnitAttr)

    def verify_(self) -> None:
        require(warps_at(self) == kernel_of(self).number("warps"), "would wait forever: only some warps come to it")


@irdl_op_definition
class SchedulingBarrierOp(GpuOp):
    """Keeps the assembler from moving earlier loads down to their uses, which it would do to save registers."""

    name = "attn_gpu.scheduling_barrier"


@irdl_op_definition
class GridDependencyOp(GpuOp):
    """Programmatic dependent launch: waits for the kernel before, if the `condition` holds, and lets the next start.

    A kernel that has this op may start while the one before it ends, so it must touch no global memory until here.
    """

    name = "attn_gpu.grid_dependency"
    BARE_FIRST_CLAUSE: ClassVar[bool] = False

    condition = opt_operand_def(i1)
