"""The scheduling step: splits a loop's body so that the matrix unit works while the rest of the body runs.

A matmul that only adds to a value that the loop carries has nothing waiting for it. So it can be put off, with whatever
else touches that value, into the next iteration:

    start(0) rest(0) | start(1) late(0) rest(1) | start(2) late(1) rest(2) | ... | late(n - 1)

`start` ends by starting the matmuls that `rest` needs. `late` starts its own just behind them, and those run during
`rest`. The split follows from the dependences alone.
"""

from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from attn_dialect.tiles import LoadOp, MatmulOp, WriteOp
from attn_dialect.types import tile_shape
from attn_passes.backends.gpu.slices import Loop, Slice, dependents, operands_within


@dataclass(frozen=True)
class Overlap:
    start: list[Operation]
    rest: list[Operation]
    late: list[Operation]
    late_carried: list[int]
    """Which of the loop's carried values belong to `late`."""
    handed_on: list[SSAValue]
    """What `late` takes from the earlier part of its own iteration, in registers."""
    kept: list[SSAValue]
    """Likewise in shared memory, where two iterations' tiles then lie at once."""

    def registers(self, loop: Loop) -> int:
        """About how many a thread needs for tiles at the moment when both groups of matmuls have started."""
        results = [op.results[0] for op in self.start if isinstance(op, MatmulOp)]
        column_values = [op.result for op in self.start if isinstance(op, LoadOp) and not _feeds_matmul(op)]
        operands = [op.ins[0] for op in self.late if isinstance(op, MatmulOp) and op.ins[0] in self.handed_on]
        whole = sum(tile_shape(it.type)[1] // 2 for it in (*loop.arguments, *results))
        return whole + sum(tile_shape(it.type)[1] // 4 for it in (*operands, *column_values))


def find_overlap(loop: Loop, part: Slice) -> Overlap | None:
    """None if the loop has no matmul to put off, or none to overlap it with."""
    ops = [op for op in loop.body.ops if op in part]
    nested = [inner for op in ops for inner in op.walk() if inner is not op]
    if any(isinstance(op, MatmulOp) for op in nested) or any(isinstance(op, WriteOp) for op in (*ops, *nested)):
        return None
    late_carried = [
        position
        for position, value in enumerate(loop.yielded)
        if isinstance(value.owner, MatmulOp) and value.owner.plus and value.has_one_use()
    ]
    sums = {loop.yielded[position].owner for position in late_carried}
    state = {loop.arguments[position] for position in late_carried}
    late = set(dependents(state, ops))
    late_values = state | {result for op in late for result in op.results}
    early_yields = [value for position, value in enumerate(loop.yielded) if position not in late_carried]
    if not sums or {op for op in late if isinstance(op, MatmulOp)} != sums or late_values & set(early_yields):
        return None
    kept: list[SSAValue] = []
    for op in ops:
        if isinstance(op, LoadOp) and any(use.operation in sums and use.index < 2 for use in op.result.uses):
            if all(use.operation in sums for use in op.result.uses):
                late.add(op)
            else:
                kept.append(op.result)

    early = [op for op in ops if op not in late]
    first = [op for op in early if isinstance(op, MatmulOp)]
    if not first or set(first) & set(dependents({op.result for op in first}, early)):
        return None
    cut = early.index(first[-1]) + 1
    waiting = set(dependents({op.result for op in first}, early[:cut]))
    start = [op for op in early[:cut] if op not in waiting]
    own = {loop.index, *loop.arguments, *(result for op in early for result in op.results)} - state - set(kept)
    taken = [it for op in ops if op in late and not _feeds_matmul(op) for it in operands_within(op) if it in own]
    rest = [op for op in early if op not in start]
    return Overlap(start, rest, [op for op in ops if op in late], late_carried, list(dict.fromkeys(taken)), kept)


def _feeds_matmul(op: Operation) -> bool:
    """Such a load is the producer's business, and so are its operands."""
    return isinstance(op, LoadOp) and any(isinstance(use.operation, MatmulOp) for use in op.result.uses)
