"""Operands for the instructions that multiply two bf16 neighbours along the reduction. A pair passes as one f32."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from iree.compiler import ir
from xdsl.dialects.builtin import bf16
from xdsl.dialects.builtin import f32 as single

from attn_dialect.attn.tiles import MatmulOp
from attn_dialect.gpu.encodings import ceil_div
from attn_dialect.types import element_of, tile_shape
from attn_passes.backends.cpu.memory import Rows
from attn_passes.backends.cpu.scratch import COLUMNS, ROWS, Point, Tile, round_up
from attn_passes.backends.cpu.values import Source, Values
from attn_passes.backends.cpu.vectors import (
    Index,
    f32,
    intrinsic,
    lanes_of,
    least,
    select,
    shuffle,
    vector_of,
    wide,
    zeros,
)
from attn_passes.backends.emit import Word, bitcast, when


def may_pair(values: Values, op: MatmulOp, loaded: Rows) -> bool:
    lhs = op.ins[0].type
    has_types = loaded.is_dense and loaded.element == bf16 and element_of(lhs) in (bf16, single)
    has_whole_pairs = not op.transpose_rhs or tile_shape(lhs)[COLUMNS] % 2 == 0
    return has_types and values.scratch.along == ROWS and has_whole_pairs


def of_lhs(values: Values, op: MatmulOp, lhs: Tile, multiple: int = 1) -> Tile:
    """Rounded to bf16, once in a loop that does not change it. Zeros fill each row up to a `multiple` of pairs."""
    lanes, (rows, depth), needed = values.cpu.lanes, lhs.shape, values.rows_needed(op.result)

    def pair_of_columns(point: Point) -> ir.Value:
        even, odd = _neighbours(lambda column: lhs.read(point._replace(column=column)), point.column, depth)
        both = intrinsic("x86.avx512bf16.cvtne2ps2bf16.512", [odd, even], _halves(lanes))
        return _interleaved(both, both, lanes)

    is_first_step = values.is_first_use(op, op.ins[0])
    count = ceil_div(depth, 2)
    shape = rows, round_up(count, multiple)
    paired = values.scratch.tile(shape, f32(), ROWS, purpose=None if is_first_step else "lhs")
    with when(is_first_step) if is_first_step else nullcontext():
        values.sweep((rows, count), needed, pair_of_columns, paired)
        if spare := paired.shape[COLUMNS] - count:
            rest = replace(paired, pointer=paired.address(0, count))
            values.sweep((rows, spare), needed, lambda _: zeros(lanes), rest)
    return paired


def along_rows(rhs: Rows) -> Rows:
    """Of a transposed second tile, which holds its pairs as they are."""
    return Rows(rhs.address, (rhs.shape[ROWS], rhs.shape[COLUMNS] // 2), single, rhs.live, rhs.lanes, 4)


def across_rows(rhs: Rows, multiple: int = 1) -> Source:
    """Of any other second tile. Zeros fill it up to a `multiple` of pairs."""

    def pair_of_rows(point: Point) -> ir.Value:
        def row(number: Word) -> ir.Value:
            assert isinstance(point.used, int)
            return rhs.bits(rhs.address(number), point.column, point.used)

        even, odd = _neighbours(row, point.row, rhs.shape[ROWS], multiple)
        return _interleaved(even, odd, rhs.lanes)

    return pair_of_rows


def live_across_rows(rhs: Rows) -> Word:
    return (wide(rhs.live) + 1) // 2


def multiply_add(a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
    factors = [bitcast(it, _halves(lanes_of(total))) for it in (a, b)]
    return intrinsic("x86.avx512bf16.dpbf16ps.512", [total, *factors], total.type)


def _neighbours(read: Callable[[Word], ir.Value], pair: Index, depth: int, multiple: int = 1) -> list[ir.Value]:
    """A pair's two vectors. Those past the reduction's end are zeros."""
    places = [wide(pair) * 2 + i for i in (0, 1)]
    if depth % (2 * multiple) == 0:
        return list(map(read, places))
    return [select((place < depth).value, read(wide(least(place, depth - 1))), 0) for place in places]


def _halves(lanes: int) -> ir.Type:
    return vector_of(2 * lanes, ir.BF16Type.get())


def _interleaved(a: ir.Value, b: ir.Value, lanes: int) -> ir.Value:
    return bitcast(shuffle(a, b, [i // 2 + i % 2 * lanes for i in range(2 * lanes)]), vector_of(lanes, f32()))
