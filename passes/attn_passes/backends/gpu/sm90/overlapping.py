"""Emits loops in the order that `overlap.py` finds."""

from collections.abc import Sequence

from iree.compiler import ir
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import MatmulOp
from attn_dialect.base import name_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.slices import operands_within
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.consumer import Consumer
from attn_passes.backends.gpu.sm90.overlap import Overlap, find_overlap
from attn_passes.backends.gpu.sm90.workgroup import Workgroup
from attn_passes.backends.gpu.tiles import MatrixOperand, Tile

_FIRST_TURN_BARRIER = 1


class OverlappingConsumer(Consumer):
    """Consumers start their matmuls in turn, so that one has the matrix unit while the others do the rest."""

    def __init__(self, workgroup: Workgroup) -> None:
        super().__init__(workgroup)
        self.takes_turns = self.plan.consumers > 1
        if self.takes_turns:
            with emit.when(self.number.compare("eq", self.plan.consumers - 1)):
                self.pass_turn()

    def emit(self, op: Operation) -> None:
        if name_of(op) == "scf.for":
            loop = self.part.loop(op)
            overlap = find_overlap(loop, self.own(loop.body.ops), self.tile_registers)
            if overlap and all(self.plan.streams[value].stages > 1 for value in overlap.kept):
                self.prepare(op)
                return _OverlappedLoop(self, op, overlap).emit()
        super().emit(op)

    def await_turn(self) -> None:
        if self.takes_turns:
            ptx.asm(f"bar.sync $0, {2 * ptx.WARPGROUP};", [self.number + _FIRST_TURN_BARRIER])

    def pass_turn(self) -> None:
        if self.takes_turns:
            following = (self.number + 1) % self.plan.consumers
            ptx.asm(f"bar.arrive $0, {2 * ptx.WARPGROUP};", [following + _FIRST_TURN_BARRIER])

    def run_starting(self, ops: Sequence[Operation], in_turn: bool = False) -> list[MatmulOp]:
        """Runs the ops, but leaves their matmuls running."""
        started: list[MatmulOp] = []
        for op in ops:
            if isinstance(op, MatmulOp):
                self.acquire(op)
                if in_turn and not started:
                    self.await_turn()
                self.start(op)
                started.append(op)
            else:
                self.emit(op)
        return started


