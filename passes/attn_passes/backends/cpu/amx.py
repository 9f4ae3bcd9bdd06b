"""attn.matmul on Intel's matrix unit, which multiplies bf16. Other floats come to it in pieces.

Its eight registers hold 16 vectors each. One instruction multiplies 16 columns of the second tile, each a vector of 16
pairs along the reduction, by those pairs of the first tile, each a vector of 16 rows. That gives 16 columns of the
result, with the rows in the lanes as in any other tile.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product

from iree.compiler import ir
from xdsl.dialects.builtin import bf16
from xdsl.dialects.builtin import f32 as single

from attn_dialect.attn.tiles import MatmulOp
from attn_dialect.types import element_of, tile_shape
from attn_passes.backends.cpu import pairs, pieces
from attn_passes.backends.cpu.memory import Rows, fill
from attn_passes.backends.cpu.scratch import COLUMNS, ROWS, Point, Scratch, Tile, round_up
from attn_passes.backends.cpu.values import Values
from attn_passes.backends.cpu.vectors import Index, call_intrinsic, f32, fold, least, repeat, vector_of, wide, write
from attn_passes.backends.emit import Word, create, integer
from attn_passes.targets.cpus import AMX_REQUEST

_SIDE = 16
_BLOCK = 2 * _SIDE
"""Two by two registers hold sums, so that each one that is loaded serves two instructions."""
_HALVES = (0, 1)
_SECOND, _FIRST = 4, 6
"""The first of the two registers for each operand."""
_CORRECTIONS = {2: [(1, 0), (0, 1)], 3: [(2, 0), (1, 0), (1, 1), (0, 1), (0, 2)]}
"""By the number of pieces: the products that matter besides that of the two leading ones. Neighbours share a load."""
_SHAPES = [1, *[0] * 15, *[4 * _SIDE, 0] * 8, *[0] * 16, *[_SIDE] * 8, *[0] * 8]
"""What ldtilecfg reads: the palette, each register's bytes in a vector, and its vectors."""

Finish = Callable[[Point, ir.Value], None]


@contextmanager
def configured(scratch: Scratch, asks_permission: bool) -> Iterator[None]:
    """Around a kernel's items. Linux wants a process to ask first, which stock IREE does not."""
    if asks_permission:
        details = {"asm_string": '"syscall"', "constraints": '"={rax},0,{rdi},{rsi},~{rcx},~{r11},~{memory}"'}
        create(
            "llvm.inline_asm", [wide(it).value for it in AMX_REQUEST], [integer(64)], has_side_effects="unit", **details
        )
    shapes, type_ = scratch.allocate(len(_SHAPES)), vector_of(len(_SHAPES), integer(8))
    write(create("arith.constant", [], [type_], value=f"dense<{_SHAPES}> : {type_}").result, shapes)
    call_intrinsic("x86.ldtilecfg", [shapes])
    yield
    call_intrinsic("x86.tilerelease", [])


def takes(values: Values, op: MatmulOp, loaded: Rows) -> bool:
    lhs = op.ins[0].type
    if not can_read(values, loaded):
        return False
    if loaded.element == bf16:
        return pairs.may_pair(values, op, loaded)
    return tile_shape(lhs)[COLUMNS] % _BLOCK == 0 and element_of(lhs) in (loaded.element, single)


def can_read(values: Values, loaded: Rows) -> bool:
    has_type = loaded.element in pieces.COUNTS if values.splits_floats else loaded.element == bf16
    return values.cpu.amx and values.scratch.along == ROWS and loaded.is_dense and has_type


def matmul(values: Values, op: MatmulOp, lhs: Tile, rhs: Rows, result: Tile, finish: Finish) -> None:
    """`finish` gets each vector of products, unless whole blocks can go to the `result` as they are."""
    rows, columns = values.rows_needed(op.result), result.shape[COLUMNS]
    if rhs.element == bf16:
        firsts = [pairs.of_lhs(values, op, lhs, _SIDE)]
        seconds = [_second_tile(values, op, rhs)]
        live_pairs = pairs.live_across_rows(rhs)
    else:
        firsts, seconds = _in_pieces(values, op, lhs, rhs)
        live_pairs = pieces.pairs_for(rhs.live)

    def depth(left: Word) -> Word:
        if not op.transpose_rhs:
            return live_pairs
        return Word((left < wide(rhs.live)).choose(wide(firsts[0].shape[COLUMNS]).value, wide(0).value))

    is_direct = op.plus is None and all(size % _BLOCK == 0 for size in result.shape)
    multiply(values.scratch, firsts, seconds, (rows, columns), depth, result if is_direct else finish)


