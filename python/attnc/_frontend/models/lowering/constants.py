"""Keeps IREE from folding arithmetic on constants in the torch dialect. After that dialect, it folds them rightly.

There it takes a negative integer beside a float for an unsigned one, so that `full(2.5) * -3` is 4.6e19. It also gets
comparisons, remainders and rounded quotients wrong, or crashes.
"""

import re

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation, SSAValue

from attn_passes.build.insertion import before, replace, upstream
from attnc._frontend.models.lowering.torch_values import builtin_type, operator_name, plain

_FILLS = re.compile(r"torch\.aten\.(new_|fill\b|(full|ones|zeros)_like)")
"""Their results may be constants though their operands are not."""
_MISFOLDED = re.compile(
    r"onnx\.Sign|torch\.aten\.(r?sub|add|mul|div|floor_divide|remainder|fmod|sign|trunc|[lg][te]|eq|ne)\b"
)
_MARK = "attnc.hides_constant"


def hide_constants(module: ModuleOp) -> None:
    constants: set[SSAValue] = set()
    for op in list(module.walk()):
        name, tensors = operator_name(op), [operand for operand in op.operands if "vtensor" in str(operand.type)]
        if not name.startswith(("torch.", "onnx.")) or not (_FILLS.match(name) or constants.issuperset(tensors)):
            continue
        if _MISFOLDED.match(name) and builtin_type(op.operands[0].type):
            _hide_first_operand(op)
        else:
            constants.update(op.results)


def reveal_constants(module: ModuleOp) -> None:
    for barrier in [op for op in module.walk() if _MARK in op.attributes]:
        replace(barrier, barrier.operands)


def _hide_first_operand(op: Operation) -> None:
    with before(op):
        constant = plain(op.operands[0], op)
        barrier = upstream("util.optimization_barrier", [constant], [constant.type])
        barrier.attributes[_MARK] = UnitAttr()
        [op.operands[0]] = upstream("torch_c.from_builtin_tensor", barrier.results, [op.operands[0].type]).results
