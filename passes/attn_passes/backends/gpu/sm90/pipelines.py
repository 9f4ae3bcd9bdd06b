"""The ops that hand a pipeline's stages from the producer to the consumers and back."""

from xdsl.ir import SSAValue

from attn_dialect.gpu.buffers import AcquireOp, CommitOp, PipelineOp, ReleaseOp, WaitOp, buffer_of
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.shared import PerThread
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.mbarriers import Stages, arrive, shared_base

_PROXY_FENCE = "fence.proxy.async.shared::cta;"


def _stages_of(emitter: Emitter, value: SSAValue) -> Stages:
    stages: Stages = emitter.handles[buffer_of(value).result]
    return stages


def shared_address(emitter: Emitter, tile: SSAValue) -> Word:
    return shared_base(emitter) + emitter.shared_offset(tile)


def full_barrier(emitter: Emitter, tile: SSAValue) -> Word:
    return _stages_of(emitter, tile).full(emitter.word(tile))


def _pipeline(emitter: Emitter, op: PipelineOp) -> None:
    sizes = map(op.number, ("barriers", "stages", "writers", "readers"))
    emitter.handles[op.result] = Stages(emitter, *sizes)


def _acquire(emitter: Emitter, op: AcquireOp) -> list[Tile]:
    stages = _stages_of(emitter, op.buffer)
    stages.wait_until_empty()
    return [Tile.of(stages.advance())] * len(op.tiles)


def _commit(emitter: Emitter, op: CommitOp) -> None:
    if op.asynchronous:
        ptx.asm("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];", [full_barrier(emitter, op.tile)])
        return
    if not isinstance(encoding_of(op.tile.type), PerThread):  # No wgmma reads those.
        ptx.asm(_PROXY_FENCE)
    arrive(full_barrier(emitter, op.tile))


def _wait(emitter: Emitter, op: WaitOp) -> list[Tile]:
    stages = _stages_of(emitter, op.buffer)
    stages.wait_until_full()
    if op.proxy_fence:
        ptx.asm(_PROXY_FENCE)
    return [Tile.of(stages.advance())] * len(op.tiles)


def release(emitter: Emitter, tile: SSAValue) -> None:
    """Every warp tells every CTA that writes here. Were one to speak for the others, a slow one could miss a lap."""
    writers = emitter.cluster_size if "multicast" in buffer_of(tile).attributes else 1
    lane, barrier = emitter.thread_id % ptx.WARP, _stages_of(emitter, tile).empty(emitter.word(tile))
    arrive(barrier, lane < writers, lane % writers if writers > 1 else None)


LOWERINGS: dict[str, Lowering] = {
    PipelineOp.name: _pipeline,
    AcquireOp.name: _acquire,
    CommitOp.name: _commit,
    WaitOp.name: _wait,
    ReleaseOp.name: lambda emitter, op: release(emitter, op.tile),
}
