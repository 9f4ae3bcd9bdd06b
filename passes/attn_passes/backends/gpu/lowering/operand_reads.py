"""From padded tiles in shared memory to the operands of matrix instructions, by plain loads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from iree.compiler import ir

from attn_dialect.gpu.lanes import Lanes
from attn_dialect.gpu.shared import Padded
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import Format
from attn_passes.backends.gpu.lowering.threads import Thread
from attn_passes.backends.gpu.lowering.words import load_adjacent
from attn_passes.targets.mma.instructions import Instruction

_MOST_INTERLEAVED = 4


@dataclass(frozen=True)
class Product:
    """The sizes of one attn_gpu.mma."""

    instruction: Instruction
    format: Format
    k_run: int
    k: int
    columns: int
    """Both with padding."""
    transposes_lhs: bool
    transposes_rhs: bool

    @property
    def order(self) -> Lanes:
        """Which lane holds which part of the reduction."""
        return Lanes(self.instruction.lanes.per_row, self.k_run, self.instruction.lanes.stride)

    @property
    def steps_per_read(self) -> int:
        return self.instruction.steps_per_read(self.k_run)

    @property
    def words_per_step(self) -> int:
        return self.instruction.lane_k * self.format.size // 4


class Block(NamedTuple):
    """One instruction's columns of the second tile."""

    slots: Sequence[int]
    """Where its results go, among the columns that a thread holds."""
    steps: list[list[ir.Value]]
    """The words for each step of one read along the reduction."""


class Reads:
    """Reads one shared tile for one matmul.

    Which column of the tile a lane supplies is only a matter of its address. So the addresses are chosen to make the
    results land where the layout wants them, whatever order the hardware has.
    """

    def __init__(self, product: Product, thread: Thread, shared: Padded, start: ir.Value) -> None:
        self.product, self.instruction, self.thread, self.start = product, product.instruction, thread, start
        self.shared, self.pitch = shared, shared.pitch(product.format.size)
        self.part_bytes = shared.part_bytes(shared.columns, product.format.size)
        lanes, self.lane = self.instruction.lanes, thread.lane
        is_replicated = self.instruction.is_replicated
        self.places = list(map(Word, range(lanes.per_row))) if is_replicated else [lanes.place(self.lane)]

    def address(self, row: Word, column: Word) -> ir.Value:
        if self.shared.swizzle > 1:
            raise ValueError("on this target, a padded tile that an attn_gpu.mma reads cannot have a swizzle")
        return emit.advance(self.start, row * self.pitch + column * self.product.format.size)

    def moved(self, address: ir.Value, part: int, rows: int, columns: int) -> ir.Value:
        """By a constant, which costs no register."""
        return emit.advance(address, part * self.part_bytes + rows * self.pitch + columns * self.product.format.size)

    def first_tile(self, part: int, step: int) -> list[list[ir.Value]]:
        """The words of each of the thread's rows."""
        raise ValueError("on this target, the first tile of an attn_gpu.mma must be an operand in registers")

    def second_tile(self, part: int, step: int, first_block: int) -> list[Block]:
        """That block, and as many of the next as it pays to read with it."""
        if self.product.transposes_rhs:
            return [self._along_rows(part, step, first_block)]
        return self.across_rows(part, step, first_block)

    def _along_rows(self, part: int, step: int, block: int) -> Block:
        product, instruction, order = self.product, self.instruction, self.product.order
        row = instruction.lanes.column(*instruction.destination(self.lane))
        first, steps = step * instruction.lane_k, product.steps_per_read
        by_place = []
        for place in self.places:
            own, words = self.address(row, place * order.run), []
            for element in range(first, first + steps * instruction.lane_k, order.run):
                address = self.moved(own, part, block * instruction.columns, order.column(element, 0))
                words += load_adjacent(address, 32, order.run * product.format.size // 4)
            by_place.append(words)
        count, slots = product.words_per_step, instruction.lane_columns
        by_step = [[word for words in by_place for word in words[at * count : (at + 1) * count]] for at in range(steps)]
        return Block(range(block * slots, (block + 1) * slots), by_step)

    def across_rows(self, part: int, step: int, block: int) -> list[Block]:
        """A lane needs a column, so it reads a few adjacent ones from each row, for as many instructions."""
        instruction, order, lanes = self.instruction, self.product.order, self.instruction.lanes
        left = self.product.columns // instruction.columns - block
        count = 1 << min(left, lanes.run, _MOST_INTERLEAVED // len(self.places)).bit_length() - 1
        register, result_place = instruction.destination(self.lane)
        column, pieces = lanes.column(register * count, result_place), []
        for place in self.places:
            own = self.address(place * order.run, column)
            for element in range(step * instruction.lane_k, (step + 1) * instruction.lane_k):
                address = self.moved(own, part, order.column(element, 0), block * instruction.columns)
                pieces.append(emit.load(address, ir.VectorType.get([count], emit.integer(16)), 2 * count))
        first, stop = block * instruction.lane_columns, (block + count) * instruction.lane_columns
        return [Block(range(first + at, stop, count), [_pairs(pieces, at, count)]) for at in range(count)]


def _pairs(pieces: Sequence[ir.Value], position: int, count: int) -> list[ir.Value]:
    """One element of each piece, two to a word."""
    pair, mask = ir.VectorType.get([2], emit.integer(16)), ir.DenseI32ArrayAttr.get([position, count + position])
    shuffles = (
        emit.create("llvm.shufflevector", pieces[at : at + 2], [pair], mask=mask) for at in range(0, len(pieces), 2)
    )
    return [emit.bitcast(shuffle.result, emit.integer(32)) for shuffle in shuffles]
