"""Work on the result of a loop's first matmul while its last still runs, as on P while dP is on its way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from attn_dialect.base import name_of
from attn_dialect.gpu.kernel import SchedulingBarrierOp
from attn_dialect.gpu.matmuls import MmaOp
from attn_dialect.gpu.registers import PinOp, SpliceOp
from attn_dialect.types import element_of, shape_of
from attn_passes.backends.gpu.passes.building import build
from attn_passes.backends.gpu.passes.slices import Renaming, copy_op, dependents, end_of, with_sources
from attn_passes.targets.sm90.resources import CROWDED_COLUMNS

_SHARE_OF_EXPONENTIALS = 1 / 4
"""These take about as long as the matmul. The others go better among the instructions that follow it."""
_SHARE_WITH_ADDENDS = 3 / 8
"""The matmul is then longer, and fewer instructions follow it."""
_COLUMN_GROUP = 8


@dataclass(frozen=True)
class HeadStart:
    ops: list[Operation]
    tiles: list[SSAValue]
    """What they make for the ops that wait."""
    columns: dict[Operation, int]
    """Of each exponential that is only begun: how many are ready before the wait."""
    packs_late: bool
    """Whether there are no registers for an operand until all the other work is done."""

    @staticmethod
    def of(running: Sequence[MmaOp], rest: Sequence[Operation], sums: int) -> "HeadStart | None":
        """None if there is nothing to begin. A tile narrower than the head needs none: its matmuls hide all work."""
        width, depth = shape_of(running[0].result.type)[1], shape_of(running[0].ins[0].type)[1]
        has_addends = all(matmul.addend for matmul in running)
        share = _SHARE_WITH_ADDENDS if has_addends else _SHARE_OF_EXPONENTIALS
        columns = int(width * share) // _COLUMN_GROUP * _COLUMN_GROUP
        if len(running) < 2 or width < depth or not columns:
            return None
        first, waiting = (dependents([matmul.result], rest) for matmul in (running[0], running[-1]))
        met = dict.fromkeys(value for op in waiting for value in op.operands if value.owner in first)
        tiles = [tile for tile in met if tile.owner not in waiting and element_of(tile.type) == f32]
        makers = [cast(Operation, tile.owner) for tile in tiles]
        ops = with_sources(makers, rest)
        is_crowded = sums > 1 and width >= 2 * depth and width + depth > CROWDED_COLUMNS
        if is_crowded and not has_addends:  # Beside the vectors, no registers are left to mix the exponentials in.
            return HeadStart(ops, tiles, {}, packs_late=False) if ops else None
        begun = [op for op in makers if _is_plain_exponential(op, running[0].result)]
        return HeadStart(ops, tiles, dict.fromkeys(begun, columns), packs_late=is_crowded) if begun else None

    def pause(self, renaming: Renaming) -> None:
        """After the ops. A tile that is only begun keeps the exponents in its other columns."""
        for op in self.columns:
            renaming[op.results[0]] = self._splice(op, renaming[op.results[0]], renaming[op.operands[0]])
        # Or the assembler would move most of the work behind the next wait.
        complete(self.tiles, renaming)

    def resume(self, renaming: Renaming) -> None:
        """After the wait."""
        for op in self.columns:
            begun = renaming[op.results[0]]
            renaming[op.results[0]] = self._splice(op, begun, copy_op(op, {op.operands[0]: begun}).results[0])

    def _splice(self, op: Operation, left: SSAValue, right: SSAValue) -> SSAValue:
        return build(SpliceOp, left.type, left=left, right=right, columns=self.columns[op]).result


def complete(tiles: Sequence[SSAValue], renaming: Renaming) -> None:
    """Keeps the work on those tiles ahead of all that follows."""
    renaming |= {tile: build(PinOp, tile.type, source=renaming[tile]).result for tile in tiles}
    build(SchedulingBarrierOp)


def _is_plain_exponential(op: Operation, product: SSAValue) -> bool:
    """Whether just one op lies between them, and perhaps a rare branch. With score code there, pausing is slower."""
    if name_of(op) != "math.exp2" or not isinstance(exponent := op.operands[0].owner, Operation):
        return False
    sources = list(exponent.operands[:1])
    if sources and name_of(branch := sources[0].owner) == "scf.if":
        sources = list(end_of(cast(Operation, branch).regions[1].block).operands)
    return sources == [product]
