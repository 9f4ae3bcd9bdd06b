"""Gives mbarriers and buffers their places in shared memory."""

from attn_dialect.base import OpError
from attn_dialect.gpu.buffers import BaseBufferOp, PipelineOp
from attn_dialect.gpu.encodings import round_up
from attn_dialect.gpu.kernel import BARRIER_BYTES, KernelOp, TileSchedulerOp
from attn_dialect.gpu.verify import placed_ranges
from attn_passes.backends.gpu.passes.building import set_attributes
from attn_passes.targets import Target


def allocate_shared_memory(kernel: KernelOp, target: Target) -> None:
    """Each takes the first gap that holds it, the most aligned first. What has a place already keeps it."""
    ops = list(kernel.body.block.ops)
    buffers = [op for op in ops if isinstance(op, BaseBufferOp)]
    for buffer in sorted(buffers, key=lambda buffer: -buffer.alignment):
        if buffer.offset is None:
            set_attributes(buffer, offset=_first_gap(kernel, buffer.size, buffer.alignment))
    for op in ops:
        if isinstance(op, PipelineOp | TileSchedulerOp) and op.barriers is None:
            set_attributes(op, barriers=_first_gap(kernel, op.barrier_bytes, BARRIER_BYTES))
    if (needed := shared_bytes_of(kernel)) > target.shared_bytes:
        tiles = ", ".join(f"{buffer.number('stages')} × {buffer.stage_bytes}" for buffer in buffers)
        raise OpError(
            kernel, f"needs {needed} bytes of shared memory ({tiles}), but {target.name} has {target.shared_bytes}"
        )


def _first_gap(kernel: KernelOp, size: int, alignment: int) -> int:
    offset = 0
    for start, end, _ in placed_ranges(kernel):
        if offset + size <= start:
            break
        offset = round_up(end, alignment)
    return offset


def shared_bytes_of(kernel: KernelOp) -> int:
    return max((end for _, end, _ in placed_ranges(kernel)), default=0)
