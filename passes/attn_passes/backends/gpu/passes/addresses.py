"""Works out a load's address again: for another step of its loop, or in the layout of the threads that copy it."""

from typing import Any

from xdsl.ir import BlockArgument, Operation, SSAValue

from attn_dialect.attn.tiles import AnyOp
from attn_dialect.base import OpError
from attn_dialect.gpu.copies import LoadSharedOp
from attn_dialect.gpu.kernel import ForEachTileOp, KernelOp
from attn_dialect.gpu.layouts import Layout
from attn_dialect.gpu.matmuls import MmaOp
from attn_dialect.gpu.registers import LaneSumsOp, VoteOp
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.passes.building import addressing_of, in_layout
from attn_passes.backends.gpu.passes.slices import Renaming, Slice


def needs_consumers(op: Operation) -> bool:
    """Whether it has a meaning only in the threads that do the matmuls."""
    return isinstance(op, MmaOp | AnyOp | VoteOp | LaneSumsOp)


def require_addressable(part: Slice) -> None:
    for op in filter(needs_consumers, part.ops()):
        raise OpError(op, "decides what a matmul loads, which this target works out ahead of the matmuls")


def _work_tile_of(op: Operation) -> Operation:
    """The op whose body is that of one work tile."""
    parent = op.parent_op()
    assert parent is not None
    return parent if isinstance(parent, KernelOp | ForEachTileOp) else _work_tile_of(parent)


class Address:
    """The ops that a copy runs for itself: those on tiles, and all of those inside `loop` if one is given."""

    def __init__(self, load: LoadSharedOp, loop: Operation | None = None) -> None:
        self.load, self.loop = load, loop
        self.counter = loop.regions[0].block.args[0] if loop else None
        self.part = Slice(_work_tile_of(load), load.operands, self._is_at_hand)

    def _is_at_hand(self, value: SSAValue) -> bool:
        block = value.owner if isinstance(value, BlockArgument) else value.owner.parent
        is_in_sight = block is not None and block.is_ancestor(self.loop or self.load)
        return value is self.counter or (is_in_sight and not shape_of(value.type))

    @property
    def is_carried(self) -> bool:
        """Whether it follows from what a loop around the load carries, and so cannot be worked out again."""
        return any(op.is_ancestor(self.load) for op in self.part.ops())

    def at(self, layout: Layout, counter: SSAValue | None = None) -> dict[str, Any]:
        """Inserts the ops, for that step of the loop. The result is for `build`."""
        renaming: Renaming = {self.counter: counter} if self.counter and counter else {}
        self.part.copy(renaming, in_layout(layout))
        return addressing_of(self.load, renaming)
