"""Decides which tiles are kept in memory, which may overwrite another, and which rows are needed at all.

A tile that is not kept is *lazy*: the one op that needs it computes it in its own loops, a vector at a time.
"""

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from attn_dialect.attn.backward import MatmulAddOp
from attn_dialect.attn.tiles import (
    BaseGridOp,
    BroadcastOp,
    GatherOp,
    IotaOp,
    MatmulOp,
    ReduceOp,
    ScanOp,
    ScatterAddOp,
    StoreOp,
)
from attn_dialect.base import name_of
from attn_dialect.types import tile_shape
from attn_passes.backends.cpu.numbers import held_type
from attn_passes.backends.cpu.scratch import COLUMNS, ROWS
from attn_passes.backends.elementwise import is_elementwise
from attn_passes.build.values import constant_of


def is_tile(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType)


def varies(value: SSAValue, axis: int) -> bool:
    while isinstance(value.owner, BroadcastOp):
        value = value.owner.source
    return tile_shape(value.type)[axis] > 1 and constant_of(value) is None


def runs_along_columns(op: GatherOp) -> bool:
    """Whether it is a row's address plus a column's, with neighbouring columns likely to be neighbours in memory."""
    separable = not any(varies(it, ROWS) and varies(it, COLUMNS) for it in op.at)
    return separable and bool(op.at) and varies(op.at[-1], COLUMNS) and any(varies(it, ROWS) for it in op.at)


def _loop_around(value: SSAValue | Operation) -> Operation | None:
    inner = value.owner if isinstance(value, SSAValue) else value
    op = inner.parent_op()
    while op is not None and name_of(op) != "scf.for":
        op = op.parent_op()
    return op


def _tile_operands(op: Operation) -> list[SSAValue]:
    return [it for it in (op.at if isinstance(op, GatherOp) else op.operands) if is_tile(it)]


class Storage:
    def __init__(self, grid: BaseGridOp, along: int) -> None:
        ops = list(grid.body.walk())
        self._along = along
        self._order = {op: number for number, op in enumerate(ops)}
        self._lazy: set[SSAValue] = set()
        self._readers: dict[SSAValue, set[Operation]] = {}
        for op in reversed(ops):
            for result in filter(is_tile, op.results):
                if self._may_be_lazy(result):
                    self._lazy.add(result)

        limits = {op.live for op in ops if isinstance(op, StoreOp) and is_tile(op.value)}
        limits |= {None for op in ops if isinstance(op, ScatterAddOp | MatmulAddOp | ScanOp)}
        limit = limits.pop() if len(limits) == 1 and along == ROWS else None
        is_fixed = limit is not None and (limit.owner.parent is grid.body.block or limit.owner not in self._order)
        self.live_rows = limit if is_fixed and isinstance(limit, OpResult) else None
        """If every store stops at this many rows, no later one is seen: rows only mix in a matmul's second tile."""
        self.needs_all_rows = _origins([op.ins[1] for op in ops if isinstance(op, MatmulOp)])

    def is_lazy(self, value: SSAValue) -> bool:
        return value in self._lazy

    def knows(self, value: SSAValue) -> bool:
        """Whether it is a tile of the grid, rather than a tensor in memory."""
        return _defining_op(value) in self._order

    def recipe(self, value: OpResult) -> list[OpResult]:
        """The value, after the lazy values that it is computed from."""
        found, pending = set(), [value]
        while pending:
            if (step := pending.pop()) not in found:
                found.add(step)
                pending += [it for it in _tile_operands(step.op) if isinstance(it, OpResult) and self.is_lazy(it)]
        return sorted(found, key=lambda it: (self._order[it.op], it.index))

    def overwritable(self, result: SSAValue, sources: list[SSAValue]) -> SSAValue | None:
        """A kept tile, read element by element through `sources`, whose memory `result` may take."""
        op = result.owner
        assert isinstance(op, Operation)
        if sum(map(is_tile, op.results)) > 1:
            return None
        end = max(self._order[inner] for inner in op.walk())
        for tile in self._kept_behind(sources):
            fits = tile_shape(tile.type) == tile_shape(result.type) and held_type(tile.type) == held_type(result.type)
            is_made_before = not op.is_ancestor(tile.owner) and _loop_around(tile) is _loop_around(op)
            is_multiplied = isinstance(op, MatmulOp) and tile in op.ins
            dies = all(self._order[reader] <= end for reader in self.readers(tile))
            if fits and is_made_before and dies and not is_multiplied:
                return tile
        return None

    def readers(self, value: SSAValue) -> set[Operation]:
        """The ops whose code reads the value, itself or through lazy values."""
        if value not in self._readers:
            self._readers[value] = {
                reader
                for use in value.uses
                for result in use.operation.results or [None]
                for reader in (self._readers[result] if result in self._lazy else [use.operation])
            }
        return self._readers[value]

    def _kept_behind(self, sources: list[SSAValue]) -> Iterator[SSAValue]:
        for source in filter(is_tile, sources):
            steps = self.recipe(source) if isinstance(source, OpResult) and self.is_lazy(source) else []
            read = [it for step in steps for it in _tile_operands(step.op)] if steps else [source]
            yield from (it for it in read if self.knows(it) and not self.is_lazy(it))

    def _may_be_lazy(self, value: OpResult) -> bool:
        op, readers = value.op, self.readers(value)
        if isinstance(op, BroadcastOp | IotaOp) or constant_of(value) is not None:
            return True
        if isinstance(op, GatherOp):
            if self._along == ROWS and runs_along_columns(op):
                return False
        elif not is_elementwise(op):
            return False
        once = len(readers) <= 1 and all(_loop_around(reader) is _loop_around(op) for reader in readers)
        return once and not any(_wants_memory(use.operation, value) for use in value.uses)


def _wants_memory(user: Operation, value: OpResult) -> bool:
    if isinstance(user, BroadcastOp | GatherOp):
        return tile_shape(user.result.type) != tile_shape(value.type)
    if isinstance(user, ScatterAddOp):
        return tile_shape(user.value.type) != tile_shape(value.type)
    if name_of(user) == "scf.yield":
        return name_of(user.parent_op()) == "scf.for" or user.parent is not value.op.parent
    return isinstance(user, MatmulOp | MatmulAddOp) and value in user.ins


def _origins(values: list[SSAValue]) -> set[SSAValue]:
    """The values, and all that flows into them."""
    found, pending = set(), list(values)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += _sources(value)
    return found


def _sources(value: SSAValue) -> Sequence[SSAValue]:
    op = _defining_op(value)
    assert isinstance(value, OpResult | BlockArgument)
    if name_of(op) == "scf.if":
        return [op.operands[0], *(yielded(region.block)[value.index] for region in op.regions)]
    if name_of(op) == "scf.for":
        # A carried tile's argument and result share their memory.
        number, body = value.index - isinstance(value, BlockArgument), op.regions[0].block
        carried = [op.operands[3 + number], body.args[1 + number], yielded(body)[number]] if number >= 0 else []
        return [*op.operands[:3], *carried]
    return [] if op.regions else op.operands


def _defining_op(value: SSAValue) -> Operation:
    op = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    assert op is not None
    return op


def yielded(block: Block) -> Sequence[SSAValue]:
    assert block.last_op is not None
    return block.last_op.operands


def fused_reductions(value: SSAValue) -> list[ReduceOp]:
    """Those that can share the loop that computes `value`."""
    users = [use.operation for use in value.uses]
    return [user for user in users if isinstance(user, ReduceOp) and user.parent is _defining_op(value).parent]
