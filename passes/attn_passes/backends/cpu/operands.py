"""Brings a matmul's two tiles into the form that its inner loop reads."""

from collections.abc import Callable
from dataclasses import dataclass

from iree.compiler import ir
from xdsl.dialects.builtin import f32 as single
from xdsl.ir import SSAValue

from attn_dialect.attn.tiles import MatmulOp
from attn_dialect.types import bits_of, tile_shape
from attn_passes.backends.cpu import amx, pairs
from attn_passes.backends.cpu.memory import Rows, widen
from attn_passes.backends.cpu.scratch import COLUMNS, ROWS, Tile
from attn_passes.backends.cpu.values import Values
from attn_passes.backends.cpu.vectors import Index, apply, f32


@dataclass(frozen=True)
class Operands:
    lhs: Tile
    rhs: Rows
    multiply_add: Callable[[ir.Value, ir.Value, ir.Value], ir.Value] = lambda a, b, c: apply("math.fma", a, b, c)
    on_amx: bool = False


def prepare(values: Values, op: MatmulOp, loaded: Rows | None) -> Operands:
    """`loaded` is the second tile where it lies in its tensor, if it comes straight from an attn.load."""
    if any(bits_of(it.type) > 32 for it in op.ins):
        raise ValueError("multiplies in f32, which does not hold its 64-bit operands: truncate them first")
    if op.transpose_lhs:
        raise ValueError("has transpose_lhs, which only NVIDIA's targets have")
    lhs, rows_in_lanes = kept(values, op.ins[0]), values.scratch.along == ROWS
    shape = tile_shape(op.ins[1].type)
    if loaded is None:
        return Operands(lhs, _rows_of(kept(values, op.ins[1]), shape[ROWS]))
    if amx.takes(values, op, loaded):
        return Operands(lhs, loaded, on_amx=True)
    if values.cpu.bf16_pairs and pairs.may_pair(values, op, loaded):
        return _in_pairs(values, op, lhs, loaded)
    if loaded.is_dense and (loaded.element == single or not rows_in_lanes):
        return Operands(lhs, loaded)
    # A broadcast needs an f32 in memory, so the tile is widened once for all the rows that it meets.
    copy = values.scratch.tile(shape, f32(), COLUMNS, purpose="rhs")
    widen(values, copy, shape[ROWS] if op.transpose_rhs else loaded.live, loaded)
    return Operands(lhs, _rows_of(copy, loaded.live))


def kept(values: Values, value: SSAValue) -> Tile:
    if value in values.tiles:
        return values.tiles[value]
    tile = values.scratch.tile_for(value.type)
    values.assign(tile, value, values.rows_needed(value))
    return tile


def _rows_of(tile: Tile, live: Index) -> Rows:
    return Rows(lambda row: tile.address(row, 0), tile.shape, single, live, tile.lanes, tile.step(COLUMNS))


def _in_pairs(values: Values, op: MatmulOp, lhs: Tile, rhs: Rows) -> Operands:
    paired = pairs.of_lhs(values, op, lhs)
    if op.transpose_rhs:
        return Operands(paired, pairs.along_rows(rhs), pairs.multiply_add)
    copy = values.scratch.tile((paired.shape[COLUMNS], rhs.shape[COLUMNS]), f32(), COLUMNS, purpose="rhs")
    live = pairs.live_across_rows(rhs)
    values.sweep(copy.shape, live, pairs.across_rows(rhs), copy)
    return Operands(paired, _rows_of(copy, live), pairs.multiply_add)
