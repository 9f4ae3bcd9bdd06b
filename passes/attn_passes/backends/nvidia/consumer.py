"""The warpgroups that compute."""

from collections.abc import Iterable, Sequence

from iree.compiler import ir
from xdsl.ir import Operation, SSAValue

from attn_dialect.base import name_of
from attn_dialect.tiles import MatmulOp
from attn_dialect.types import shape_of
from attn_passes.backends import emit
from attn_passes.backends.nvidia import ptx, rings, wgmma
from attn_passes.backends.nvidia.layouts import MatrixLayout, MatrixOperand, Tile
from attn_passes.backends.nvidia.organisation import CONSUMER_ROWS
from attn_passes.backends.nvidia.planes import to_planes
from attn_passes.backends.nvidia.program import Program
from attn_passes.backends.nvidia.slices import Slice, operands_within
from attn_passes.backends.nvidia.streams import PANEL, Engine, format_of, is_16_bit_at_most, round_up
from attn_passes.backends.nvidia.workgroup import Workgroup


class Consumer(Program):
    """Waits for a tile in shared memory before the first op that reads it, and gives it back after the last."""

    def __init__(self, workgroup: Workgroup, part: Slice) -> None:
        plan = self.plan = workgroup.plan
        thread = workgroup.thread - ptx.WARPGROUP + workgroup.rank * (plan.consumers * ptx.WARPGROUP)
        super().__init__(workgroup.arguments, MatrixLayout(thread, plan.rows), part, is_16_bit_at_most(plan.streams))
        self.workgroup, self.number = workgroup, workgroup.warpgroup - 1
        self.first_reader: dict[SSAValue, Operation] = {}
        self.last_reader: dict[SSAValue, Operation] = {}
        for value, stream in plan.streams.items():
            assert stream.load.parent is not None
            readers = [op for op in stream.load.parent.ops if op in part and value in operands_within(op)]
            self.first_reader[value], self.last_reader[value] = readers[0], readers[-1]

    def emit(self, op: Operation) -> None:
        if op.results and op.results[0] in self.plan.streams:
            return
        self.acquire(op)
        if isinstance(op, MatmulOp):
            self.start(op)
            self.finish([op])
        else:
            super().emit(op)
            self.release(op)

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
                rings.arrive(ring.empty(ring.stage()), lane < fillers, lane % fillers if fillers > 1 else None)
                ring.advance()

    def start(self, op: MatmulOp) -> None:
        lhs, rhs = op.ins
        first = self._shared(lhs) if lhs in self.plan.streams else self.converted(lhs, op)
        plus = None if op.plus is None else self.tiles[op.plus]
        self.tiles[op.result] = wgmma.start(op, first, self._shared(rhs), plus)

    def finish(self, ops: Sequence[MatmulOp], still_running: int = 0) -> None:
        tiles = [self.tiles[op.result] for op in ops]
        self.assign([op.result for op in ops], Tile.refill(tiles, wgmma.finish(Tile.join(tiles), still_running)))
        for op in ops:
            self.release(op)

    def _shared(self, value: SSAValue) -> wgmma.SharedOperand:
        stream, address = self.plan.streams[value], self.workgroup.stage_address(value)
        own_rows = self.number * (CONSUMER_ROWS * PANEL) if stream.is_divided else 0
        return wgmma.SharedOperand(stream, address + own_rows)

    def held(self, value: SSAValue, as_: SSAValue, op: Operation) -> Tile:
        """A tile that only a matmul will read crosses a branch converted, in half the registers."""
        matmul = _sole_matmul_of(as_)
        return super().held(value, as_, op) if matmul is None else self.converted(value, matmul)

    def converted(self, value: SSAValue, matmul: MatmulOp) -> Tile:
        """In registers of the instruction's type, padded with zeros to whole instructions."""
        if isinstance(self.tiles[value], MatrixOperand):
            return self.tiles[value]
        single, rows = ir.F32Type.get(), []
        for row in self.without_padding(value, 0.0, matmul).registers:
            values = [it if it.type == single else emit.create("arith.extf", [it], [single]).result for it in row]
            values += [emit.constant(0.0, single)] * (round_up(shape_of(value.type)[1], 16) // 4 - len(values))
            rows.append([word for plane in to_planes(values, format_of(matmul)) for word in plane])
        return MatrixOperand(rows)


def _sole_matmul_of(value: SSAValue) -> MatmulOp | None:
    """The matmul whose first tile is all that becomes of this value, directly or out of branches."""
    use = value.first_use
    if use is None or not value.has_one_use():
        return None
    parent = use.operation.parent_op()
    if name_of(use.operation) == "scf.yield" and parent is not None and name_of(parent) == "scf.if":
        return _sole_matmul_of(parent.results[use.index])
    return use.operation if isinstance(use.operation, MatmulOp) and use.index == 0 else None
