"""The CPU back end as a compiler of any tile IR, and its launcher. Attention's own numbers are tested in numeric/."""

import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.builtin import (
    Float8E4M3FNType,
    Float8E5M2Type,
    IndexType,
    IntegerType,
    ModuleOp,
    TensorType,
    bf16,
    f16,
    f32,
    f64,
    i32,
)

from attn_dialect.base import OpError
from attn_dialect.config import Tuning
from attn_passes import text
from attn_passes.backends.direct import compile_direct
from attn_passes.build.control import branch, function, loop
from attn_passes.build.insertion import inside
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, any_row, column_numbers, grid, matmul, read, reduce_rows, row_numbers
from attn_passes.build.values import Val, broadcast, cast, constant, elementwise, select
from attn_passes.cpus import CPUS
from attn_passes.pipeline import run_stages
from attn_passes.schedules import SelectSchedule
from attn_passes.targets import target_named
from attnc import reference
from attnc.arrays import numpy_type
from attnc.launch.cpu import CpuLauncher
from attnc.launch.plan import Layout

FLOATS = {"float16": f16, "bfloat16": bf16, "float32": f32, "float64": f64}
FLOATS |= {"float8_e4m3fn": Float8E4M3FNType(), "float8_e5m2": Float8E5M2Type()}
RUNNABLE = [name for name, cpu in CPUS.items() if not cpu.missing_features()]
WIDTHS = list({CPUS[name].lanes: name for name in RUNNABLE}.values())
"""One target for each vector width that this machine runs."""


def launcher_for(module, target="cpu", strided=()):
    direct = compile_direct(module, target_named(target), strided)
    return CpuLauncher(direct.plan, direct.code)


def call(launcher, *arrays):
    return launcher.bind([Layout(it.shape, tuple(s // it.itemsize for s in it.strides)) for it in arrays])(*arrays)


def element_for(array):
    bits = 1 if array.dtype == bool else 8 * array.itemsize
    return FLOATS.get(array.dtype.name) or IntegerType(bits)


def grid_module(body, inputs, outputs, items=1):
    """A function of one grid, which runs `body(item, *inputs, *destinations)`. The arrays only give the types."""

    def whole(*arguments):
        outs = [empty(it.shape, element_for(it)) for it in outputs]
        op = grid(items, outs, Tuning(), lambda item, *into: body(item, *(it.ssa for it in arguments), *into))
        return list(map(Val, op.results))

    module = ModuleOp([])
    with inside(module.body.block):
        function("main", [TensorType(element_for(it), it.shape) for it in inputs], whole)
    return module


def plane(number, live=None):
    """The tile at that position along the first of three axes."""
    return Access([number, 0, 0], rows=[1], columns=[2], live=live)


def mapped(functions, array, target="cpu", result=None):
    """Each function applied to the array, as one tile."""

    def body(item, source, into):
        tile = plane(0).load(source, array.shape)
        for number, function_ in enumerate(functions):
            plane(number).store(function_(tile), into)

    out = np.empty((len(functions), *array.shape), result or array.dtype)
    return call(launcher_for(grid_module(body, [array[None]], [out]), target), array[None])[0]


def op(name, *others):
    return lambda tile: elementwise(name, tile, *others)


@pytest.mark.parametrize("target", WIDTHS)
def test_exp2_is_accurate_and_exact_where_softmax_needs_it(target):
    special = [-np.inf, -1e30, -200, 0, -0.0, 1, -3, 200, np.inf, np.nan]
    x = np.concatenate([special, np.linspace(-125, 127.9, 2990)]).astype(np.float32).reshape(3, -1)
    [got] = mapped([op("math.exp2")], x, target).reshape(1, -1)
    np.testing.assert_array_equal(got[:10], [0, 0, 0, 1, 1, 2, 0.125, np.inf, np.inf, np.nan])
    np.testing.assert_allclose(got[10:], np.exp2(x.ravel()[10:].astype(np.float64)), rtol=2.5e-7)


UNARY = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "ceil", "trunc")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "tanh")},
    **{"exp2": np.exp2, "absf": np.abs, "roundeven": np.round, "rsqrt": lambda x: 1 / np.sqrt(x)},
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 2e-6), (np.float16, 1e-3)])
def test_math_functions(dtype, tolerance):
    x = np.array([[0, 1e-3, -1e-3, 0.3, -0.7, 1, -1, 2.5, -3.25, 9, -9.5, 1000.5, np.inf, -np.inf, np.nan]], dtype)
    functions = {name: (op(f"math.{name}"), expected) for name, expected in UNARY.items()}
    functions["cube"] = op("math.powf", 3.0), lambda x: x**3
    functions["powf"] = lambda tile: elementwise("math.powf", tile, tile), lambda x: x**x
    functions["atan2"] = op("math.atan2", -2.0), lambda x: np.arctan2(x, -2)
    functions["remf"] = op("arith.remf", 2.0), lambda x: np.fmod(x, 2)
    results = mapped([emit for emit, _ in functions.values()], x)
    wrong = {}
    for (name, (_, expected)), got in zip(functions.items(), results, strict=True):
        with np.errstate(all="ignore"):
            exact = expected(x.astype(np.float64)).astype(dtype)
        if (bad := ~np.isclose(got, exact, rtol=tolerance, atol=0, equal_nan=True)).any():
            wrong[name] = list(zip(x[bad].tolist(), got[bad].tolist(), strict=True))
    assert not wrong


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_each_16_bit_op_rounds_to_nearest_even(dtype):
    x = np.arange(0x2000, 0x5000, 5, dtype=np.uint16)[:2400].view(dtype).reshape(4, -1).copy()
    x[0, :3] = np.nan, np.inf, -0.0
    bits = lambda tile: elementwise("arith.bitcast", tile, to=IntegerType(16))  # noqa: E731
    negated = lambda tile: elementwise("arith.bitcast", bits(tile) ^ -0x8000, to=tile.element)  # noqa: E731
    got = mapped([lambda tile: (tile * 3.0 + 1.0) - tile, negated], x)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(got.astype(np.float32), np.float32([(x * dtype(3) + dtype(1)) - x, -x]))


