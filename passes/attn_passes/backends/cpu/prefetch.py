"""Keeps memory busy while a matmul of few rows runs: it asks for the tile that the next matmul will read."""

from dataclasses import replace

from iree.compiler import ir
from xdsl.ir import SSAValue

from attn_dialect.attn.tiles import MatmulOp
from attn_dialect.types import tile_shape
from attn_passes.backends.cpu.memory import Rows
from attn_passes.backends.cpu.scratch import COLUMNS, ROWS
from attn_passes.backends.cpu.vectors import Index, least, wide
from attn_passes.backends.emit import advance

_LEAD = 16
"""Rows by which a matmul's requests for its own tile run ahead of its reads."""


class Prefetcher:
    """Hears what a matmul reads of its own second tile, and fetches the like part of the coming one."""

    def __init__(self, op: MatmulOp, loaded: dict[SSAValue, Rows]) -> None:
        assert op.parent is not None
        matmuls = [it for it in op.parent.ops if isinstance(it, MatmulOp)]
        following = (matmuls.index(op) + 1) % len(matmuls)
        own, coming = loaded.get(op.ins[1]), loaded.get(matmuls[following].ins[1])
        if coming is not None and following == 0:
            coming = _in_next_step(coming)
        self.columns = tile_shape(op.ins[1].type)[COLUMNS]
        self.wanted = [coming] if coming and own and coming.shape[ROWS] == own.shape[ROWS] else []
        if own is not None and own.row_bytes is None and op is matmuls[0]:
            # The step before could not guess where these rows would be.
            self.wanted.append(replace(own, address=lambda row: own.address(least(row + _LEAD, own.shape[ROWS] - 1))))

    def reads(self, row: Index, first: Index = 0, count: int | None = None) -> None:
        for tile in self.wanted:
            theirs = tile.shape[COLUMNS]
            column = first if theirs == self.columns else wide(first) * theirs // self.columns
            tile.prefetch(row, column, -(-(count or self.columns) * theirs // self.columns))


def _in_next_step(rows: Rows) -> Rows | None:
    """A guess that a loop walks on through the rows. A wrong one is harmless, since a prefetch never faults."""
    if (row_bytes := rows.row_bytes) is None:
        return None

    def address(row: Index) -> ir.Value:
        return advance(rows.address(row), wide(row_bytes) * rows.shape[ROWS])

    return replace(rows, address=address)
