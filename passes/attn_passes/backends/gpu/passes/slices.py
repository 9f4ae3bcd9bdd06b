"""Finds the ops that some others need, and copies them."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from xdsl.ir import Attribute, Block, BlockArgument, Operation, OpResult, Region, SSAValue
from xdsl.traits import Pure

from attn_dialect.attn.regions import YieldOp
from attn_dialect.base import AttnOp, name_of
from attn_passes.build.insertion import insert, inside

Renaming = dict[SSAValue, SSAValue]
"""From values to their copies."""
Retype = Callable[[Attribute], Attribute]


class Slice:
    """Within `scope`: the `roots`, the loops and branches around those that are ops, and all that they depend on.

    It stops at the values that are `given`. Of a loop's or a branch's results it holds only the needed ones.
    """

    def __init__(
        self,
        scope: Operation,
        roots: Iterable[Operation | SSAValue],
        is_given: Callable[[SSAValue], bool] = lambda value: False,
    ) -> None:
        self._scope, self._members = scope, set[Operation | SSAValue]()
        self.given: dict[SSAValue, None] = {}
        """Those that it came to, in a fixed order. They are no members."""
        pending = list(roots)
        for root in [root for root in pending if isinstance(root, Operation)]:
            while (parent := root.parent_op()) is not None and parent is not scope:
                pending.append(root := parent)
        while pending:
            member = pending.pop()
            if member in self._members or member in self.given:
                continue
            if isinstance(member, Operation):
                pending += _needs_of_op(member)
            elif is_given(member):
                self.given[member] = None
                continue
            else:
                owner = member.owner.parent_op() if isinstance(member.owner, Block) else member.owner
                if owner is not None and owner is not scope and scope.is_ancestor(owner):
                    pending += _needs_of_value(member, owner)
            self._members.add(member)

    def __contains__(self, member: Operation | SSAValue | None) -> bool:
        return member in self._members

    def ops(self) -> list[Operation]:
        """In order."""
        return [op for op in self._scope.walk() if op in self._members]

    def copy(self, renaming: Renaming, retype: Retype | None = None) -> list[Operation]:
        """Inserts a copy of the whole slice, and gives the copy of each of `ops()`."""
        outermost = [copy_op(op, renaming, self, retype) for op in self.ops() if op.parent_op() not in self._members]
        return [op for copy in outermost for op in copy.walk() if name_of(op) != "scf.yield"]


def _needs_of_op(op: Operation) -> list[Operation | SSAValue]:
    if name_of(op) == "scf.for":
        return list(op.operands[:3])
    ends = [block.last_op for region in op.regions for block in region.blocks]
    return [*op.operands, *(end for end in ends if isinstance(end, YieldOp))]


def _needs_of_value(value: SSAValue, op: Operation) -> list[Operation | SSAValue]:
    assert isinstance(value, OpResult | BlockArgument)
    if name_of(op) == "scf.if":
        return [op, *(end_of(region.block).operands[value.index] for region in op.regions)]
    position = value.index - isinstance(value, BlockArgument)
    if name_of(op) == "scf.for" and position >= 0:
        body = op.regions[0].block
        return [op, op.operands[3 + position], body.args[1 + position], end_of(body).operands[position]]
    return [op]


def end_of(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def ops_of(block: Block) -> list[Operation]:
    """Without its terminator."""
    return list(block.ops)[:-1]


def copy_op(op: Operation, renaming: Renaming, part: Slice | None = None, retype: Retype | None = None) -> Operation:
    """Inserts a copy. With `part`, it holds only what belongs to that slice."""
    operands, results = list(op.operands), list(op.results)
    kept = range(len(results)) if part is None else _needed_positions(op, part)
    if name_of(op) == "scf.for":
        operands = [*operands[:3], *(operands[3 + position] for position in kept)]
    results = [results[position] for position in kept]
    regions = [Region([_copy_block(block, kept, renaming, part, retype) for block in it.blocks]) for it in op.regions]
    copy = op.create(
        operands=[renaming.get(operand, operand) for operand in operands],
        result_types=[retype(result.type) if retype else result.type for result in results],
        properties=dict(op.properties),
        attributes=dict(op.attributes),
        regions=regions,
    )
    insert(copy).location = op.location
    _rename(results, copy.results, renaming)
    return copy


def _needed_positions(op: Operation, part: Slice) -> Iterable[int]:
    if name_of(op) == "scf.for":
        return [position for position, argument in enumerate(op.regions[0].block.args[1:]) if argument in part]
    return [result.index for result in op.results if result in part or name_of(op) != "scf.if"]


def _copy_block(
    block: Block, kept: Iterable[int], renaming: Renaming, part: Slice | None, retype: Retype | None
) -> Block:
    end, arguments = end_of(block), list(block.args)
    if name_of(block.parent_op()) == "scf.for":
        arguments = [arguments[0], *(arguments[1 + position] for position in kept)]
    copy = Block(arg_types=[retype(argument.type) if retype else argument.type for argument in arguments])
    _rename(arguments, copy.args, renaming)
    with inside(copy):
        for op in ops_of(block):
            if part is None or op in part:
                copy_op(op, renaming, part, retype)
        yielded = end.operands if isinstance(end, YieldOp) else [end.operands[position] for position in kept]
        insert(end.create(operands=[renaming.get(value, value) for value in yielded], attributes=dict(end.attributes)))
    return copy


def _rename(values: Iterable[SSAValue], copies: Iterable[SSAValue], renaming: Renaming) -> None:
    for value, copy in zip(values, copies, strict=True):
        copy.name_hint = value.name_hint
        renaming[value] = copy


def effects_in(scope: Operation) -> list[Operation]:
    """The ops that must run even if nothing uses their results."""
    ops = (op for op in scope.walk() if isinstance(op, AttnOp) and not isinstance(op, YieldOp))
    return [op for op in ops if not op.regions and not op.has_trait(Pure)]


def pruned_body(scope: Operation) -> Block:
    """A copy of the op's body without what has no effect, unused results of loops and branches included."""
    return _copy_block(scope.regions[0].block, (), {}, Slice(scope, effects_in(scope)), None)


def set_body(op: Operation, body: Block) -> None:
    op.regions[0].erase_block(0, safe_erase=False)
    op.regions[0].add_block(body)


def prune(scope: Operation) -> None:
    set_body(scope, pruned_body(scope))


def operands_within(op: Operation) -> Iterator[SSAValue]:
    return (operand for inner in op.walk() for operand in inner.operands)


def dependents(values: Iterable[SSAValue], ops: Iterable[Operation]) -> list[Operation]:
    """Those of a block's ops that use the values, directly or not."""
    found, reached = [], set(values)
    for op in ops:
        if not reached.isdisjoint(operands_within(op)):
            found.append(op)
            reached.update(op.results)
    return found


def with_sources(roots: Iterable[Operation], ops: Sequence[Operation]) -> list[Operation]:
    """Those of a block's ops that are roots, or that those use, directly or not."""
    needed: set[object] = set(roots)
    for op in reversed(ops):
        if op in needed:
            needed.update(operand.owner for operand in operands_within(op))
    return [op for op in ops if op in needed]


def users_in(block: Block, values: Iterable[SSAValue]) -> list[Operation]:
    """The block's ops that use the values, themselves or in their regions, in order."""
    users = {block.find_ancestor_op_in_block(use.operation) for value in values for use in value.uses}
    return [op for op in block.ops if op in users]
