"""Copies by TMA a tile whose rows lie in runs, as those of a paged cache do.

Each thread has the address of one row, and so knows where its run starts. Some of a run's threads copy a panel each.
"""

from attn_dialect.gpu.copies import CopyOp, TensorMapOp
from attn_dialect.gpu.encodings import ceil_div, encoding_as
from attn_dialect.gpu.shared import PANEL, Swizzled
from attn_dialect.types import bytes_of, shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.access import Access
from attn_passes.backends.gpu.lowering.emitter import Emitter
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.pipelines import full_barrier, shared_address
from attn_passes.backends.gpu.sm90.tma import address_coordinates, cache_policy

_COPY = "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
_OPERANDS = "[$0], [$1, {$3, $4, $5, $6}], [$2]"


def copy_runs(emitter: Emitter, op: CopyOp, tensor_map: TensorMapOp) -> None:
    assert op.layout is not None
    access = Access.of(emitter, op, op.source, op.tile_type, op.layout)
    shared, (run, columns) = encoding_as(Swizzled, op.into.type), shape_of(tensor_map.tile)
    panel_columns = PANEL // bytes_of(tensor_map.tile)
    panels = ceil_div(columns, panel_columns)
    map_address, origin = emitter.handles[tensor_map.result]
    stage, full = shared_address(emitter, op.into), full_barrier(emitter, op.into)

    for slot, offset in enumerate(range(0, shared.rows, ptx.WARPGROUP)):
        row = emitter.thread_in(op.layout).first_row() + offset
        first_row = row // run * run
        # Each run starts with the thread after the last run's, so that the warps share the work.
        panel = (row - row // run * panels) % run
        with emit.when((panel < panels) & (row < shared.rows)):
            dead = (first_row + run - access.live_rows()).apply("maxsi", 0).apply("minsi", run)
            *positions, column = (Word(position.at(slot)) for position in access.at)
            positions[tensor_map.row_axes[0]] -= row - first_row + dead
            low, high = address_coordinates(access.buffer.address([*positions, 0]), origin)
            to = stage + panel * shared.panel_bytes + first_row * PANEL
            ptx.asm(f"mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [$0], {run * PANEL};", [full])
            operands = [to, map_address, full, column + panel * panel_columns, dead, low, high]
            if op.evict_first is None:
                ptx.asm(f"{_COPY} {_OPERANDS};", operands)
            else:
                policy = cache_policy(emitter.word(op.evict_first))
                ptx.asm(f"{_COPY}.L2::cache_hint {_OPERANDS}, $7;", [*operands, policy])
