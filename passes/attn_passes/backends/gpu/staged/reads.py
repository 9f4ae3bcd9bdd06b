"""From shared memory to the operands of matrix instructions, by plain loads."""

from collections.abc import Sequence
from typing import NamedTuple

from iree.compiler import ir

from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.layouts import MatrixLayout
from attn_passes.backends.gpu.staged.plan import Stream
from attn_passes.backends.gpu.staged.products import Product
from attn_passes.backends.gpu.words import load_adjacent

_MOST_INTERLEAVED = 4


class Block(NamedTuple):
    """One instruction's columns of the second tile."""

    slots: range
    """Where its results go, among the columns that a thread holds."""
    steps: list[list[ir.Value]]
    """The words for each step of one read along the reduction."""


class Reads:
    """Reads one stage of a stream for one matmul.

    Which column of the tile a lane supplies is only a matter of its address. So the addresses are chosen to make the
    results land where the layout wants them, whatever order the hardware has.
    """

    def __init__(self, product: Product, layout: MatrixLayout, stream: Stream, stage: ir.Value) -> None:
        self.product, self.layout, self.stream, self.stage = product, layout, stream, stage
        self.instruction, self.lane = product.instruction, layout.thread % layout.isa.warp
        lanes = self.instruction.lanes
        is_replicated = self.instruction.is_replicated
        self.places = list(map(Word, range(lanes.per_row))) if is_replicated else [lanes.place(self.lane)]

    def address(self, row: Word, column: Word) -> ir.Value:
        return emit.advance(self.stage, row * self.stream.pitch + column * self.stream.format.size)

    def moved(self, address: ir.Value, plane: int, rows: int, columns: int) -> ir.Value:
        """By a constant, which costs no register."""
        stream = self.stream
        return emit.advance(address, plane * stream.plane_bytes + rows * stream.pitch + columns * stream.format.size)

    def first_tile(self, plane: int, step: int) -> list[list[ir.Value]]:
        """The words of each of the thread's rows. A portable target holds its first tiles in registers instead."""
        raise NotImplementedError

    def second_tile(self, plane: int, step: int, first_block: int) -> list[Block]:
        """That block, and as many of the next as it pays to read with it."""
        if self.product.op.transpose_rhs:
            return [self._along_rows(plane, step, first_block)]
        return self._across_rows(plane, step, first_block)

    def _along_rows(self, plane: int, step: int, block: int) -> Block:
        product, instruction, order = self.product, self.instruction, self.product.order
        row = instruction.lanes.column(*instruction.destination(self.lane))
        first, steps = step * instruction.lane_depth, product.steps_per_read
        parts = []
        for place in self.places:
            own, words = self.address(row, place * order.run), []
            for element in range(first, first + steps * instruction.lane_depth, order.run):
                address = self.moved(own, plane, block * instruction.columns, order.column(element, 0))
                words += load_adjacent(address, 32, order.run * product.format.size // 4)
            parts.append(words)
        count, slots = product.words_per_step, instruction.lane_columns
        by_step = [[word for part in parts for word in part[at * count : (at + 1) * count]] for at in range(steps)]
        return Block(range(block * slots, (block + 1) * slots), by_step)

    def _across_rows(self, plane: int, step: int, block: int) -> list[Block]:
        """A lane needs a column, so it reads a few adjacent ones from each row, for as many instructions."""
        instruction, order, lanes = self.instruction, self.product.order, self.instruction.lanes
        most = min(self.product.width // instruction.columns - block, lanes.run, _MOST_INTERLEAVED // len(self.places))
        count = 1 << most.bit_length() - 1
        register, result_place = instruction.destination(self.lane)
        column, pieces = lanes.column(register * count, result_place), []
        for place in self.places:
            own = self.address(place * order.run, column)
            for element in range(step * instruction.lane_depth, (step + 1) * instruction.lane_depth):
                address = self.moved(own, plane, order.column(element, 0), block * instruction.columns)
                pieces.append(emit.load(address, ir.VectorType.get([count], emit.integer(16)), 2 * count))
        first, stop = block * instruction.lane_columns, (block + count) * instruction.lane_columns
        return [Block(range(first + it, stop, count), [_pairs(pieces, it, count)]) for it in range(count)]


def _pairs(pieces: Sequence[ir.Value], position: int, count: int) -> list[ir.Value]:
    """One element of each piece, two to a word."""
    pair, mask = ir.VectorType.get([2], emit.integer(16)), ir.DenseI32ArrayAttr.get([position, count + position])
    pairs = (
        emit.create("llvm.shufflevector", pieces[at : at + 2], [pair], mask=mask) for at in range(0, len(pieces), 2)
    )
    return [emit.bitcast(it.result, emit.integer(32)) for it in pairs]
