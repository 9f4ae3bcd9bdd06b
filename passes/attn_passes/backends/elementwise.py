"""`arith` and `math` ops of the decomposed IR, on scalars or vectors."""

from collections.abc import Sequence

from iree.compiler import ir
from xdsl.dialects.builtin import IndexType, IntegerType
from xdsl.ir import Operation

from attn_dialect.base import OpError, name_of
from attn_dialect.types import bits_of, element_of, is_float
from attn_passes.backends.emit import constant, create, machine_type
from attn_passes.backends.fp8 import narrow_to_fp8, widen_fp8, with_element
from attn_passes.build.values import constant_of, is_poison


def is_elementwise(op: Operation) -> bool:
    return name_of(op).startswith(("arith.", "math.", "ub.poison"))


def require_numbers(op: Operation) -> None:
    for element in map(element_of, (*op.operand_types, *op.result_types)):
        is_number = is_float(element) or isinstance(element, IntegerType | IndexType)
        if not is_number or bits_of(element) not in (1, 8, 16, 32, 64):
            raise OpError(op, f"cannot use {element}: a number must have 1, 8, 16, 32 or 64 bits")


class Elementwise:
    """One op, translated once and then emitted for as many elements as needed. A constant gives a scalar."""

    def __init__(self, op: Operation) -> None:
        if len(op.results) != 1 or not (
            op.operands or is_poison(op.results[0]) or constant_of(op.results[0]) is not None
        ):
            raise OpError(op, "cannot be compiled inside a grid: it must have one result, and a constant one value")
        require_numbers(op)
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
            if name != "arith.truncf":
                raise OpError(op, f"cannot give {element_of(op.results[0].type)}: compute in f32, and truncate that")
            return narrow_to_fp8(operands[0], str(element_of(op.results[0].type)))
        return create(name, operands, [result], **self.attributes).result
