"""Ops on tiles in registers. Each becomes the instructions for one thread's share of its result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from iree.compiler import ir
from xdsl.ir import SSAValue

from attn_dialect.attn.tiles import AnyOp, BroadcastOp, IotaOp, ReduceOp, RotateRowsOp, ScanOp
from attn_dialect.base import OpError
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.layouts import Blocked, Operand, register_shape
from attn_dialect.gpu.matmuls import FromOperandOp, MaskOperandOp, ToOperandOp
from attn_dialect.gpu.registers import ColumnMaskOp, ConvertLayoutOp, LaneSumsOp, VoteOp
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import Format
from attn_passes.backends.gpu.lowering.conversions import pack
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.threads import Thread
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import elements_of
from attn_passes.build.values import is_poison

_CHAINS = 4
"""A reduction runs this many chains side by side, to hide each instruction's latency."""
_REDUCTIONS = {"add": ("arith.addf", 0.0), "max": ("arith.maxnumf", -math.inf)}
_WORD_BITS = 32


def _broadcast(emitter: Emitter, op: BroadcastOp) -> Tile:
    source = emitter.tiles[op.source]
    if shape_of(op.source.type)[1:] != (1,) or tile_shape(op.result.type)[1] == 1:
        return source
    # Only the first lane of each row holds a tile of one column.
    thread = emitter.thread_of(op.source.type)
    first = thread.lane & ~((thread.layout.lanes_per_row - 1) * thread.layout.lane_stride)
    return Tile([[emitter.isa.shuffle(source.at(row), "idx", first)] for row in range(source.shape[0])])


def _iota(emitter: Emitter, op: IotaOp) -> Tile:
    """Padding repeats a row or a column, so that positions stay in bounds."""
    (rows, columns), thread = tile_shape(op.result.type), emitter.thread_of(op.result.type)

    def below(limit: int, number: Word, may_pass: bool) -> ir.Value:
        return (number.apply("minsi", limit - 1) if may_pass else number).value

    if len(shape_of(op.result.type)) == 1:
        is_padded = rows == 1 or thread.layout.is_padded(rows)
        return Tile([[below(rows, thread.first_row() + offset, is_padded)] for offset in thread.row_offsets(rows)])
    if columns <= thread.layout.run:  # A row's other lanes hold only padding, so all can have the first's constants.
        return Tile([[Word(min(offset, columns - 1)).value for offset in thread.layout.column_offsets(columns)]])
    first, offsets = emitter.isa.opaque(thread.first_column()), thread.layout.column_offsets(columns)
    return Tile([[below(columns, first + offset, thread.layout.may_pass(offset, columns)) for offset in offsets]])


def _without_padding(emitter: Emitter, value: SSAValue, filler: float) -> Tile:
    """A full tile whose columns past the end hold `filler`."""
    tile, columns, thread = emitter.tiles[value], tile_shape(value.type)[1], emitter.thread_of(value.type)
    offsets = thread.layout.column_offsets(columns)

    def element(row: int, column: int) -> ir.Value:
        register = tile.at(row, column)
        if not thread.layout.may_pass(offsets[column], columns):
            return register
        exists = thread.first_column() + offsets[column] < columns
        return exists.choose(register, emit.constant(filler, register.type))

    return Tile.build(register_shape(value.type)[0], len(offsets), element)


def reduce_registers(emitter: Emitter, registers: Sequence[ir.Value], kind: str) -> ir.Value:
    name, _ = _REDUCTIONS[kind]
    combine, chains = partial(emitter.isa.combine, name), range(min(len(registers), _CHAINS))
    return reduce(combine, [reduce(combine, registers[chain::_CHAINS]) for chain in chains])


def _reduce_in_lanes(emitter: Emitter, source: SSAValue, kind: str) -> Tile:
    _, identity = _REDUCTIONS[kind]
    rows = _without_padding(emitter, source, identity).registers
    return Tile([[reduce_registers(emitter, row, kind)] for row in rows])


def _reduce(emitter: Emitter, op: ReduceOp) -> Tile:
    (name, _), lanes = _REDUCTIONS[op.kind.data], emitter.thread_of(op.source.type).layout.lanes
    totals = _reduce_in_lanes(emitter, op.source, op.kind.data).flat()
    for bit in range(lanes.per_row.bit_length() - 1):
        totals = [emitter.isa.combine(name, it, emitter.isa.shuffle(it, "bfly", lanes.stride << bit)) for it in totals]
    return Tile([[total] for total in totals])


