"""Element types and the ops on them, for scalars and vectors alike.

A float of under 32 bits is held as the f32 of the same value: it is widened once, when it is read, and each op that
gives one rounds its result.
"""

from collections.abc import Sequence

from iree.compiler import ir
from xdsl.dialects.builtin import bf16, f16, i1
from xdsl.ir import Attribute, OpResult

from attn_dialect.base import name_of
from attn_dialect.types import bits_of, bytes_of, element_of, is_float
from attn_passes.backends.cpu.exp2 import exp2
from attn_passes.backends.cpu.formulas import F64_FORMULAS, FORMULAS, MISSING
from attn_passes.backends.cpu.vectors import apply, compare, element_type, f32, first_lane, intrinsic, select, splat
from attn_passes.backends.elementwise import Elementwise
from attn_passes.backends.emit import create, integer, machine_type
from attn_passes.backends.fp8 import narrow_to_fp8, widen_fp8, with_element
from attn_passes.build.values import constant_of
from attn_passes.targets.cpus import Cpu

_SIGNED_DIVISIONS = {f"arith.{name}si" for name in ("div", "rem", "ceildiv", "floordiv")}
_DIVISIONS = _SIGNED_DIVISIONS | {f"arith.{name}ui" for name in ("div", "rem", "ceildiv")}


def is_narrow(type_: Attribute) -> bool:
    return is_float(type_) and bits_of(type_) < 32


def held_type(type_: Attribute) -> ir.Type:
    return f32() if is_narrow(type_) else machine_type(type_)


def memory_type(type_: Attribute) -> ir.Type:
    return integer(8 * bytes_of(type_)) if is_narrow(type_) or element_of(type_) == i1 else machine_type(type_)


def from_memory(bits: ir.Value, element: Attribute) -> ir.Value:
    if element == i1:
        return compare("ne", bits, 0)
    if element == bf16:
        return apply("arith.bitcast", apply("arith.shli", apply("arith.extui", bits, to=integer(32)), 16), to=f32())
    if element == f16:
        return apply("llvm.fpext", apply("llvm.bitcast", bits, to=ir.F16Type.get()), to=f32())
    return widen_fp8(bits, str(element), f32()) if is_narrow(element) else bits


def to_memory(value: ir.Value, element: Attribute) -> ir.Value:
    if element == i1:
        return apply("arith.extui", value, to=integer(8))
    if element == bf16:
        # Adding just under half a step, and the lowest bit that stays, rounds to nearest with ties to even.
        bits = apply("arith.bitcast", value, to=integer(32))
        odd = apply("arith.andi", apply("arith.shrui", bits, 16), 1)
        rounded = apply("arith.shrui", apply("arith.addi", apply("arith.addi", bits, 0x7FFF), odd), 16)
        return apply("arith.trunci", select(compare("eq", value, value), rounded, 0x7FC0), to=integer(16))
    if element == f16:
        return apply("llvm.bitcast", apply("llvm.fptrunc", value, to=ir.F16Type.get()), to=integer(16))
    return narrow_to_fp8(value, str(element)) if is_narrow(element) else value


def compute(result: OpResult, operands: Sequence[ir.Value], cpu: Cpu) -> ir.Value:
    """One result of an `arith` or `math` op. The operands are all scalars, or all vectors."""
    name, element, held = name_of(result.op), element_of(result.type), held_type(result.type)
    if name in MISSING:
        raise ValueError("has no implementation on CPUs")
    if name == "arith.bitcast":
        source = element_of(result.op.operands[0].type)
        return from_memory(apply(name, to_memory(operands[0], source), to=memory_type(element)), element)
    if name.endswith("_extended"):
        types = [with_element(operands[0].type, held_type(it)) for it in result.op.result_types]
        return create(name, operands, types).results[result.index]
    if name in _DIVISIONS and (constant_of(result.op.operands[1]) or 0) <= 0:
        operands = [operands[0], _safe_divisor(operands[0], operands[1], signed=name in _SIGNED_DIVISIONS)]
    if name in ("arith.extf", "arith.truncf") and element_type(operands[0]) == held:
        value = operands[0]
    elif name == "math.exp2" and held == f32():
        is_vector = isinstance(operands[0].type, ir.VectorType)
        value = exp2(operands[0] if is_vector else splat(operands[0], cpu.lanes), cpu)
        value = value if is_vector else first_lane(value)
    elif formula := (FORMULAS if held == f32() else F64_FORMULAS).get(name):
        value = formula(*operands)
    else:
        op = Elementwise(result.op)
        op.element = held
        value = op(operands)
    if name == "arith.mulf" and _must_round_alone(result):
        value = intrinsic("arithmetic.fence", [value], value.type)
    is_exact = name in ("arith.constant", "arith.select", "arith.extf")
    return from_memory(to_memory(value, element), element) if is_narrow(element) and not is_exact else value


def _must_round_alone(product: OpResult) -> bool:
    """IREE lets LLVM fuse any product into a sum, whatever their flags. Then x · y − round(x · y) would not be zero."""
    flags = str(product.op.properties.get("fastmath"))
    is_added = any(name_of(use.operation) in ("arith.addf", "arith.subf", "arith.negf") for use in product.uses)
    return is_added and "contract" not in flags and "<fast>" not in flags


def _safe_divisor(dividend: ir.Value, divisor: ir.Value, signed: bool) -> ir.Value:
    """A lane past a tile's edge holds anything, and x86 traps on a quotient that does not exist or does not fit."""
    fine = compare("ne", divisor, 0)
    if signed:
        lowest = -(2 ** (element_type(divisor).width - 1))
        fine = apply(
            "arith.andi", fine, apply("arith.ori", compare("ne", divisor, -1), compare("ne", dividend, lowest))
        )
    return select(fine, divisor, 1)
