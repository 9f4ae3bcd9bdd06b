"""Runs decomposed IR in registers: each op becomes the instructions for one thread's share of its result."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce

from iree.compiler import ir
from xdsl.ir import Block, Operation, SSAValue

from attn_dialect.attn.tiles import (
    AccessOp,
    AnyOp,
    BroadcastOp,
    GatherOp,
    IotaOp,
    LoadOp,
    ReduceOp,
    ScatterAddOp,
    StoreOp,
)
from attn_dialect.base import OpError, name_of
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends import emit
from attn_passes.backends.arguments import Arguments
from attn_passes.backends.elementwise import is_elementwise
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu import memory
from attn_passes.backends.gpu.layouts import Layout
from attn_passes.backends.gpu.predicates import as_flags
from attn_passes.backends.gpu.slices import Slice
from attn_passes.backends.gpu.tiles import Tile

Shape = tuple[int, int]
_CHAINS = 4
"""A reduction runs this many chains side by side, to hide each instruction's latency."""
_REDUCTIONS = {"add": ("arith.addf", 0.0), "max": ("arith.maxnumf", -math.inf)}


class Program:
    """Emits the ops of one `Slice` in one `Layout`. A scalar is a tile of one register."""

    def __init__(self, arguments: Arguments, layout: Layout, part: Slice, is_16_bit: bool = False) -> None:
        self.buffers, self.layout, self.part, self.is_16_bit = arguments.buffers, layout, part, is_16_bit
        self.isa = layout.isa
        self.tiles = {scalar: Tile([[value]]) for scalar, value in arguments.scalars.items()}

    def word(self, value: SSAValue) -> Word:
        return Word(self.tiles[value].at(0))

    def bind(self, value: SSAValue, word: Word) -> None:
        self.tiles[value] = Tile([[word.value]])

    def run(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if op in self.part:
                self.emit(op)

    def emit(self, op: Operation) -> None:
        if name_of(op) == "scf.for":
            self.emit_loop(op)
        elif name_of(op) == "scf.if":
            self.emit_branch(op)
        elif isinstance(op, StoreOp):
            memory.store_tile(self.access(op, op.into, op.value), self.tiles[op.value])
        elif isinstance(op, ScatterAddOp):
            self._scatter_add(op)
        else:
            self.tiles[op.results[0]] = self._evaluate(op)

    def _scatter_add(self, op: ScatterAddOp) -> None:
        """Padding, and the lanes that repeat a row's value, add nothing."""
        addresses = memory.addresses(self.buffers[op.into], [self.tiles[position] for position in op.at])
        terms, (rows, columns), layout = self.tiles[op.value], tile_shape(op.value.type), self.layout
        for i, row in enumerate(self._row_offsets(op.value, op)):
            for j, column in enumerate(layout.column_offsets(columns)):
                exists = (layout.first_row() + row < rows) & (layout.first_column() + column < columns)
                only_if = exists & Word(terms.at(i, j)).compare("ne", 0)
                self.isa.add_if(only_if, addresses.at(i, j), terms.at(i, j))

    def _evaluate(self, op: Operation) -> Tile:
        if is_elementwise(op):
            operands = [self.tiles[operand] for operand in op.operands]
            return as_flags(op, operands, self.layout) or self.isa.elementwise(op, operands, self.is_16_bit)
        if isinstance(op, BroadcastOp):
            return self._broadcast(op)
        if isinstance(op, IotaOp):
            return self._iota(op)
        if isinstance(op, ReduceOp):
            return self.reduce_across_lanes(op.kind.data, self.reduce_in_lanes(op))
        if isinstance(op, AnyOp):
            return Tile([[self.isa.any_lane(reduce(Word.__or__, map(Word, self.tiles[op.source].flat()))).value]])
        if isinstance(op, GatherOp):
            return memory.gather(self.buffers[op.source], [self.tiles[position] for position in op.at])
        if isinstance(op, LoadOp):
            return memory.load_tile(self.access(op, op.source, op.result))
        raise OpError(op, "is not supported inside a grid")

    def access(self, op: AccessOp, tensor: SSAValue, tile: SSAValue) -> memory.Access:
        live = [self.word(value) for value in op.clause("live")]
        at = [self.tiles[position] for position in op.clause("at")]
        rows = self._row_offsets(tile, op) if shape_of(tile.type) else [0]
        return memory.Access(op, self.buffers[tensor], tensor, tile, self.layout, rows, at, live[0] if live else None)

    def _row_offsets(self, value: SSAValue, op: Operation) -> list[int]:
        rows = tile_shape(value.type)[0]
        offsets = self.layout.row_offsets(rows)
        if offsets is None and rows > 1:
            raise OpError(op, f"has a tile of {rows} rows, but all tiles in registers must have the matmuls' rows")
        return offsets or [0]

    def full_shape(self, value: SSAValue, op: Operation) -> Shape:
        """The registers that a value needs when nothing is known to repeat."""
        shape = shape_of(value.type)
        rows = len(self._row_offsets(value, op)) if shape else 1
        return rows, len(self.layout.column_offsets(shape[1])) if len(shape) == 2 else 1

    def _broadcast(self, op: BroadcastOp) -> Tile:
        source, shape, lanes = self.tiles[op.source], shape_of(op.source.type), self.layout.lanes
        if shape[1:] != (1,) or tile_shape(op.result.type)[1] == 1:
            return source
        owner = self.layout.thread % self.isa.warp & ~((lanes.per_row - 1) * lanes.stride)
        return Tile([[self.isa.shuffle(source.at(row), "idx", owner)] for row in range(source.shape[0])])

    def _iota(self, op: IotaOp) -> Tile:
        """Padding repeats the last row or column, so that positions stay in bounds."""
        rows, columns = tile_shape(op.result.type)
        if len(shape_of(op.result.type)) == 1:
            numbers = [self.layout.first_row() + offset for offset in self._row_offsets(op.result, op)]
            return Tile([[_below(it, rows, rows == 1 or self.layout.is_padded(rows))] for it in numbers])
        first, offsets = self.isa.opaque(self.layout.first_column()), self.layout.column_offsets(columns)
        return Tile([[_below(first + it, columns, self.layout.may_pass(it, columns)) for it in offsets]])

    def without_padding(self, value: SSAValue, filler: float, op: Operation) -> Tile:
        """A full tile whose columns past the end hold `filler`."""
        tile, columns = self.tiles[value], tile_shape(value.type)[1]
        offsets = self.layout.column_offsets(columns)

        def element(row: int, column: int) -> ir.Value:
            register = tile.at(row, column)
            if not self.layout.may_pass(offsets[column], columns):
                return register
            is_real = self.layout.first_column() + offsets[column] < columns
            return is_real.choose(register, emit.constant(filler, register.type))

        return Tile.build(self.full_shape(value, op)[0], len(offsets), element)

    def reduce_in_lanes(self, op: ReduceOp) -> Tile:
        """Each lane's own part of each row."""
        name, identity = _REDUCTIONS[op.kind.data]
        rows = self.without_padding(op.source, identity, op).registers
        return Tile([[_fold(name, [_fold(name, row[i::_CHAINS]) for i in range(len(row))[:_CHAINS]])] for row in rows])

    def reduce_across_lanes(self, kind: str, parts: Tile) -> Tile:
        (name, _), lanes, totals = _REDUCTIONS[kind], self.layout.lanes, parts.flat()
        for bit in range(lanes.per_row.bit_length() - 1):
            totals = [_fold(name, [it, self.isa.shuffle(it, "bfly", lanes.stride << bit)]) for it in totals]
        return Tile([[register] for register in totals])

    def assign(self, values: Sequence[SSAValue], tiles: Sequence[Tile]) -> None:
        self.tiles.update(zip(values, tiles, strict=True))

    def held(self, value: SSAValue, as_: SSAValue, op: Operation) -> Tile:
        """The registers in which `value` becomes `as_`, a result or an argument of a loop or branch."""
        return Tile.build(*self.full_shape(value, op), self.tiles[value].at)

    def all_held(self, values: Sequence[SSAValue], as_: Sequence[SSAValue], op: Operation) -> list[Tile]:
        return [self.held(value, target, op) for value, target in zip(values, as_, strict=True)]

    def emit_loop(self, op: Operation) -> None:
        loop = self.part.loop(op)
        initial = self.all_held(loop.initial, loop.arguments, op)

        def body(index: Word, *registers: ir.Value) -> list[ir.Value]:
            self.bind(loop.index, index)
            self.assign(loop.arguments, Tile.refill(initial, registers))
            self.begin_step(op)
            self.run(loop.body.ops)
            return Tile.join(self.all_held(loop.yielded, loop.arguments, op))

        start, stop, step = map(self.word, op.operands[:3])
        self.assign(loop.results, Tile.refill(initial, emit.loop(start, stop, Tile.join(initial), body, step).results))

    def begin_step(self, op: Operation) -> None:
        """Runs first in each step of that loop."""

    def emit_branch(self, op: Operation) -> None:
        results = [result for result in op.results if result in self.part]

        def arm(block: Block | None) -> list[Tile]:
            if block is None or block.last_op is None:
                return []
            self.run(block.ops)
            return self.all_held([block.last_op.operands[result.index] for result in results], results, op)

        then, otherwise = (region.first_block for region in op.regions)
        self.assign(results, Tile.branch(self.word(op.operands[0]), lambda: arm(then), lambda: arm(otherwise)))


def _fold(name: str, registers: Sequence[ir.Value]) -> ir.Value:
    return reduce(lambda a, b: emit.create(name, [a, b], [a.type]).result, registers)


def _below(number: Word, limit: int, may_pass: bool) -> ir.Value:
    return (number.apply("minsi", limit - 1) if may_pass else number).value