def _thread_among_rows(emitter: Emitter, op: RotateRowsOp | ScanOp) -> Thread:
    thread, rows = emitter.thread_of(op.source.type), tile_shape(op.source.type)[0]
    if not isinstance(thread.layout, Blocked) or rows != thread.layout.rows_per_pass:
        raise OpError(op, f"needs a blocked layout in which one warp's lanes cover its {rows} rows")
    return thread


def _scan(emitter: Emitter, op: ScanOp) -> list[Tile]:
    """A butterfly: each step joins two neighbouring ranges of rows, and the later adds the earlier's total."""
    thread, name = _thread_among_rows(emitter, op), op.combiner
    lanes = thread.layout.lanes
    before, total = Word(op.IDENTITIES[op.kind.data]), Word(emitter.tiles[op.source].at(0))
    at_once = emitter.isa.reduce_lanes(op.kind.data, total) if lanes.per_row == 1 else None
    needs_steps = at_once is None or op.before.first_use is not None
    for step in range(thread.layout.rows_per_pass.bit_length() - 1 if needs_steps else 0):
        apart = lanes.lane(1 << step, 0)
        other = Word(emitter.isa.shuffle(total.value, "bfly", apart))
        before = Word(((thread.lane & apart) >= 1).choose(before.apply(name, other).value, before.value))
        total = total.apply(name, other)
    return [Tile.of(before), Tile.of(total if at_once is None else at_once)]


def _rotate_rows(emitter: Emitter, op: RotateRowsOp) -> Tile:
    thread, rows = _thread_among_rows(emitter, op), tile_shape(op.source.type)[0]
    lanes = thread.layout.lanes
    holder = lanes.lane((lanes.row(thread.lane) + op.by.value.data) % rows, lanes.place(thread.lane))
    return Tile.map(lambda registers: emitter.isa.shuffle(registers[0], "idx", holder), [emitter.tiles[op.source]])


def _vote(emitter: Emitter, op: AnyOp | VoteOp) -> Tile:
    return Tile.of(emitter.isa.any_lane(reduce(Word.__or__, map(Word, emitter.tiles[op.source].flat()))))


@dataclass(frozen=True)
class _PackedFlags(Tile):
    """Its `registers` are, for each column, the word that holds that column's bit."""

    def at(self, row: int, column: int = 0) -> ir.Value:
        """Tests the bit only now, because ptxas sees the pattern only where each test stands next to its use."""
        return (Word(super().at(row, column)) & (Word(1) << column % _WORD_BITS)).compare("ne", 0).value


