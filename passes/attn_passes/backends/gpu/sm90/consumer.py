"""The warpgroups that compute."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import AccessOp, LoadOp, MatmulOp
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lanes import Lanes
from attn_passes.backends.gpu.layouts import MatrixLayout
from attn_passes.backends.gpu.memory import Access
from attn_passes.backends.gpu.slices import operands_within
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90 import rings, wgmma
from attn_passes.backends.gpu.sm90.budget import SPARE_REGISTERS
from attn_passes.backends.gpu.sm90.entry import ISA
from attn_passes.backends.gpu.sm90.organisation import CONSUMER_ROWS
from attn_passes.backends.gpu.sm90.overlap import is_straight, order_of
from attn_passes.backends.gpu.sm90.streams import PANEL, Engine
from attn_passes.backends.gpu.sm90.workgroup import Workgroup
from attn_passes.backends.gpu.sm90.zeroing import ZeroingProgram
from attn_passes.backends.gpu.tiles import Tile

_LANES = Lanes(per_row=4, run=2)


class Consumer(ZeroingProgram):
    """Waits for a tile in shared memory before the first op that reads it, and gives it back after the last."""

    def __init__(self, workgroup: Workgroup) -> None:
        plan = self.plan = workgroup.plan
        thread = workgroup.thread - ptx.WARPGROUP + workgroup.rank * (plan.consumers * ptx.WARPGROUP)
        layout = MatrixLayout(ISA, thread, _LANES, plan.rows, 4 * plan.consumers * plan.cluster, CONSUMER_ROWS // 4)
        super().__init__(workgroup.entry.kernel, workgroup.arguments, layout, plan.supplied)
        self.workgroup, self.number = workgroup, workgroup.warpgroup - 1
        self.tile_registers = plan.consumer_registers - SPARE_REGISTERS
        self.running: list[MatmulOp] = []
        self.line_loads: dict[SSAValue, LoadOp] = {it.result: it for it in plan.lines.loads} if plan.lines else {}
        self.has_lines = False
        """It has waited for this step's lines."""
        self.lagging: set[tuple[Operation, SSAValue]] = set()
        """Matmuls that read a tile after its ring has moved on to the next."""
        self.first_reader: dict[SSAValue, Operation] = {}
        self.last_reader: dict[SSAValue, Operation] = {}
        for value, stream in plan.streams.items():
            assert stream.load.parent is not None
            readers = [op for op in stream.load.parent.ops if op in self.part and value in operands_within(op)]
            self.first_reader[value], self.last_reader[value] = readers[0], readers[-1]

    def own(self, ops: Iterable[Operation]) -> list[Operation]:
        """Those that make instructions here. A line is read by its users."""
        return [op for op in ops if op in self.part and op not in self.line_loads.values()]

    def run(self, ops: Iterable[Operation]) -> None:
        """A matmul runs on until an op needs its result, or until the last of these ops."""
        given = list(ops)
        ops = self.own(given)
        if any(isinstance(op, MatmulOp) for op in ops) and is_straight(ops):
            order = order_of(ops, registers=0)
            ops = [*order.start, *order.meanwhile, *order.rest]
        super().run(ops)
        if self.plan.lines and self.plan.lines.body.last_op in given:
            self.release_lines()
        self._await(lambda matmul: matmul in ops)

    def emit(self, op: Operation) -> None:
        if op.results and op.results[0] in self.plan.streams:
            return
        self.prepare(op)
        if isinstance(op, MatmulOp):
            self.start(op)
            self.running.append(op)
        else:
            self._read_lines(op)
            super().emit(op)
            self.release(op)

    def access(self, op: AccessOp, tensor: SSAValue, tile: SSAValue) -> Access:
        """Addresses are worked out where they are used, or they would hold registers throughout the loops."""
        layout = replace(self.layout, thread=ptx.opaque(self.layout.thread))
        return replace(super().access(op, tensor, tile), layout=layout)

    def _read_lines(self, op: Operation) -> None:
        lines = self.plan.lines
        if lines and lines.body.is_ancestor(op) and self.line_loads.keys() & operands_within(op):
            self.await_lines()
            for value in (it for it in op.operands if it in self.line_loads):
                workgroup, load = self.workgroup, self.line_loads[value]
                self.tiles[value] = lines.read(load, self.layout, workgroup.line_ring, workgroup.shared)

    def await_lines(self) -> None:
        if not self.has_lines:
            self.workgroup.line_ring.wait_until_full()
            self.has_lines = True

    def release_lines(self) -> None:
        """At the end of each step of their loop."""
        self.await_lines()
        ring, self.has_lines = self.workgroup.line_ring, False
        rings.arrive(ring.empty(ring.stage()), self.workgroup.thread % ptx.WARP < 1)
        ring.advance()

    def prepare(self, op: Operation) -> None:
        """Waits for all that the op reads."""
        if self.running:
            has_own = any(isinstance(inner, MatmulOp) and inner is not op for inner in op.walk())
            needed = set(operands_within(op))
            self._await(lambda matmul: has_own or matmul.result in needed)
        self.acquire(op)

    def _await(self, is_needed: Callable[[MatmulOp], bool]) -> None:
        """Matmuls end in the order that they started."""
        if count := max((place + 1 for place, matmul in enumerate(self.running) if is_needed(matmul)), default=0):
            ended, self.running = self.running[:count], self.running[count:]
            self.finish(ended, still_running=len(self.running))

    def acquire(self, op: Operation) -> None:
        for value, reader in self.first_reader.items():
            if reader is op:
                self.workgroup.rings[value].wait_until_full()
                if self.plan.streams[value].engine is Engine.ASYNC_COPY:
                    ptx.asm("fence.proxy.async.shared::cta;")

    def release(self, op: Operation, values: Iterable[SSAValue] | None = None) -> None:
        """Every warp tells every filler. Were one to speak for the others, a slow one could miss a lap of the ring."""
        lane = self.workgroup.thread % ptx.WARP
        for value in self.last_reader if values is None else values:
            if self.last_reader[value] is op:
                ring, fillers = self.workgroup.rings[value], self.workgroup.fillers_of(value)
                rings.arrive(
                    ring.empty(self._stage(op, value)), lane < fillers, lane % fillers if fillers > 1 else None
                )
                if (op, value) not in self.lagging:
                    ring.advance()

    def _stage(self, op: Operation, value: SSAValue) -> Word:
        ring = self.workgroup.rings[value]
        return ring.previous_stage() if (op, value) in self.lagging else ring.stage()

    def start(self, op: MatmulOp) -> None:
        lhs, rhs = op.ins
        first = self._shared(op, lhs) if lhs in self.plan.streams else self.converted(lhs, op)
        plus = None if op.plus is None else self.tiles[op.plus]
        self.tiles[op.result] = wgmma.start(op, first, self._shared(op, rhs), plus)

    def finish(self, ops: Sequence[MatmulOp], still_running: int = 0) -> None:
        tiles = [self.tiles[op.result] for op in ops]
        self.assign([op.result for op in ops], Tile.refill(tiles, wgmma.finish(Tile.join(tiles), still_running)))
        for op in ops:
            self.release(op)

    def _shared(self, op: MatmulOp, value: SSAValue) -> wgmma.SharedOperand:
        stream, address = self.plan.streams[value], self.workgroup.stage_address(value, self._stage(op, value))
        own_rows = self.number * (CONSUMER_ROWS * PANEL) if stream.is_divided else 0
        return wgmma.SharedOperand(stream, address + own_rows)
