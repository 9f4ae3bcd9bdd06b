"""One attn.matmul, as matrix instructions."""

from collections.abc import Sequence

from iree.compiler import ir

from attn_dialect.types import shape_of
from attn_passes.backends import emit
from attn_passes.backends.gpu.formats import plane_pairs
from attn_passes.backends.gpu.staged.reads import Reads
from attn_passes.backends.gpu.staged.unit import Registers, Unit
from attn_passes.backends.gpu.tiles import Tile


class Multiplication:
    def __init__(self, unit: Unit, lhs: Tile | Reads, rhs: Reads, plus: Tile | None) -> None:
        """An `lhs` in registers is a `MatrixOperand`."""
        self.unit, self.lhs, self.rhs, self.plus = unit, lhs, rhs, plus
        self.product, self.layout, self.instruction = rhs.product, rhs.layout, rhs.instruction
        lines = self.layout.isa.warp // self.instruction.lanes.per_row
        self.rows, together = self.layout.warp_rows // lines, self.instruction.rows // lines
        self.row_blocks = [range(first, first + together) for first in range(0, self.rows, together)]
        self.columns = len(self.layout.column_offsets(shape_of(self.product.op.result.type)[1]))
        self.steps = self.product.depth // self.instruction.depth
        self.zero = emit.constant(0.0, ir.F32Type.get())
        self.sums: dict[tuple[range, range, bool], Registers] = {}
        """By rows, columns, and whether they are the corrections that the lower planes of an f32 bring."""

    def emit(self) -> Tile:
        planes, steps_per_read = range(self.product.format.planes), self.product.steps_per_read
        for first_step in range(0, self.steps, steps_per_read):
            lhs = [[self._first_tile(plane, first_step + it) for it in range(steps_per_read)] for plane in planes]
            block = 0
            while block * self.instruction.columns < self.product.width:
                rhs = [self.rhs.second_tile(plane, first_step, block) for plane in planes]
                block += len(rhs[0])
                for left, right in plane_pairs(len(planes)):
                    for slots, steps in rhs[right]:
                        for by_rows, words in zip(lhs[left], steps, strict=True):
                            self._add(by_rows, self.unit.pack([words]), slots, is_correction=left + right > 0)
        return self._result()

    def _first_tile(self, plane: int, step: int) -> list[Registers]:
        """For each block of rows."""
        if isinstance(self.lhs, Reads):
            rows = self.lhs.first_tile(plane, step)
        else:
            count = self.product.words_per_step
            first = (plane * self.steps + step) * count
            rows = [[self.lhs.at(row, first + word) for word in range(count)] for row in range(self.rows)]
        if self.instruction.is_replicated:
            rows = list(map(self._with_other_lane, rows))
        return [self.unit.pack([rows[row] for row in block]) for block in self.row_blocks]

    def _with_other_lane(self, words: Registers) -> list[ir.Value]:
        lanes = self.instruction.lanes
        others = [self.layout.isa.shuffle(word, "bfly", lanes.stride) for word in words]
        is_first = lanes.place(self.layout.thread) < 1
        return [*map(is_first.choose, words, others), *map(is_first.choose, others, words)]

    def _add(self, lhs: Sequence[Registers], rhs: Registers, slots: range, is_correction: bool) -> None:
        """Matrix units cut their sums rather than round them, so corrections gather apart where registers allow."""
        for rows, operand in zip(self.row_blocks, lhs, strict=True):
            key = rows, slots, is_correction and self.plus is None
            if key not in self.sums:
                self.sums[key] = self.unit.pack([[self._initial(row, slot) for slot in slots] for row in rows])
            self.sums[key] = self.unit.multiply(self.instruction, operand, rhs, self.sums[key])

    def _initial(self, row: int, slot: int) -> ir.Value:
        return self.zero if self.plus is None or slot >= self.columns else self.plus.at(row, slot)

    def _result(self) -> Tile:
        found: dict[tuple[int, int], ir.Value] = {}
        for (rows, slots, _), sums in self.sums.items():
            for row, values in zip(rows, self.unit.unpack(sums), strict=True):
                for slot, value in zip(slots, values, strict=True):
                    other = found.get((row, slot))
                    total = value if other is None else emit.create("arith.addf", [other, value], [value.type]).result
                    found[row, slot] = total
        return Tile.build(self.rows, self.columns, lambda row, slot: found[row, slot])
