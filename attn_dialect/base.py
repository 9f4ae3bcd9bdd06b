"""What all `attn` ops share: one syntax, and errors that point at an op."""

from collections.abc import Sequence
from typing import ClassVar, NoReturn, Self

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, VariadicDef
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException


class OpError(Exception):
    """An op is invalid, or a pass cannot handle it."""

    def __init__(self, op: Operation, message: str) -> None:
        super().__init__(f"'{name_of(op)}' op {message}")
        self.op = op


def name_of(op: object) -> str:
    """The op's name as MLIR spells it. A block, the other thing that can own a value, has none."""
    if isinstance(op, UnregisteredOp):
        return op.op_name.data
    return op.name if isinstance(op, Operation) else ""


def require(condition: object, message: str) -> None:
    if not condition:
        raise VerifyException(message)


class AttnOp(IRDLOperation):
    """An op written as `name attr-dict? clause* region* (-> types)?`.

    A clause is `keyword(%values : types)`, where the keyword is the name of an operand group, and empty groups are left
    out. Each region but the first is preceded by its name, and left out when it is empty.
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

    def emit_error(self, message: str, underlying_error: Exception) -> NoReturn:
        raise OpError(self, str(underlying_error)) from None

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes, reserved_attr_names=["operandSegmentSizes"])
        for position, name in enumerate(self.clause_names()):
            if values := self.clause(name):
                bare = position == 0 and self.BARE_FIRST_CLAUSE
                printer.print_string(" " if bare else f" {name}(")
                printer.print_list(values, printer.print_operand)
                printer.print_string(" : ")
                printer.print_list([value.type for value in values], printer.print_attribute)
                printer.print_string("" if bare else ")")
        for position, (name, region) in enumerate(zip(self.region_names(), self.regions, strict=True)):
            if region.blocks:
                printer.print_string(f" {name} " if position else " ")
                printer.print_region(region)
        if self.results:
            printer.print_string(" -> ")
            printer.print_list(self.result_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def values() -> Sequence[SSAValue]:
            names = parser.parse_optional_undelimited_comma_separated_list(
                parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
            )
            if not names:
                return []
            parser.parse_punctuation(":")
            return parser.resolve_operands(names, types(), parser.pos)

        def types() -> list[Attribute]:
            return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)

        attributes: dict[str, Attribute | None] = {**parser.parse_optional_attr_dict()}
        parts: dict[str, Sequence[SSAValue] | Region] = {}
        for position, name in enumerate(cls.clause_names()):
            if position == 0 and cls.BARE_FIRST_CLAUSE:
                parts[name] = values()
            elif parser.parse_optional_keyword(name):
                with parser.in_parens():
                    parts[name] = values()
        for position, name in enumerate(cls.region_names()):
            if position == 0 or parser.parse_optional_keyword(name):
                parts[name] = parser.parse_region()
        return cls.of(types() if parser.parse_optional_punctuation("->") else [], attributes, **parts)
