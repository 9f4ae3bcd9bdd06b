"""The CPU back end as a compiler of any tile IR. Attention's own numbers are tested in numeric/."""

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.builtin import (
    IndexType,
    IntegerType,
    f32,
    i32,
)

from attn_dialect.base import OpError
from attn_passes.build.control import loop
from attn_passes.build.tiles import Access, matmul, read, reduce_rows, row_numbers
from attn_passes.build.values import broadcast, cast, constant, elementwise
from attnc._frontend.arrays import numpy_type
from attnc.description import FP8_TYPES
from support.cpu_helpers import FLOATS, WIDTHS, call, grid_module, launcher_for, plane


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


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float64, 1e-11), (np.float16, 1e-3)])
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


@pytest.mark.parametrize("name", FP8_TYPES)
def test_rounding_to_an_8_bit_float(name):
    """Each value, each tie and both ends of the range, and the f32 on either side of those."""
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    with np.errstate(invalid="ignore"):
        x = np.stack([halves, np.nextafter(halves, 0), np.nextafter(halves, np.inf)])[:, ::64].reshape(-1, 64).copy()
        x[0, 1:3] = 3e38, -65536
        expected = x.astype(numpy_type(name))
    [got] = mapped([lambda tile: cast(tile, FLOATS[expected.dtype.name])], x, result=expected.dtype)
    np.testing.assert_array_equal(got.astype(np.float32), expected.astype(np.float32))


@pytest.mark.parametrize("name", FP8_TYPES)
def test_every_8_bit_float_is_widened_exactly(name):
    x = np.arange(256, dtype=np.uint8).view(numpy_type(name)).reshape(8, 32)
    [got] = mapped([lambda tile: cast(tile, f32)], x, result=np.float32)
    np.testing.assert_array_equal(got, x.astype(np.float32))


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
        (np.zeros((4, 4), np.int8), lambda tile: cast(tile, IntegerType(4)), "cannot use i4"),
        (np.zeros((4, 4), np.float32), lambda tile: read(tile.ssa, [0, row_numbers(4)]), "not a tile"),
        (np.zeros((1024, 512), np.float32), lambda tile: tile, "bytes for its tiles"),
    ],
)
def test_what_it_cannot_compile_is_refused(array, function_, message):
    with pytest.raises(OpError, match=message):
        mapped([function_], array)
