"""`arith` and `math` ops of the decomposed IR, on scalars or vectors."""

from collections.abc import Sequence

from iree.compiler import ir
from xdsl.ir import Operation

from attn_dialect.base import OpError, name_of
from attn_dialect.types import bits_of, element_of, is_float
from attn_passes.backends.emit import constant, create, machine_type
from attn_passes.build.values import constant_of


def is_elementwise(op: Operation) -> bool:
    return name_of(op).startswith(("arith.", "math."))


def with_element(like: ir.Type, element: ir.Type) -> ir.Type:
    return ir.VectorType.get(like.shape, element) if isinstance(like, ir.VectorType) else element


class Elementwise:
    """One op, translated once and then emitted for as many elements as needed. A constant gives a scalar."""

    def __init__(self, op: Operation) -> None:
        if len(op.results) != 1 or (not op.operands and constant_of(op.results[0]) is None):
            raise OpError(op, "cannot be compiled inside a grid: it must have one result, and a constant one value")
        self.op, self.name, self.element = op, name_of(op), machine_type(op.results[0].type)
        self.attributes = {key: ir.Attribute.parse(str(it)) for key, it in op.properties.items() if key != "value"}

    def __call__(self, operands: Sequence[ir.Value]) -> ir.Value:
        op, name = self.op, self.name
        if not operands:
            return constant(constant_of(op.results[0]) or 0, self.element)
        result, source = with_element(operands[-1].type, self.element), op.operands[0].type
        if name in ("arith.index_cast", "arith.index_castui"):
            if result == operands[0].type:
                return operands[0]
            widens = bits_of(op.results[0].type) > bits_of(source)
            name = "arith.trunci" if not widens else "arith.extui" if name.endswith("ui") else "arith.extsi"
            return create(name, operands, [result]).result
        if is_float(source) and bits_of(source) == 8:
            if name != "arith.extf":
                raise OpError(op, f"cannot compute in {element_of(source)}: extend it first")
            return widen_fp8(operands[0], str(element_of(source)), self.element)
        if is_float(op.results[0].type) and bits_of(op.results[0].type) == 8:
            raise OpError(op, f"cannot give {element_of(op.results[0].type)}: 8-bit floats are for inputs only")
        return create(name, operands, [result], **self.attributes).result


def widen_fp8(bits: ir.Value, format_: str, to: ir.Type) -> ir.Value:
    """An 8-bit float's exponent and mantissa, put in an f16's place, are the same number but for the bias."""
    if format_ not in ("f8E4M3FN", "f8E5M2"):
        raise ValueError(f"8-bit floats must be f8E4M3FN or f8E5M2, got {format_}")
    words, halves = (with_element(bits.type, ir.Type.parse(name)) for name in ("i16", "f16"))

    def apply(name: str, value: ir.Value, number: float, result: ir.Type | None = None, **attributes: str) -> ir.Value:
        is_vector = isinstance(value.type, ir.VectorType)
        other = constant(number, value.type.element_type if is_vector else value.type)
        other = create("vector.broadcast", [other], [value.type]).result if is_vector else other
        return create(name, [value, other], [result or value.type], **attributes).result

    signed = create("arith.extsi", [bits], [words]).result
    if format_ == "f8E5M2":
        half = create("arith.bitcast", [apply("arith.shli", signed, 8)], [halves]).result
    else:
        moved = apply("arith.andi", apply("arith.shli", signed, 7), ~0x4000)
        flags = with_element(bits.type, ir.IntegerType.get_signless(1))
        is_nan = apply("arith.cmpi", apply("arith.andi", signed, 0x7F), 0x7F, flags, predicate="0 : i64")
        moved = create("arith.select", [is_nan, apply("arith.ori", moved, 0x7E00), moved], [words]).result
        half = apply("arith.mulf", create("arith.bitcast", [moved], [halves]).result, 256.0)
    if half.type == with_element(bits.type, to):
        return half
    single = create("arith.extf", [half], [with_element(bits.type, ir.F32Type.get())]).result
    if to == ir.F32Type.get():
        return single
    return create("arith.extf" if to.width > 32 else "arith.truncf", [single], [with_element(bits.type, to)]).result
