"""Orders a loop's body so that the tensor cores work while the rest of the body runs.

First the leading matmuls, which wait for no other, move to the front as `start`. Reads of memory and votes come
`meanwhile`, so that their latency hides behind those matmuls, and the `rest` follows.

A matmul that only adds to a value that the loop carries has nothing waiting for it. So it can be put off, with whatever
else touches that value, into the next iteration, where it starts just behind the others and runs during `rest`:

    start(0) rest(0) | start(1) late(0) rest(1) | start(2) late(1) rest(2) | ... | late(n - 1)

If `start` has several matmuls, `late` goes first instead. It ends before the last of them begins, which then takes the
registers of its operands. All this follows from the dependences alone.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import AnyOp, BroadcastOp, GatherOp, LoadOp, StoreOp, WriteOp
from attn_dialect.gpu.buffers import WaitOp, buffer_of
from attn_dialect.gpu.copies import ReadOp
from attn_dialect.gpu.handoffs import SendOp
from attn_dialect.gpu.matmuls import BaseMmaOp, MmaOp
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends.gpu.passes.building import Loop
from attn_passes.backends.gpu.passes.slices import dependents, operands_within, ops_of, with_sources
from attn_passes.targets.sm90.resources import tile_registers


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
    """What `late` takes from the earlier part of its own iteration, in registers or in shared memory."""
    free_registers: int
    """At the moment when both groups of matmuls have started."""
    is_late_first: bool


def registers_of(values: Iterable[SSAValue]) -> int:
    return sum(tile_registers(*tile_shape(value.type)) for value in values)


def has_inner_matmul(op: Operation) -> bool:
    return any(isinstance(inner, BaseMmaOp) for region in op.regions for inner in region.walk())


def order_of(ops: Sequence[Operation], registers: int) -> Order:
    """Reads move forward as long as `registers` hold them. Those that stood before the matmuls always do."""
    matmuls = [op for op in ops if isinstance(op, MmaOp)]
    waiting = set(dependents([op.result for op in matmuls], ops))
    first = list(takewhile(lambda op: op not in waiting, matmuls))
    start, used = with_sources(first, ops), registers_of(op.result for op in first)
    reads, last = [], max(map(ops.index, first), default=0)
    for place, op in enumerate(ops):
        if isinstance(op, LoadOp | GatherOp) and op not in waiting and op not in start:
            cost = registers_of(op.results)
            if place < last or used + cost <= registers:
                reads.append(op)
                used += cost
    flags = [op for op in ops if isinstance(op, AnyOp) or (isinstance(op, ReadOp) and not shape_of(op.result.type))]
    votes = [op for op in flags if op not in waiting]
    meanwhile = [op for op in with_sources([*reads, *votes], ops) if op not in start]
    return Order(start, meanwhile, [op for op in ops if op not in start and op not in meanwhile], used)


def find_overlap(loop: Loop, registers: int) -> Overlap | None:
    """None if the loop has no matmul to put off, none to overlap it with, or too few `registers` for both."""
    ops = ops_of(loop.body)
    if any(map(has_inner_matmul, ops)) or any(map(_must_keep_its_place, loop.body.walk())):
        return None
    late_carried = [
        position
        for position, value in enumerate(loop.yielded)
        if isinstance(value.owner, MmaOp) and value.owner.plus and value.has_one_use()
    ]
    state = {loop.carried[position] for position in late_carried}
    late = set(dependents(state, ops))
    sums = [op for op in ops if op in late and isinstance(op, MmaOp)]
    late_values = state | {result for op in late for result in op.results}
    early_yields = {value for position, value in enumerate(loop.yielded) if position not in late_carried}
    if not sums or len(sums) != len(late_carried) or late_values & early_yields:
        return None

    late.update(op for op in ops if isinstance(op, WaitOp) and _serves_only(op, sums))
    early = [op for op in ops if op not in late]
    # A broadcast is free to make again, and would be handed on at its full size.
    needed_late = {operand.owner for op in late for operand in operands_within(op)}
    late.update(op for op in early if isinstance(op, BroadcastOp) and op in needed_late)
    own = {loop.counter, *loop.carried, *(result for op in ops if op not in late for result in op.results)} - state
    ordered = [op for op in ops if op in late]
    handed_on = list(dict.fromkeys(value for op in ordered for value in operands_within(op) if value in own))
    # A shared tile that is handed on lies beside the next iteration's.
    if any(isinstance(value.owner, WaitOp) and buffer_of(value).number("stages") < 2 for value in handed_on):
        return None

    room = registers - registers_of(loop.carried)
    # A matmul's first tile is handed on in 16 bits.
    free = room - registers_of(matmul.ins[0] for matmul in sums if matmul.ins[0] in own) // 2
    starting = [op.result for op in early if isinstance(op, MmaOp)]
    is_late_first = len(starting) > 1
    for_early = room if is_late_first else free
    order = order_of(early, for_early)
    fits = order.registers <= for_early and registers_of(starting[:-1]) <= free
    if not starting or not fits or any(isinstance(op, MmaOp) for op in order.rest):
        return None
    return Overlap(order, ordered, late_carried, handed_on, free - order.registers, is_late_first)


def _must_keep_its_place(op: Operation) -> bool:
    return isinstance(op, WriteOp | SendOp) and not (isinstance(op, StoreOp) and op.unordered)


def _serves_only(wait: WaitOp, matmuls: Sequence[Operation]) -> bool:
    return all(use.operation in matmuls for tile in wait.tiles for use in tile.uses)
