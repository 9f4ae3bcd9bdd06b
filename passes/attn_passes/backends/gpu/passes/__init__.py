"""The passes from an attn.grid to an attn_gpu.kernel that can be translated to LLVM op by op.

layouts/        every tile's type says where it lives and how it is laid out
rewrites/       optimisations that depend on the layouts
roles/          warp specialization and the tile scheduler
pipelining/     asynchronous copies and matmuls, their waits, and ping-pong
allocation.py   offsets in shared memory
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from attn_dialect.attn.tiles import GridOp
from attn_dialect.base import OpError
from attn_dialect.gpu.kernel import STAGES, KernelOp
from attn_passes.backends.gpu.passes.allocation import allocate_shared_memory
from attn_passes.backends.gpu.passes.building import set_attributes
from attn_passes.backends.gpu.passes.layouts import kernel_for
from attn_passes.backends.gpu.passes.pipelining import pipeline
from attn_passes.backends.gpu.passes.rewrites.addends import fuse_addends
from attn_passes.backends.gpu.passes.rewrites.column_masks import form_column_masks, mask_only_margins
from attn_passes.backends.gpu.passes.rewrites.gathers import coalesce_gathers
from attn_passes.backends.gpu.passes.rewrites.lane_sums import spread_row_sums
from attn_passes.backends.gpu.passes.rewrites.likely_path import join_likely_path
from attn_passes.backends.gpu.passes.rewrites.operands import mask_packed_operands, pack_operands_in_branches
from attn_passes.backends.gpu.passes.rewrites.shared_tiles import share_tiles
from attn_passes.backends.gpu.passes.rewrites.staged_gathers import stage_gathers
from attn_passes.backends.gpu.passes.rewrites.stores import store_by_tma
from attn_passes.backends.gpu.passes.roles import specialize_warps
from attn_passes.backends.gpu.passes.slices import prune
from attn_passes.backends.kernel import gather_constants
from attn_passes.build.insertion import replace
from attn_passes.targets import TARGETS, Target, target_named


def target_of(kernel: KernelOp) -> Target:
    target = TARGETS.get(kernel.target.data)
    if target is None or target.cpu:
        raise OpError(kernel, f"has the target {kernel.target}, which is no GPU that attnc knows")
    return target


def finish_kernel(kernel: KernelOp) -> None:
    """Runs the passes that have not run yet."""
    if kernel.stage.data == "layouts":
        for rewrite in (share_tiles, form_column_masks, coalesce_gathers, spread_row_sums, pack_operands_in_branches):
            rewrite(kernel)
        fuse_addends(kernel)
        stage_gathers(kernel)
        prune(kernel)
        join_likely_path(kernel)
        store_by_tma(kernel)
        if not target_of(kernel).family:  # Only with wgmma was it measured to pay.
            mask_packed_operands(kernel)
            mask_only_margins(kernel)
        prune(kernel)
    advance(kernel, "pipelined")
    allocate_shared_memory(kernel, target_of(kernel))
    set_attributes(kernel, stage="allocated")


_STEPS = {"roles": specialize_warps, "pipelined": pipeline, "allocated": allocate_shared_memory}


def advance(kernel: KernelOp, stage: str) -> None:
    for following in STAGES[STAGES.index(kernel.stage.data) + 1 : STAGES.index(stage) + 1]:
        _STEPS[following](kernel, target_of(kernel))
        set_attributes(kernel, stage=following)


def kernels_in(module: ModuleOp) -> list[KernelOp]:
    return [op for op in module.walk() if isinstance(op, KernelOp)]


@dataclass(frozen=True)
class AssignLayouts(ModulePass):
    """Turns each attn.grid into an attn_gpu.kernel for `target`, in which every tile's type says where it lives.

    It chooses the warps, each matmul's instruction, and how each of its tiles is loaded. With `direct`, it may count on
    attnc's own launcher, which pads rows for TMA.
    """

    name = "attn-gpu-assign-layouts"

    target: str = "sm_90"
    direct: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if (target := target_named(self.target)).cpu:
            raise ValueError(f"target: got {target.name}, expected a GPU")
        for grid in [inner for inner in op.walk() if isinstance(inner, GridOp)]:
            gather_constants(grid)
            replace(grid, kernel_for(grid, target, self.direct).results)


class _Rewrite(ModulePass):
    rewrite: ClassVar[Callable[[KernelOp], None]]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in kernels_in(op):
            if kernel.stage.data == "layouts":
                type(self).rewrite(kernel)
                prune(kernel)


class _Step(ModulePass):
    stage: ClassVar[str]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in kernels_in(op):
            advance(kernel, self.stage)


@dataclass(frozen=True)
class ShareTiles(_Rewrite):
    """Where a matmul's second tile is the leading columns of one that is loaded before it, reads it from that one."""

    name = "attn-gpu-share-tiles"
    rewrite = share_tiles


