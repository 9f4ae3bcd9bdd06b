"""Values of the torch dialect, which xDSL holds as text."""

import re
from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.rewriter import Rewriter

from attn_dialect import new_context
from attn_dialect.base import OpError, name_of
from attn_dialect.types import shape_of
from attn_passes.build.insertion import upstream
from attn_passes.transforms.fold.reshapes import cast_to


def operator_name(op: Operation) -> str:
    """An op that the dialect does not know is a torch.operator with a name."""
    return op.properties["name"].data if name_of(op) == "torch.operator" else name_of(op)  # type: ignore[attr-defined,no-any-return]


def builtin_type(type_: Attribute) -> TensorType[Attribute] | None:
    """None for what is no tensor of a known rank and type."""
    if not (found := re.fullmatch(r"!torch\.vtensor<\[(.*)\],[su]?([fib]\w+)>", str(type_))):
        return None
    spelled = "x".join([*filter(None, found[1].split(",")), found[2]])
    return Parser(new_context(), f"tensor<{spelled}>").parse_type()  # type: ignore[return-value]


def plain(value: SSAValue, user: Operation) -> Any:
    """A builtin tensor for a tensor, and a Python value for a constant or a list."""
    if type_ := builtin_type(value.type):
        return upstream("torch_c.to_builtin_tensor", [value], [type_]).results[0]
    op = value.owner
    match name_of(op):
        case "torch.constant.none":
            return None
        case "torch.constant.str":
            return op.properties["value"].data  # type: ignore[union-attr]
        case "torch.constant.bool" | "torch.constant.int" | "torch.constant.float":
            return op.properties["value"].value.data  # type: ignore[union-attr]
        case "torch.prim.ListConstruct":
            return [plain(it, user) for it in op.operands]  # type: ignore[union-attr]
    raise OpError(user, f"needs constants and tensors of known rank and type, but got {value.type} from {name_of(op)}")


def replace_with_builtin(op: Operation, tensors: Sequence[SSAValue | None]) -> None:
    """Results that nothing uses need no tensor."""
    for old, tensor in zip(op.results, tensors, strict=False):
        if old.first_use is not None:
            if tensor is None or (type_ := builtin_type(old.type)) is None:
                raise OpError(op, f"cannot give its result {old.index} as {old.type}")
            converted = upstream("torch_c.from_builtin_tensor", [cast_to(tensor, shape_of(type_))], [old.type])
            old.replace_all_uses_with(converted.results[0])
    Rewriter.erase_op(op)
