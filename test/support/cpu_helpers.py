"""Builds and runs tile IR on the CPU back end."""

from xdsl.dialects.builtin import (
    Float8E4M3FNType,
    Float8E4M3FNUZType,
    Float8E5M2FNUZType,
    Float8E5M2Type,
    IntegerType,
    ModuleOp,
    TensorType,
    bf16,
    f16,
    f32,
    f64,
)

from attn_dialect.attn.config import Tuning
from attn_passes.backends.direct import compile_direct
from attn_passes.build.control import function
from attn_passes.build.insertion import inside
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, grid
from attn_passes.build.values import Val
from attn_passes.targets import target_named
from attn_passes.targets.cpus import CPUS
from attnc._runtime.launch.cpu import CpuLauncher
from attnc._runtime.launch.plan import Layout

FLOATS = {"float16": f16, "bfloat16": bf16, "float32": f32, "float64": f64}
FLOATS |= {"float8_e4m3fn": Float8E4M3FNType(), "float8_e5m2": Float8E5M2Type()}
FLOATS |= {"float8_e4m3fnuz": Float8E4M3FNUZType(), "float8_e5m2fnuz": Float8E5M2FNUZType()}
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


def grid_module(body, inputs, outputs, items=1, tuning=None):
    """A function of one grid, which runs `body(item, *inputs, *destinations)`. The arrays only give the types."""

    def whole(*arguments):
        outs = [empty(it.shape, element_for(it)) for it in outputs]
        op = grid(items, outs, tuning or Tuning(), lambda item, *into: body(item, *(it.ssa for it in arguments), *into))
        return list(map(Val, op.results))

    module = ModuleOp([])
    with inside(module.body.block):
        function("main", [TensorType(element_for(it), it.shape) for it in inputs], whole)
    return module


def plane(number, live=None):
    """The tile at that position along the first of three axes."""
    return Access([number, 0, 0], rows=[1], columns=[2], live=live)
