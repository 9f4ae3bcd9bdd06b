"""The producer's side of each load: it acquires a stage and fills it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from attn_dialect.base import OpError, name_of
from attn_dialect.gpu.buffers import AcquireOp, CommitOp, PipelineOp
from attn_dialect.gpu.copies import CopyOp, LoadSharedOp, PrefetchOp, TmaLoadOp
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.kernel import WARPGROUP_WARPS, KernelOp
from attn_dialect.gpu.layouts import Striped
from attn_dialect.gpu.shared import Swizzled
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.passes.addresses import Address
from attn_passes.backends.gpu.passes.building import Loop, addressing_of, branch, build
from attn_passes.backends.gpu.passes.roles.pages import Runs
from attn_passes.backends.gpu.passes.roles.vectors import VectorLoad
from attn_passes.build.insertion import before
from attn_passes.build.values import Val, compare

ADDRESS_LAYOUT = Striped(warps=WARPGROUP_WARPS)
_LONG_STREAM_BYTES = 200 * 10**6
"""Where evict-first and the normal policy take the same time on an H200."""


@dataclass(frozen=True)
class Duty:
    """One pipeline to fill."""

    pipeline: PipelineOp
    warp: int
    """The one that fills it, unless all of the producer's threads copy together."""
    warp_id: SSAValue | None
    """None where no other warp runs this code."""

    def acquire(self) -> Sequence[SSAValue]:
        return build(AcquireOp, *self.pipeline.tile_types, buffer=self.pipeline.result).tiles

    def in_own_warp(self, body: Callable[[], None]) -> None:
        if self.warp_id is None:
            body()
        else:
            branch(compare("eq", Val(self.warp_id), self.warp).ssa, body)


def load_by_tma(load: LoadSharedOp, duty: Duty, tensor_map: SSAValue, evict_first: SSAValue | None) -> None:
    def start() -> None:
        [stage] = duty.acquire()
        build(TmaLoadOp, map=tensor_map, at=load.at, live=load.live, into=stage, evict_first=evict_first)

    duty.in_own_warp(start)


def is_short_stream(load: LoadSharedOp, kernel: KernelOp, step_bytes: int) -> SSAValue:
    """Bytes that leave the L2 cache first spare what it holds. But a long stream of them is a tenth slower."""
    parent, tiles = load.parent_op(), Val(kernel.count)
    if parent is not None and name_of(parent) == "scf.for" and (loop := Loop.of(parent)).start.type == tiles.type:
        tiles = tiles * (Val(loop.stop) - Val(loop.start))
    return (tiles < _LONG_STREAM_BYTES // step_bytes).ssa


def copy_by_threads(load: LoadSharedOp, duty: Duty, runs: Runs | None, evict_first: SSAValue | None) -> None:
    if encoding_as(Swizzled, load.result.type).ctas > 1 and any(shape_of(position.type) for position in load.at):
        raise OpError(load, "has a position for each row, so a cluster cannot divide its rows")
    [stage], is_asynchronous = duty.acquire(), load.engine.data == "cp_async"
    options = {"aligned": load.aligned, "threads": ADDRESS_LAYOUT, "asynchronous": is_asynchronous}

    def copy(**by_tma: SSAValue | None) -> None:
        build(CopyOp, **addressing_of(load), into=stage, **by_tma, **options)

    if runs:
        branch(runs.are_whole(), lambda: copy(map=runs.tensor_map, evict_first=evict_first), copy)
    else:
        copy()
    build(CommitOp, tile=stage, asynchronous=is_asynchronous)


def copy_vectors(loads: Sequence[VectorLoad], duty: Duty) -> None:
    def start() -> None:
        stages = duty.acquire()
        for load, stage in zip(loads, stages, strict=True):
            build(CopyOp, **addressing_of(load), into=stage, asynchronous=True)
        build(CommitOp, tile=stages[0], asynchronous=True)

    duty.in_own_warp(start)


def prefetch_next_step(load: LoadSharedOp) -> None:
    """Registers hold few bytes in flight, so the next step's loads through them should find the L2 cache ready."""
    parent = load.parent_op()
    if parent is None or name_of(parent) != "scf.for" or (address := Address(load, parent)).is_carried:
        return
    loop = Loop.of(parent)

    def prefetch() -> None:
        build(PrefetchOp, **address.at(ADDRESS_LAYOUT, following.ssa), threads=ADDRESS_LAYOUT, tile=load.tile_type)

    assert loop.body.first_op is not None
    with before(loop.body.first_op):
        following = Val(loop.counter) + Val(loop.step)
        branch((following < Val(loop.stop)).ssa, prefetch)
