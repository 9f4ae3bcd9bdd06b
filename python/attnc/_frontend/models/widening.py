"""Ops of an exported program that IREE computes rightly only in a wider type."""

from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node

_aten = torch.ops.aten
_SORTS = (_aten.sort, _aten.topk)
_READ_VALUES = (
    *_SORTS,
    *(_aten.cat, _aten.copy, _aten.masked_fill, _aten.constant_pad_nd, _aten.floor_divide),
    *(_aten.cumsum, _aten.cumprod, _aten.mm, _aten.bmm, _aten.max_pool2d_with_indices, _aten.scatter_reduce),
)
"""Beside the pointwise ops and the reductions. Most others only move their elements."""
_SHORT_INTEGERS = (torch.uint8, torch.int8, torch.int16)
_F16 = torch.finfo(torch.float16)


def widen_operands(graph: Graph) -> None:
    for node in list(graph.nodes):
        wider = _wider_types(node)
        if narrow := [operand for operand in node.all_input_nodes if _dtype_of(operand) in wider]:
            with graph.inserting_before(node):
                for operand in narrow:
                    node.replace_input_with(operand, _converted(operand, wider[_dtype_of(operand)], node))
            if node.kwargs.get("dtype") in wider:
                node.update_kwarg("dtype", wider[node.kwargs["dtype"]])
            _convert_results_back(node, wider)


def _wider_types(node: Node) -> dict[Any, torch.dtype]:
    """IREE reads uint8 as signed, and crashes on a number beside a short integer.

    It also sorts True below False, and rounds a number to f16 before it multiplies an f16 tensor by that.
    """
    op = node.target
    wider: dict[Any, torch.dtype] = {}
    if isinstance(op, torch._ops.OpOverload) and op is not _aten.clone.default:
        is_pointwise = torch.Tag.pointwise in op.tags
        if is_pointwise or torch.Tag.reduction in op.tags or op.overloadpacket in _READ_VALUES:
            wider |= dict.fromkeys(_SHORT_INTEGERS, torch.int32)
        if op.overloadpacket in (_aten.any, _aten.all):  # Of uint8, they give uint8.
            wider[torch.uint8] = torch.bool
        if op.overloadpacket in _SORTS:
            wider[torch.bool] = torch.int32
        if is_pointwise and _dtype_of(node) == torch.float16 and any(map(_is_beyond_f16, node.args)):
            wider[torch.float16] = torch.float32
    return wider


def _is_beyond_f16(number: Any) -> bool:
    return isinstance(number, int | float) and (0 < abs(number) < _F16.tiny or _F16.max < abs(number) < torch.inf)


def _dtype_of(node: Node) -> torch.dtype | None:
    return value.dtype if isinstance(value := node.meta.get("val"), Tensor) else None


def _converted(operand: Node, dtype: torch.dtype, place: Node) -> Node:
    node = operand.graph.call_function(_aten._to_copy.default, (operand,), {"dtype": dtype})
    node.meta["val"], node.stack_trace = operand.meta["val"].to(dtype), place.stack_trace
    return node


def _convert_results_back(node: Node, wider: dict[Any, torch.dtype]) -> None:
    def widened(value: Tensor) -> Tensor:
        return value.to(wider.get(value.dtype, value.dtype))

    has_several = _dtype_of(node) is None
    if has_several:
        node.meta["val"] = tuple(map(widened, node.meta["val"]))
    for result in list(node.users) if has_several else [node]:
        if (dtype := result.meta["val"].dtype) in wider:
            users = list(result.users)
            result.meta["val"] = widened(result.meta["val"])
            result.meta.pop("tensor_meta", None)
            with node.graph.inserting_after(result):
                narrow = _converted(result, dtype, node)
            for user in users:
                user.replace_input_with(result, narrow)
