"""An overlapped loop of wgmmas, which run on by themselves until they are waited for."""

from collections.abc import Iterable, Sequence

from xdsl.ir import Block, Operation, SSAValue

from attn_dialect.gpu.base import HANDLE
from attn_dialect.gpu.buffers import WaitOp
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.layouts import Operand, register_shape
from attn_dialect.gpu.matmuls import MmaOp, MoveOperandOp, PingPongOp, ToOperandOp, WgmmaOp, WgmmaWaitOp
from attn_passes.backends.gpu.passes.building import build
from attn_passes.backends.gpu.passes.pipelining.head_start import HeadStart, complete
from attn_passes.backends.gpu.passes.pipelining.overlap import Overlap
from attn_passes.backends.gpu.passes.pipelining.overlapped_loop import OverlappedLoop
from attn_passes.backends.gpu.passes.slices import Renaming, copy_op, operands_within, with_sources


class Iteration:
    """Inserts copies of one iteration's ops. A wait for a tile is put off until an op reads the tile."""

    def __init__(self, renaming: Renaming, body: Block | None = None) -> None:
        self.renaming, self._body = renaming, body
        self._started: dict[MmaOp, SSAValue] = {}

    def __getitem__(self, value: SSAValue) -> SSAValue:
        return self.renaming.get(value, value)

    def run(self, ops: Iterable[Operation], takes_turn: bool = False) -> list[MmaOp]:
        """Leaves the matmuls in flight. With `takes_turn`, the first of them waits for the warpgroup's turn."""
        started: list[MmaOp] = []
        for op in ops:
            if isinstance(op, WaitOp):
                continue
            self.wait_for(operands_within(op))
            if isinstance(op, MmaOp):
                if takes_turn and not started:
                    build(PingPongOp, action="wait")
                self.start(op)
                started.append(op)
            else:
                copy_op(op, self.renaming)
        return started

    def pack_late(self, ops: Sequence[Operation]) -> list[Operation]:
        """Runs those of the ops that make operands, and gives them. The last operand frees registers for the others."""
        packing = [op for op in ops if isinstance(op, ToOperandOp)]
        needed = with_sources(packing, ops)
        self.run(op for op in needed if op not in packing)
        complete([op.source for op in packing[-1:]], self.renaming)
        self.run(reversed(packing))
        return needed

    def wait_for(self, values: Iterable[SSAValue]) -> None:
        for value in values:
            if isinstance(value.owner, WaitOp) and value.owner.parent is self._body and value not in self.renaming:
                copy_op(value.owner, self.renaming)

    def start(self, matmul: MmaOp) -> None:
        operands = {name: [self[value] for value in matmul.clause(name)] for name in ("ins", "plus")}
        options = {name: matmul.attributes.get(name) for name in ("transpose_lhs", "transpose_rhs", "first_column")}
        handle = build(WgmmaOp, HANDLE, **operands, **options).result
        handle.name_hint = f"{matmul.result.name_hint or 'matmul'}_started"
        self._started[matmul] = handle

    def finish(self, matmuls: Sequence[MmaOp]) -> None:
        if matmuls:
            types = [matmul.result.type for matmul in matmuls]
            wait = build(WgmmaWaitOp, *types, started=[self._started[matmul] for matmul in matmuls])
            for matmul, tile in zip(matmuls, wait.tiles, strict=True):
                self.renaming[matmul.result], tile.name_hint = tile, matmul.result.name_hint


class WgmmaLoop(OverlappedLoop):
    def __init__(self, op: Operation, overlap: Overlap, has_ping_pong: bool) -> None:
        super().__init__(op, overlap)
        self.has_ping_pong = has_ping_pong
        self.operands = [value for value in overlap.handed_on if isinstance(encoding_of(value.type), Operand)]
        # Packing comes last, when the late matmuls have finished with the registers that it writes.
        self.packing: list[Operation] = [
            owner
            for value in self.operands
            if isinstance(owner := value.owner, ToOperandOp) and owner in overlap.early.rest and value.has_one_use()
        ]
        self.rest = [inner for inner in overlap.early.rest if inner not in self.packing]

    def prologue(self, early: Renaming) -> None:
        first, order = Iteration(early, self.loop.body), self.overlap.early
        running = first.run(order.start)
        first.run(order.meanwhile)
        first.finish(running)
        first.run([*self.rest, *self.packing])

    def epilogue(self, late: Renaming) -> None:
        last = Iteration(late, self.loop.body)
        last.finish(last.run(self.overlap.late))

    def steady(self, early: Renaming, late: Renaming) -> None:
        self._overlap(Iteration(early, self.loop.body), Iteration(late, self.loop.body))

    def _overlap(self, early: Iteration, late: Iteration) -> None:
        order = self.overlap.early
        later = [*order.meanwhile, *self.rest]
        if self.overlap.is_late_first:
            cut = [place for place, op in enumerate(order.start, 1) if isinstance(op, MmaOp)][-2]
            last = max(place for place, op in enumerate(self.overlap.late, 1) if isinstance(op, MmaOp))
            sums = late.run(self.overlap.late[:last], self.has_ping_pong)
            running, behind = early.run(order.start[:cut]), []
            late.run(self.overlap.late[last:])
            early.wait_for(value for op in (*order.start, *later) for value in operands_within(op))
            late.finish(sums)
            running += early.run(order.start[cut:])
        else:
            running = early.run(order.start, self.has_ping_pong)
            behind = late.run(self.overlap.late)
        if self.has_ping_pong:
            build(PingPongOp, action="pass")
        early.wait_for(value for op in later for value in operands_within(op))
        early.run(order.meanwhile)
        if head_start := HeadStart.of(running, self.rest, sums=len(self.overlap.late_carried)):
            early.finish(running[:-1])
            early.run(head_start.ops)
            head_start.pause(early.renaming)
            early.finish(running[-1:])
            head_start.resume(early.renaming)
        else:
            early.finish(running)
        # Without room for two sets of operands, the late matmuls overlap only with other warpgroups' work.
        sizes = (register_shape(operand.type) for operand in self.operands)
        has_room = sum(rows * columns for rows, columns in sizes) <= self.overlap.free_registers
        late.finish([] if has_room else behind)
        done = head_start.ops if head_start else []
        if head_start and head_start.packs_late:
            done = [*done, *early.pack_late([op for op in (*self.rest, *self.packing) if op not in done])]
        early.run(op for op in self.rest if op not in done)
        late.finish(behind if has_room else [])
        early.run(op for op in self.packing if op not in done)
        for operand in self.operands if behind and has_room else []:
            if operand.owner not in self.packing:
                early.renaming[operand] = build(MoveOperandOp, operand.type, source=early[operand]).result
