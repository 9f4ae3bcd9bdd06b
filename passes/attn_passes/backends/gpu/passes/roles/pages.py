"""Finds the loads from pages whose rows may lie in runs that TMA can copy.

The size of a page is known only at run time. So such a load keeps its cp.async, for when the runs are too short.
"""

from typing import NamedTuple

from xdsl.dialects.builtin import DenseArrayBase, TensorType, i64
from xdsl.ir import SSAValue

from attn_dialect.attn.tiles import BroadcastOp, IotaOp, LoadOp
from attn_dialect.gpu.base import HANDLE
from attn_dialect.gpu.copies import LoadSharedOp, TensorMapOp
from attn_dialect.gpu.kernel import KernelOp
from attn_dialect.gpu.shared import PANEL, Swizzled
from attn_dialect.types import bytes_of, element_of, shape_of
from attn_passes.backends.gpu.passes.building import build
from attn_passes.backends.gpu.passes.slices import Renaming, Slice
from attn_passes.build.values import Val, compare, elementwise, operands_of

_RUN = 16
"""Rows. Engines' pages are multiples of it."""


class Runs(NamedTuple):
    """Row r is in slot (first + r) % page_size, and all else about its place follows from (first + r) // page_size."""

    tensor_map: SSAValue
    first: SSAValue
    page_size: SSAValue

    def renamed(self, renaming: Renaming) -> "Runs":
        return Runs(*(renaming.get(value, value) for value in self))

    def are_whole(self) -> SSAValue:
        return compare("eq", elementwise("arith.ori", Val(self.first), Val(self.page_size)) % _RUN, 0).ssa


def find_runs(load: LoadSharedOp, kernel: KernelOp) -> Runs | None:
    """Inserts their tensor map. Only attnc's own launcher makes maps that every warp can use."""
    if (
        not kernel.direct
        or kernel.cluster is not None
        or load.engine.data != "cp_async"
        or load.row_axes
        or not _suits_tma(load)
    ):
        return None
    for axis, slot in enumerate(load.at):
        division = operands_of(slot, "arith.remui")
        terms = operands_of(division[0], "arith.addi") if division else ()
        if terms and isinstance(terms[0].owner, IotaOp) and _only_pages_differ(load, slot, kernel):
            first, page_size = _scalar_in(terms[1]), _scalar_in(division[1])
            if first and page_size:
                return Runs(_tensor_map(load, axis), first, page_size)
    return None


def _suits_tma(load: LoadSharedOp) -> bool:
    """Each panel takes one of the run's threads."""
    rows, columns = shape_of(load.result.type)
    row_bytes = columns * bytes_of(load.result.type)
    columns_fit = columns == shape_of(load.source.type)[-1] or row_bytes % PANEL == 0
    return columns_fit and rows % _RUN == 0 and row_bytes <= _RUN * PANEL


def _tensor_map(load: LoadSharedOp, slot_axis: int) -> SSAValue:
    run = TensorType(element_of(load.result.type), [_RUN, shape_of(load.result.type)[1]])
    axes = {"rows": DenseArrayBase.from_list(i64, [slot_axis]), "columns": load.columns}
    op = build(TensorMapOp, HANDLE, source=load.source, tile=Swizzled(rows=_RUN).tile(run), warp=0, **axes)
    op.result.name_hint = f"{load.result.name_hint or 'tile'}_map"
    return op.result


def _scalar_in(tile: SSAValue) -> SSAValue | None:
    return tile.owner.source if isinstance(tile.owner, BroadcastOp) and not shape_of(tile.owner.source.type) else None


def _only_pages_differ(load: LoadSharedOp, slot: SSAValue, kernel: KernelOp) -> bool:
    division = operands_of(slot, "arith.remui")

    def is_alike_in_a_page(value: SSAValue) -> bool:
        return not shape_of(value.type) or operands_of(value, "arith.divui") == division

    others = Slice(kernel, [position for position in load.at if position is not slot], is_alike_in_a_page)
    return all(not op.regions and not isinstance(op, IotaOp | LoadOp) for op in others.ops())
