"""One warp's way through a kernel."""

from collections import Counter
from collections.abc import Iterator

from xdsl.ir import Block, Operation, SSAValue

from attn_dialect.base import OpError, name_of
from attn_dialect.gpu.buffers import AcquireOp, CommitOp, PipelineOp, ReleaseOp, StageOp, WaitOp, buffer_of, origin_of
from attn_dialect.gpu.copies import CommitGroupOp, CopyOp, DepositOp, TensorMapOp, TmaLoadOp, WaitGroupOp, is_shared
from attn_dialect.gpu.dry_run.buffers import Buffers
from attn_dialect.gpu.dry_run.pipelines import Blocked, HeldStage, PingPong, Pipeline
from attn_dialect.gpu.dry_run.scalars import Sample, Values, signed
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.handoffs import SendOp
from attn_dialect.gpu.kernel import BarrierOp, ForEachTileOp, KernelOp, SpecializeOp, WarpIdOp
from attn_dialect.gpu.matmuls import PingPongOp, WgmmaOp, WgmmaWaitOp
from attn_dialect.gpu.panels import StorePanelOp, WritePanelOp
from attn_dialect.gpu.shared import Addend

_WORK_TILES = 3
_LARGEST_WORK_TILE = 5
_WARP_SIZE = 32
_WITHOUT_A_TILE = BarrierOp | PingPongOp | CommitGroupOp | WaitGroupOp | WgmmaWaitOp | WarpIdOp | ForEachTileOp


def synchronizing_ops(kernel: KernelOp) -> dict[Block, list[Operation]]:
    """Each block's ops that must run, with those that hold any."""
    found: dict[Block, list[Operation]] = {}
    for op in kernel.body.walk(region_first=True):
        holds_one = any(block in found for region in op.regions for block in region.blocks)
        has_tile = any(map(is_shared, (*op.operands, *op.results))) and name_of(op) != "scf.yield"
        if (holds_one or has_tile or isinstance(op, _WITHOUT_A_TILE)) and op.parent is not None:
            found.setdefault(op.parent, []).append(op)
    return found


class Cta:
    def __init__(self, kernel: KernelOp, ops: dict[Block, list[Operation]], sample: Sample) -> None:
        self.kernel, self.ops, self.sample = kernel, ops, sample
        self.pipelines = {op: Pipeline(op) for op in kernel.body.block.ops if isinstance(op, PipelineOp)}
        self.ping_pong = PingPong()
        self.arrivals: Counter[tuple[Operation, int]] = Counter()
        """At each barrier, by how many the warps have passed before."""

    def finish(self) -> None:
        for pipeline in self.pipelines.values():
            pipeline.finish()


