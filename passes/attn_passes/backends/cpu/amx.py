"""attn.matmul on Intel's matrix unit, for bf16.

Its eight registers hold 16 vectors each. One instruction multiplies 16 columns of the second tile, each a vector of 16
pairs along the reduction, by those pairs of the first tile, each a vector of 16 rows. That gives 16 columns of the
result, with the rows in the lanes as in any other tile.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product

from iree.compiler import ir

from attn_dialect.attn.tiles import MatmulOp
from attn_dialect.types import tile_shape
from attn_passes.backends.cpu import pairs
from attn_passes.backends.cpu.memory import Rows, fill
from attn_passes.backends.cpu.scratch import COLUMNS, ROWS, Point, Scratch, Tile, round_up
from attn_passes.backends.cpu.values import Values
from attn_passes.backends.cpu.vectors import Index, call_intrinsic, f32, least, repeat, vector_of, wide, write
from attn_passes.backends.emit import Word, create, integer
from attn_passes.targets.cpus import AMX_REQUEST

_SIDE = 16
_BLOCK = 2 * _SIDE
"""Two by two registers hold sums, so that each one that is loaded serves two instructions."""
_HALVES = (0, 1)
_SECOND, _FIRST = 4, 6
"""The first of the two registers for each operand."""
_SHAPES = [1, *[0] * 15, *[4 * _SIDE, 0] * 8, *[0] * 16, *[_SIDE] * 8, *[0] * 8]
"""What ldtilecfg reads: the palette, each register's bytes in a vector, and its vectors."""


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
    is_whole = op.transpose_rhs or tile_shape(op.ins[0].type)[COLUMNS] % _BLOCK == 0
    return values.cpu.amx and bool(is_whole) and pairs.may_pair(values, op, loaded)


def multiply(
    values: Values, op: MatmulOp, lhs: Tile, rhs: Rows, result: Tile, finish: Callable[[Point, ir.Value], None]
) -> None:
    """`finish` gets each vector of products, unless whole blocks can go to the `result` as they are."""
    rows, columns = wide(values.rows_needed(op.result)), tile_shape(op.result.type)[COLUMNS]
    first, second = pairs.of_lhs(values, op, lhs, _SIDE), _second_tile(values, op, rhs)
    sums = values.scratch.tile((_BLOCK, _BLOCK), f32(), ROWS, purpose="sums")

    def step(top: Word, left: Word, pair: Word) -> None:
        for half in _HALVES:
            _move("tileloadd64", _SECOND + half, second, pair, left + half * _SIDE)
            _move("tileloadd64", _FIRST + half, first, top + half * _SIDE, pair)
        for i, j in product(_HALVES, _HALVES):
            _instruction("tdpbf16ps", [2 * j + i, _SECOND + j, _FIRST + i])

    def block(left: Word, top: Word) -> None:
        depth = pairs.live_across_rows(rhs)
        if op.transpose_rhs:
            depth = Word((left < wide(rhs.live)).choose(wide(first.shape[COLUMNS]).value, wide(0).value))
        for register in range(_SECOND):
            _instruction("tilezero", [register])
        repeat(depth, lambda pair: step(top, left, pair), _SIDE)
        if op.plus is None and all(size % _BLOCK == 0 for size in result.shape):
            return _store_sums(result, top, left)
        _store_sums(sums, 0, 0)

        def finish_vector(row: Word) -> None:
            used = least(rows - top - row, _SIDE)
            repeat(
                least(wide(columns) - left, _BLOCK),
                lambda j: finish(Point(top + row, left + j, ROWS, used), sums.read(Point(row, j, ROWS, _SIDE))),
            )

        repeat(least(rows - top, _BLOCK), finish_vector, _SIDE)

    repeat(columns, lambda left: repeat(rows, lambda top: block(left, top), _BLOCK), _BLOCK)


def _store_sums(into: Tile, top: Index, left: Index) -> None:
    for i, j in product(_HALVES, _HALVES):
        _move("tilestored64", 2 * j + i, into, top + i * _SIDE, left + j * _SIDE)


def _second_tile(values: Values, op: MatmulOp, rhs: Rows) -> Tile:
    """[pairs, columns of the result], with the pairs in the lanes. Columns that fill up a block hold anything."""
    depth, columns = tile_shape(op.ins[0].type)[COLUMNS], tile_shape(op.result.type)[COLUMNS]
    tile = values.scratch.tile((round_up(depth // 2, _SIDE), round_up(columns, _BLOCK)), f32(), ROWS, purpose="rhs")
    if op.transpose_rhs:
        words = pairs.along_rows(rhs)
        values.sweep(words.shape, columns, words.source, replace(tile, shape=tile.shape[::-1], along=COLUMNS))
    else:
        whole_registers = (pairs.live_across_rows(rhs) + (_SIDE - 1)) // _SIDE * _SIDE
        fill(values, replace(tile, shape=(depth // 2, columns)), whole_registers, pairs.across_rows(rhs))
    return tile


def _move(name: str, register: int, tile: Tile, row: Index, column: Index) -> None:
    _instruction(name, [register], tile.address(row, column), wide(tile.step(COLUMNS)).value)


def _instruction(name: str, registers: list[int], *operands: ir.Value) -> None:
    call_intrinsic(f"x86.{name}", [*(Word(it, 8).value for it in registers), *operands])
