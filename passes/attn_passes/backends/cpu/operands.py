"""Brings a matmul's two tiles into the form that its inner loop reads."""

from collections.abc import Callable
from dataclasses import dataclass

from iree.compiler import ir
from xdsl.dialects.builtin import bf16
from xdsl.dialects.builtin import f32 as single
from xdsl.ir import SSAValue

from attn_dialect.tiles import MatmulOp
from attn_dialect.types import bits_of, element_of, tile_shape
from attn_passes.backends.cpu.memory import Rows, widen
from attn_passes.backends.cpu.scratch import COLUMNS, ROWS, Point, Tile
from attn_passes.backends.cpu.values import Values
from attn_passes.backends.cpu.vectors import Index, apply, f32, intrinsic, shuffle, vector_of, wide
from attn_passes.backends.emit import bitcast


@dataclass(frozen=True)
class Operands:
    lhs: Tile
    rhs: Rows
    multiply_add: Callable[[ir.Value, ir.Value, ir.Value], ir.Value] = lambda a, b, c: apply("math.fma", a, b, c)


def prepare(values: Values, op: MatmulOp, loaded: Rows | None) -> Operands:
    """`loaded` is the second tile where it lies in its tensor, if it comes straight from an attn.load."""
    if any(bits_of(it.type) > 32 for it in op.ins):
        raise ValueError("multiplies in f32, which does not hold its 64-bit operands: truncate them first")
    lhs, rows_in_lanes = _kept(values, op.ins[0]), values.scratch.along == ROWS
    shape = tile_shape(op.ins[1].type)
    if loaded is None:
        return Operands(lhs, _rows_of(_kept(values, op.ins[1]), shape[ROWS]))
    may_pair = values.cpu.bf16_pairs and rows_in_lanes and loaded.element == bf16 and lhs.shape[COLUMNS] % 2 == 0
    if may_pair and loaded.is_dense and element_of(op.ins[0].type) in (bf16, single):
        return _in_pairs(values, op, lhs, loaded)
    if loaded.is_dense and (loaded.element == single or not rows_in_lanes):
        return Operands(lhs, loaded)
    # A broadcast needs an f32 in memory, so the tile is widened once for all the rows that it meets.
    copy = values.scratch.tile(shape, f32(), COLUMNS, purpose="rhs")
    widen(values, copy, shape[ROWS] if op.transpose_rhs else loaded.live, loaded)
    return Operands(lhs, _rows_of(copy, loaded.live))


def _kept(values: Values, value: SSAValue) -> Tile:
    if value in values.tiles:
        return values.tiles[value]
    tile = values.scratch.tile_for(value.type)
    values.assign(tile, value, values.rows_needed(value))
    return tile


def _rows_of(tile: Tile, live: Index) -> Rows:
    return Rows(lambda row: tile.address(row, 0), tile.shape, single, live, tile.lanes, tile.step(COLUMNS))


def _in_pairs(values: Values, op: MatmulOp, lhs: Tile, rhs: Rows) -> Operands:
    """For an instruction that multiplies two bf16 neighbours along the reduction at once. A pair passes as one f32."""
    lanes, (rows, depth) = values.cpu.lanes, lhs.shape
    singles, halves = vector_of(lanes, f32()), vector_of(2 * lanes, ir.BF16Type.get())
    interleaved = [i // 2 + i % 2 * lanes for i in range(2 * lanes)]

    def pair_of_columns(point: Point) -> ir.Value:
        even, odd = (lhs.read(point._replace(column=wide(point.column) * 2 + i)) for i in (0, 1))
        both = intrinsic("x86.avx512bf16.cvtne2ps2bf16.512", [odd, even], halves)
        return bitcast(shuffle(both, both, interleaved), singles)

    def pair_of_rows(point: Point) -> ir.Value:
        assert isinstance(point.used, int)
        even, odd = (rhs.bits(rhs.address(wide(point.row) * 2 + i), point.column, point.used) for i in (0, 1))
        return bitcast(shuffle(even, odd, interleaved), singles)

    def multiply_add(a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
        return intrinsic("x86.avx512bf16.dpbf16ps.512", [total, bitcast(a, halves), bitcast(b, halves)], singles)

    paired = values.scratch.tile((rows, depth // 2), f32(), ROWS, purpose="lhs")
    values.sweep(paired.shape, values.rows_needed(op.result), pair_of_columns, paired)
    if op.transpose_rhs:
        return Operands(
            paired, Rows(rhs.address, (rhs.shape[ROWS], depth // 2), single, rhs.live, lanes, 4), multiply_add
        )
    copy = values.scratch.tile((depth // 2, tile_shape(op.ins[1].type)[COLUMNS]), f32(), COLUMNS, purpose="rhs")
    live = (wide(rhs.live) + 1) // 2
    values.sweep(copy.shape, live, pair_of_rows, copy)
    return Operands(paired, _rows_of(copy, live), multiply_add)
