"""The matrix instructions of Ampere and later, with `ldmatrix` to feed them."""

from collections.abc import Sequence
from functools import partial

from iree.compiler import ir
from xdsl.ir import SSAValue

from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.layouts import Mma
from attn_dialect.gpu.shared import CHUNK, Padded
from attn_passes.backends.emit import advance, integer
from attn_passes.backends.gpu.formats import Format
from attn_passes.backends.gpu.lowering.emitter import Emitter
from attn_passes.backends.gpu.lowering.mma import Registers, TensorCores
from attn_passes.backends.gpu.lowering.operand_reads import Block, Product, Reads
from attn_passes.backends.gpu.lowering.padded_copies import Piece, chunk_address, shared_pointer
from attn_passes.backends.gpu.lowering.threads import Thread
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm80.widening_reads import WideningReads
from attn_passes.targets.mma.instructions import WIDENING, Instruction


class MmaSync(TensorCores):
    """The instruction alone, for the portable route."""

    def pack(self, rows: Sequence[Registers]) -> Registers:
        """Sums go row after row; the words of an operand alternate between the rows."""
        groups = rows if isinstance(rows[0][0].type, ir.F32Type) else zip(*rows, strict=True)
        return [register for group in groups for register in group]

    def unpack(self, sums: Registers) -> list[Registers]:
        return [sums[:2], sums[2:]]

    def multiply(self, instruction: Instruction, lhs: Registers, rhs: Registers, sums: Registers) -> Registers:
        name = f"mma.sync.aligned.m16n8k{instruction.k}.row.col.f32.{instruction.format}.{instruction.format}.f32"
        groups = ", ".join(f"{{{ptx.slots(*it)}}}" for it in ((0, 4), (4, 4), (8, 2), (10, 4)))
        return ptx.asm(f"{name} {groups};", [*lhs, *rhs, *sums], [ir.F32Type.get()] * 4)


class MatrixReads(Reads):
    """Each `ldmatrix` reads a square of 16 rows by two chunks, as four quarters. Every lane addresses a row of one."""

    @property
    def _warp_rows(self) -> int:
        assert isinstance(self.thread.layout, Mma)
        return self.thread.layout.warp_rows

    def _square(self, part: int, row: int, column: int, down_first: bool, own_rows: bool = False) -> list[ir.Value]:
        """With `own_rows`, it is of the first tile, in which each warp has rows of its own."""
        lane, elements = self.lane, CHUNK // self.product.format.size
        down, across = (lane // 8 % 2, lane // 16) if down_first else (lane // 16, lane // 8 % 2)
        first_row = self.thread.number // ptx.WARP * (self._warp_rows * own_rows)
        own_row, own_chunk = down * 8 + lane % 8, across
        is_transposed = down_first != own_rows
        if is_transposed:
            own_chunk += first_row // elements
        else:
            own_row += first_row
        start, further = advance(self.start, part * self.part_bytes), Piece(row, column // elements)
        address = chunk_address(self.shared, self.product.format.size, start, own_row, own_chunk, further)
        transposed = ".trans" * is_transposed
        text = f"ldmatrix.sync.aligned.m8n8.x4{transposed}.shared.b16 {{{ptx.slots(0, 4)}}}, [$4];"
        return ptx.asm(text, [ptx.shared_address(address)], [integer(32)] * 4)

    def first_tile(self, part: int, step: int) -> list[list[ir.Value]]:
        column, rows = step * self.instruction.k, range(0, self._warp_rows, 16)
        if self.product.transposes_lhs:
            squares = [self._square(part, column, row, down_first=False, own_rows=True) for row in rows]
        else:
            squares = [self._square(part, row, column, down_first=True, own_rows=True) for row in rows]
        return [square[half::2] for square in squares for half in (0, 1)]

    def second_tile(self, part: int, step: int, first_block: int) -> list[Block]:
        column, k = first_block * 8, step * self.instruction.k
        if self.product.transposes_rhs:
            words = self._square(part, column, k, down_first=False)
        else:
            words = self._square(part, k, column, down_first=True)
        return [Block(range(2 * first_block + it, 2 * first_block + it + 2), [words[it : it + 2]]) for it in (0, 2)]


class MmaSyncWithLdmatrix(MmaSync):
    def reads(self, emitter: Emitter, product: Product, thread: Thread, tile: SSAValue) -> Reads:
        shared, start = encoding_as(Padded, tile.type), shared_pointer(emitter, tile)
        if product.instruction != WIDENING:
            return MatrixReads(product, thread, shared, start)
        return WideningReads(
            product, thread, shared, start, partial(emitter.isa.widen_fp8, format_=Format.of(tile.type).name)
        )
