"""The scheduling step: orders a loop's body so that the matrix unit works while the rest of the body runs.

First the leading matmuls, which wait for no other, move to the front as `start`. Reads of memory come `meanwhile`, so
that their latency hides behind those matmuls, and the `rest` follows.

A matmul that only adds to a value that the loop carries has nothing waiting for it. So it can be put off, with whatever
else touches that value, into the next iteration, where it starts just behind the others and runs during `rest`:

    start(0) rest(0) | start(1) late(0) rest(1) | start(2) late(1) rest(2) | ... | late(n - 1)

If `start` has several matmuls, `late` goes first instead. It ends before the last of them begins, which then takes the
registers of its operands.

All this follows from the dependences alone.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import GatherOp, LoadOp, MatmulOp, WriteOp
from attn_dialect.types import tile_shape
from attn_passes.backends.gpu.slices import Loop, dependents, operands_within


class Order(NamedTuple):
    start: list[Operation]
    meanwhile: list[Operation]
    rest: list[Operation]
    registers: int
    """About how many a thread needs for the results of `start` and `meanwhile`."""


@dataclass(frozen=True)
class Overlap:
    early: Order
    late: list[Operation]
    late_carried: list[int]
    """Which of the loop's carried values belong to `late`."""
    handed_on: list[SSAValue]
    """What `late` takes from the earlier part of its own iteration, in registers."""
    kept: list[SSAValue]
    """Likewise in shared memory, where two iterations' tiles then lie at once."""
    free_registers: int
    """At the moment when both groups of matmuls have started."""
    is_late_first: bool


def registers_of(values: Iterable[SSAValue]) -> int:
    """A thread holds a quarter of the columns, of two rows or of the only one."""
    return sum(columns // (2 if rows > 1 else 4) for rows, columns in (tile_shape(it.type) for it in values))


def is_straight(ops: Sequence[Operation]) -> bool:
    """Whether every matmul among the ops, and within them, is one of the ops themselves."""
    return not any(isinstance(inner, MatmulOp) for op in ops for inner in op.walk() if inner is not op)


def order_of(ops: Sequence[Operation], registers: int) -> Order:
    """Reads move forward as long as `registers` hold them. Those that stood before the matmuls always do."""
    matmuls = [op for op in ops if isinstance(op, MatmulOp)]
    waiting = set(dependents([op.result for op in matmuls], ops))
    first = list(takewhile(lambda op: op not in waiting, matmuls))
    start, used = _with_sources(first, ops), registers_of(op.result for op in first)
    reads, last = [], max(map(ops.index, first), default=0)
    for place, op in enumerate(ops):
        if isinstance(op, LoadOp | GatherOp) and op not in waiting and op not in start and not _feeds_matmul(op):
            cost = registers_of(op.results)
            if place < last or used + cost <= registers:
                reads.append(op)
                used += cost
    meanwhile = [op for op in _with_sources(reads, ops) if op not in start]
    return Order(start, meanwhile, [op for op in ops if op not in start and op not in meanwhile], used)


def _with_sources(roots: Iterable[Operation], ops: Sequence[Operation]) -> list[Operation]:
    needed: set[object] = set(roots)
    for op in reversed(ops):
        if op in needed:
            needed.update(operand.owner for operand in operands_within(op))
    return [op for op in ops if op in needed]


def find_overlap(loop: Loop, ops: Sequence[Operation], registers: int) -> Overlap | None:
    """None if the loop's ops have no matmul to put off, none to overlap it with, or too few `registers` for both."""
    if not is_straight(ops) or any(isinstance(inner, WriteOp) for op in ops for inner in op.walk()):
        return None
    late_carried = [
        position
        for position, value in enumerate(loop.yielded)
        if isinstance(value.owner, MatmulOp) and value.owner.plus and value.has_one_use()
    ]
    state = {loop.arguments[position] for position in late_carried}
    late = set(dependents(state, ops))
    sums = [op for op in ops if op in late and isinstance(op, MatmulOp)]
    late_values = state | {result for op in late for result in op.results}
    early_yields = {value for position, value in enumerate(loop.yielded) if position not in late_carried}
    if not sums or len(sums) != len(late_carried) or late_values & early_yields:
        return None

    loads = [op for op in ops if isinstance(op, LoadOp) and any(op.result in matmul.ins for matmul in sums)]
    kept: list[SSAValue] = [op.result for op in loads if not all(use.operation in sums for use in op.result.uses)]
    late.update(op for op in loads if op.result not in kept)
    early = [op for op in ops if op not in late]
    own = {loop.index, *loop.arguments, *(result for op in early for result in op.results)} - state - set(kept)
    taken = [it for op in ops if op in late and not _feeds_matmul(op) for it in operands_within(op) if it in own]

    room = registers - registers_of(loop.arguments)
    # A matmul's first tile is handed on in 16 bits.
    free = room - registers_of(it.ins[0] for it in sums if it.ins[0] in own) // 2
    starting = [op.result for op in early if isinstance(op, MatmulOp)]
    is_late_first = len(starting) > 1
    for_early = room if is_late_first else free
    order = order_of(early, for_early)
    fits = order.registers <= for_early and registers_of(starting[:-1]) <= free
    if not starting or not fits or any(isinstance(op, MatmulOp) for op in order.rest):
        return None
    handed_on, ordered = list(dict.fromkeys(taken)), [op for op in ops if op in late]
    return Overlap(order, ordered, late_carried, handed_on, kept, free - order.registers, is_late_first)


def _feeds_matmul(op: Operation) -> bool:
    """Such a load is the producer's business, and so are its operands."""
    return isinstance(op, LoadOp) and any(isinstance(use.operation, MatmulOp) for use in op.result.uses)
