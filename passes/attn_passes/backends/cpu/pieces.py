"""Floats as sums of bf16 pieces, so that AMX can multiply them. Two pieces hold an f16 exactly, and three an f32.

A pair is made of the elements that lie 16 apart along the reduction, which takes no shuffle.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext

from iree.compiler import ir
from xdsl.dialects.builtin import bf16, f16
from xdsl.dialects.builtin import f32 as single
from xdsl.ir import Attribute

from attn_passes.backends.cpu.scratch import ROWS, Point, Scratch, Tile, round_up
from attn_passes.backends.cpu.vectors import Index, apply, compare, f32, repeat, select, wide
from attn_passes.backends.emit import Word, integer, when

COUNTS: dict[Attribute, int] = {bf16: 1, f16: 2, single: 3}
_LANES = 16
SPAN = 2 * _LANES
"""Of the reduction, for one vector of pairs."""
_HIGH_HALF, _HALF_A_STEP = -(2**16), 2**15

Reader = Callable[[Word, Word], ir.Value]
"""Gives the vector of a tile that starts at a row and a column, with the rows in the lanes."""


def pairs_for(depth: Index) -> Word:
    return (wide(depth) + (SPAN - 1)) // SPAN * _LANES


def of_first(
    scratch: Scratch, shape: tuple[int, int], rows: Index, read: Reader, count: int, only_if: Word | None
) -> list[Tile]:
    """From [rows, reduction] to [rows, pairs]. With `only_if`, they are kept from one use to the next."""
    pairs = round_up(shape[1], SPAN) // 2
    purposes = [None if only_if else f"first {number}" for number in range(count)]
    tiles = [scratch.tile((shape[0], pairs), f32(), ROWS, purpose) for purpose in purposes]

    def split(row: Word, pair: Word) -> None:
        column = pair // _LANES * _LANES + pair
        halves = (_cut(read(row, column + ahead), count) for ahead in (0, _LANES))
        _write(tiles, Point(row, pair, ROWS, _LANES), *halves)

    with when(only_if) if only_if else nullcontext():
        repeat(rows, lambda row: repeat(pairs, lambda pair: split(row, pair)), _LANES)
    return tiles


def of_second(scratch: Scratch, shape: tuple[int, int], depth: Index, read: Reader, count: int) -> list[Tile]:
    """From [reduction, columns] to [pairs, columns]. Columns that fill up a block hold anything."""
    padded = round_up(shape[0], SPAN) // 2, round_up(shape[1], SPAN)
    tiles = [scratch.tile(padded, f32(), ROWS, f"second {number}") for number in range(count)]

    def split(pair: Word, column: Word) -> None:
        halves = (_cut_with_care(read(pair * 2 + ahead, column), count) for ahead in (0, _LANES))
        _write(tiles, Point(pair, column, ROWS, _LANES), *halves)

    repeat(shape[1], lambda column: repeat(pairs_for(depth), lambda pair: split(pair, column), _LANES))
    return tiles


def _cut(rest: ir.Value, count: int, rounds: bool = False) -> list[ir.Value]:
    """Each piece is the high half of what those before it leave."""
    pieces = []
    for number in range(count):
        bits = _bits(rest)
        if rounds and number == 0:
            bits = apply("arith.addi", bits, _HALF_A_STEP)
        pieces.append(apply("arith.andi", bits, _HIGH_HALF))
        rest = apply("arith.subf", rest, apply("arith.bitcast", pieces[-1], to=f32()))
    return pieces


def _cut_with_care(vector: ir.Value, count: int) -> list[ir.Value]:
    """Rounding keeps the products that are left out from all having one sign; with three pieces they are too small.

    An infinity goes into the last piece alone. That meets only the other tile's first, so never a piece that is zero.
    """
    is_finite = compare("lt", apply("math.absf", vector), math.inf)
    *leading, last = _cut(select(is_finite, vector, 0.0), count, rounds=count < 3)
    return [*leading, select(is_finite, last, _cut(vector, 1)[0])]


def _bits(vector: ir.Value) -> ir.Value:
    return apply("arith.bitcast", vector, to=integer(32))


def _write(tiles: list[Tile], point: Point, evens: list[ir.Value], odds: list[ir.Value]) -> None:
    for tile, even, odd in zip(tiles, evens, odds, strict=True):
        tile.write(point, apply("arith.ori", apply("arith.shrui", even, 16), odd))
