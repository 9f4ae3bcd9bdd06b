"""The instruction for each elementwise op."""

import math
from collections.abc import Callable, Sequence

from iree.compiler import ir
from xdsl.dialects.builtin import f32
from xdsl.ir import Operation

from attn_dialect.base import name_of
from attn_dialect.types import element_of
from attn_passes.backends.elementwise import Elementwise
from attn_passes.backends.emit import constant, create
from attn_passes.backends.nvidia.ptx import compute, intrinsic

Instruction = Callable[[Sequence[ir.Value]], ir.Value]


def _times(value: ir.Value, factor: float) -> ir.Value:
    return create("arith.mulf", [value, constant(factor, value.type)], [value.type]).result


# Each is good to a few units in the last place of an f32, without the library's range checks and calls.
_F32: dict[str, Instruction] = {
    "math.exp2": lambda xs: intrinsic("nvvm.ex2.approx.ftz", *xs),
    "math.exp": lambda xs: intrinsic("nvvm.ex2.approx.ftz", _times(xs[0], math.log2(math.e))),
    "math.log": lambda xs: _times(compute("lg2.approx.f32", *xs), math.log(2)),
    "math.fma": lambda xs: intrinsic("fma", *xs),
    "math.absf": lambda xs: intrinsic("fabs", *xs),
    "arith.divf": lambda xs: intrinsic("nvvm.div.full", *xs),
}
# Good to 11 bits.
_APPROXIMATE: dict[str, Instruction] = {"math.tanh": lambda xs: compute("tanh.approx.f32", *xs)}


def instruction_for(op: Operation, approximate: bool) -> Instruction:
    """`approximate` says that the kernel's inputs have no more than 11 bits themselves."""
    general, table = Elementwise(op), _F32 | _APPROXIMATE if approximate else _F32
    if name_of(op) == "arith.truncf" and general.element.width >= 16:
        # IREE expands arith.truncf to bf16 into a dozen instructions.
        return lambda xs: create("llvm.fptrunc", xs, [general.element]).result
    return table.get(name_of(op), general) if element_of(op.results[0].type) == f32 else general
