"""The rules that span several ops of a kernel: layouts agree, memory does not overlap, and no warp hangs or races."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from xdsl.dialects.builtin import TensorType, i32
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from attn_dialect.attn.tiles import AccessOp, BaseGridOp, GatherOp, MatmulOp, WriteOp
from attn_dialect.base import AttnOp, OpError, name_of, require
from attn_dialect.gpu.base import GpuOp
from attn_dialect.gpu.buffers import BaseBufferOp, BufferOp, PipelineOp, ReleaseOp, buffer_of, origin_of
from attn_dialect.gpu.copies import (
    CommitGroupOp,
    FetchOp,
    HasAlignedRowsOp,
    LoadOperandOp,
    LoadSharedOp,
    MappedOp,
    TensorMapOp,
    ThreadReadOp,
    TmaLoadOp,
    WaitGroupOp,
    is_shared,
)
from attn_dialect.gpu.dry_run import verify_synchronization
from attn_dialect.gpu.encodings import encoding_as, encoding_of
from attn_dialect.gpu.kernel import (
    STAGES,
    BarrierOp,
    ForEachTileOp,
    GridDependencyOp,
    KernelOp,
    RoleOp,
    SpecializeOp,
    TileSchedulerOp,
    warps_at,
)
from attn_dialect.gpu.layouts import Layout, Mma, Operand
from attn_dialect.gpu.matmuls import MmaOp, PingPongOp, WgmmaOp
from attn_dialect.gpu.matrices import ReadTileOp
from attn_dialect.gpu.shared import Padded, Swizzled
from attn_dialect.types import shape_of

_FIRST_STAGE_WITH = {
    "roles": SpecializeOp | PipelineOp | TileSchedulerOp | TensorMapOp | BarrierOp | GridDependencyOp,
    "pipelined": BufferOp | WgmmaOp | ReleaseOp | PingPongOp | FetchOp | CommitGroupOp | WaitGroupOp,
}
_LEAST_REGISTERS, _MOST_REGISTERS = 24, 256
_PLACE_AGAIN = "; a buffer without an offset, or a pipeline without barriers, is given new ones"


def verify_kernel(kernel: KernelOp) -> None:
    """Each op has been verified by itself."""
    verify_layouts(kernel)
    ops = list(kernel.body.walk())
    for op in ops:
        with _blaming(op):
            _verify_stage_has(op, kernel)
            _verify_sizes(op, kernel)
            _verify_cluster(op, kernel.number("cluster", 1))
            _verify_work_tile_loop(op)
    verify_shared_memory(kernel)
    _verify_start_and_end(kernel, ops)
    if _has_reached(kernel, "pipelined"):
        verify_synchronization(kernel)


@contextmanager
def _blaming(op: Operation) -> Iterator[None]:
    try:
        yield
    except VerifyException as error:
        raise OpError(op, str(error)) from None


def _has_reached(kernel: KernelOp, stage: str) -> bool:
    return STAGES.index(kernel.stage.data) >= STAGES.index(stage)


def verify_layouts(kernel: KernelOp) -> None:
    for op in kernel.body.walk():
        with _blaming(op):
            _verify_layouts_of(op)
            _verify_carried_tiles(op)


def _verify_layouts_of(op: Operation) -> None:
    if isinstance(op, MatmulOp):
        raise VerifyException("cannot be inside an attn_gpu.kernel, which has attn_gpu.mma")
    addresses_memory = isinstance(op, AccessOp | GatherOp | WriteOp | HasAlignedRowsOp)
    memory = getattr(op, "source", None) or getattr(op, "into", None) if addresses_memory else None
    values = [*op.operands, *op.results]
    tiles = [value.type for value in values if isinstance(value.type, TensorType) and value is not memory]
    encodings = list(map(encoding_of, tiles))
    if None in encodings and name_of(op) != "tensor.dim":
        raise VerifyException("has a tile without an encoding")
    is_general = not isinstance(op, GpuOp) and not name_of(op).startswith(("scf.", "tensor."))
    if is_general and not all(isinstance(encoding, Layout) for encoding in encodings):
        raise VerifyException("works on tiles in registers only, and not on a packed operand")
    layouts = [encoding for encoding in encodings if isinstance(encoding, Layout)]
    if isinstance(op, ThreadReadOp) and op.layout:
        layouts.append(op.layout)
    if isinstance(op, LoadOperandOp):
        layouts.append(encoding_as(Operand, op.result.type).mma)
    if any(layout.warps != warps_at(op) for layout in layouts):
        raise VerifyException(f"has a layout for another number of warps than the {warps_at(op)} that run it")
    if isinstance(op, AttnOp) and (is_general or addresses_memory):
        wide = {encoding_of(tile) for tile in tiles if len(shape_of(tile)) == 2 and is_general}
        if len({layout.of_rows() for layout in layouts}) > 1 or len(wide) > 1:
            raise VerifyException("has tiles in different layouts; attn_gpu.convert_layout goes between them")
    for tile, encoding in zip(tiles, encodings, strict=True):
        rows = shape_of(tile)[0] if shape_of(tile) else 1
        if isinstance(encoding, Layout) and rows > 1 and encoding.row_offsets(rows) is None:
            raise VerifyException(f"has a tile of {rows} rows, but all tiles in registers must have the matmuls' rows")


def _verify_carried_tiles(op: Operation) -> None:
    """Only a stage's number is known at run time, so a loop must keep to one buffer."""
    loop = op.parent_op()
    if name_of(op) == "scf.yield" and loop is not None:
        for tile, result in zip(op.operands, loop.results, strict=True):
            if is_shared(tile):
                first, later = origin_of(result), origin_of(tile)
                if (first.op.operands[0], first.index) != (later.op.operands[0], later.index):
                    raise VerifyException("carries a tile of another buffer than the loop started with")


