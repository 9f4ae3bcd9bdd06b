"""Kernels without a matmul. A CTA takes a work tile that has tiles; a thread takes one that has only scalars."""

from xdsl.ir import Operation

from attn_dialect.attn.tiles import LoadOp, RotateRowsOp, ScanOp, WriteOp
from attn_dialect.gpu.encodings import ceil_div
from attn_dialect.gpu.layouts import Blocked
from attn_dialect.gpu.shared import CHUNK
from attn_dialect.types import bits_of, bytes_of, shape_of, tile_shape
from attn_passes.backends.gpu.passes.layouts.alignment import has_aligned_rows, is_argument
from attn_passes.backends.gpu.passes.layouts.plan import Plan
from attn_passes.targets import Target

_MOST_THREADS = 128
_SCALAR_THREADS = 64
_TALL = 16


def tallest_tile(kernel: Operation) -> int:
    """0 if there are only scalars."""
    results = (result for op in kernel.regions[0].walk() for result in op.results)
    return max((tile_shape(result.type)[0] for result in results if shape_of(result.type)), default=0)


def plan_blocked(kernel: Operation, target: Target) -> Plan:
    rows = tallest_tile(kernel)
    ops = list(kernel.walk())
    if any(isinstance(op, RotateRowsOp | ScanOp) for op in ops) and target.warp % rows == 0:  # One warp holds all rows.
        vector_loads, lanes_per_row = _loads_of_partial_results(ops), target.warp // rows
    elif rows < _TALL:
        vector_loads, lanes_per_row = _loads_of_partial_results(ops), target.warp
    else:  # Every lane of a row repeats the work on the row's own values, so a tall tile gives a row fewer of them.
        vector_loads = _loads_in_chunks(ops) or _loads_of_partial_results(ops)
        row_bytes = max(
            (shape_of(load.result.type)[1] * bytes_of(load.result.type) for load in vector_loads), default=0
        )
        lanes_per_row = 16 if not vector_loads else 8 if row_bytes > 4 * CHUNK else 4
    threads = min(rows * lanes_per_row, _MOST_THREADS) if rows else _SCALAR_THREADS
    layout = Blocked(
        warps=ceil_div(threads, target.warp),
        lanes_per_row=lanes_per_row,
        run=CHUNK // bytes_of(vector_loads[0].result.type) if vector_loads else 1,
        warp_size=target.warp,
    )
    return Plan(layout, vector_loads=vector_loads)


def _loads_in_chunks(ops: list[Operation]) -> list[LoadOp]:
    """All loads of several rows and columns, if they are all of aligned 16-bit rows and no wide tile is written."""
    tiles = [op.value.type for op in ops if isinstance(op, WriteOp) and min(tile_shape(op.value.type)) > 1]
    writes_wide = any(tile_shape(tile)[1] * bytes_of(tile) > CHUNK for tile in tiles)
    return [] if writes_wide else _aligned_loads(ops, bits=16)


def _loads_of_partial_results(ops: list[Operation]) -> list[LoadOp]:
    """Likewise, if they are of what another kernel left in f32, as in a merge."""
    loads = _aligned_loads(ops, bits=32)
    return [] if any(is_argument(load.source) for load in loads) else loads


def _aligned_loads(ops: list[Operation], bits: int) -> list[LoadOp]:
    wide = [op for op in ops if isinstance(op, LoadOp) and min(tile_shape(op.result.type)) > 1]
    fits = all(
        bits_of(op.result.type) == bits and has_aligned_rows(op, op.source, shape_of(op.result.type)[1], CHUNK)
        for op in wide
    )
    return wide if fits else []
