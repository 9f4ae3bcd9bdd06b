"""An overlapped loop in which all warps copy, and a matmul's instructions alternate with the others.

The tiles of the late matmul land one iteration after those of the early one. With two stages, a step is

    land K(i), V(i - 1) | barrier | start K(i + 1), V(i) during early(i) | late(i - 1) during rest(i)

With one stage, V lands just after that barrier instead, and a second one follows the early matmul.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, Block, Operation, SSAValue

from attn_dialect.attn.tiles import GatherOp, IotaOp, LoadOp
from attn_dialect.base import name_of
from attn_dialect.gpu.copies import LoadSharedOp
from attn_dialect.gpu.interleave import INTERLEAVE
from attn_dialect.gpu.kernel import BarrierOp
from attn_dialect.gpu.layouts import register_shape
from attn_dialect.gpu.matmuls import MmaOp, ToOperandOp
from attn_passes.backends.gpu.passes.addresses import Address
from attn_passes.backends.gpu.passes.building import Loop, branch, build, set_attributes
from attn_passes.backends.gpu.passes.pipelining.overlap import Overlap, find_overlap
from attn_passes.backends.gpu.passes.pipelining.overlapped_loop import OverlappedLoop
from attn_passes.backends.gpu.passes.pipelining.streams import Stream
from attn_passes.backends.gpu.passes.slices import Renaming, copy_op, dependents, end_of, ops_of, users_in
from attn_passes.build.values import Val, constant
from attn_passes.targets.mma.resources import CDNA_TILE_REGISTERS, READ_GROUP_REGISTERS

_ANY_NUMBER = 2**16
"""`find_overlap` counts registers as they are on Hopper."""


def overlap_of(op: Operation, streams: Sequence[Stream]) -> Overlap | None:
    """For a loop of two matmuls, each with a stream of its own, unless its registers would cost a wave."""
    loop = Loop.of(op)
    matmuls = [inner for inner in ops_of(loop.body) if isinstance(inner, MmaOp)]
    readers = {tuple(users_in(loop.body, [stream.load.result])) for stream in streams}
    load_count = sum(isinstance(inner, LoadSharedOp) for inner in op.walk())
    if len(matmuls) != 2 or load_count != 2 or readers != {(matmul,) for matmul in matmuls}:
        return None
    first, second = matmuls
    read = [inner.result for inner in op.walk() if isinstance(inner, LoadOp | GatherOp)]
    positions = [inner.result for inner in loop.body.ops if isinstance(inner, IotaOp)]
    tiles = [value.type for value in (*loop.carried, *read, *positions, first.ins[0], first.result, second.ins[0])]
    plain = _registers([*tiles, *(stream.fetched_type for stream in streams)])
    overlapped = plain + _registers([second.ins[0].type]) + 2 * READ_GROUP_REGISTERS
    if not any(plain > least and overlapped <= most for least, most in pairwise((0, *CDNA_TILE_REGISTERS))):
        return None
    overlap = find_overlap(loop, _ANY_NUMBER)
    if overlap is None or overlap.late[-1] is not second:
        return None
    return overlap if any(map(_packs, dependents([first.result], overlap.early.rest))) else None


def _packs(op: Operation) -> bool:
    return any(isinstance(inner, ToOperandOp) for inner in op.walk())


def _registers(types: Iterable[Attribute]) -> int:
    return sum(rows * columns for rows, columns in map(register_shape, types))


class MmaLoop(OverlappedLoop):
    """Between steps, a load's result stands for its tile in registers, on the way to shared memory."""

    def __init__(self, op: Operation, overlap: Overlap, streams: Sequence[Stream]) -> None:
        loop = Loop.of(op)
        self.early_matmul, self.late_matmul = (inner for inner in ops_of(loop.body) if isinstance(inner, MmaOp))
        by_tile: dict[SSAValue, Stream] = {stream.load.result: stream for stream in streams}
        self.early_stream, self.late_stream = by_tile[self.early_matmul.ins[1]], by_tile[self.late_matmul.ins[1]]
        self.addresses = {stream.load: Address(stream.load, op) for stream in streams}
        handed_on = dict.fromkeys([*overlap.handed_on, *by_tile, loop.counter])
        super().__init__(op, replace(overlap, handed_on=list(handed_on)))
        early = {*overlap.early.start, *overlap.early.meanwhile, *overlap.early.rest}
        ops = [inner for inner in ops_of(loop.body) if inner in early and not isinstance(inner, LoadSharedOp)]
        cut = ops.index(self.early_matmul)
        self.lead_in, self.rest = ops[:cut], ops[cut + 1 :]
        self.has_one_stage = min(stream.stages for stream in streams) == 1

    def prologue(self, early: Renaming) -> None:
        self._start(self.early_stream, early, 0, into=early)
        self._land(self.early_stream, early, early)
        build(BarrierOp)
        self._run_early_matmul(early)
        _copy(self.rest, early)

    def steady(self, early: Renaming, late: Renaming) -> None:
        self._land(self.early_stream, early, late)
        self._land_late_tile(late)
        self._run_early_matmul(early)
        _copy(self.overlap.late[:-1], late)
        # The bulk of the work between the matmuls ends where it first packs the operand of the late one.
        cut = next(place for place, op in enumerate(self.rest) if _packs(op))
        _copy(self.rest[:cut], early)
        self._with_late_matmul(self.rest[cut], early, late)
        _copy(self.rest[cut + 1 :], early)

    def epilogue(self, late: Renaming) -> None:
        self._land_late_tile(late)
        if self.has_one_stage:
            build(BarrierOp)
        _copy(self.overlap.late[:-1], late)
        _interleave(self.late_matmul, late)

    def _land_late_tile(self, late: Renaming) -> None:
        if self.has_one_stage:
            build(BarrierOp)
        self._land(self.late_stream, late, late)
        if not self.has_one_stage:
            build(BarrierOp)

    def _run_early_matmul(self, early: Renaming) -> None:
        _copy(self.lead_in, early)
        fetched: Renaming = {}
        # Loads return in order, so the wait for the tile that lands first then serves both.
        self._start(self.late_stream, early, 0, into=fetched)
        self._start(self.early_stream, early, 1, into=fetched)
        _interleave(self.early_matmul, early)
        early.update(fetched)
        if self.has_one_stage:
            build(BarrierOp)

    def _with_late_matmul(self, op: Operation, early: Renaming, late: Renaming) -> None:
        """Instructions can alternate only within a block, so each arm of a branch gets the matmul."""

        def arm(block: Block) -> list[SSAValue]:
            _copy(ops_of(block), early)
            return [*(early.get(value, value) for value in end_of(block).operands), _interleave(self.late_matmul, late)]

        if name_of(op) != "scf.if":
            copy_op(op, early)
            _interleave(self.late_matmul, late)
            return
        condition = early.get(op.operands[0], op.operands[0])
        arms = (partial(arm, region.block) for region in op.regions)
        *results, late[self.late_matmul.result] = branch(condition, *arms).results
        early.update(zip(op.results, results, strict=True))

    def _start(self, stream: Stream, iteration: Renaming, ahead: int, into: Renaming) -> None:
        where = stream.where(self.addresses[stream.load], Val(iteration[self.loop.counter]), ahead)
        into[stream.load.result] = stream.fetch(where)

    def _land(self, stream: Stream, iteration: Renaming, fetched: Renaming) -> None:
        steps = Val(iteration[self.loop.counter]) - Val(self.loop.start)
        stage = stream.stage(steps // Val(self.loop.step) if stream.stages > 1 else constant(0, i32))
        stream.land(fetched[stream.load.result], stage)
        iteration[stream.load.result] = stage


def _copy(ops: Iterable[Operation], renaming: Renaming) -> None:
    for op in ops:
        copy_op(op, renaming)


def _interleave(matmul: MmaOp, renaming: Renaming) -> SSAValue:
    copy = copy_op(matmul, renaming)
    set_attributes(copy, **{INTERLEAVE: READ_GROUP_REGISTERS})
    return copy.results[0]
