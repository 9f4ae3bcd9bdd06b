"""The rules that span several ops of a kernel: layouts agree, memory does not overlap, and stages go back in time."""

from collections.abc import Iterator
from itertools import pairwise

from xdsl.dialects.builtin import TensorType
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from attn_dialect.attn.tiles import AccessOp, GatherOp, MatmulOp, WriteOp
from attn_dialect.base import AttnOp, OpError, name_of
from attn_dialect.gpu.base import GpuOp
from attn_dialect.gpu.buffers import BaseBufferOp, PipelineOp, ReleaseOp, WaitOp, origin_of
from attn_dialect.gpu.copies import LoadOperandOp, LoadSharedOp, ThreadReadOp, is_shared
from attn_dialect.gpu.encodings import encoding_as, encoding_of
from attn_dialect.gpu.kernel import STAGES, KernelOp, TileSchedulerOp, warps_at
from attn_dialect.gpu.layouts import Layout, Operand
from attn_dialect.gpu.matmuls import WgmmaOp
from attn_dialect.types import shape_of

_PLACE_AGAIN = "; a buffer without an offset, or a pipeline without barriers, is given new ones"


def verify_kernel(kernel: KernelOp) -> None:
    """Each op has been verified by itself."""
    is_pipelined = STAGES.index(kernel.stage.data) >= STAGES.index("pipelined")
    verify_layouts(kernel)
    for op in kernel.body.walk():
        if isinstance(op, ReleaseOp):
            _verify_release(op)
        elif is_pipelined and isinstance(op, WaitOp) and not any(map(_is_given_back, op.tiles)):
            raise OpError(op, "takes a stage that is never released, so the producer would wait forever")
        elif is_pipelined and isinstance(op, LoadSharedOp):
            raise OpError(op, "is left in a kernel whose stage says that it is pipelined")
    verify_shared_memory(kernel)


def verify_layouts(kernel: KernelOp) -> None:
    for op in kernel.body.walk():
        try:
            _verify_layouts_of(op)
            _verify_carried_tiles(op)
        except VerifyException as error:
            raise OpError(op, str(error)) from None


def _verify_layouts_of(op: Operation) -> None:
    if isinstance(op, MatmulOp):
        raise VerifyException("cannot be inside an attn_gpu.kernel, which has attn_gpu.mma")
    addresses_memory = isinstance(op, AccessOp | GatherOp | WriteOp)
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


def _following(op: Operation) -> Iterator[Operation]:
    """What may run after the op, within the blocks around it."""
    later = op.next_op
    while later is not None:
        yield from later.walk()
        later = later.next_op
    if (parent := op.parent_op()) is not None and name_of(parent) == "scf.if":
        yield from _following(parent)


def _verify_release(release: ReleaseOp) -> None:
    tile = release.tile
    stage = set(tile.owner.results) if isinstance(tile.owner, WaitOp) else {tile}
    started = {use.operation.results[0] for use in tile.uses if isinstance(use.operation, WgmmaOp)}
    for op in _following(release):
        if not stage.isdisjoint(op.operands):
            raise OpError(op, "uses a tile after its release, when the producer may be overwriting it")
        if not started.isdisjoint(op.operands):
            raise OpError(release, "comes before the wait for a wgmma that reads the tile")


def _is_given_back(tile: SSAValue) -> bool:
    """Whether it is released, or goes on to be carried by a loop that releases it."""
    for use in tile.uses:
        user = use.operation
        if isinstance(user, ReleaseOp):
            return True
        loop, position = (user, use.index - 3) if name_of(user) == "scf.for" else (user.parent_op(), use.index)
        if name_of(user) in ("scf.for", "scf.yield") and loop is not None and name_of(loop) == "scf.for":
            carried = loop.regions[0].block.args[1 + position]
            is_itself = isinstance(tile, BlockArgument) and carried is tile
            return not is_itself and _is_given_back(carried) and _is_given_back(loop.results[position])
    return False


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