def _verify_stage_has(op: Operation, kernel: KernelOp) -> None:
    """The passes that are still to run expect no op of theirs, and the others must have left none undone."""
    require(not isinstance(op, BaseGridOp), "cannot be inside a kernel")
    for stage, kinds in _FIRST_STAGE_WITH.items():
        if isinstance(op, kinds) and not _has_reached(kernel, stage):
            raise VerifyException(f'belongs to the stage "{stage}", but its kernel is at {kernel.stage}')
    is_wgmma = isinstance(op, MmaOp) and op.instruction.data == "WGMMA"
    if (isinstance(op, LoadSharedOp) or is_wgmma) and _has_reached(kernel, "pipelined"):
        raise VerifyException("is left in a kernel whose stage says that it is pipelined")


def _verify_sizes(op: Operation, kernel: KernelOp) -> None:
    """An encoding must have room for its tile."""
    own_tile = [op.tile] if isinstance(op, TensorMapOp | FetchOp) else []
    for tile in (*op.result_types, *own_tile, *(op.tile_types if isinstance(op, BaseBufferOp) else ())):
        encoding, shape = encoding_of(tile), shape_of(tile)
        if isinstance(encoding, Swizzled | Padded | Operand):
            require(len(shape) == 2 and min(shape) > 0, f"expects a static tile of rank 2, got {tile}")
            rows = encoding.rows * (encoding.ctas if isinstance(encoding, Swizzled) else 1)
            columns = shape[1] if isinstance(encoding, Swizzled) else encoding.columns
            require(shape[0] <= rows and shape[1] <= columns, f"has a tile that its encoding cannot hold: {tile}")
    if isinstance(op, WgmmaOp | MmaOp | ReadTileOp):
        for operand in filter(is_shared, op.operands):
            if not isinstance(operand.owner, LoadSharedOp):
                origin_of(operand)
    if isinstance(op, WgmmaOp):
        registers = min(
            role.number("registers", _MOST_REGISTERS) for role in (*_around(op), kernel) if isinstance(role, GpuOp)
        )
        needed = op.columns // 2 + _LEAST_REGISTERS
        require(needed <= registers, f"needs {needed} registers or more, but its role has {registers}")


