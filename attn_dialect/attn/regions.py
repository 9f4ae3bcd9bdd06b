"""The scalar code inside an attention's regions."""

from collections.abc import Collection, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, IntegerAttr, TensorType, i64
from xdsl.ir import Attribute, Region
from xdsl.irdl import attr_def, irdl_op_definition, result_def, traits_def, var_operand_def
from xdsl.traits import IsTerminator, Pure

from attn_dialect.base import AttnOp, OpError, name_of, require


@irdl_op_definition
class YieldOp(AttnOp):
    """Ends a region of an `attn` op and gives its value, if it has one."""

    name = "attn.yield"
    BARE_FIRST_CLAUSE: ClassVar[bool] = True
    values = var_operand_def()
    traits = traits_def(IsTerminator())

    def verify_(self) -> None:
        require(isinstance(self.parent_op(), AttnOp), "must end a region of an attn op")


class DimensionOp(AttnOp):
    """A fact about one iteration dimension of the enclosing attention, written `name dim : index`."""

    dim = attr_def(IntegerAttr)
    result = result_def(IndexType)
    traits = traits_def(Pure())

    @classmethod
    def along(cls, dim: int) -> Self:
        return cls.of([IndexType()], {"dim": IntegerAttr(dim, i64)})

    def verify_(self) -> None:
        inside = name_of(self.parent_op()) in ("attn.attention", "attn.online_attention", "attn.attention_backward")
        require(inside, "must be directly inside a region of an attention op")


@irdl_op_definition
class IndexOp(DimensionOp):
    """The position along an iteration dimension. In a packed sequence it counts from the sequence's start."""

    name = "attn.index"


@irdl_op_definition
class ExtentOp(DimensionOp):
    """The live size of an iteration dimension: for queries and keys, that of the current sequence."""

    name = "attn.extent"


def verify_scalar_region(
    region: Region, name: str, arguments: Sequence[Attribute], result: Attribute, dims: Collection[int]
) -> None:
    require(len(region.blocks) == 1, f"the {name} region must have one block")
    block = region.block
    expected, found = (", ".join(map(str, types)) for types in (arguments, block.arg_types))
    require(expected == found, f"the {name} region must take ({expected}), but takes ({found})")
    end = block.last_op
    require(isinstance(end, YieldOp), f"the {name} region must end with attn.yield")
    found = ", ".join(map(str, end.operand_types if end else ()))
    require(found == str(result), f"the {name} region must yield ({result}), but yields ({found})")
    for op in block.ops:
        if isinstance(op, DimensionOp):
            if isinstance(dim := op.attributes.get("dim"), IntegerAttr) and dim.value.data not in dims:
                raise OpError(op, f"d{dim.value.data} is not a batch, M or K2 dimension")
        elif op is not end:
            known = name_of(op).startswith(("arith.", "math.")) or name_of(op) in ("tensor.extract", "tensor.dim")
            if not known or any(isinstance(type_, TensorType) for type_ in op.result_types):
                raise OpError(op, f"is not allowed in the {name} region: use scalar arith, math and tensor.extract")
