"""How a function's arguments reach its attention, and how its results come from it: through reshapes alone."""

from typing import NamedTuple

from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import Operation, OpResult, SSAValue, Use

from attn_dialect.attn.attention import AttentionOp
from attn_dialect.attn.backward import DIFFERENTIABLE
from attn_dialect.base import OpError, name_of
from attn_dialect.types import DYNAMIC, shape_of
from attn_passes.build.insertion import upstream
from attn_passes.build.tensors import size_of
from attn_passes.build.values import INDEX, cast, value_of

_INVERSES = {
    "tensor.cast": "tensor.cast",
    "tensor.expand_shape": "tensor.collapse_shape",
    "tensor.collapse_shape": "tensor.expand_shape",
}


class Route(NamedTuple):
    name: str | None
    """The attention's operand or result; None for a tensor that its regions capture."""
    start: SSAValue
    reshapes: list[Operation]

    @property
    def end(self) -> SSAValue:
        return self.reshapes[-1].results[0] if self.reshapes else self.start

    def back(self, tensor: SSAValue) -> SSAValue:
        """Takes a tensor that is shaped like the route's end to the shape of its start."""
        for op in reversed(self.reshapes):
            source, name = op.operands[0], _INVERSES[name_of(op)]
            shape, operands = shape_of(source.type), [tensor]
            properties = {key: value for key, value in op.properties.items() if key == "reassociation"}
            if name == "tensor.expand_shape":
                dynamic = [axis for axis, size in enumerate(shape) if size == DYNAMIC]
                operands += [cast(value_of(size_of(source, axis)), INDEX).ssa for axis in dynamic]
                properties["static_output_shape"] = DenseArrayBase.from_list(i64, list(shape))
            tensor = upstream(name, operands, [source.type], (), **properties).results[0]
        return tensor


def reads_of(tensor: SSAValue, op: AttentionOp) -> list[Use]:
    """The uses that depend on its contents."""
    first_out = len(op.operands) - len(op.outs)
    uses = [use for use in tensor.uses if name_of(use.operation) != "tensor.dim"]
    return [use for use in uses if use.operation is not op or use.index < first_out]


def route_to(op: AttentionOp, argument: SSAValue) -> Route:
    route = Route(None, argument, [])
    while len(uses := reads_of(route.end, op)) == 1 and name_of(uses[0].operation) in _INVERSES:
        route.reshapes.append(uses[0].operation)
    if all(use.operation.parent_region() in (op.score, op.visible) for use in uses):
        return route
    if len(uses) == 1 and uses[0].operation is op and (name := op.operand_names()[uses[0].index]) in DIFFERENTIABLE:
        return route._replace(name=name)
    allowed = f"as one of its {', '.join(DIFFERENTIABLE)}, or in its score region"
    raise OpError(uses[0].operation, f"uses an argument whose gradient is wanted; only the attention may, {allowed}")


def route_from(op: AttentionOp, result: SSAValue, terminator: Operation) -> Route:
    reshapes: list[Operation] = []
    while isinstance(result, OpResult) and name_of(result.op) in _INVERSES:
        reshapes.insert(0, result.op)
        result = result.op.operands[0]
    if result not in op.results[:2]:
        raise OpError(terminator, "must return only the attention's output and LSE, at most reshaped, to differentiate")
    return Route(op.OUTS[op.results.index(result)], result, reshapes)