def _verify_cluster(op: Operation, cluster: int) -> None:
    for encoding in map(encoding_of, op.result_types):
        if isinstance(encoding, Mma | Operand):
            require(encoding.ctas == cluster, f"has a layout for {encoding.ctas} CTAs, in a cluster of {cluster}")
    if isinstance(op, TensorMapOp) and not op.is_for_stores:
        ctas = encoding_as(Swizzled, op.tile).ctas
        is_right = ctas == 1 < cluster if op.multicast else ctas == cluster
        require(is_right, "needs multicast just if every CTA of a cluster holds the whole tile")
    if isinstance(op, TmaLoadOp):
        is_alike = bool(op.tensor_map.multicast) == ("multicast" in buffer_of(op.into).attributes)
        require(is_alike, "needs multicast on both its tensor map and its pipeline, or on neither")


def _verify_work_tile_loop(op: Operation) -> None:
    if not isinstance(op, ForEachTileOp):
        return
    parent = op.parent_op()
    is_always_run = all(isinstance(outer, SpecializeOp | RoleOp) for outer in _around(op))
    is_alone = parent is not None and sum(isinstance(inner, ForEachTileOp) for inner in parent.walk()) == 1
    require(is_always_run and is_alone, "must run exactly once in each warp")
    loops = [use.operation for use in op.scheduler.uses if isinstance(use.operation, ForEachTileOp)]
    [end] = [loop.describe.block.last_op for loop in loops if loop.describe.blocks]
    assert end is not None
    types = [(i32, *end.operand_types)[field] for field in op.fields.get_values()]
    require(list(op.body.block.arg_types) == types, "must take its fields with the types that describe gives them")


def _around(op: Operation) -> Iterator[Operation]:
    """Within the kernel."""
    while (parent := op.parent_op()) is not None and not isinstance(parent, KernelOp):
        yield (op := parent)


def _verify_start_and_end(kernel: KernelOp, ops: list[Operation]) -> None:
    """Nothing may be used before it is ready, and a cluster's CTAs must end together."""
    top, is_cluster = list(kernel.body.block.ops), kernel.number("cluster", 1) > 1
    barriers = [op for op in top if isinstance(op, BarrierOp) and (op.cluster or not is_cluster)]
    for owner in (op for op in top if isinstance(op, PipelineOp | TileSchedulerOp)):
        users = [top.index([use.operation, *_around(use.operation)][-1]) for use in owner.result.uses]
        if users and not any(op.init and top.index(owner) < top.index(op) < min(users) for op in barriers):
            kind = "{cluster, init}" if is_cluster else "{init}"
            raise OpError(owner, f"needs an attn_gpu.barrier {kind} before its first use")
        if users and is_cluster and not any(top.index(op) > max(users) for op in barriers):
            raise OpError(owner, "needs an attn_gpu.barrier {cluster} after its last use")
    dependencies = [op for op in ops if isinstance(op, GridDependencyOp)]
    for op in ops if dependencies else ():
        if isinstance(op, AccessOp | GatherOp | WriteOp | MappedOp) and not isinstance(op, TensorMapOp):
            path = (op, *_around(op))
            if not any(
                wait.parent is outer.parent and wait.is_before_in_block(outer)
                for wait in dependencies
                for outer in path
            ):
                raise OpError(op, "touches global memory before an attn_gpu.grid_dependency")


def placed_ranges(kernel: KernelOp) -> list[tuple[int, int, Operation]]:
    """The start, the end and the owner of each range of shared memory that has its place, in order."""
    ranges: list[tuple[int, int, Operation]] = []
    for op in kernel.body.block.ops:
        if isinstance(op, BaseBufferOp) and op.offset is not None:
            ranges.append((op.number("offset"), op.number("offset") + op.size, op))
        if isinstance(op, PipelineOp | TileSchedulerOp) and op.barriers is not None:
            ranges.append((op.number("barriers"), op.number("barriers") + op.barrier_bytes, op))
    return sorted(ranges, key=lambda entry: entry[0])


def verify_shared_memory(kernel: KernelOp) -> None:
    ranges = placed_ranges(kernel)
    for (start, end, _), (following, _, op) in pairwise(ranges):
        if following < end:
            raise OpError(op, f"starts at byte {following}, within the bytes {start} to {end} of another{_PLACE_AGAIN}")
    for start, _, op in ranges:
        if start < 0 or start % 8:
            raise OpError(op, f"starts at byte {start}, which is no multiple of 8")