@dataclass(frozen=True)
class FormColumnMasks(_Rewrite):
    """Turns comparisons of the column number with a bound for each row into attn_gpu.column_mask."""

    name = "attn-gpu-form-column-masks"
    rewrite = form_column_masks


@dataclass(frozen=True)
class CoalesceGathers(_Rewrite):
    """Marks each attn.gather whose last position counts the columns, to read vectors where they are aligned."""

    name = "attn-gpu-coalesce-gathers"
    rewrite = coalesce_gathers


@dataclass(frozen=True)
class SpreadRowSums(_Rewrite):
    """Keeps row sums that a `math.fma` with `reassoc` accumulates spread over the row's lanes, until they are read."""

    name = "attn-gpu-spread-row-sums"
    rewrite = spread_row_sums


@dataclass(frozen=True)
class PackOperandsInBranches(_Rewrite):
    """Moves attn_gpu.to_operand into the branches that make its tile, which then leaves them in half the registers."""

    name = "attn-gpu-pack-operands-in-branches"
    rewrite = pack_operands_in_branches


@dataclass(frozen=True)
class MaskPackedOperands(_Rewrite):
    """Where one arm of a branch only zeroes elements of what both pack, packs the tile first and masks the operand."""

    name = "attn-gpu-mask-packed-operands"
    rewrite = mask_packed_operands


@dataclass(frozen=True)
class MaskOnlyMargins(_Rewrite):
    """In a kernel without a loop, gives a mask with two sides a quicker arm, for when it hides only outer columns."""

    name = "attn-gpu-mask-only-margins"
    rewrite = mask_only_margins


@dataclass(frozen=True)
class FuseAddends(_Rewrite):
    """On Hopper, where a loop's matmul adds the product of ones and eight loaded columns, makes those its addend."""

    name = "attn-gpu-fuse-addends"
    rewrite = fuse_addends


@dataclass(frozen=True)
class StageGathers(_Rewrite):
    """On Hopper, has TMA load each 16-bit attn.gather of a loop that reads a box, if shared memory has room."""

    name = "attn-gpu-stage-gathers"
    rewrite = stage_gathers


@dataclass(frozen=True)
class JoinLikelyPath(_Rewrite):
    """On Hopper, puts a tanh or a staged gather in one block with the exponentials, for tiles that need no masking.

    There a `math.tanh` with `reassoc` becomes attn_gpu.tanh, if the matmuls are too short to hide it.
    """

    name = "attn-gpu-join-likely-path"
    rewrite = join_likely_path


@dataclass(frozen=True)
class StoreByTma(_Rewrite):
    """On Hopper, marks each attn.store of a box to go through shared memory, as an attn_gpu.tma_store."""

    name = "attn-gpu-store-by-tma"
    rewrite = store_by_tma


@dataclass(frozen=True)
class SpecializeWarps(_Step):
    """On Hopper, makes a kernel with matmuls persistent, with a producer and consumers that pipelines join."""

    name = "attn-gpu-specialize-warps"
    stage = "roles"


@dataclass(frozen=True)
class Pipeline(_Step):
    """Software pipelining. On Hopper, wgmmas overlap the code between them, and consumers play ping-pong.

    Elsewhere, copies to shared memory start one or more iterations ahead. A kernel without matmuls has its loops
    unrolled. Warps are specialized first, if they have not been.
    """

    name = "attn-gpu-pipeline"
    stage = "pipelined"


@dataclass(frozen=True)
class AllocateSharedMemory(_Step):
    """Gives each buffer and mbarrier an offset in shared memory. The earlier steps run first, if they have not."""

    name = "attn-gpu-allocate-shared-memory"
    stage = "allocated"


GPU_PASSES = (
    AssignLayouts,
    ShareTiles,
    FormColumnMasks,
    CoalesceGathers,
    SpreadRowSums,
    PackOperandsInBranches,
    MaskPackedOperands,
    MaskOnlyMargins,
    FuseAddends,
    StageGathers,
    JoinLikelyPath,
    StoreByTma,
    SpecializeWarps,
    Pipeline,
    AllocateSharedMemory,
)