def _in_pieces(values: Values, op: MatmulOp, lhs: Tile, rhs: Rows) -> tuple[list[Tile], list[Tile]]:
    scratch, count, only_if = values.scratch, pieces.COUNTS[rhs.element], values.is_first_use(op, op.ins[0])
    firsts = pieces.of_first(scratch, lhs.shape, values.rows_needed(op.result), lhs.rows_from, count, only_if)
    if op.transpose_rhs:
        columns, depth = rhs.shape
        return firsts, pieces.of_second(
            scratch, (depth, columns), depth, lambda k, column: rhs.read(rhs.address(column), k, _SIDE), count
        )
    turned = scratch.tile(rhs.shape, f32(), ROWS, "turned")
    fill(values, turned, pieces.pairs_for(rhs.live) * 2, rhs.source)
    return firsts, pieces.of_second(scratch, rhs.shape, rhs.live, turned.rows_from, count)


def multiply(
    scratch: Scratch,
    firsts: list[Tile],
    seconds: list[Tile],
    shape: tuple[Index, Index],
    depth: Callable[[Word], Word],
    into: Tile | Finish,
) -> None:
    """Of pieces that are [rows, pairs] and [pairs, columns]. `depth` counts the pairs for a block of columns."""
    rows, columns = map(wide, shape)

    def step(products: list[tuple[int, int]], top: Word, left: Word, pair: Word) -> None:
        last_i = last_j = None
        for i, j in products:
            for half in _HALVES:
                if j != last_j:
                    _move("tileloadd64", _SECOND + half, seconds[j], pair, left + half * _SIDE)
                if i != last_i:
                    _move("tileloadd64", _FIRST + half, firsts[i], top + half * _SIDE, pair)
            for first, second in product(_HALVES, _HALVES):
                _instruction("tdpbf16ps", [2 * second + first, _SECOND + second, _FIRST + first])
            last_i, last_j = i, j

    def sum_block(top: Word, left: Word) -> None:
        for register in range(_SECOND):
            _instruction("tilezero", [register])
        if corrections := _CORRECTIONS.get(len(firsts)):  # While the sums are small, their rounding is too.
            repeat(depth(left), partial(step, corrections, top, left), _SIDE)
        repeat(depth(left), partial(step, [(0, 0)], top, left), _SIDE)

    if isinstance(into, Tile):

        def direct_block(top: Word, left: Word) -> None:
            sum_block(top, left)
            _store_sums(into, top, left)

        return repeat(columns, lambda left: repeat(rows, lambda top: direct_block(top, left), _BLOCK), _BLOCK)

    sums = scratch.tile((_BLOCK, _BLOCK), f32(), ROWS, purpose="sums")

    def finish_block(top: Word, left: Word) -> None:
        def finish_vectors(row: Word) -> None:
            used = least(rows - top - row, _SIDE)
            repeat(
                least(columns - left, _BLOCK),
                lambda j: into(Point(top + row, left + j, ROWS, used), sums.rows_from(row, j)),
            )

        repeat(least(rows - top, _BLOCK), finish_vectors, _SIDE)

    def block(top: Word, left: Word, *waiting: ir.Value) -> list[ir.Value]:
        """The block before is finished while AMX works on this one."""
        sum_block(top, left)
        finish_block(*map(Word, waiting))
        _store_sums(sums, 0, 0)
        return [top.value, left.value]

    def panel(left: Word, *waiting: ir.Value) -> list[ir.Value]:
        return fold(rows, waiting, lambda top, *waiting: block(top, left, *waiting), _BLOCK)

    none_waiting = [rows.value, columns.value]
    finish_block(*map(Word, fold(columns, none_waiting, panel, _BLOCK)))


def _store_sums(into: Tile, top: Index, left: Index) -> None:
    for i, j in product(_HALVES, _HALVES):
        _move("tilestored64", 2 * j + i, into, top + i * _SIDE, left + j * _SIDE)


def _second_tile(values: Values, op: MatmulOp, rhs: Rows) -> Tile:
    """[pairs, columns of the result], with the pairs in the lanes. Columns that fill up a block hold anything."""
    depth, columns = tile_shape(op.ins[0].type)[COLUMNS], tile_shape(op.result.type)[COLUMNS]
    count = round_up(depth, _BLOCK) // 2
    tile = values.scratch.tile((count, round_up(columns, _BLOCK)), f32(), ROWS, purpose="rhs")
    if op.transpose_rhs:
        words = pairs.along_rows(rhs)
        values.sweep(words.shape, columns, words.source, replace(tile, shape=tile.shape[::-1], along=COLUMNS))
    else:
        whole_registers = (pairs.live_across_rows(rhs) + (_SIDE - 1)) // _SIDE * _SIDE
        fill(values, replace(tile, shape=(count, columns)), whole_registers, pairs.across_rows(rhs, _SIDE))
    return tile


def _move(name: str, register: int, tile: Tile, row: Index, column: Index) -> None:
    _instruction(name, [register], tile.address(row, column), wide(tile.step(COLUMNS)).value)


def _instruction(name: str, registers: list[int], *operands: ir.Value) -> None:
    call_intrinsic(f"x86.{name}", [*(Word(it, 8).value for it in registers), *operands])
