"""Brings a gather that reads a box, as that of an additive mask does, through shared memory by TMA.

Whether it is a box shows only at run time: the tensor's rows must be aligned, and no column may be clamped. A tile that
is none loads no rows, and takes the gather after all.
"""

from dataclasses import dataclass, field
from functools import reduce

from xdsl.dialects.builtin import DenseArrayBase, TensorType, i1, i64
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import BroadcastOp, GatherOp, IotaOp
from attn_dialect.base import name_of
from attn_dialect.gpu.copies import HasAlignedRowsOp, LoadSharedOp
from attn_dialect.gpu.encodings import round_up
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.matmuls import has_wgmma
from attn_dialect.gpu.matrices import WARP_ROWS, ReadTileOp, is_in_matrices
from attn_dialect.gpu.registers import VECTOR
from attn_dialect.gpu.shared import CHUNK, Swizzled, shared_bytes
from attn_dialect.types import bits_of, element_of, shape_of
from attn_passes.backends.elementwise import is_elementwise
from attn_passes.backends.gpu.passes.addresses import needs_consumers
from attn_passes.backends.gpu.passes.building import branch, build
from attn_passes.backends.gpu.passes.roles.columns import is_wide
from attn_passes.backends.gpu.passes.roles.pipelines import has_room_to_stream
from attn_passes.backends.gpu.passes.slices import Renaming, Slice, copy_op
from attn_passes.build.insertion import before, replace
from attn_passes.build.values import Int, Val, compare, constant_of, minimum, select, value_of
from attn_passes.targets import TARGETS


@dataclass
class _Count:
    """A position of the form clamp(Σ offsets + number / divisor % modulus, 0, last), where `number` counts the tile."""

    is_along_rows: bool = True
    divisor: int = 1
    modulus: int | None = None
    offsets: list[SSAValue] = field(default_factory=list)
    last: SSAValue | None = None

    def start(self) -> Val:
        return value_of(sum(map(Val, self.offsets), start=value_of(0)))

    def available(self, start: Val, most: int) -> Int:
        """How many positions from there on are not clamped."""
        return most if self.last is None else minimum(Val(self.last) - start + 1, most)


def _split_scalar(value: SSAValue, name: str) -> tuple[SSAValue, SSAValue] | None:
    """The tile and the scalar of which that op makes the value."""
    op = value.owner
    if isinstance(op, Operation) and name_of(op) == name:
        orders = [op.operands] if name in ("arith.divui", "arith.remui") else [op.operands, op.operands[::-1]]
        for tile, other in orders:
            if isinstance(other.owner, BroadcastOp) and not shape_of(other.owner.source.type):
                return tile, other.owner.source
    return None


def _count_of(position: SSAValue) -> _Count | None:
    count = _Count(is_along_rows=len(shape_of(position.type)) == 1)
    if (parts := _split_scalar(position, "arith.maxsi")) and constant_of(parts[1]) == 0:
        position = parts[0]
    if parts := _split_scalar(position, "arith.minsi"):
        position, count.last = parts
    while parts := _split_scalar(position, "arith.addi"):
        position = parts[0]
        count.offsets.append(parts[1])
    if (parts := _split_scalar(position, "arith.divui")) and (divisor := int(constant_of(parts[1]) or 0)) > 0:
        position, count.divisor = parts[0], divisor
    elif (parts := _split_scalar(position, "arith.remui")) and (modulus := int(constant_of(parts[1]) or 0)) > 0:
        position, count.modulus = parts[0], modulus
    return count if isinstance(position.owner, IotaOp) else None


