"""Random tile programs on the CPU, against the same in NumPy. TILE_PROGRAMS sets how many."""

import os
import random

import numpy as np
import pytest
from xdsl.dialects.builtin import (
    f32,
    i32,
)

from attn_passes.build.control import branch, loop
from attn_passes.build.tiles import any_row, column_numbers, matmul, read, reduce_rows, row_numbers
from attn_passes.build.values import broadcast, cast, constant, elementwise, select
from attn_passes.conversion import text
from support.cpu_helpers import WIDTHS, call, grid_module, launcher_for, plane


class InIr:
    """The steps of a random program, as tile ops. `InNumPy` has the same."""

    def __init__(self, table, size):
        self.table, self.size = table, size

    def wrap(self, tile):
        return tile - elementwise("math.floor", tile * 0.125) * 8.0

    def row(self, kind, tile):
        return reduce_rows(kind, tile)

    def matmul(self, a, b, plus, transpose):
        return matmul(a, b, plus, transpose, {})

    def lookup(self, tile):
        along = read(self.table, [0, row_numbers(self.size), column_numbers(self.size) + 2])
        picked = read(self.table, [1, cast(tile, i32), column_numbers(self.size)])
        return broadcast(along + picked, tile.shape)

    def filled(self, number):
        return broadcast(constant(number, f32), [self.size] * 2)

    def larger(self, a, b):
        return select(a > b, a, b)

    def clip_rows(self, tile):
        top = reduce_rows("max", tile)
        return branch(any_row(top > 6.0), lambda: [select(top > 6.0, 1.0, tile)], [tile])[0]

    loop, branch = staticmethod(loop), staticmethod(branch)


class InNumPy(InIr):
    def wrap(self, tile):
        return tile % 8

    def row(self, kind, tile):
        return {"add": np.sum, "max": np.max}[kind](tile, 1, keepdims=True)

    def matmul(self, a, b, plus, transpose):
        return a @ (b.T if transpose else b) + plus

    def lookup(self, tile):
        columns = np.arange(self.size)
        along = self.table[0][:, np.minimum(columns + 2, self.size - 1)]
        return along + self.table[1][np.minimum(tile.astype(int), self.size - 1), columns]

    def filled(self, number):
        return np.full((self.size, self.size), number)

    def larger(self, a, b):
        return np.maximum(a, b)

    def clip_rows(self, tile):
        return np.where(tile.max(1, keepdims=True) > 6, 1, tile)

    def loop(self, start, stop, carried, body):
        for step in range(start, stop):
            carried = body(step, *carried)
        return carried

    def branch(self, condition, then, otherwise):
        return then() if condition else otherwise


def random_program(ops, seed, tiles, counter, depth=0):
    """Two tiles computed from `tiles`. All hold integers from 0 to 7, so every result is exact."""
    rng, tiles = random.Random(seed), list(tiles)
    for _ in range(5 - depth):
        a, b, c = (rng.choice(tiles[-4:] if rng.random() < 0.7 else tiles) for _ in range(3))
        inner, kind = rng.random(), rng.randrange(10 if depth < 2 else 7)

        def nested(step, *carried, inner=inner, outer=tuple(tiles)):
            return random_program(ops, inner, [*outer, *carried], step, depth + 1)

        if kind == 0:
            tiles.append(ops.wrap(a * b + c))
        elif kind == 1:
            tiles.append(ops.wrap(a + ops.row(rng.choice(["add", "max"]), b)))
        elif kind == 2:
            rhs = rng.choice([b, tiles[0], tiles[0]])
            tiles.append(ops.wrap(ops.matmul(a, rhs, rng.choice([c, c * 2.0]), rng.random() < 0.5)))
        elif kind == 3:
            tiles.append(ops.wrap(ops.lookup(a)))
        elif kind == 4:
            tiles.append(ops.larger(a, ops.filled(3.0)))
        elif kind == 5:
            tiles.append(ops.clip_rows(a))
        elif kind == 6:
            tiles.append(ops.larger(a, b))
        elif kind == 7:
            tiles += ops.loop(0, 3, [a, rng.choice([b, ops.filled(1.0)])], nested)
        else:
            count = kind - 7
            tiles += ops.branch(counter > 0, lambda count=count: nested(counter)[:count], [a, b][:count])
    return rng.sample([ops.wrap(tiles[-1] + tiles[-2]), rng.choice(tiles)], 2)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TILE_PROGRAMS", 9))))
def test_random_tile_programs(seed):
    """Lazy tiles, tiles that overwrite others and skipped rows must never show."""
    size, live = [(3, 2), (21, 21), (8, 5), (50, 17), (1, 1), (35, 33), (2, 2)][seed % 7]
    data = np.random.default_rng(seed).integers(0, 8, (3, size, size)).astype(np.float32)

    def body(item, source, into):
        rows = constant(live, i32) + item * 0
        tiles = [plane(0, rows).load(source, [size, size]), plane(2).load(source, [size, size])]
        for number, tile in enumerate(random_program(InIr(source, size), seed, tiles, item)):
            plane(item * 2 + number, rows).store(tile, into)

    module = grid_module(body, [data], [np.empty((4, size, size), np.float32)], items=2)
    module = text.run_upstream(module, "canonicalize") if seed % 2 else module
    [got] = call(launcher_for(module, WIDTHS[seed % len(WIDTHS)]), data)
    tiles = [data[0] * (np.arange(size) < live)[:, None], data[2]]
    expected = [it for item in range(2) for it in random_program(InNumPy(data, size), seed, tiles, item)]
    np.testing.assert_array_equal(got[:, :live], np.array(expected)[:, :live])