class _OverlappedLoop:
    """Between steps it holds a *state*: the loop's carried tiles, then those that the last iteration hands on."""

    def __init__(self, consumer: OverlappingConsumer, op: Operation, overlap: Overlap) -> None:
        self.consumer, self.op, self.overlap, self.loop = consumer, op, overlap, consumer.part.loop(op)
        self.start, self.stop, self.step = map(consumer.word, op.operands[:3])
        self.has_lines = consumer.plan.lines is not None and consumer.plan.lines.body is self.loop.body
        self.sums = [inner for inner in overlap.late if isinstance(inner, MatmulOp)]
        consumer.lagging |= {(matmul, value) for matmul in self.sums for value in overlap.kept}
        for value in overlap.kept:
            readers = [it for it in (*overlap.early.start, *self.sums) if value in it.operands]
            consumer.first_reader[value], consumer.last_reader[value] = readers[0], readers[-1]

    def emit(self) -> None:
        consumer, loop = self.consumer, self.loop
        initial = consumer.all_held(loop.initial, loop.arguments, self.op)

        def skip() -> list[Tile]:
            consumer.release(self.op)
            return initial

        consumer.assign(loop.results, Tile.branch(self.start < self.stop, lambda: self._iterate(initial), skip))

    def _iterate(self, initial: list[Tile]) -> list[Tile]:
        consumer, loop, late = self.consumer, self.loop, self.overlap.late_carried
        self._enter(self.start, initial)
        early = self.overlap.early
        running = consumer.run_starting(early.start)
        consumer.run(early.meanwhile)
        consumer.finish(running)
        consumer.run(early.rest)
        self._leave()
        first = self._state([loop.arguments[i] if i in late else it for i, it in enumerate(loop.yielded)])

        def steady(index: Word, *registers: ir.Value) -> list[ir.Value]:
            state = Tile.refill(first, registers)
            self._enter(index, state)
            start = self._start_late_first if self.overlap.is_late_first else self._start_early_first
            running, behind = start(state)
            if self.has_lines:
                consumer.await_lines()
            consumer.run(early.meanwhile)
            consumer.finish(running, still_running=len(behind))
            is_roomy = bool(behind) and self._has_room_to_overlap(state)
            if behind and not is_roomy:
                consumer.finish(behind)
            consumer.run(early.rest)
            if is_roomy:
                consumer.finish(behind)
            self._leave()
            return Tile.join(self._state(loop.yielded, copy_operands=is_roomy))

        steps = emit.loop(self.start + self.step, self.stop, Tile.join(first), steady, self.step)
        last = Tile.refill(first, steps.results)
        read_late = [value for value in consumer.last_reader if any(value in it.ins for it in self.sums)]
        consumer.release(self.op, [value for value in consumer.last_reader if value not in read_late])
        self._start_late(last)
        consumer.finish(self.sums)
        consumer.release(self.op, read_late)
        return [consumer.tiles[it] if i in late else last[i] for i, it in enumerate(loop.yielded)]

    def _start_early_first(self, state: list[Tile]) -> tuple[list[MatmulOp], list[MatmulOp]]:
        """The early matmuls, and the late ones that still run behind them."""
        running = self.consumer.run_starting(self.overlap.early.start, in_turn=True)
        self._start_late(state)
        self.consumer.pass_turn()
        return running, self.sums

    def _start_late_first(self, state: list[Tile]) -> tuple[list[MatmulOp], list[MatmulOp]]:
        consumer, start = self.consumer, self.overlap.early.start
        cut = [place for place, op in enumerate(start, 1) if isinstance(op, MatmulOp)][-2]
        self._start_late(state, in_turn=True)
        running = consumer.run_starting(start[:cut])
        consumer.finish(self.sums, still_running=len(running))
        running += consumer.run_starting(start[cut:])
        consumer.pass_turn()
        return running, []

    def _enter(self, index: Word, state: list[Tile]) -> None:
        self.consumer.bind(self.loop.index, index)
        self.consumer.assign(self.loop.arguments, state[: len(self.loop.arguments)])

    def _leave(self) -> None:
        if self.has_lines:
            self.consumer.release_lines()
        for value in self.overlap.kept:
            self.consumer.workgroup.rings[value].advance()

    def _has_room_to_overlap(self, state: list[Tile]) -> bool:
        """If not, the late matmuls end before the rest begins, and overlap only with other consumers' work."""
        return len(Tile.join([it for it in state if isinstance(it, MatrixOperand)])) <= self.overlap.free_registers

    def _state(self, carried: Sequence[SSAValue], copy_operands: bool = False) -> list[Tile]:
        consumer, handed_on = self.consumer, []
        for value in self.overlap.handed_on:
            tile = consumer.tiles[value]
            users = [op for op in self.overlap.late for operand in operands_within(op) if operand is value]
            if copy_operands and isinstance(tile, MatrixOperand):
                # It was made while its forerunner was in use. Left to itself, ptxas would serialise the matmuls.
                zero = ptx.opaque(ptx.special("ctaid.y"))
                tile = MatrixOperand([[(Word(word) + zero).value for word in row] for row in tile.registers])
            elif len(users) == 1 and isinstance(users[0], MatmulOp) and users[0].ins[0] is value:
                tile = consumer.converted(value, users[0])
            handed_on.append(tile)
        return [*consumer.all_held(carried, self.loop.arguments, self.op), *handed_on]

    def _start_late(self, state: list[Tile], in_turn: bool = False) -> None:
        """With the previous iteration's values in place of this one's."""
        consumer, current = self.consumer, dict(self.consumer.tiles)
        consumer.assign([*self.loop.arguments, *self.overlap.handed_on], state)
        consumer.run_starting(self.overlap.late, in_turn)
        consumer.tiles = current | {it.result: consumer.tiles[it.result] for it in self.sums}
