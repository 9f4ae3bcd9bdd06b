"""Software pipelining for kernels in which all warps copy tiles to shared memory, and all compute.

The warps meet at barriers. At each, some tiles have landed, and others are started, into memory that the barrier shows
to be free. With two stages or more an iteration has one barrier, where the tiles of a later iteration start:

    land K(i), V(i) | barrier | start K(i + 1), V(i + 1) | first matmul ... second matmul

With one stage, there is a barrier before each tile's first reader, and a tile starts at the one after its last:

    land K(i) | barrier | start V(i) | first matmul ... | land V(i) | barrier | start K(i + 1) | second matmul

Where a loop's matmuls can overlap the code between them, `mma_loop.py` takes it instead.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from xdsl.dialects.builtin import i32
from xdsl.ir import Block, Operation, SSAValue

from attn_dialect.attn.tiles import LoadOp
from attn_dialect.base import OpError, name_of
from attn_dialect.gpu.copies import CommitGroupOp, LoadSharedOp, NothingFetchedOp, WaitGroupOp
from attn_dialect.gpu.kernel import BarrierOp, KernelOp, SchedulingBarrierOp
from attn_passes.backends.gpu.passes.addresses import Address, require_addressable
from attn_passes.backends.gpu.passes.building import Loop, branch, build
from attn_passes.backends.gpu.passes.pipelining.mma_loop import MmaLoop, overlap_of
from attn_passes.backends.gpu.passes.pipelining.streams import Stream, Where, insert_streams
from attn_passes.backends.gpu.passes.slices import (
    Slice,
    effects_in,
    end_of,
    operands_within,
    ops_of,
    prune,
    users_in,
    with_sources,
)
from attn_passes.build.insertion import before, insert, replace, upstream
from attn_passes.build.values import Val, constant
from attn_passes.targets import Target
from attn_passes.targets.mma.resources import overlaps_matmuls


def pipeline_copies(kernel: KernelOp, target: Target) -> None:
    require_addressable(Slice(kernel, [op for op in kernel.walk() if isinstance(op, LoadSharedOp)]))
    _Copies(kernel, insert_streams(kernel, target), overlaps_matmuls(target)).rewrite(kernel.body.block)
    prune(kernel)


def runs_ahead(load: LoadSharedOp) -> bool:
    """Whether its loop can load a later iteration's tile."""
    loop = load.parent_op()
    return name_of(loop) == "scf.for" and not Address(load, loop).is_carried


class _Copies:
    def __init__(self, kernel: KernelOp, streams: dict[LoadSharedOp, Stream], may_overlap: bool) -> None:
        self.kernel, self.streams, self.may_overlap = kernel, streams, may_overlap
        self.ahead = set(filter(runs_ahead, streams))
        self.has_groups = any(stream.is_asynchronous for stream in streams.values())

    def commit(self) -> None:
        if self.has_groups:
            build(CommitGroupOp)

    def wait(self, in_flight: int) -> None:
        if self.has_groups:
            build(WaitGroupOp, in_flight=in_flight)

    def rewrite(self, block: Block) -> None:
        may_run_again = block.parent_op() is not self.kernel
        unsettled: set[SSAValue] = set()  # Copied, but the warps have not met for them yet.
        for op in ops_of(block):
            inner = [inner for region in op.regions for inner in region.blocks]
            ahead = [self.streams[load] for load in self.streams if load in self.ahead and load.parent in inner]
            is_copy = isinstance(op, LoadSharedOp) and op not in self.ahead
            with before(op):
                if may_run_again and (ahead or is_copy):  # The last run's readers must have finished.
                    build(BarrierOp)
                if isinstance(op, LoadSharedOp) and is_copy:
                    unsettled.add(self._copy_now(self.streams[op]))
                overlap = overlap_of(op, ahead) if ahead and self.may_overlap else None
                loop = _PipelinedLoop(self, op, ahead) if ahead and not overlap else None
                fetched = loop.fill() if loop else []
                if loop and all(stream.is_scattered for stream in ahead):
                    _put_off_arithmetic(op)
                if (is_copy and may_run_again) or not unsettled.isdisjoint(operands_within(op)):
                    self.commit()
                    self.wait(0)
                    build(BarrierOp)
                    unsettled.clear()
            if overlap:
                MmaLoop(op, overlap, ahead).rewrite()
                continue
            if loop:
                loop.rewrite(fetched)
            for body in inner:
                self.rewrite(body)

    def _copy_now(self, stream: Stream) -> SSAValue:
        if (address := Address(stream.load)).is_carried:
            raise OpError(
                stream.load, "is addressed by a tile that a loop carries; on this target only a scalar may be"
            )
        stage = stream.stage(constant(0, i32))
        stream.land(stream.start(address.at(stream.layout), stage), stage)
        stream.load.result.replace_all_uses_with(stage)
        return stage


def _put_off_arithmetic(loop: Operation) -> None:
    """A loop's first copies may wait for a page table. What they do not need, such as scaling Q, moves behind them."""
    assert loop.parent is not None
    earlier = list(takewhile(lambda op: op is not loop, loop.parent.ops))
    staying = with_sources([op for op in earlier if effects_in(op) or isinstance(op, LoadOp)], earlier)
    for op in earlier:
        if op not in staying:
            op.detach()
            insert(op)