class _Box:
    """In memory's terms: its columns lie along the tensor's last axis, and are the tile's rows if it is transposed."""

    def __init__(self, gather: GatherOp, counts: dict[int, _Count], row_axes: list[int]) -> None:
        self.gather, self.counts, self.row_axes = gather, counts, row_axes
        self.is_transposed = counts[len(gather.at) - 1].is_along_rows
        shape = shape_of(gather.result.type)
        rows, self.columns = shape[::-1] if self.is_transposed else shape
        divisor = counts[row_axes[0]].divisor
        self.positions = rows // divisor
        self.pack, self.repeat = (divisor, 1) if len(row_axes) == 2 else (1, divisor)
        held = TensorType(element_of(gather.result.type), [self.positions * self.pack, self.columns])
        self.tile = Swizzled(rows=round_up(shape_of(held)[0], WARP_ROWS), pack=self.pack).tile(held)

    @staticmethod
    def of(gather: GatherOp) -> "_Box | None":
        found = {axis: _count_of(position) for axis, position in enumerate(gather.at) if shape_of(position.type)}
        counts = {axis: count for axis, count in found.items() if count}
        columns = counts.get(len(gather.at) - 1)
        if len(counts) < len(found) or columns is None or (columns.divisor, columns.modulus) != (1, None):
            return None
        row_axes = sorted(list(counts)[:-1], key=lambda axis: counts[axis].modulus is not None)
        if len(row_axes) not in (1, 2) or any(counts[axis].is_along_rows == columns.is_along_rows for axis in row_axes):
            return None
        outer, inner = counts[row_axes[0]], counts[row_axes[-1]]
        rows = shape_of(gather.result.type)[columns.is_along_rows]
        is_packed_evenly = outer.modulus is None and (inner is outer or inner.modulus == outer.divisor)
        return _Box(gather, counts, row_axes) if is_packed_evenly and rows % outer.divisor == 0 else None

    def insert_load(self) -> tuple[SSAValue, SSAValue, Val]:
        """The tile, its live rows, and whether the gather reads just those, the last again for any that follow."""
        source, last_axis = self.gather.source, len(self.gather.at) - 1
        starts = {axis: count.start() for axis, count in self.counts.items()}
        positions = value_of(self.counts[self.row_axes[0]].available(starts[self.row_axes[0]], self.positions))
        whole = {last_axis: self.columns} | dict.fromkeys(self.row_axes[1:], self.pack)
        conditions = [Val(build(HasAlignedRowsOp, i1, source=source).result), positions > 0]
        conditions += [start >= 0 for start in starts.values()]
        conditions += [
            value_of(self.counts[axis].available(starts[axis], size)) >= size for axis, size in whole.items()
        ]
        conditions.append(compare("eq", starts[last_axis] % (CHUNK // 2), 0))
        is_box = reduce(Val.__and__, conditions).named("is_box")
        live = select(is_box, positions * self.pack, 0).ssa
        load = build(
            LoadSharedOp,
            self.tile,
            source=source,
            at=[starts[axis].ssa if axis in starts else position for axis, position in enumerate(self.gather.at)],
            live=live,
            rows=DenseArrayBase.from_list(i64, self.row_axes),
            pack=len(self.row_axes) == 2 and self.pack,
            columns=DenseArrayBase.from_list(i64, [last_axis]),
            engine="tma",
        )
        load.result.name_hint = "box"
        return load.result, live, is_box


def stage_gathers(kernel: KernelOp) -> None:
    ops = list(kernel.body.walk())
    if not has_wgmma(kernel) or kernel.cluster or any(is_wide(type_) for op in ops for type_ in op.result_types):
        return
    streaming = {op.parent for op in ops if isinstance(op, LoadSharedOp) and op.parent_op() is not kernel}
    for gather in ops:
        is_suited = isinstance(gather, GatherOp) and gather.parent in streaming and _is_suited(gather, kernel)
        box = _Box.of(gather) if isinstance(gather, GatherOp) and is_suited else None
        if box and has_room_to_stream(kernel, TARGETS[kernel.target.data], shared_bytes(box.tile)):
            _stage(box, kernel)


def _is_suited(gather: GatherOp, kernel: KernelOp) -> bool:
    tile = gather.result.type
    is_whole = is_in_matrices(tile) and bits_of(tile) == 16 and all(size % WARP_ROWS == 0 for size in shape_of(tile))
    return is_whole and not any(map(needs_consumers, Slice(kernel, gather.at).ops()))


def _first_uses(gather: GatherOp) -> list[Operation]:
    """Up to the op that joins it with another tile. Inside the branch, they spare the registers of a whole tile."""
    chain: list[Operation] = [gather]
    while (value := chain[-1].results[0]).has_one_use():
        user = next(iter(value.uses)).operation
        if not is_elementwise(user) or user.parent is not gather.parent or len(user.results) != 1:
            break
        chain.append(user)
        if any(other is not value and not isinstance(other.owner, BroadcastOp) for other in user.operands):
            break
    return chain[1:]


def _stage(box: _Box, kernel: KernelOp) -> None:
    gather, uses = box.gather, _first_uses(box.gather)
    last = uses[-1] if uses else gather
    gather.attributes.pop(VECTOR, None)

    def finish(tile: SSAValue) -> list[SSAValue]:
        renaming: Renaming = {gather.result: tile}
        for use in uses:
            # A product can only fuse into an addition in its own block.
            for factor in (operand.owner for operand in use.operands if name_of(operand.owner) == "arith.mulf"):
                if isinstance(factor, Operation) and factor not in uses:
                    copy_op(factor, renaming)
            copy_op(use, renaming)
        return [renaming[last.results[0]]]

    def read() -> list[SSAValue]:
        options = {"transposed": box.is_transposed, "repeat": box.repeat > 1 and box.repeat}
        return finish(build(ReadTileOp, gather.result.type, tile=shared, live=live, **options).result)

    def one_by_one() -> list[SSAValue]:
        renaming: Renaming = {}
        Slice(kernel, [gather.result], lambda value: not shape_of(value.type)).copy(renaming)
        return finish(renaming[gather.result])

    with before(gather):
        shared, live, is_box = box.insert_load()
    with before(last):
        replace(last, branch(is_box.ssa, read, one_by_one).results)