@pytest.mark.parametrize("dtype", [np.int8, np.int64])
def test_integer_division_ignores_the_lanes_past_a_tile(dtype):
    x = np.array([[1, 2, 3], [5, 7, 100]], dtype)
    widened = lambda tile: cast(cast(tile, IndexType()) * 2, tile.element)  # noqa: E731
    got = mapped([lambda tile: 100 // tile, lambda tile: elementwise("arith.remsi", -100, tile), widened], x)
    np.testing.assert_array_equal(got, [100 // x, np.fmod(-100, x), x * 2])


def test_a_product_is_rounded_before_it_is_subtracted():
    x = np.random.default_rng(0).uniform(1e20, 1e21, (1, 40)).astype(np.float32)
    [got] = mapped([lambda tile: tile * 0.3 - reduce_rows("max", tile) * 0.3], x)
    np.testing.assert_array_equal(got, x * np.float32(0.3) - x.max() * np.float32(0.3))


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


def test_a_second_tile_keeps_the_rows_that_no_store_needs():
    x = np.random.default_rng(0).integers(0, 8, (2, 40, 40)).astype(np.float32)

    def body(item, source, into):
        rows = item + 3
        [last] = loop(0, 2, [broadcast(constant(0, f32), [40, 40])], lambda i, _: [plane(i).load(source, [40, 40]) * 2])
        plane(0, rows).store(matmul(plane(0).load(source, [40, 40]), last, None, False, {}), into)

    [got] = call(launcher_for(grid_module(body, [x], [x])), x)
    np.testing.assert_array_equal(got[0, :3], x[0, :3] @ (x[1] * 2))


def test_packed_rows_and_several_column_axes():
    x = np.arange(5 * 3 * 4 * 6, dtype=np.float32).reshape(5, 3, 4, 6)

    def body(item, source, into):
        tile = Access([1, 0, 0, 0], rows=[0, 2], pack=4, columns=[3, 1], live=13).load(source, [16, 18])
        Access([0, 0], rows=[1], columns=[0]).store(tile, into)

    [got] = call(launcher_for(grid_module(body, [x], [np.empty((18, 16), np.float32)])), x)
    expected = x[1:].transpose(0, 2, 3, 1).reshape(16, 18) * (np.arange(16) < 13)[:, None]
    np.testing.assert_array_equal(got.T, expected)


def test_a_grid_of_scalars():
    flags = np.arange(150) % 3 == 0

    def body(item, source, into):
        [count] = loop(0, item, [constant(0, i32)], lambda i, total: [total + cast(read(source, [i]), i32)])
        Access([item]).store(count, into)

    [got] = call(launcher_for(grid_module(body, [flags], [np.empty(150, np.int32)], items=150)), flags)
    np.testing.assert_array_equal(got, np.cumsum(flags) - flags)


@pytest.mark.parametrize(
    ("array", "function_", "message"),
    [
        (np.zeros((4, 4)), lambda tile: matmul(tile, tile, None, False, {}), "64-bit operands"),
        (np.zeros((4, 4)), op("math.erfc"), "no implementation"),
        (np.zeros((4, 4), np.int8), lambda tile: cast(tile, IntegerType(4)), "gives i4"),
        (np.zeros((4, 4), np.float32), lambda tile: read(tile.ssa, [0, row_numbers(4)]), "not a tile"),
        (np.zeros((1024, 512), np.float32), lambda tile: tile, "bytes for its tiles"),
    ],
)
def test_what_it_cannot_compile_is_refused(array, function_, message):
    with pytest.raises(OpError, match=message):
        mapped([function_], array)


ATTENTION = """
func.func @main(%q: tensor<2x3x?x40x{t}>, %k: tensor<2x?x40x{t}>, %v: tensor<2x?x40x{t}>) -> tensor<2x3x?x40x{t}> {{
  %scale = arith.constant 0.25 : f32
  %out = attn.attention {{band = #attn.band<right = 0, align = end>, sequence_dims = array<i64: 2, 4>, indexing_maps = [
      affine_map<(h, g, m, d, k, n) -> (h, g, m, d)>, affine_map<(h, g, m, d, k, n) -> (h, k, d)>,
      affine_map<(h, g, m, d, k, n) -> (h, k, n)>, affine_map<(h, g, m, d, k, n) -> ()>,
      affine_map<(h, g, m, d, k, n) -> (h, g, m, n)>]}}
      ins(%q, %k, %v, %scale : tensor<2x3x?x40x{t}>, tensor<2x?x40x{t}>, tensor<2x?x40x{t}>, f32)
      outs(%q : tensor<2x3x?x40x{t}>) {{
  ^bb0(%score: f32):
    attn.yield %score : f32
  }} -> tensor<2x3x?x40x{t}>
  return %out : tensor<2x3x?x40x{t}>
}}"""


def attention_module(dtype, target, queries=None):
    module = text.read(ATTENTION.format(t=FLOATS[np.dtype(dtype).name]))
    list(run_stages(module, SelectSchedule(target, queries, split=queries == 1)))
    return module


def attention_inputs(dtype, queries, keys=197, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=shape).astype(dtype) for shape in ((2, 3, queries, 40), (2, keys, 40), (2, keys, 40))]


def assert_is_attention(out, q, k, v):
    expected = reference.attention(q.reshape(1, 6, -1, 40), k[None], v[None], scale=0.25, causal=True).out
    tolerance = max(2 * float(ml_dtypes.finfo(q.dtype).eps), 5e-6)
    np.testing.assert_allclose(out.astype(np.float64).reshape(expected.shape), expected, tolerance, tolerance)


@cache
def plain_launcher():
    return launcher_for(attention_module(np.float32, "cpu"))


@pytest.mark.parametrize("queries", [1, 75])
@pytest.mark.parametrize("target", RUNNABLE)
def test_attention_on_each_instruction_set(target, queries):
    dtype = ml_dtypes.bfloat16 if CPUS[target].bf16_pairs else np.float16 if queries == 1 else np.float32
    inputs = attention_inputs(dtype, queries)
    assert_is_attention(*call(launcher_for(attention_module(dtype, target, queries), target), *inputs), *inputs)


@pytest.mark.parametrize("queries", [1, 75])
def test_transposed_and_strided_inputs(queries):
    launcher = launcher_for(attention_module(np.float32, "cpu", queries), strided=(0, 1, 2))
    inputs = attention_inputs(np.float32, queries)
    for arrange in (lambda it: it.mT.copy().mT, lambda it: np.repeat(it[..., ::-1], 2, -1)[..., ::-2]):
        assert_is_attention(*call(launcher, *map(arrange, inputs)), *inputs)


@pytest.mark.parametrize("name", ["f8E4M3FN", "f8E5M2"])
def test_every_8_bit_float_is_widened_exactly(name):
    x = np.arange(256, dtype=np.uint8).view(numpy_type(name)).reshape(8, 32)
    [got] = mapped([lambda tile: cast(tile, f32)], x, result=np.float32)
    np.testing.assert_array_equal(got, x.astype(np.float32))


def test_other_instruction_sets_compile_and_are_refused_by_name():
    other, instruction = ("x86-64-v3", "vfmadd") if "aarch64" in RUNNABLE else ("aarch64", "fmla")
    direct = compile_direct(attention_module(np.float16, other), target_named(other))
    assert direct.asm.count(instruction) >= 24
    with pytest.raises(ValueError, match=f"the code is for {other}, but this .* lacks"):
        CpuLauncher(direct.plan, direct.code)


def test_calls_from_several_threads():
    launcher, cases = plain_launcher(), [attention_inputs(np.float32, 5 + 9 * i, 3 + 20 * i, i) for i in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda inputs: call(launcher, *inputs)[0], cases * 20))
    for number, (inputs, out) in enumerate(zip(cases, results, strict=False)):
        assert_is_attention(out, *inputs)
        assert all(np.array_equal(out, again) for again in results[number::8])


FORKING = """
import json, os, signal, sys
import numpy as np
from attnc.launch.cpu import CpuLauncher
from attnc.launch.plan import Layout

launcher = CpuLauncher(json.loads(sys.argv[1]), sys.stdin.buffer.read())
inputs = [np.random.rand(*shape).astype(np.float32) for shape in ((2, 3, 200, 40), (2, 99, 40), (2, 99, 40))]
run = launcher.bind([Layout.contiguous(it.shape) for it in inputs])
before = run(*inputs)
child = os.fork()
signal.alarm(60)
assert np.array_equal(run(*inputs), before)
sys.exit(child and os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_forked_child_runs_and_exits():
    command = [sys.executable, "-c", FORKING, json.dumps(plain_launcher().plan)]
    result = subprocess.run(command, input=plain_launcher().code, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
