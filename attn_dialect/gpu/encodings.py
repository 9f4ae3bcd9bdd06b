"""A tile's encoding says where it lives and how it is laid out, as in `tensor<128x64xf32, #attn_gpu.mma<...>>`."""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from functools import cache
from typing import Any, ClassVar, TypeVar, cast

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from attn_dialect.types import element_of, shape_of

_LARGEST_FIELD = 2**13


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def round_up(number: int, multiple: int) -> int:
    return ceil_div(number, multiple) * multiple


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """Its fields are positive integers. The text leaves out those that have their default."""

    NAME: ClassVar[str]

    def attribute(self) -> "EncodingAttr":
        return attribute_class(type(self))(self)  # type: ignore[arg-type]

    def tile(self, like: Attribute, element: Attribute | None = None) -> TensorType:
        """A tile with this encoding and that type's shape."""
        return TensorType(element or element_of(like), shape_of(like), self.attribute())

    def fault(self) -> str | None:
        """What is wrong with the fields, if anything."""
        return None


class EncodingAttr(Data[Encoding]):
    KIND: ClassVar[type[Encoding]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Encoding:
        known = {field.name: field for field in fields(cls.KIND)}
        given: dict[str, int] = {}

        def parse_field() -> None:
            key = parser.parse_identifier()
            if key not in known or key in given:
                parser.raise_error(f"#{cls.name} has {', '.join(known)}, each at most once; got '{key}'")
            parser.parse_punctuation("=")
            given[key] = parser.parse_integer(allow_boolean=False)
            if not 1 <= given[key] <= _LARGEST_FIELD:
                parser.raise_error(f"{key} is from 1 to {_LARGEST_FIELD}, got {given[key]}")

        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parse_field)
        if missing := [key for key, field in known.items() if key not in given and field.default is MISSING]:
            parser.raise_error(f"#{cls.name} needs {', '.join(missing)}")
        encoding = cls.KIND(**given)
        if fault := encoding.fault():
            parser.raise_error(f"#{cls.name} {fault}")
        return encoding

    def print_parameter(self, printer: Printer) -> None:
        values = {field: getattr(self.data, field.name) for field in fields(self.data)}
        entries = [f"{field.name} = {value}" for field, value in values.items() if value != field.default]
        printer.print_string(f"<{', '.join(entries)}>")


@cache
def attribute_class(kind: type[Encoding]) -> type[EncodingAttr]:
    members: dict[str, Any] = {"name": f"attn_gpu.{kind.NAME}", "KIND": kind, "__doc__": kind.__doc__}
    return irdl_attr_definition(type(f"{kind.__name__}Attr", (EncodingAttr,), members))


def encoding_of(type_: Attribute) -> Encoding | None:
    """None for a scalar, and for a tensor in global memory."""
    attribute = type_.encoding if isinstance(type_, TensorType) else None
    return attribute.data if isinstance(attribute, EncodingAttr) else None


EncodingT = TypeVar("EncodingT", bound=Encoding)


def encoding_as(kind: Callable[..., EncodingT], type_: Attribute) -> EncodingT:
    """For a type that a verifier has vouched for."""
    encoding = encoding_of(type_)
    assert isinstance(kind, type) and isinstance(encoding, kind), f"expected {kind}, got {type_}"
    return cast(EncodingT, encoding)