class Warp:
    def __init__(self, cta: Cta, number: int) -> None:
        self.cta, self.number, self.number_in_role = cta, number, number
        self.values, self.buffers = Values(cta.sample), Buffers()

    def run(self) -> Iterator[Blocked]:
        body = self.cta.kernel.body.block
        self.values.enter(body, [self.cta.sample.answer(body, _LARGEST_WORK_TILE)])
        return (wait for wait in self._run_block(body) if not wait.is_over())

    def _run_block(self, block: Block) -> Iterator[Blocked]:
        for op in self.cta.ops.get(block, ()):
            if op.regions:
                for inner in self._blocks_of(op):
                    yield from self._run_block(inner)
            elif isinstance(op, AcquireOp | WaitOp):
                stage, wait = self.cta.pipelines[op.buffer.owner].take(op, self.number)  # type: ignore[index]
                self.values.assign(op, [stage] * len(op.tiles))
                yield wait
            elif isinstance(op, PingPongOp):
                yield from self.cta.ping_pong.run(op, self.number_in_role)
            elif isinstance(op, BarrierOp):
                yield self._meet(op)
            else:
                self._run_without_waiting(op)

    def _blocks_of(self, op: Operation) -> Iterator[Block]:
        if isinstance(op, SpecializeOp):
            outer = self.number_in_role
            for role in op.roles:
                if 0 <= self.number_in_role < role.number("warps"):
                    self.values.enter(role.body.block)
                    yield role.body.block
                self.number_in_role -= role.number("warps")
            self.number_in_role = outer
        elif isinstance(op, ForEachTileOp):
            for tile in range(_WORK_TILES):
                fields = [self.cta.sample.answer((tile, field)) for field in op.fields.get_values()]
                self.values.enter(op.body.block, list(map(signed, fields, op.body.block.arg_types)))
                yield op.body.block
        elif name_of(op) in ("scf.for", "scf.if"):
            yield from self.values.blocks_of(op)
        else:
            raise OpError(op, "cannot hold ops that synchronize or use shared memory")

    def _meet(self, op: BarrierOp) -> Blocked:
        meeting, arrivals = (op, self.buffers.barriers), self.cta.arrivals
        arrivals[meeting] += 1
        self.buffers.barriers += 1
        warps = self.cta.kernel.number("warps")
        return Blocked(op, lambda: arrivals[meeting] == warps, lambda: "only some warps come to it", lambda: 4)

    def _run_without_waiting(self, op: Operation) -> None:
        if isinstance(op, WarpIdOp):
            self.values.assign(op, [self.number])
        elif isinstance(op, StageOp):
            self.values.assign(op, [self.values[op.turn] % buffer_of(op.buffer).number("stages")] * len(op.tiles))
        elif isinstance(op, CommitGroupOp):
            self.buffers.groups += 1
        elif isinstance(op, WaitGroupOp):
            self.buffers.wait(op.number("in_flight"))
        elif isinstance(op, CopyOp | DepositOp | SendOp | TmaLoadOp | WritePanelOp):
            self._write(op)
        elif isinstance(op, CommitOp):
            stage = self._held(op, op.tile)
            if stage.handover.are_asynchronous - {bool(op.asynchronous)}:
                raise OpError(op, "must be asynchronous just if the copies into its stage are")
            stage.pipeline.fill(op, stage, _WARP_SIZE)
        elif isinstance(op, ReleaseOp | StorePanelOp):
            stage = self._held(op, op.operands[0])
            stage.pipeline.release(op, stage)
        else:
            # A wgmma goes on reading until its wait.
            wgmmas = [operand.owner for operand in op.operands if isinstance(operand.owner, WgmmaOp)]
            for tile in filter(is_shared, [*op.operands, *(tile for wgmma in wgmmas for tile in wgmma.operands)]):
                self._read(op, tile)

    def _held(self, op: Operation, tile: SSAValue) -> HeldStage:
        stage: HeldStage = self.values[tile]
        if stage.is_given_up:
            is_producer = isinstance(origin_of(tile).op, AcquireOp)
            raise OpError(op, f"uses a stage after {'handing it to the consumers' if is_producer else 'its release'}")
        return stage

    def _write(self, op: CopyOp | DepositOp | SendOp | TmaLoadOp | WritePanelOp) -> None:
        origin, is_asynchronous = origin_of(op.into), isinstance(op, CopyOp) and bool(op.asynchronous)
        if isinstance(origin.op, StageOp):
            return self.buffers.write(op, self._place(op.into), is_asynchronous)
        if not isinstance(origin.op, AcquireOp):
            raise OpError(op, "writes into a stage that it has not acquired")
        stage = self._held(op, op.into)
        stage.handover.written.add(origin.index)
        stage.handover.are_asynchronous.add(is_asynchronous)
        if isinstance(op, TmaLoadOp):
            _require_own(op.tensor_map, self.number)
        if isinstance(op, TmaLoadOp | WritePanelOp):
            stage.pipeline.fill(op, stage, 1)

    def _read(self, op: Operation, tile: SSAValue) -> None:
        origin = origin_of(tile).op
        if isinstance(origin, StageOp):
            return self.buffers.read(op, self._place(tile))
        if not isinstance(origin, WaitOp):
            raise OpError(op, "reads a stage that it has not waited for")
        stage = self._held(op, tile)
        is_by_cp_async = any(stage.handover.are_asynchronous) and not isinstance(encoding_of(tile.type), Addend)
        if isinstance(op, WgmmaOp) and is_by_cp_async and not stage.has_proxy_fence:
            raise OpError(origin, "needs proxy_fence, since a wgmma reads what cp.async wrote")

    def _place(self, tile: SSAValue) -> tuple[Operation, int, int]:
        return buffer_of(tile), self.values[tile], origin_of(tile).index


def _require_own(tensor_map: TensorMapOp, warp: int) -> None:
    if tensor_map.number("warp") != warp:
        raise OpError(tensor_map, f"belongs to warp {tensor_map.number('warp')}, but warp {warp} uses it")
