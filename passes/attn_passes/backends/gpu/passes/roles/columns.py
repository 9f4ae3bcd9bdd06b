"""Splits an accumulator that is too wide for one warpgroup between two, by columns.

The first consumer does all but the other columns. The second does only those, and takes from the first whatever follows
from a matmul that it does not run, such as the weights. So no score is computed twice.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from attn_dialect.attn.tiles import AccessOp, BroadcastOp, GatherOp, IotaOp, StoreOp
from attn_dialect.base import OpError, name_of
from attn_dialect.gpu.buffers import AcquireOp, CommitOp, PipelineOp, WaitOp
from attn_dialect.gpu.copies import is_shared
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.handoffs import ReceiveOp, SendOp
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.layouts import Layout
from attn_dialect.gpu.matmuls import MmaOp
from attn_dialect.types import element_of, shape_of, tile_shape
from attn_passes.backends.elementwise import is_elementwise
from attn_passes.backends.gpu.passes.building import broadcast_to, build, set_attributes
from attn_passes.backends.gpu.passes.slices import Slice, end_of, users_in
from attn_passes.build.insertion import after, before, upstream
from attn_passes.build.values import value_of
from attn_passes.targets.sm90.resources import MOST_COLUMNS


def is_wide(type_: Attribute) -> bool:
    return isinstance(encoding_of(type_), Layout) and tile_shape(type_)[1] > MOST_COLUMNS


class ColumnSplit:
    def __init__(self, kernel: KernelOp, writes: Sequence[Operation]) -> None:
        self.kernel = kernel
        self.wide_writes = [op for op in writes if any(map(is_wide, op.operand_types))]
        for op in kernel.body.walk():
            _require_splittable(op)
        self.second = Slice(kernel, self.wide_writes, self._is_handed_over)
        """What the second consumer runs."""
        self.handed_over: dict[Block, list[SSAValue]] = {}
        """By the block that makes them. Those of one block travel together."""
        for value in self.second.given:
            self.handed_over.setdefault(_block_of(value), []).append(value)
        for block in self.handed_over:
            self._require_one_path_to(block)

    @staticmethod
    def of(kernel: KernelOp, writes: Sequence[Operation]) -> "ColumnSplit | None":
        is_needed = any(isinstance(op, MmaOp) and is_wide(op.result.type) for op in kernel.walk())
        return ColumnSplit(kernel, writes) if is_needed else None

    def _is_handed_over(self, value: SSAValue) -> bool:
        if is_wide(value.type) or is_shared(value):
            return False
        return any(isinstance(op, MmaOp) for op in Slice(self.kernel, [value]).ops())

    def _require_one_path_to(self, block: Block) -> None:
        """Every warp must come to a pipeline's barriers, but each takes its own way at a vote."""
        op = block.parent_op()
        while op is not None and op is not self.kernel:
            if any(map(self._is_handed_over, op.operands[: 3 if name_of(op) == "scf.for" else 1])):
                raise OpError(op, f"depends on a matmul, so no accumulator in it can have over {MOST_COLUMNS} columns")
            op = op.parent_op()

    def insert_sends(self, pipeline: PipelineOp) -> list[Operation]:
        """Each as soon as its last value is there."""
        sends: list[Operation] = []
        for block, values in self.handed_over.items():
            makers = [op for op in block.ops if any(value.owner is op for value in values)]
            with after(makers[-1]) if makers else before(block.first_op or end_of(block)):
                anchor = upstream("scf.yield")  # Keeps the three in order.
            with before(anchor):
                [stage] = build(AcquireOp, *pipeline.tile_types, buffer=pipeline.result).tiles
                sends += [build(SendOp, values=values, into=stage), build(CommitOp, tile=stage)]
            block.erase_op(anchor)
        return sends

    def insert_receives(self, pipeline: PipelineOp) -> None:
        """Each before the first op of the second consumer that needs it. The first consumer has been built."""
        for block, values in self.handed_over.items():
            users = (user for user in users_in(block, values) if user in self.second)
            with before(next(users, end_of(block))):
                [stage] = build(WaitOp, *pipeline.tile_types, buffer=pipeline.result).tiles
                received = build(ReceiveOp, *(value.type for value in values), stage=stage).values
            for value, copy in zip(values, received, strict=True):
                copy.name_hint = value.name_hint
                value.replace_uses_with_if(copy, lambda use: self._is_in_second(use.operation))

    def _is_in_second(self, op: Operation) -> bool:
        return (op.parent_op() if name_of(op) == "scf.yield" else op) in self.second


def _block_of(value: SSAValue) -> Block:
    block = value.owner if isinstance(value.owner, Block) else value.owner.parent
    assert block is not None
    return block


def _require_splittable(op: Operation) -> None:
    if not any(map(is_wide, (*op.operand_types, *op.result_types))):
        return
    if isinstance(op, AccessOp):
        is_splittable = len(op.column_axes) == 1
    elif isinstance(op, MmaOp):
        is_splittable = not op.transpose_rhs
    else:
        is_per_column = is_elementwise(op) or isinstance(op, BroadcastOp | IotaOp | GatherOp)
        is_splittable = is_per_column or name_of(op).startswith("scf.")
    if not is_splittable:
        raise OpError(op, f"works on over {MOST_COLUMNS} columns, which two warpgroups cannot divide between them")


def columns_from(first: int, type_: Attribute) -> Attribute:
    """A consumer's part of a tile."""
    if not is_wide(type_) or not isinstance(type_, TensorType):
        return type_
    rows, columns = shape_of(type_)
    return TensorType(element_of(type_), [rows, min(columns - first, MOST_COLUMNS)], type_.encoding)


def move_to_columns(first: int, original: Operation, copy: Operation) -> None:
    """Has a narrowed copy of an op read, write or count from the column `first` on."""
    if not any(map(is_wide, (*original.operand_types, *original.result_types))):
        return
    if isinstance(copy, MmaOp):
        set_attributes(copy, first_column=copy.number("first_column") + first)
    elif first and isinstance(copy, AccessOp):
        position = copy.clause("at")[copy.column_axes[0]]
        with before(copy):
            number = 1 + isinstance(copy, StoreOp) + copy.column_axes[0]
            copy.operands[number] = _plus(position, first)
    elif first and isinstance(copy, IotaOp):
        users = list(copy.result.uses)
        with before(copy.next_op or copy):
            moved = _plus(copy.result, first)
        for use in users:
            use.operation.operands[use.index] = moved


def _plus(value: SSAValue, number: int) -> SSAValue:
    term = value_of(number).ssa
    term = broadcast_to(value.type, term) if shape_of(value.type) else term
    return upstream("arith.addi", [value, term], [value.type]).results[0]
