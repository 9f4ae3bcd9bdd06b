"""The warpgroup that loads. It runs the grid's loops and address arithmetic, and nothing else."""

from iree.compiler import ir
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import LoadOp
from attn_dialect.base import OpError, name_of
from attn_dialect.types import shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lanes import Lanes
from attn_passes.backends.gpu.layouts import Layout
from attn_passes.backends.gpu.matmuls import loading_slice
from attn_passes.backends.gpu.program import Program
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.copies import copy_by_threads, prefetch_rows
from attn_passes.backends.gpu.sm90.entry import ISA
from attn_passes.backends.gpu.sm90.organisation import Organisation
from attn_passes.backends.gpu.sm90.streams import Engine
from attn_passes.backends.gpu.sm90.tma import TensorMap
from attn_passes.backends.gpu.sm90.workgroup import Workgroup

WARPS = ptx.WARPGROUP // ptx.WARP
_EVICT_FIRST, _EVICT_NORMAL = 0x12F0000000000000, 0x1000000000000000
"""Policies for the L2 cache, as createpolicy encodes them."""
_LONG_STREAM_BYTES = 200 * 10**6
"""Where the two policies take the same time on an H200."""


class _ThreadPerRow(Layout):
    """For the addresses of a copy. Rows go round a warpgroup's warps, so that a short tile still occupies all four."""

    def row_offsets(self, rows: int) -> list[int]:
        return list(range(0, rows, ptx.WARPGROUP))

    def first_row(self) -> Word:
        return self.thread % ptx.WARP * WARPS + self.thread // ptx.WARP


class Duties:
    """What each warp of the producer does. A loop's loads get a warp each, so one full ring never holds up another."""

    def __init__(self, plan: Organisation) -> None:
        in_loops = [[stream.load] for stream in plan.streams.values() if stream.is_in_loop]
        once = [stream.load for stream in plan.streams.values() if not stream.is_in_loop]
        groups = [group for group in (*in_loops, once, plan.lines.loads if plan.lines else []) if group]
        self.warp_of = {load: number % WARPS for number, group in enumerate(groups) for load in group}
        self.are_apart = all(stream.engine is Engine.TMA for stream in plan.streams.values())
        """Otherwise the warps copy tiles together, and run the same code."""

    def warps_of_loads(self, only_warp: int | None) -> dict[LoadOp, int]:
        return {load: warp for load, warp in self.warp_of.items() if only_warp in (warp, None)}


class Producer(Program):
    def __init__(
        self, workgroup: Workgroup, maps: dict[SSAValue, TensorMap], warp: Word, warp_of: dict[LoadOp, int]
    ) -> None:
        entry, layout = workgroup.entry, _ThreadPerRow(ISA, workgroup.thread, Lanes(per_row=1))
        super().__init__(workgroup.arguments, layout, loading_slice(entry.kernel, list(warp_of)))
        self.workgroup, self.maps, self.warp, self.warp_of = workgroup, maps, warp, warp_of
        self.map_addresses: dict[SSAValue, ir.Value] = {}
        for number, (value, tensor_map) in enumerate(maps.items()):
            if (load := tensor_map.stream.load) in warp_of:
                address = self.map_addresses[value] = entry.tensor_map(number, len(maps))
                with emit.when(workgroup.thread.compare("eq", self.warp_of[load] * ptx.WARP)):
                    if entry.convention.direct:
                        ptx.asm("prefetch.tensormap [$0];", [address])
                    else:
                        tensor_map.write(address, self.buffers[load.source])

    def begin_step(self, op: Operation) -> None:
        """Registers hold few bytes in flight, so the next step's loads through them should find the L2 cache ready."""
        loop, streams = self.part.loop(op), self.workgroup.plan.streams.values()
        loads = [it.load for it in streams if it.is_prefetched and it.load.parent is loop.body]
        if loads and not loop.arguments:
            scout = Program(self.workgroup.arguments, self.layout, loading_slice(self.workgroup.entry.kernel, loads))
            stop, step = map(self.word, op.operands[1:3])
            scout.tiles = dict(self.tiles)
            scout.bind(loop.index, self.word(loop.index) + step)
            with emit.when(scout.word(loop.index) < stop):
                scout.run(it for it in loop.body.ops if it not in loads)
                for load in loads:
                    prefetch_rows(scout.access(load, load.source, load.result))

    def emit(self, op: Operation) -> None:
        workgroup = self.workgroup
        if not isinstance(op, LoadOp) or op not in workgroup.plan.supplied:
            return super().emit(op)
        value, access = op.result, self.access(op, op.source, op.result)
        if (lines := workgroup.plan.lines) and op in lines.loads:
            with emit.when(self.warp.compare("eq", self.warp_of[op])):
                lines.copy(op, access, workgroup.line_ring, workgroup.shared)
            return workgroup.line_ring.advance() if op is lines.loads[-1] else None
        stream, ring = workgroup.plan.streams[value], workgroup.rings[value]
        stage, full = workgroup.stage_address(value, ring.stage()), ring.full(ring.stage())
        if stream.engine is Engine.TMA:
            policy = self._cache_policy(op) if stream.is_read_once else None
            with emit.when(self.warp.compare("eq", self.warp_of[op])):
                ring.wait_until_empty()
                with emit.when(_elect_first_lane()):
                    self.maps[value].copy(self.map_addresses[value], access, stage, full, workgroup.rank, policy)
        else:
            if stream.is_divided and workgroup.plan.cluster > 1 and any(shape_of(it.type) for it in stream.load.at):
                raise OpError(op, "has a position for each row, so a cluster cannot divide its rows")
            ring.wait_until_empty()
            copy_by_threads(stream, access, stage, full, workgroup.rank * stream.rows if stream.is_divided else Word(0))
        ring.advance()

    def _cache_policy(self, load: LoadOp) -> Word:
        """Bytes that leave the L2 cache first spare what it holds. But a long stream of them is a tenth slower."""
        steps, loop = Word(1), load.parent_op()
        if loop is not None and name_of(loop) == "scf.for":
            steps = self.word(loop.operands[1]) - self.word(loop.operands[0])
        step_bytes = sum(it.rows * it.row_bytes for it in self.workgroup.plan.streams.values() if it.is_read_once)
        is_short = steps * self.workgroup.queue.count < _LONG_STREAM_BYTES // step_bytes
        return Word(is_short.choose(Word(_EVICT_FIRST, 64).value, Word(_EVICT_NORMAL, 64).value))


def _elect_first_lane() -> Word:
    return Word(emit.create("nvvm.elect.sync", [], [emit.integer(1)]).result)
