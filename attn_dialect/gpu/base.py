"""What all `attn_gpu` ops share. They have the syntax of `attn` ops."""

from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, Operation, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition

from attn_dialect.base import AttnOp, name_of, require
from attn_dialect.gpu.encodings import Encoding, encoding_of


@irdl_attr_definition
class HandleType(ParametrizedAttribute, TypeAttribute):
    """Stands for the op that gives it: a buffer, a pipeline, a tensor map, a tile scheduler or a wgmma in flight."""

    name = "attn_gpu.handle"


HANDLE = HandleType()


class GpuOp(AttnOp):
    BARE_FIRST_CLAUSE: ClassVar[bool] = True

    def number(self, name: str, default: int = 0) -> int:
        """An integer attribute's value."""
        attribute = self.attributes.get(name)
        return attribute.value.data if isinstance(attribute, IntegerAttr) else default

    def require_range(self, name: str, least: int, most: int) -> None:
        number = self.number(name, least)
        require(least <= number <= most, f"{name} must be from {least} to {most}, got {number}")


def require_encoding(type_: Attribute, *kinds: type[Encoding]) -> None:
    names = " or ".join(f"#attn_gpu.{kind.NAME}" if hasattr(kind, "NAME") else kind.__name__.lower() for kind in kinds)
    require(isinstance(encoding_of(type_), kinds), f"expects a tile with the encoding {names}, got {type_}")


def require_owner(handle: SSAValue, kind: type[Operation]) -> None:
    require(
        isinstance(handle.owner, kind), f"expects the result of an {kind.name}, got one of '{name_of(handle.owner)}'"
    )
