"""What all `attn` ops share: one syntax, and errors that point at an op."""

from collections.abc import Sequence
from typing import ClassVar, NoReturn, Self

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, VariadicDef
from xdsl.utils.exceptions import VerifyException

from attn_dialect.attribute_names import misplaced_band, unknown_attribute
from attn_dialect.types import shape_of

MAX_AXIS = 2**30 - 1
"""Kernels count positions in 32 bits, and add two of them."""


class OpError(Exception):
    """An op is invalid, or a pass cannot handle it."""

    def __init__(self, op: Operation, message: str) -> None:
        super().__init__(f"'{name_of(op)}' op {message}")
        self.op = op


def name_of(op: object) -> str:
    """The op's name as MLIR spells it. A block, the other thing that can own a value, has none."""
    name = getattr(op, "name", "")  # `isinstance` is slow for xDSL's abstract classes, and every pass asks this often.
    return op.op_name.data if name == UnregisteredOp.name else name  # type: ignore[attr-defined]


def require(condition: object, message: str) -> None:
    if not condition:
        raise VerifyException(message)


class AttnOp(IRDLOperation):
    """An op written as `name attr-dict? clause* region* (-> types)?`.

    A clause is `keyword(%values : types)`, where the keyword is the name of an operand group, and empty groups are left
    out. Each region but the first is preceded by its name, and left out when it is empty.
    `attn_passes.conversion.text` reads and writes this syntax.
    """

    BARE_FIRST_CLAUSE: ClassVar[bool] = False
    """The first clause is written `%values : types`."""

    @classmethod
    def clause_names(cls) -> list[str]:
        return [name for name, _ in cls.get_irdl_definition().operands]

    @classmethod
    def region_names(cls) -> list[str]:
        return [name for name, _ in cls.get_irdl_definition().regions]

    @classmethod
    def of(
        cls,
        results: Sequence[Attribute] = (),
        attributes: dict[str, Attribute | None] | None = None,
        **parts: SSAValue | Sequence[SSAValue] | Region | None,
    ) -> Self:
        """Builds the op from its operand groups and regions, by name."""
        regions = [parts.pop(name, None) or Region() for name in cls.region_names()]
        operands = [parts.pop(name, None) or [] for name in cls.clause_names()]
        if parts:
            raise TypeError(f"{cls.name} has no {', '.join(parts)}")
        variadic = [isinstance(result, VariadicDef) for _, result in cls.get_irdl_definition().results]
        return cls.build(
            operands=operands,  # type: ignore[arg-type]
            result_types=[results] if any(variadic) else results,
            attributes=attributes,
            regions=regions,  # type: ignore[arg-type]
        )

    def clause(self, name: str) -> tuple[SSAValue, ...]:
        group = getattr(self, name)
        return () if group is None else (group,) if isinstance(group, SSAValue) else tuple(group)

    def verify(self, verify_nested_ops: bool = True) -> None:
        declared, given = self.get_irdl_definition().attributes, self.attributes
        if complaint := unknown_attribute(self.name, declared, given) or misplaced_band(declared, given):
            raise OpError(self, complaint)
        super().verify(verify_nested_ops)

    def emit_error(self, message: str, underlying_error: Exception) -> NoReturn:
        raise OpError(self, str(underlying_error)) from None

    def verify_axes(self) -> None:
        for type_ in (*self.operand_types, *self.result_types):
            if (size := max(shape_of(type_), default=0)) > MAX_AXIS:
                raise OpError(self, f"has an axis of {size} elements; the limit is {MAX_AXIS}")

    def verify_order(self) -> None:
        """MLIR takes the regions of an op that it does not know for graphs, where a use may precede its definition."""
        for block in (block for region in self.regions for block in region.blocks):
            later = set(block.ops)
            for op in block.ops:
                for user in op.walk():
                    if any(operand.owner in later for operand in user.operands):
                        raise OpError(user, "uses a value before its definition")
                later.remove(op)
