"""What the producer and the consumers of a workgroup share."""

from xdsl.ir import SSAValue

from attn_dialect.base import OpError
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.budget import CONTROL_BYTES
from attn_passes.backends.gpu.sm90.entry import HopperEntry
from attn_passes.backends.gpu.sm90.organisation import Organisation
from attn_passes.backends.gpu.sm90.queue import WorkQueue
from attn_passes.backends.gpu.sm90.rings import Ring
from attn_passes.backends.gpu.sm90.streams import Engine


class Workgroup:
    """Making one emits the kernel's first instructions, which set up its barriers."""

    def __init__(self, entry: HopperEntry, plan: Organisation) -> None:
        self.entry, self.plan, self.arguments = entry, plan, entry.arguments()
        self.thread, self.shared = ptx.special("tid.x"), entry.shared_base()
        self.warpgroup = ptx.uniform(self.thread // ptx.WARPGROUP)
        self.rank = ptx.special("cluster.ctarank") if plan.cluster > 1 else Word(0)
        self.rings: dict[SSAValue, Ring] = {}
        used, warps = 0, plan.consumers * ptx.WARPGROUP // ptx.WARP
        arrivals: dict[Ring, tuple[int, int]] = {}
        for value, stream in plan.streams.items():
            self.rings[value] = ring = Ring(self.shared + used, stream.stages)
            arrivals[ring] = 1 if stream.engine is Engine.TMA else ptx.WARPGROUP, warps * self.fillers_of(value)
            used += Ring.size(stream.stages)
        if plan.lines:
            self.line_ring = Ring(self.shared + used, plan.lines.stages)
            arrivals[self.line_ring] = ptx.WARP, warps
            used += Ring.size(plan.lines.stages)
        count = Word(self.arguments.scalars[entry.kernel.grid.count])
        self.queue = WorkQueue(self.shared + used, len(plan.header.values), entry.counter(), count, plan.cluster)
        if used > (room := CONTROL_BYTES - self.queue.size):
            raise OpError(entry.kernel.grid, f"needs {used // 8} barriers; there is room for {room // 8}")
        arrivals[self.queue.ring] = 1, plan.threads // ptx.WARP * plan.cluster
        for number, (ring, counts) in enumerate(arrivals.items()):
            with emit.when(self.thread.compare("eq", number * ptx.WARP % plan.threads)):
                ring.initialise(*counts)
        ptx.asm("fence.mbarrier_init.release.cluster;")
        self.synchronise()

    def fillers_of(self, value: SSAValue) -> int:
        """How many workgroups write to this one's buffers for that tile."""
        stream = self.plan.streams[value]
        return self.plan.cluster if stream.engine is Engine.TMA and not stream.is_divided else 1

    def stage_address(self, value: SSAValue, stage: Word) -> Word:
        stream = self.plan.streams[value]
        return self.shared + stream.offset + stage * stream.stage_bytes

    def synchronise(self) -> None:
        ptx.asm("barrier.cluster.arrive; barrier.cluster.wait;" if self.plan.cluster > 1 else "barrier.sync 0;")