@dataclass(eq=False)
class _CopyInFlight:
    stream: Stream
    address: Address
    lands: Operation
    starts: Operation
    """The ops before which the warps meet for that."""
    lead: int
    """It starts this many iterations before it lands."""
    fetched: SSAValue | None = None

    @property
    def is_blocking(self) -> bool:
        """Its memory is free only just before it is needed again, so nothing overlaps the copy."""
        return self.lead == 0 and self.starts is self.lands

    def start(self, where: Where, turn: Val) -> None:
        self.fetched = self.stream.start(where, self.stream.stage(turn) if self.stream.is_asynchronous else None)


def _schedule_copies(op: Operation, streams: Sequence[Stream]) -> list[_CopyInFlight]:
    body = op.regions[0].block
    ops, copies = list(body.ops), []
    readers = [[ops.index(user) for user in users_in(body, [stream.load.result])] for stream in streams]
    barriers = sorted({own[0] for own in readers})
    for stream, own in zip(streams, readers, strict=True):
        if stream.stages > 1:
            lands, starts, lead = barriers[0], barriers[0], stream.stages - 1
        else:
            lands, starts = own[0], next((place for place in barriers if place > own[-1]), barriers[0])
            lead = int(starts > lands)
        copies.append(_CopyInFlight(stream, Address(stream.load, op), ops[lands], ops[starts], lead))
    return copies


class _PipelinedLoop:
    def __init__(self, owner: _Copies, op: Operation, streams: Sequence[Stream]) -> None:
        self.owner, self.op, self.loop, self.copies = owner, op, Loop.of(op), _schedule_copies(op, streams)
        self.most_lead = max(copy.lead for copy in self.copies)
        self.carried = [copy for copy in self.copies if copy.lead and not copy.stream.is_asynchronous]
        """Those that are in registers from one iteration to the next."""

    def fill(self) -> Sequence[SSAValue]:
        """The prologue: starts the tiles that the first iterations find under way."""

        def start_first() -> list[SSAValue]:
            for ahead in range(self.most_lead):
                for copy in self.copies:
                    if ahead < copy.lead:
                        copy.start(copy.stream.where(copy.address, Val(self.loop.start), ahead), constant(ahead, i32))
                self.owner.commit()
            return self._fetched()

        def nothing() -> list[SSAValue]:
            return [build(NothingFetchedOp, tile.type).result for tile in self._fetched()]

        # A loop that never runs may have no valid addresses at all.
        return branch((Val(self.loop.start) < Val(self.loop.stop)).ssa, start_first, nothing).results

    def rewrite(self, fetched: Sequence[SSAValue]) -> None:
        """The loop also carries its number of turns, which picks the stages, and the tiles in registers."""
        body, old = self.loop.body, self.op
        turn = Val(body.insert_arg(i32, len(body.args))).named("turn")
        for copy, tile in zip(self.carried, fetched, strict=True):
            copy.fetched = body.insert_arg(tile.type, len(body.args))
        with before(ops_of(body)[0]):
            stages = {copy: copy.stream.stage(turn) for copy in self.copies}
        for reader in [inner for inner in body.ops if any(copy.lands is inner for copy in self.copies)]:
            with before(reader):
                self._meet(reader, turn, stages)
        for copy, stage in stages.items():
            copy.stream.load.result.replace_all_uses_with(stage)
        with before(end := end_of(body)):
            end.operands = [*end.operands, (turn + 1).ssa, *self._fetched()]
        with before(old):
            operands = [*old.operands, constant(0, i32).ssa, *fetched]
            new = upstream("scf.for", operands, end.operand_types, [old.detach_region(0)])
            self.owner.wait(0)
        replace(old, new.results[: len(old.results)])

    def _fetched(self) -> list[SSAValue]:
        return [copy.fetched for copy in self.carried if copy.fetched]

    def _meet(self, reader: Operation, turn: Val, stages: dict[_CopyInFlight, SSAValue]) -> None:
        landing = [copy for copy in self.copies if copy.lands is reader]
        if blocking := [copy for copy in landing if copy.is_blocking]:
            build(BarrierOp)
            self._start_together(blocking, turn, {})
        starting = [copy for copy in self.copies if copy.starts is reader and not copy.is_blocking]
        # A page table's entries arrive during the wait.
        looked_up = {copy: self._where_next(copy) for copy in starting if copy.stream.is_scattered}
        if looked_up:
            build(SchedulingBarrierOp)
        for copy in landing:
            copy.stream.land(copy.fetched, stages[copy])
        self.owner.wait(max(self.most_lead - 1, 0))
        build(BarrierOp)
        self._start_together(starting, turn, looked_up)

    def _where_next(self, copy: _CopyInFlight) -> Where:
        return copy.stream.where(copy.address, Val(self.loop.counter), copy.lead)

    def _start_together(
        self, copies: Sequence[_CopyInFlight], turn: Val, looked_up: Mapping[_CopyInFlight, Where]
    ) -> None:
        for copy in copies:
            copy.start(looked_up.get(copy) or self._where_next(copy), turn + copy.lead)
        self.owner.commit()
        if any(copy.fetched for copy in copies):
            build(SchedulingBarrierOp)
