"""Keeps memory busy while a matmul of few rows runs: it asks for the tile that the next matmul will read."""

from dataclasses import replace

from iree.compiler import ir
from xdsl.ir import SSAValue

from attn_dialect.tiles import MatmulOp
from attn_passes.backends.cpu.memory import Rows
from attn_passes.backends.cpu.vectors import Index, least, repeat, wide
from attn_passes.backends.emit import advance

_LEAD = 16
"""Rows by which a matmul's requests for its own tile run ahead of its reads."""


class Prefetcher:
    """Each request names a part of the matmul's own second tile, and fetches the like part of the coming one."""

    def __init__(self, op: MatmulOp, loaded: dict[SSAValue, Rows]) -> None:
        assert op.parent is not None
        tiles = [it.ins[1] for it in op.parent.ops if isinstance(it, MatmulOp)]
        position = [it for it in op.parent.ops if isinstance(it, MatmulOp)].index(op)
        self.own = loaded.get(op.ins[1])
        coming = loaded.get(tiles[(position + 1) % len(tiles)])
        if coming is not None and position + 1 == len(tiles):
            coming = _in_next_step(coming)
        usable = self.own is not None and coming is not None and coming.shape[0] == self.own.shape[0]
        self.coming = coming if usable else None

    def rows(self, first: Index, count: int) -> None:
        if (coming := self.coming) is not None:
            repeat(count, lambda i: coming.prefetch(i + first))
        if (own := self.own) is not None and own.row_bytes is None:
            # Nobody could guess where its rows would be.
            repeat(count, lambda i: own.prefetch(least(i + first + _LEAD, own.shape[0] - 1)))

    def columns(self, row: Index, first: Index, count: int) -> None:
        if self.coming is not None and self.own is not None:
            theirs, ours = self.coming.shape[1], self.own.shape[1]
            self.coming.prefetch(row, wide(first) * theirs // ours, -(-count * theirs // ours))


def _in_next_step(rows: Rows) -> Rows | None:
    """A guess that a loop walks on through the rows. A wrong one is harmless, since a prefetch never faults."""
    if (row_bytes := rows.row_bytes) is None:
        return None

    def address(row: Index) -> ir.Value:
        return advance(rows.address(row), wide(row_bytes) * rows.shape[0])

    return replace(rows, address=address)
