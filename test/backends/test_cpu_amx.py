"""Matmuls on AMX. On a CPU that has only AVX512-BF16, its four instructions are replaced by loops over memory."""

from contextlib import contextmanager

import ml_dtypes
import numpy as np
import pytest

import attnc
from attn_passes.backends.cpu import amx, pairs
from attn_passes.backends.cpu.vectors import f32, fold, read, repeat, splat, wide, write, zeros
from attn_passes.backends.emit import Word, advance
from attn_passes.build.control import loop
from attn_passes.build.tiles import matmul
from attn_passes.targets import cpus
from attnc._runtime.launch import cpu as launch
from support.cpu_helpers import RUNNABLE, call, grid_module, launcher_for, plane

TARGET = "x86-64-v4-amx"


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


@pytest.mark.parametrize(
    ("rows", "depth", "columns", "live", "transposed"),
    [
        (64, 64, 32, 32, True),
        (40, 72, 70, 33, True),
        (17, 2, 3, 3, True),
        (48, 96, 72, 37, False),
        (32, 32, 1, 0, False),
    ],
)
@pytest.mark.usefixtures("matrix_unit")
def test_products_are_exact_and_read_no_dead_row(rows, depth, columns, live, transposed):
    rng, shape = np.random.default_rng(0), (columns, depth) if transposed else (depth, columns)
    lhs, rhs = (rng.integers(-8, 8, it).astype(ml_dtypes.bfloat16) for it in ((1, rows, depth), (3, *shape)))
    rhs[:, live:] = np.nan

    def body(item, left, right, into):
        first = plane(0).load(left, [rows, depth])

        def product(number, plus):
            return matmul(first, plane(number, item + live).load(right, shape), plus, transposed, {})

        [total] = loop(1, 3, [product(0, None)], lambda number, total: [product(number, total)])
        plane(0).store(total, into)

    module = grid_module(body, [lhs, rhs], [np.empty((1, rows, columns), np.float32)])
    [got] = call(launcher_for(module, TARGET), lhs, rhs)
    second = np.nan_to_num(rhs.astype(np.float32)).sum(0)
    np.testing.assert_array_equal(got, lhs.astype(np.float32) @ (second.T if transposed else second))


@pytest.mark.parametrize(("dtype", "instructions"), [("bf16", 8), ("f16", 0)])
def test_both_matmuls_of_bf16_attention_use_it(dtype, instructions):
    asm = attnc.compile_attention(attnc.Attention(64, dtype, causal=True), TARGET).asm()
    assert asm.count("tdpbf16ps") == instructions


def test_a_refusal_by_linux_is_named(monkeypatch):
    monkeypatch.setattr(cpus.Cpu, "missing_features", lambda _: [])
    monkeypatch.setattr(cpus, "AMX_REQUEST", (*cpus.AMX_REQUEST[:2], 63))
    with pytest.raises(ValueError, match="Linux refuses AMX to this process: compile for x86-64-v4"):
        cpus.require_host_runs(TARGET)
