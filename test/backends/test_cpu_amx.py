"""Matmuls on AMX. On a CPU that has only AVX512-BF16, its four instructions are replaced by loops over memory."""

from contextlib import contextmanager

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.builtin import f32 as single

import attnc
from attn_dialect.attn.config import Tuning
from attn_passes.backends.cpu import amx, pairs
from attn_passes.backends.cpu.vectors import f32, fold, read, repeat, splat, wide, write, zeros
from attn_passes.backends.emit import Word, advance
from attn_passes.build.control import loop
from attn_passes.build.tiles import matmul
from attn_passes.build.values import broadcast, constant
from attn_passes.targets import cpus
from attnc._runtime.launch import cpu as launch
from support.cpu_helpers import RUNNABLE, call, grid_module, launcher_for, plane

TARGET = "x86-64-v4-amx"
SPLIT = Tuning(bf16_split=1)


class Registers:
    @contextmanager
    def configured(self, scratch, asks_permission):
        self.memory = scratch.allocate(8 * 16 * 64)
        yield

    def instruction(self, name, registers, *operands):
        repeat(16, lambda row: getattr(self, name)(row, *registers, *operands))

    def at(self, register, row):
        return advance(self.memory, (wide(row) + 16 * register) * 64)

    def tilezero(self, row, register):
        write(zeros(16), self.at(register, row))

    def tileloadd64(self, row, register, address, stride):
        write(read(advance(address, row * Word(stride)), f32(), 16), self.at(register, row))

    def tilestored64(self, row, register, address, stride):
        write(read(self.at(register, row), f32(), 16), advance(address, row * Word(stride)))

    def tdpbf16ps(self, row, sums, left, right):
        def step(pair, total):
            factor = splat(read(advance(self.at(left, row), pair * 4), f32()), 16)
            return [pairs.multiply_add(factor, read(self.at(right, pair), f32(), 16), total)]

        [total] = fold(16, [read(self.at(sums, row), f32(), 16)], step)
        write(total, self.at(sums, row))


@pytest.fixture
def matrix_unit(monkeypatch):
    if TARGET in RUNNABLE:
        return
    if "x86-64-v4-bf16" not in RUNNABLE:
        pytest.skip("needs AVX512-BF16")
    registers = Registers()
    monkeypatch.setattr(amx, "configured", registers.configured)
    monkeypatch.setattr(amx, "_instruction", registers.instruction)
    monkeypatch.setattr(launch, "require_host_runs", lambda name: None)


def sum_of_products(lhs, rhs, live, transposed):
    """With each of the three planes of `rhs`."""

    def body(item, left, right, into):
        first = plane(0).load(left, lhs.shape[1:])

        def product(number, plus):
            return matmul(first, plane(number, item + live).load(right, rhs.shape[1:]), plus, transposed, {})

        [total] = loop(1, 3, [product(0, None)], lambda number, total: [product(number, total)])
        plane(0).store(total, into)

    result = np.empty((1, lhs.shape[1], rhs.shape[1 if transposed else 2]), np.float32)
    return call(launcher_for(grid_module(body, [lhs, rhs], [result], tuning=SPLIT), TARGET), lhs, rhs)[0]


@pytest.mark.parametrize(
    ("rows", "depth", "columns", "live", "transposed"),
    [
        (64, 64, 32, 32, True),
        (40, 72, 70, 33, True),
        (17, 2, 3, 3, True),
        (48, 96, 72, 37, False),
        (32, 32, 1, 0, False),
        (48, 33, 40, 33, False),
        (16, 40, 32, 40, False),
    ],
)
@pytest.mark.usefixtures("matrix_unit")
def test_products_are_exact_and_read_no_dead_row(rows, depth, columns, live, transposed):
    rng, shape = np.random.default_rng(0), (columns, depth) if transposed else (depth, columns)
    lhs, rhs = (rng.integers(-8, 8, it).astype(ml_dtypes.bfloat16) for it in ((1, rows, depth), (3, *shape)))
    rhs[:, live:] = np.nan
    second = np.nan_to_num(rhs.astype(np.float32)).sum(0)
    expected = lhs.astype(np.float32) @ (second.T if transposed else second)
    np.testing.assert_array_equal(sum_of_products(lhs, rhs, live, transposed), expected)


@pytest.mark.parametrize(("dtype", "transposed", "error"), [(np.float32, False, 2**-21), (np.float16, True, 2**-17)])
@pytest.mark.usefixtures("matrix_unit")
def test_pieces_keep_the_precision_and_an_infinity(dtype, transposed, error):
    rng, live = np.random.default_rng(0), 37
    lhs, rhs = (rng.uniform(1, 2, shape).astype(dtype) for shape in ((1, 50, 64), (3, 64, 64)))
    lhs[0, 0], rhs[0, 3, 5], rhs[:, live:] = 1, -np.inf, np.nan
    second = np.where(np.isnan(rhs), 0, rhs.astype(np.float64)).sum(0)
    expected = np.einsum("brk,ck->brc", lhs.astype(np.float64), second if transposed else second.T)
    np.testing.assert_allclose(sum_of_products(lhs, rhs, live, transposed), expected, rtol=error)


@pytest.mark.parametrize(("dtype", "rows"), [(ml_dtypes.bfloat16, 64), (np.float32, 32)])
@pytest.mark.usefixtures("matrix_unit")
def test_a_product_added_to_memory_counts_only_its_terms(dtype, rows):
    rng, terms, live = np.random.default_rng(0), rows - 27, 35
    lhs, rhs = rng.integers(-8, 8, (1, rows, 40)).astype(np.float32), rng.integers(-8, 8, (1, rows, 48)).astype(dtype)
    lhs[:, terms:] = rhs[:, terms:] = np.nan

    def body(item, left, right, into):
        plane(0).store(broadcast(constant(1, single), [40, 48]), into)
        tiles = plane(0).load(left, [rows, 40]), plane(0).load(right, [rows, 48])
        plane(0, item + live).matmul_add(*tiles, item + terms, into)

    expected = np.ones((1, 40, 48), np.float32)
    [got] = call(launcher_for(grid_module(body, [lhs, rhs], [expected], tuning=SPLIT), TARGET), lhs, rhs)
    expected[0, :live] += lhs[0, :terms, :live].T @ rhs[0, :terms].astype(np.float32)
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(
    ("dtype", "return_lse", "instructions"), [("bf16", True, 8), ("f16", False, 24), ("f16", True, 0)]
)
def test_attention_uses_it_unless_a_backward_pass_could_find_other_scores(dtype, return_lse, instructions):
    asm = attnc.compile_attention(attnc.Attention(64, dtype, causal=True, return_lse=return_lse), TARGET).asm()
    assert asm.count("tdpbf16ps") == instructions


def test_a_refusal_by_linux_is_named(monkeypatch):
    monkeypatch.setattr(cpus.Cpu, "missing_features", lambda _: [])
    monkeypatch.setattr(cpus, "AMX_REQUEST", (*cpus.AMX_REQUEST[:2], 63))
    with pytest.raises(ValueError, match="Linux refuses AMX to this process: compile for x86-64-v4"):
        cpus.require_host_runs(TARGET)
