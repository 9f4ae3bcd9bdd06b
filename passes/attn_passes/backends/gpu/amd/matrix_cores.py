"""MFMA and WMMA."""

from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir
from xdsl.ir import SSAValue

from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.interleave import registers_read_ahead
from attn_dialect.gpu.matmuls import MmaOp
from attn_dialect.gpu.shared import Padded
from attn_passes.backends.emit import Word, bitcast
from attn_passes.backends.gpu.amd.interleaving import Interleaving, movable_ops
from attn_passes.backends.gpu.amd.isa import FP8_NAMES
from attn_passes.backends.gpu.amd.transposing_reads import TransposingReads
from attn_passes.backends.gpu.lowering.emitter import Emitter
from attn_passes.backends.gpu.lowering.mma import Registers, TensorCores
from attn_passes.backends.gpu.lowering.operand_reads import Product, Reads
from attn_passes.backends.gpu.lowering.padded_copies import shared_pointer
from attn_passes.backends.gpu.lowering.threads import Thread
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import elements_of, intrinsic, vector_of
from attn_passes.targets.mma.instructions import Instruction


@dataclass
class MatrixCores(TensorCores):
    has_transposing_reads: bool

    def reads(self, emitter: Emitter, product: Product, thread: Thread, tile: SSAValue) -> Reads:
        kind = TransposingReads if self.has_transposing_reads else Reads
        return kind(product, thread, encoding_as(Padded, tile.type), shared_pointer(emitter, tile))

    def lower(self, emitter: Emitter, op: MmaOp) -> Tile:
        if (registers := registers_read_ahead(op)) is None:
            return super().lower(emitter, op)
        others = movable_ops()
        result = super().lower(emitter, op)
        ops = movable_ops()
        Interleaving(ops, emitter.isa.keep_loads_here).run(ops[len(others) :], registers)
        return result

    def pack(self, rows: Sequence[Registers]) -> Registers:
        return [vector_of(rows[0])]

    def unpack(self, sums: Registers) -> list[Registers]:
        return [elements_of(sums[0])]

    def multiply(self, instruction: Instruction, lhs: Registers, rhs: Registers, sums: Registers) -> Registers:
        """The tiles swap places, which transposes the result."""
        name, operand_type = _spelling(instruction)
        operands = [bitcast(it[0], ir.Type.parse(operand_type)) for it in (rhs, lhs)]
        no_broadcasts = [Word(0).value] * 3 if instruction.kind == "MFMA" else []
        return [intrinsic(f"amdgcn.{name}", *operands, *sums, *no_broadcasts, result=sums[0].type)]


def _spelling(instruction: Instruction) -> tuple[str, str]:
    """LLVM's name for it, and the type of its operands."""
    format_, is_mfma = instruction.format, instruction.kind == "MFMA"
    stem = f"{'mfma' if is_mfma else 'wmma'}.f32.{instruction.rows}x{instruction.columns}x{instruction.k}"
    length = instruction.k if instruction.is_replicated else instruction.lane_k
    if name := FP8_NAMES.get(format_):
        return f"{stem}.{name}.{name}", "i64" if is_mfma else "vector<2xi32>"
    if is_mfma and length == 8:
        return f"{stem}.{format_}", f"vector<8x{format_}>"
    suffix = f".{format_}" if not is_mfma else "f16" if format_ == "f16" else "bf16.1k"
    return stem + suffix, f"vector<{length}x{'f16' if format_ == 'f16' else 'i16'}>"
