"""Reads an 8-bit second tile with `ldmatrix`, and widens it to f16 in registers.

`ldmatrix` moves pairs of bytes, so a lane gets four adjacent elements where the instruction expects two and two. The
layout has runs of four to match, and so the tile's rows are interleaved.
"""

from collections.abc import Callable

from iree.compiler import ir

from attn_dialect.gpu.shared import CHUNK, Padded
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.operand_reads import Block, Product, Reads
from attn_passes.backends.gpu.lowering.padded_copies import Piece, chunk_address
from attn_passes.backends.gpu.lowering.threads import Thread
from attn_passes.backends.gpu.sm80 import ptx

_EVEN_BYTES_FIRST = 0x3120


class WideningReads(Reads):
    def __init__(
        self, product: Product, thread: Thread, shared: Padded, start: ir.Value, widen: Callable[[Word], list[ir.Value]]
    ) -> None:
        super().__init__(product, thread, shared, start)
        self.widen = widen

    def _square(self, row: int, column: int, transposed: bool) -> list[Word]:
        """Of 16 rows by 16 bytes, as two words."""
        address = chunk_address(self.shared, 1, self.start, self.lane % 16, Word(0), Piece(row, column // CHUNK))
        text = f"ldmatrix.sync.aligned.m8n8.x2{'.trans' * transposed}.shared.b16 {{$0, $1}}, [$2];"
        return list(map(Word, ptx.asm(text, [ptx.shared_address(address)], [emit.integer(32)] * 2)))

    def second_tile(self, part: int, step: int, first_block: int) -> list[Block]:
        column, k, slot = first_block * 8, step * self.instruction.k, first_block * 2
        if self.product.transposes_rhs:
            halves = map(self.widen, self._square(column, k, transposed=False))
            return [
                Block(range(first, first + 2), [words]) for first, words in zip((slot, slot + 2), halves, strict=True)
            ]
        # A word has two columns of two rows. One instruction takes the even columns, and another the odd ones.
        words = self._square(k, column, transposed=True)
        by_column = [ptx.compute("prmt.b32", word, 0, _EVEN_BYTES_FIRST, result=emit.integer(32)) for word in words]
        even, odd = zip(*(self.widen(Word(word)) for word in by_column), strict=True)
        return [Block(range(slot, slot + 4, 2), [list(even)]), Block(range(slot + 1, slot + 4, 2), [list(odd)])]
