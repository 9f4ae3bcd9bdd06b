"""Gives the code around the attention, which IREE compiles, the formulas that attnc's own CPU kernels use.

IREE's own are as coarse on a GPU, or as often NaN.
"""

from iree.compiler import ir

from attn_passes.backends.cpu.formulas import F64_FORMULAS, FORMULAS
from attn_passes.backends.cpu.vectors import apply, f32


def correct_math(module: ir.Module) -> None:
    found: list[ir.Operation] = []

    def note(op: ir.Operation) -> ir.WalkResult:
        if op.name in F64_FORMULAS and isinstance(op.result.type, ir.FloatType) and not _is_square_or_cube(op):
            found.append(op)
        return ir.WalkResult.SKIP if op.name.startswith("hal.executable") else ir.WalkResult.ADVANCE

    module.operation.walk(note, ir.WalkOrder.PRE_ORDER)
    for op in found:
        element = op.result.type
        # IREE's own remainder is wrong once the quotient has more bits than the type.
        in_f64 = element.width == 64 or op.name == "arith.remf"
        if formula := (F64_FORMULAS if in_f64 else FORMULAS).get(op.name):
            wide = ir.F64Type.get() if in_f64 else f32()
            with ir.InsertionPoint(op), op.location:
                if element == wide:
                    result = formula(*op.operands)
                else:
                    widened = (apply("arith.extf", operand, to=wide) for operand in op.operands)
                    result = apply("arith.truncf", formula(*widened), to=element)
            op.result.replace_all_uses_with(result)
            op.erase()


def _is_square_or_cube(op: ir.Operation) -> bool:
    """IREE multiplies those out."""
    if op.name != "math.powf" or not isinstance(exponent := op.operands[1], ir.OpResult):
        return False
    return exponent.owner.name == "arith.constant" and exponent.owner.attributes["value"].value in (2, 3)
