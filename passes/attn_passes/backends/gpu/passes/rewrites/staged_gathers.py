"""Brings a gather that reads a box, as that of an additive mask does, through shared memory by TMA.

Whether the tensor's rows are aligned shows only at run time. If not, a tile loads no rows, and takes the gather.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

from xdsl.dialects.builtin import DenseArrayBase, TensorType, f32, i1, i64
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.tiles import BroadcastOp, GatherOp, IotaOp
from attn_dialect.base import name_of
from attn_dialect.gpu.copies import HasAlignedRowsOp, LoadSharedOp
from attn_dialect.gpu.encodings import ceil_div, encoding_as, round_up
from attn_dialect.gpu.kernel import KernelOp, kernel_of
from attn_dialect.gpu.layouts import Layout
from attn_dialect.gpu.matmuls import has_wgmma
from attn_dialect.gpu.matrices import WARP_ROWS, ReadTileOp, is_in_matrices
from attn_dialect.gpu.registers import PinOp
from attn_dialect.gpu.shared import CHUNK, Swizzled, shared_bytes
from attn_dialect.types import bits_of, bytes_of, element_of, shape_of
from attn_passes.backends.elementwise import is_elementwise
from attn_passes.backends.gpu.passes.addresses import needs_consumers
from attn_passes.backends.gpu.passes.building import branch, broadcast_to, build, compare_tile, split_scalar
from attn_passes.backends.gpu.passes.layouts.alignment import is_multiple
from attn_passes.backends.gpu.passes.roles.columns import is_wide
from attn_passes.backends.gpu.passes.roles.pipelines import has_room_to_stream
from attn_passes.backends.gpu.passes.slices import Renaming, Slice, copy_op
from attn_passes.build.insertion import before, replace, upstream
from attn_passes.build.values import Val, constant_of, minimum, select, value_of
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
        return sum(map(Val, self.offsets), start=value_of(0))

    def unclamped(self, count: int) -> Val:
        """How many of the first so many positions do not pass `last`."""
        return value_of(count if self.last is None else minimum(Val(self.last) - self.start() + 1, count))


def _count_of(position: SSAValue) -> _Count | None:
    count = _Count(is_along_rows=len(shape_of(position.type)) == 1)
    if (parts := split_scalar(position, "arith.maxsi")) and constant_of(parts[1]) == 0:
        position = parts[0]
    if parts := split_scalar(position, "arith.minsi"):
        position, count.last = parts
    while parts := split_scalar(position, "arith.addi"):
        position = parts[0]
        count.offsets.append(parts[1])
    if (parts := split_scalar(position, "arith.divui")) and (divisor := int(constant_of(parts[1]) or 0)) > 0:
        position, count.divisor = parts[0], divisor
    elif (parts := split_scalar(position, "arith.remui")) and (modulus := int(constant_of(parts[1]) or 0)) > 0:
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
        self.positions = ceil_div(rows, divisor)
        self.pack, self.repeat = (divisor, 1) if len(row_axes) == 2 else (1, divisor)
        held = TensorType(element_of(gather.result.type), [ceil_div(rows, self.repeat), self.columns])
        self.tile = Swizzled(rows=round_up(shape_of(held)[0], WARP_ROWS), pack=self.pack).tile(held)

    @staticmethod
    def of(gather: GatherOp) -> "_Box | None":
        found = {axis: _count_of(position) for axis, position in enumerate(gather.at) if shape_of(position.type)}
        counts = {axis: count for axis, count in found.items() if count}
        columns = counts.get(len(gather.at) - 1)
        if len(counts) < len(found) or columns is None or (columns.divisor, columns.modulus) != (1, None):
            return None
        if not all(is_multiple(offset, CHUNK // bytes_of(gather.source.type)) for offset in columns.offsets):
            return None
        row_axes = sorted(list(counts)[:-1], key=lambda axis: counts[axis].modulus is not None)
        if len(row_axes) not in (1, 2) or any(counts[axis].is_along_rows == columns.is_along_rows for axis in row_axes):
            return None
        outer, inner = counts[row_axes[0]], counts[row_axes[-1]]
        is_packed_evenly = outer.modulus is None and (inner is outer or inner.modulus == outer.divisor)
        return _Box(gather, counts, row_axes) if is_packed_evenly else None

    def insert_load(self) -> tuple[SSAValue, SSAValue, Val]:
        """The tile, its live rows, and whether it holds all that the gather reads."""
        source, last_axis = self.gather.source, len(self.gather.at) - 1
        starts = {axis: count.start() for axis, count in self.counts.items()}
        positions = self.counts[self.row_axes[0]].unclamped(self.positions)
        conditions = [
            Val(build(HasAlignedRowsOp, i1, source=source).result),
            positions > 0,
            self.counts[last_axis].unclamped(self.columns) > 0,
            *(start >= 0 for start in starts.values()),
            *(self.counts[axis].unclamped(self.pack) >= self.pack for axis in self.row_axes[1:]),
        ]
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

    def clamp_columns(self, tile: SSAValue) -> SSAValue:
        """Gives those past the last one its value, as the gather does."""
        *outer, position = _positions_again(self.gather)
        last = self.counts[len(outer)].last
        assert last is not None
        other_axis = outer[self.row_axes[0]].type
        edge_type = encoding_as(Layout, other_axis).tile(other_axis, element_of(tile.type))
        edge = build(GatherOp, edge_type, source=self.gather.source, at=[*outer, last]).result
        is_inside = compare_tile("lt", position, broadcast_to(position.type, last))
        flags = broadcast_to(encoding_as(Layout, tile.type).tile(tile.type, i1), is_inside)
        return upstream("arith.select", [flags, tile, broadcast_to(tile.type, edge)], [tile.type]).results[0]


def _positions_again(gather: GatherOp) -> list[SSAValue]:
    """For a branch, outside which they would fill registers."""
    renaming: Renaming = {}
    Slice(kernel_of(gather), gather.at, lambda value: not shape_of(value.type)).copy(renaming)
    return [renaming.get(position, position) for position in gather.at]


def stage_gathers(kernel: KernelOp) -> None:
    ops = list(kernel.body.walk())
    is_divided = kernel.cluster or any(is_wide(type_) for op in ops for type_ in op.result_types)
    if is_divided or not has_wgmma(kernel) or Tuning.of(kernel).stage_bias == 0:
        return
    streaming = {op.parent for op in ops if isinstance(op, LoadSharedOp) and op.parent_op() is not kernel}
    for gather in ops:
        is_suited = isinstance(gather, GatherOp) and gather.parent in streaming and _is_suited(gather, kernel)
        box = _Box.of(gather) if isinstance(gather, GatherOp) and is_suited else None
        if box and has_room_to_stream(kernel, TARGETS[kernel.target.data], shared_bytes(box.tile)):
            _stage(box)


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


def _stage(box: _Box) -> None:
    gather, uses = box.gather, _first_uses(box.gather)
    last = uses[-1] if uses else gather

    def finish(tile: SSAValue) -> list[SSAValue]:
        renaming: Renaming = {gather.result: tile}
        for use in uses:
            # A product can only fuse into an addition in its own block.
            for factor in (operand.owner for operand in use.operands if name_of(operand.owner) == "arith.mulf"):
                if isinstance(factor, Operation) and factor not in uses:
                    copy_op(factor, renaming)
            copy_op(use, renaming)
        result = renaming[last.results[0]]
        return [build(PinOp, result.type, source=result).result if element_of(result.type) == f32 else result]

    def read() -> SSAValue:
        options = {"transposed": box.is_transposed, "repeat": box.repeat > 1 and box.repeat}
        return build(ReadTileOp, gather.result.type, tile=shared, live=live, **options).result

    def from_box() -> Sequence[SSAValue]:
        if columns.last is None:
            return finish(read())
        return branch(is_whole.ssa, lambda: finish(read()), lambda: finish(box.clamp_columns(read()))).results

    def one_by_one() -> list[SSAValue]:
        return finish(build(GatherOp, gather.result.type, source=gather.source, at=_positions_again(gather)).result)

    with before(gather):
        shared, live, is_box = box.insert_load()
        columns = box.counts[len(gather.at) - 1]
        is_whole = columns.unclamped(box.columns) >= box.columns
    with before(last):
        replace(last, branch(is_box.ssa, from_box, one_by_one).results)
