"""Hopper's kernels with matmuls. Each consumer warpgroup has 64 rows of every tile, and loaded tiles are swizzled."""

from xdsl.ir import Operation

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.tiles import LoadOp, MatmulOp
from attn_dialect.base import OpError
from attn_dialect.gpu.encodings import ceil_div, round_up
from attn_dialect.gpu.kernel import WARPGROUP_WARPS, KernelOp
from attn_dialect.gpu.layouts import Mma, Operand
from attn_dialect.gpu.shared import CHUNK, PANEL, SWIZZLE_ROWS, Swizzled
from attn_dialect.types import bytes_of, element_of, shape_of
from attn_passes.backends.gpu.formats import Format, format_of
from attn_passes.backends.gpu.passes.layouts.alignment import has_adjacent_columns, has_aligned_rows, is_argument
from attn_passes.backends.gpu.passes.layouts.plan import (
    MatmulLoad,
    Placement,
    Plan,
    Product,
    common_rows,
    has_narrow_lhs,
    matmul_loads,
)
from attn_passes.backends.requests import refuse_requests
from attn_passes.targets import Target
from attn_passes.targets.sm90.resources import MOST_COLUMNS, MOST_CONSUMERS, WARPGROUP_ROWS

_MOST_BOX_ROWS = 256
"""Of one TMA copy."""
_SECTOR_BYTES = 32


def plan_wgmma(kernel: KernelOp, matmuls: list[MatmulOp], target: Target) -> Plan:
    refuse_requests(kernel, target.name)
    plan = Plan(layout := _result_layout(kernel, common_rows(matmuls, target.name), target))
    # Two consumers can divide the columns of one warpgroup's rows.
    most = MOST_COLUMNS * (2 if layout.warps == WARPGROUP_WARPS else 1)
    for matmul in matmuls:
        if (columns := shape_of(matmul.result.type)[1]) > most:
            raise OpError(matmul, f"gives {columns} columns; with {layout.rows} rows, {target.name} holds {most}")
        format_, reduction = format_of(matmul), matmul.reduction
        if matmul.transpose_lhs and not _can_transpose(matmul, layout):
            raise OpError(matmul, "can transpose only a load of 16 bits, in whole 64s of columns, and with no cluster")
        operand = Operand.of(layout, round_up(reduction, 16), layout.run, format_.split)
        plan.products[matmul] = Product("WGMMA", format_, operand)
    plan.placements = {use.load: _placement(use, kernel, layout) for use in matmul_loads(kernel)}
    return plan


def _can_transpose(matmul: MatmulOp, layout: Mma) -> bool:
    """Each warpgroup then takes a panel of the tile."""
    return has_narrow_lhs(matmul) and layout.ctas == 1 and layout.rows % WARPGROUP_ROWS == 0


def _result_layout(kernel: KernelOp, rows: int, target: Target) -> Mma:
    tuning = Tuning.of(kernel)
    cluster = tuning.cluster or 1
    if cluster not in (1, 2, 4) or (cluster > 1 and rows % (WARPGROUP_ROWS * cluster)):
        raise OpError(kernel, f"has cluster = {cluster}; it must be 1, 2 or 4, with 64 times as many rows or more")
    consumers = ceil_div(rows, WARPGROUP_ROWS * cluster)
    if consumers > MOST_CONSUMERS:
        most = MOST_CONSUMERS * WARPGROUP_ROWS * cluster
        raise OpError(kernel, f"has tiles of {rows} rows; {target.name} holds at most {most}")
    warps = consumers * WARPGROUP_WARPS
    if tuning.warps not in (None, warps):
        raise OpError(kernel, f"has warps = {tuning.warps}, but tiles of {rows} rows take {warps} on {target.name}")
    return Mma(warps=warps, lanes_per_row=4, run=2, rows=rows, warp_rows=16, ctas=cluster)


def is_read_once(load: Operation, kernel: KernelOp) -> bool:
    """Whether it is loaded in a loop, and no other CTA will want these bytes."""
    return load.parent_op() is not kernel and Tuning.of(kernel).cache_kib == 0


def _placement(use: MatmulLoad, kernel: KernelOp, layout: Mma) -> Placement:
    load, format_ = use.load, format_of(use.matmuls[0])
    has_result_rows = use.is_lhs and not use.matmuls[0].transpose_lhs
    shared = Swizzled(
        rows=layout.warps * layout.warp_rows if has_result_rows else round_up(shape_of(load.result.type)[0], 16),
        pack=load.pack_size,
        ctas=layout.ctas if has_result_rows else 1,
        split=format_.split,
    )
    tile, columns = shared.tile(load.result.type, format_.element), shape_of(load.result.type)[1]
    is_aligned = has_aligned_rows(load, load.source, columns, CHUNK)
    if format_ != Format(element_of(load.source.type)):
        return Placement(tile, is_aligned and columns % 8 == 0, "registers")
    if _tma_can_load(load, shared, kernel, layout.ctas) and not (is_aligned and _tma_is_slower(load, kernel)):
        return Placement(tile, True, "tma")
    return Placement(tile, is_aligned, "cp_async" if is_aligned else "registers")


def _tma_can_load(load: LoadOp, shared: Swizzled, kernel: KernelOp, cluster: int) -> bool:
    source, columns = load.source, shape_of(load.result.type)[1]
    is_aligned = has_aligned_rows(load, source, columns, CHUNK)
    is_whole_row = has_adjacent_columns(load, source) and shape_of(source.type)[-1] == columns
    # The launcher pads the rows of a direct kernel's input where it must.
    can_be_padded = kernel.direct is not None and is_argument(source)
    columns_fit = (is_aligned or can_be_padded) if is_whole_row else is_aligned and _row_bytes(load) % PANEL == 0
    is_box = bool(load.row_axes) and not any(shape_of(position.type) for position in load.at)
    share = shared.rows * shared.ctas // cluster
    divides_evenly = cluster == 1 or (share % shared.pack == 0 and share % SWIZZLE_ROWS == 0)
    return columns_fit and is_box and divides_evenly and max(shared.rows, shared.pack) <= _MOST_BOX_ROWS


def _tma_is_slower(load: LoadOp, kernel: KernelOp) -> bool:
    """TMA fetches each panel by itself, which costs a sixth of the memory's speed where rows share sectors."""
    return is_read_once(load, kernel) and _row_bytes(load) > PANEL and _row_bytes(load) % _SECTOR_BYTES != 0


def _row_bytes(load: LoadOp) -> int:
    return shape_of(load.result.type)[1] * bytes_of(load.result.type)
