"""The part of a grid that one role of threads runs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue, Use

from attn_dialect.base import name_of
from attn_passes.backends.kernel import Kernel


@dataclass(frozen=True)
class Loop:
    """An scf.for, with only those of its carried values that a slice needs."""

    body: Block
    index: SSAValue
    initial: list[SSAValue]
    arguments: list[SSAValue]
    yielded: list[SSAValue]
    results: list[SSAValue]


class Slice:
    """The `roots`, the loops and branches around them, and all they depend on but `is_supplied` ops' operands."""

    def __init__(
        self,
        kernel: Kernel,
        roots: Iterable[Operation | SSAValue],
        is_supplied: Callable[[Operation], bool] = lambda op: False,
    ) -> None:
        self._members: set[Operation | SSAValue] = set()
        prelude = set(kernel.prelude)
        pending: list[Operation | SSAValue] = list(roots)
        while pending:
            item = pending.pop()
            if item in self._members or item is kernel.grid:
                continue
            if isinstance(item, Operation):
                if item in prelude or kernel.grid.is_ancestor(item):
                    self._members.add(item)
                    pending += [] if is_supplied(item) else _needs_of_op(item)
                    pending += [] if item in prelude else [item.parent_op() or item]
            else:
                self._members.add(item)
                pending += _needs_of_value(item, kernel)

    def __contains__(self, item: Operation | SSAValue) -> bool:
        return item in self._members

    def ops(self) -> list[Operation]:
        return [item for item in self._members if isinstance(item, Operation)]

    def loop(self, op: Operation) -> Loop:
        body = op.regions[0].block
        assert body.last_op is not None
        groups = (op.operands[3:], body.args[1:], body.last_op.operands, op.results)
        kept = [position for position, argument in enumerate(body.args[1:]) if argument in self]
        return Loop(body, body.args[0], *([group[position] for position in kept] for group in groups))


def operands_within(op: Operation) -> Iterator[SSAValue]:
    return (operand for inner in op.walk() for operand in inner.operands)


def branch_result(use: Use) -> SSAValue | None:
    """What a value becomes, if this use yields it from an arm of an scf.if."""
    parent = use.operation.parent_op()
    is_yielded = name_of(use.operation) == "scf.yield" and parent is not None and name_of(parent) == "scf.if"
    return parent.results[use.index] if is_yielded and parent is not None else None


def dependents(values: Iterable[SSAValue], ops: Iterable[Operation]) -> list[Operation]:
    """Those of a block's ops that use the values, directly or not."""
    found, reached = [], set(values)
    for op in ops:
        if not reached.isdisjoint(operands_within(op)):
            found.append(op)
            reached.update(op.results)
    return found


def _needs_of_op(op: Operation) -> list[Operation | SSAValue]:
    return list(op.operands[:3] if name_of(op) == "scf.for" else op.operands)


def _needs_of_value(value: SSAValue, kernel: Kernel) -> list[Operation | SSAValue]:
    op = value.owner.parent_op() if isinstance(value.owner, Block) else value.owner
    if op is None or not kernel.grid.is_ancestor(op):
        return [value.owner] if isinstance(value.owner, Operation) else []
    assert isinstance(value, OpResult | BlockArgument)
    ends = [region.block.last_op for region in op.regions if region.blocks]
    if name_of(op) == "scf.if":
        return [op, *(end.operands[value.index] for end in ends if end)]
    position = value.index - isinstance(value, BlockArgument)
    if name_of(op) == "scf.for" and position >= 0 and ends[0]:
        return [op, op.operands[3 + position], op.regions[0].block.args[1 + position], ends[0].operands[position]]
    return [op]
