"""One attn_gpu.mma, as mma.sync, MFMA or WMMA instructions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial

from iree.compiler import ir
from xdsl.ir import SSAValue

from attn_dialect.base import OpError
from attn_dialect.gpu.copies import is_shared
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.layouts import Mma, register_shape
from attn_dialect.gpu.matmuls import MmaOp
from attn_dialect.gpu.shared import Padded
from attn_passes.backends import emit
from attn_passes.backends.gpu.formats import Format, split_products
from attn_passes.backends.gpu.lowering.emitter import Emitter
from attn_passes.backends.gpu.lowering.operand_reads import Product, Reads
from attn_passes.backends.gpu.lowering.padded_copies import shared_pointer
from attn_passes.backends.gpu.lowering.threads import Thread
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.targets import TARGETS
from attn_passes.targets.mma.instructions import INSTRUCTIONS, WIDENING, Instruction

Registers = Sequence[ir.Value]


class TensorCores(ABC):
    """A vendor's matrix instructions, and any faster way to feed them."""

    def reads(self, emitter: Emitter, product: Product, thread: Thread, tile: SSAValue) -> Reads:
        return Reads(product, thread, encoding_as(Padded, tile.type), shared_pointer(emitter, tile))

    @abstractmethod
    def pack(self, rows: Sequence[Registers]) -> Registers:
        """A lane's part of an operand or of a result, given row by row, in the form that `multiply` takes."""

    @abstractmethod
    def unpack(self, sums: Registers) -> list[Registers]: ...

    @abstractmethod
    def multiply(self, instruction: Instruction, lhs: Registers, rhs: Registers, sums: Registers) -> Registers: ...

    def lower(self, emitter: Emitter, op: MmaOp) -> Tile:
        return _Multiplication(self, emitter, op).emit()


def _product_of(op: MmaOp, target: str) -> Product:
    format_, layout = Format.of(op.ins[0].type), encoding_as(Mma, op.result.type)
    fitting = {
        instruction.name: instruction
        for instruction in (
            *INSTRUCTIONS[TARGETS[target].warp_family],
            *[WIDENING] * (not TARGETS[target].is_portable),
        )
        if (instruction.format, instruction.lanes) == (format_.name, layout.lanes)
    }
    if (instruction := fitting.get(op.instruction.data)) is None:
        raise OpError(op, f"asks for {op.instruction}, but for its types {target} has {', '.join(fitting) or 'none'}")
    k = instruction.padded_k(op.reduction, op.number("k_run"))
    columns = instruction.padded_columns(op.columns)
    return Product(instruction, format_, op.number("k_run"), k, columns, bool(op.transpose_lhs), bool(op.transpose_rhs))


class _Multiplication:
    def __init__(self, cores: TensorCores, emitter: Emitter, op: MmaOp) -> None:
        self.cores, self.isa, self.thread = cores, emitter.isa, emitter.thread_of(op.result.type)
        self.product = _product_of(op, emitter.kernel.target.data)
        self.instruction = self.product.instruction
        reads = partial(cores.reads, emitter, self.product, self.thread)
        lhs, rhs = op.ins
        self.lhs, self.rhs = reads(lhs) if is_shared(lhs) else emitter.tiles[lhs], reads(rhs)
        self.plus = None if op.plus is None else emitter.tiles[op.plus]
        self.rows, self.columns = register_shape(op.result.type)
        together = self.instruction.rows // self.thread.layout.rows_per_pass
        self.row_blocks = [range(first, first + together) for first in range(0, self.rows, together)]
        self.steps = self.product.k // self.instruction.k
        self.zero = emit.constant(0.0, ir.F32Type.get())
        self.sums: dict[tuple[range, Sequence[int], bool], Registers] = {}
        """By rows, columns, and whether they are the corrections that the lower parts of a split f32 bring."""

    def emit(self) -> Tile:
        parts, steps_per_read = range(self.product.format.split), self.product.steps_per_read
        for first_step in range(0, self.steps, steps_per_read):
            steps = range(first_step, first_step + steps_per_read)
            lhs = [[self._first_tile(part, step) for step in steps] for part in parts]
            block = 0
            while block * self.instruction.columns < self.product.columns:
                rhs = [self.rhs.second_tile(part, first_step, block) for part in parts]
                block += len(rhs[0])
                for left, right in split_products(len(parts)):
                    for slots, by_step in rhs[right]:
                        for by_rows, words in zip(lhs[left], by_step, strict=True):
                            self._add(by_rows, self.cores.pack([words]), slots, is_correction=left + right > 0)
        return self._result()

    def _first_tile(self, part: int, step: int) -> list[Registers]:
        """For each block of rows."""
        if isinstance(self.lhs, Reads):
            rows = self.lhs.first_tile(part, step)
        else:
            count = self.product.words_per_step
            first = (part * self.steps + step) * count
            rows = [[self.lhs.at(row, first + word) for word in range(count)] for row in range(self.rows)]
        if self.instruction.is_replicated:
            rows = list(map(self._with_other_lane, rows))
        return [self.cores.pack([rows[row] for row in block]) for block in self.row_blocks]

    def _with_other_lane(self, words: Registers) -> list[ir.Value]:
        lanes = self.instruction.lanes
        others = [self.isa.shuffle(word, "bfly", lanes.stride) for word in words]
        is_first = lanes.place(self.thread.number) < 1
        return [*map(is_first.choose, words, others), *map(is_first.choose, others, words)]

    def _add(self, lhs: Sequence[Registers], rhs: Registers, slots: Sequence[int], is_correction: bool) -> None:
        """Tensor cores cut their sums rather than round them, so corrections gather apart where registers allow."""
        for rows, operand in zip(self.row_blocks, lhs, strict=True):
            key = rows, slots, is_correction and self.plus is None
            if key not in self.sums:
                self.sums[key] = self.cores.pack([[self._initial(row, slot) for slot in slots] for row in rows])
            self.sums[key] = self.cores.multiply(self.instruction, operand, rhs, self.sums[key])

    def _initial(self, row: int, slot: int) -> ir.Value:
        return self.zero if self.plus is None or slot >= self.columns else self.plus.at(row, slot)

    def _result(self) -> Tile:
        found: dict[tuple[int, int], ir.Value] = {}
        for (rows, slots, _), sums in self.sums.items():
            for row, values in zip(rows, self.cores.unpack(sums), strict=True):
                for slot, value in zip(slots, values, strict=True):
                    other = found.get((row, slot))
                    total = value if other is None else emit.create("arith.addf", [other, value], [value.type]).result
                    found[row, slot] = total
        return Tile.build(self.rows, self.columns, lambda row, slot: found[row, slot])
