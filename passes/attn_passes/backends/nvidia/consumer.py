"""The warpgroups that compute."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from iree.compiler import ir
from xdsl.ir import Operation, SSAValue

from attn_dialect.base import name_of
from attn_dialect.tiles import MatmulOp, ReduceOp
from attn_dialect.types import shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.nvidia import ptx, rings, wgmma
from attn_passes.backends.nvidia.layouts import MatrixLayout, Tile
from attn_passes.backends.nvidia.organisation import CONSUMER_ROWS
from attn_passes.backends.nvidia.overlap import Overlap, find_overlap, operands_within
from attn_passes.backends.nvidia.planes import to_planes
from attn_passes.backends.nvidia.program import Program
from attn_passes.backends.nvidia.slices import Loop, Slice
from attn_passes.backends.nvidia.streams import PANEL, Engine, format_of, is_16_bit_at_most, round_up
from attn_passes.backends.nvidia.workgroup import Workgroup

_FIRST_TURN_BARRIER = 1
X: dict[str, int] = {}


class Consumer(Program):
    def __init__(self, workgroup: Workgroup, part: Slice) -> None:
        plan = self.plan = workgroup.plan
        thread = workgroup.thread - ptx.WARPGROUP + workgroup.rank * (plan.consumers * ptx.WARPGROUP)
        super().__init__(workgroup.arguments, MatrixLayout(thread, plan.rows), part, is_16_bit_at_most(plan.streams))
        self.workgroup, self.number = workgroup, workgroup.warpgroup - 1
        self.operands: dict[MatmulOp, Tile] = {}
        """First tiles that are converted already."""
        self.unreduced: set[Operation] = set()
        self.first_reader: dict[SSAValue, Operation] = {}
        self.last_reader: dict[SSAValue, Operation] = {}
        for value, stream in plan.streams.items():
            assert stream.load.parent is not None
            readers = [op for op in stream.load.parent.ops if op in part and value in operands_within(op)]
            self.first_reader[value], self.last_reader[value] = readers[0], readers[-1]
        if plan.consumers > 1:
            with emit.when(self.number.compare("eq", plan.consumers - 1)):
                self._pass_turn()

    def emit(self, op: Operation) -> None:
        if op.results and op.results[0] in self.plan.streams:
            return
        self._acquire(op)
        if isinstance(op, MatmulOp):
            self._start(op)
            self._finish([op])
        elif name_of(op) == "scf.for" and (overlap := find_overlap(self.part.loop(op), self.part)):
            self._emit_overlapped(op, overlap)
        elif isinstance(op, ReduceOp) and op in self.unreduced:
            self.tiles[op.result] = self.reduce_own_columns(op)
        else:
            super().emit(op)
            self._release(op)

    def _acquire(self, op: Operation) -> None:
        for value, reader in self.first_reader.items():
            if reader is op:
                self.workgroup.rings[value].wait_until_full()
                if self.plan.streams[value].engine is Engine.ASYNC_COPY:
                    ptx.asm("fence.proxy.async.shared::cta;")

    def _release(self, op: Operation, values: Iterable[SSAValue] | None = None) -> None:
        """A warpgroup's matmul ends for all its warps at once, so one thread speaks for them, to each filler."""
        lane = self.workgroup.thread % ptx.WARPGROUP
        for value in self.last_reader if values is None else values:
            if self.last_reader[value] is op:
                ring, fillers = self.workgroup.rings[value], self.workgroup.fillers_of(value)
                rings.arrive(ring.empty(ring.stage()), lane < fillers, lane % fillers if fillers > 1 else None)
                ring.advance()

    def _shared(self, value: SSAValue) -> wgmma.SharedOperand:
        stream, address = self.plan.streams[value], self.workgroup.stage_address(value)
        return wgmma.SharedOperand(
            stream, address + self.number * (CONSUMER_ROWS * PANEL) if stream.is_divided else address
        )

    def _converted(self, op: MatmulOp) -> Tile:
        """The first tile, in registers of the instruction's type, padded with zeros to whole instructions."""
        single, rows = ir.F32Type.get(), []
        for row in self.without_padding(op.ins[0], 0.0, op).registers:
            values = [it if it.type == single else emit.create("arith.extf", [it], [single]).result for it in row]
            values += [emit.constant(0.0, single)] * (round_up(shape_of(op.ins[0].type)[1], 16) // 4 - len(values))
            rows.append([word for plane in to_planes(values, format_of(op)) for word in plane])
        return Tile(rows)

    def _start(self, op: MatmulOp) -> None:
        lhs, rhs = op.ins
        first = self._shared(lhs) if lhs in self.plan.streams else self.operands.pop(op, None) or self._converted(op)
        self.tiles[op.result] = wgmma.start(
            op, first, self._shared(rhs), None if op.plus is None else self.tiles[op.plus]
        )

    def _finish(self, ops: Sequence[MatmulOp], still_running: int = 0) -> None:
        values = [op.result for op in ops]
        shapes = [self.tiles[value].shape for value in values]
        self.unpack(values, shapes, wgmma.finish(self.pack(values, shapes), still_running))
        for op in ops:
            self._release(op)

    def _hold_back(self, values: Sequence[SSAValue], in_use: SSAValue) -> None:
        """Keeps the wait that follows behind the work on `values`.

        ptxas moves a wait to the top of its basic block. Testing a barrier that is known to be complete starts a new one.
        """
        values = [value for value in values if self.tiles[value].at(0).type == ir.F32Type.get()]
        shapes = [self.tiles[value].shape for value in values]
        self.unpack(values, shapes, wgmma.pin(self.pack(values, shapes)))
        if X.get("fence", 1):
            self.workgroup.rings[in_use].wait_until_full()

    def _run_starting(self, ops: Sequence[Operation], takes_turn: bool = False) -> list[MatmulOp]:
        """Runs the ops, but leaves their matmuls running."""
        started: list[MatmulOp] = []
        for op in ops:
            if isinstance(op, MatmulOp):
                self._acquire(op)
                if takes_turn and not started:
                    self._await_turn()
                self._start(op)
                started.append(op)
            else:
                self.emit(op)
        return started

    def _await_turn(self) -> None:
        """Consumers start their matmuls in turn, so that each has the matrix unit while the others use the rest."""
        if self.plan.consumers > 1 and X.get("turns", 1):
            ptx.asm(f"bar.sync $0, {2 * ptx.WARPGROUP};", [self.number + _FIRST_TURN_BARRIER])

    def _pass_turn(self) -> None:
        if self.plan.consumers > 1 and X.get("turns", 1):
            following = (self.number + 1) % self.plan.consumers
            ptx.asm(f"bar.arrive $0, {2 * ptx.WARPGROUP};", [following + _FIRST_TURN_BARRIER])

    def _emit_overlapped(self, op: Operation, overlap: Overlap) -> None:
        loop = self.part.loop(op)
        shapes = [self.full_shape(value, op) for value in loop.arguments]
        start, stop, step = map(self.word, op.operands[:3])
        late_sums = [inner for inner in overlap.late if isinstance(inner, MatmulOp)]
        converted = [it for it in late_sums if it.ins[0] in overlap.handed_on]
        handed_on = [
            value for value in overlap.handed_on if not any(_only_feeds(value, it, overlap) for it in converted)
        ]
        early = [position for position in range(len(shapes)) if position not in overlap.late_carried]
        early_results = [loop.yielded[position] for position in early if loop.yielded[position].owner in overlap.rest]
        read_late = [value for value in self.last_reader if any(value in it.ins for it in late_sums)]
        read_early = [value for value in self.last_reader if value not in read_late]

        self.unpack(loop.arguments, shapes, self.pack(loop.initial, shapes))
        row_sums = self._defer_row_sums(loop)
        initial = self.pack(loop.arguments, shapes)

        def snapshot(sources: Sequence[SSAValue]) -> _Carried:
            carried = [Tile.build(*shape, self.tiles[value].at) for value, shape in zip(sources, shapes, strict=True)]
            return _Carried(carried, [self.tiles[it] for it in handed_on], [self._converted(it) for it in converted])

        def run_late(state: _Carried) -> None:
            """With the previous iteration's values in place of this one's."""
            current = dict(self.tiles)
            self.tiles.update(zip(loop.arguments, state.carried, strict=True))
            self.tiles.update(zip(handed_on, state.handed_on, strict=True))
            self.operands.update(zip(converted, state.operands, strict=True))
            self._run_starting(overlap.late)
            self.tiles = current | {it.result: self.tiles[it.result] for it in late_sums}

        def iterate() -> list[ir.Value]:
            self.bind(loop.index, start)
            opening = self._run_starting(overlap.start, takes_turn=X.get("turns") == 2)
            if X.get("turns") == 2:
                self._pass_turn()
            self._finish(opening)
            self.run(overlap.rest)
            first = snapshot([loop.yielded[i] if i in early else it for i, it in enumerate(loop.arguments)])

            def steady(index: Word, *registers: ir.Value) -> list[ir.Value]:
                state = first.refilled(registers)
                self.bind(loop.index, index)
                self.tiles.update(zip(loop.arguments, state.carried, strict=True))
                running = self._run_starting(overlap.start, takes_turn=True)
                run_late(state)
                self._pass_turn()
                self._finish(running, still_running=len(late_sums))
                self.run(overlap.rest)
                self._hold_back(list(dict.fromkeys([*overlap.handed_on, *early_results])), read_late[0])
                self._finish(late_sums)
                return snapshot(loop.yielded).flat()

            last = first.refilled(emit.loop(start + step, stop, first.flat(), steady, step).results)
            self._release(op, read_early)
            run_late(last)
            self._finish(late_sums)
            self._release(op, read_late)
            final = [last.carried[i] if i in early else self.tiles[it] for i, it in enumerate(loop.yielded)]
            return [register for tile in final for register in tile.flat()]

        def skip() -> list[ir.Value]:
            self._release(op)
            return initial

        self.unpack(loop.results, shapes, emit.branch(start < stop, [it.type for it in initial], iterate, skip))
        for position in row_sums:
            self.tiles[loop.results[position]] = self.across_lanes("add", self.tiles[loop.results[position]])

    def _defer_row_sums(self, loop: Loop) -> list[int]:
        """Where a loop only does x = x · a + Σ row, each lane keeps its own share of x until the loop is over."""
        positions = []
        for position, (argument, value) in enumerate(zip(loop.arguments, loop.yielded, strict=True)):
            op = value.owner
            if isinstance(op, Operation) and name_of(op) == "math.fma" and op.operands[0] is argument:
                total = op.operands[2]
                is_sum = isinstance(total.owner, ReduceOp) and total.owner.kind.data == "add"
                if (
                    is_sum
                    and total.owner.parent is op.parent
                    and all(it.has_one_use() for it in (argument, value, total))
                ):
                    assert isinstance(total.owner, Operation)
                    self.unreduced.add(total.owner)
                    is_first, zero = self.layout.first_column() < 1, emit.constant(0.0, ir.F32Type.get())
                    self.tiles[argument] = Tile([[is_first.choose(it, zero)] for it in self.tiles[argument].flat()])
                    positions.append(position)
        return positions


def _only_feeds(value: SSAValue, matmul: MatmulOp, overlap: Overlap) -> bool:
    uses = [operand for op in overlap.late for operand in operands_within(op) if operand is value]
    return value is matmul.ins[0] and len(uses) == 1


class _Carried(NamedTuple):
    """What one step of an overlapped loop leaves for the next."""

    carried: list[Tile]
    handed_on: list[Tile]
    operands: list[Tile]

    def flat(self) -> list[ir.Value]:
        return [register for tiles in self for tile in tiles for register in tile.flat()]

    def refilled(self, registers: Iterable[ir.Value]) -> "_Carried":
        remaining = iter(registers)
        return _Carried(*([Tile.build(*tile.shape, lambda *_: next(remaining)) for tile in tiles] for tiles in self))