def _column_mask(emitter: Emitter, op: ColumnMaskOp) -> Tile:
    thread, columns = emitter.thread_of(op.result.type), register_shape(op.result.type)[1]
    lanes = thread.layout.lanes

    def words_from(bound: ir.Value) -> list[Word]:
        """With the bits of this thread's columns from the bound on."""
        reach = (Word(bound).apply("maxsi", 0) - thread.first_column()).apply("maxsi", 0)
        below = reach // lanes.period * lanes.run + (reach % lanes.period).apply("minsi", lanes.run)
        return [emitter.isa.ones_from((below - first).apply("maxsi", 0)) for first in range(0, columns, _WORD_BITS)]

    masks = [
        Tile([[word.value for word in words_from(bound)] for bound in tile.flat()]) for tile in emitter.all(op.operands)
    ]
    masks[len(op.start) :] = [
        Tile.map(lambda words: (Word(words[0]) ^ -1).value, [it]) for it in masks[len(op.start) :]
    ]
    words = Tile.map(lambda parts: reduce(Word.__and__, map(Word, parts)).value, masks)
    width, margin = shape_of(op.result.type)[1], op.number("margin", columns * lanes.period)
    is_inner = [margin <= offset < width - margin for offset in thread.layout.column_offsets(width)]

    def word_of(row: int, column: int) -> ir.Value:
        return Word(-1).value if is_inner[column] else words.at(row, column // _WORD_BITS)

    return _PackedFlags(Tile.build(words.shape[0], columns, word_of).registers)


def _convert_layout(emitter: Emitter, op: ConvertLayoutOp) -> Tile:
    tile, (rows, columns) = emitter.tiles[op.source], tile_shape(op.source.type)
    source, thread = emitter.thread_of(op.source.type).layout, emitter.thread_of(op.result.type)
    old, new = source.lanes, thread.layout.lanes
    row_offsets = thread.row_offsets(rows)
    column_offsets = thread.layout.column_offsets(columns) if len(shape_of(op.source.type)) == 2 else [0]
    stride = columns + new.period

    def origin(lane: Any, row_offset: int, column_offset: int) -> tuple[Any, Any]:
        """The lane that holds what this one needs, and the register, counted row after row."""
        row, column = new.row(lane) + row_offset, new.place(lane) * new.run * (columns > 1) + column_offset
        slot = column // old.period * old.run + column % old.run
        holder = old.lane(row % source.rows_per_pass, column // old.run % old.per_row)
        return holder, row // source.rows_per_pass * stride + slot

    def element(row: int, column: int) -> ir.Value:
        offsets = row_offsets[row], column_offsets[column]
        holder, wanted = origin(thread.lane, *offsets)
        result = None
        for candidate in sorted({origin(lane, *offsets)[1] for lane in range(source.warp_size)}):
            # A register that does not exist would hold padding.
            register = tile.at(candidate // stride, min(candidate % stride, tile.shape[1] - 1))
            moved = emitter.isa.shuffle(register, "idx", holder)
            result = moved if result is None else wanted.compare("eq", candidate).choose(moved, result)
        return result

    return Tile.build(len(row_offsets), len(column_offsets), element)


def _to_operand(emitter: Emitter, op: ToOperandOp) -> Tile:
    if is_poison(op.source):  # LLVM cannot see through the assembly that packs a tile.
        unset = emit.create("llvm.mlir.poison", [], [emit.integer(32)]).result
        return Tile.build(*register_shape(op.result.type), lambda row, column: unset)
    operand, single, rows = encoding_as(Operand, op.result.type), ir.F32Type.get(), []
    for row in _without_padding(emitter, op.source, 0.0).registers:
        values = [
            value if value.type == single else emit.create("arith.extf", [value], [single]).result for value in row
        ]
        values += [emit.constant(0.0, single)] * (operand.columns // operand.lanes_per_row - len(values))
        rows.append([word for part in pack(emitter.isa, values, Format.of(op.result.type)) for word in part])
    return Tile(rows)


def _from_operand(emitter: Emitter, op: FromOperandOp) -> Tile:
    pair = ir.VectorType.get([2], emit.machine_type(op.result.type))
    rows = emitter.tiles[op.source].registers
    return Tile([[element for word in row for element in elements_of(emit.bitcast(word, pair))] for row in rows])


def _mask_operand(emitter: Emitter, op: MaskOperandOp) -> Tile:
    """Padding is zero already, whatever flag it meets."""
    tile, keep = emitter.all(op.operands)
    pairs = tile.shape[1] // encoding_as(Operand, op.source.type).split

    def word(row: int, place: int) -> ir.Value:
        bits = Word(tile.at(row, place))
        for half, other_half in enumerate((-(2**16), 2**16 - 1)):
            flag = Word(keep.at(row, min(place % pairs * 2 + half, keep.shape[1] - 1)))
            bits = Word(flag.choose(bits.value, (bits & other_half).value))
        return bits.value

    return Tile.build(*tile.shape, word)


LOWERINGS: dict[str, Lowering] = {
    BroadcastOp.name: _broadcast,
    IotaOp.name: _iota,
    ReduceOp.name: _reduce,
    ScanOp.name: _scan,
    RotateRowsOp.name: _rotate_rows,
    LaneSumsOp.name: lambda emitter, op: _reduce_in_lanes(emitter, op.source, "add"),
    AnyOp.name: _vote,
    VoteOp.name: _vote,
    ColumnMaskOp.name: _column_mask,
    ConvertLayoutOp.name: _convert_layout,
    FromOperandOp.name: _from_operand,
    ToOperandOp.name: _to_operand,
    MaskOperandOp.name: _mask_operand,
}
