"""Replaces FlexAttention in an exported graph with attnc's op, by tracing its two graphs as if they were functions."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch

from attnc._frontend import tracing
from attnc._frontend.op_options import op_arguments
from attnc._frontend.torch_ops import attention_op
from attnc._frontend.tracing.tracer import FUNCTIONS, load
from attnc._frontend.variant import capture_name, graph_text

_OTHER_NAMES: dict[str, Callable[..., Any]] = {
    "index": lambda array, indices: load(array, tuple(indices)),
    "select": lambda array, axis, index: load(array, (*[slice(None)] * axis, index)),
    "_to_copy": FUNCTIONS["to"],
    "rsub": lambda x, other: other - x,
    "scalar_tensor": lambda number, **_: number,
    "full": lambda size, number, **_: number,
    "lift_fresh_copy": lambda x: x,
    "_assert_tensor_metadata": lambda *_, **__: None,
}


def replace_flex_attention(module: torch.fx.GraphModule) -> None:
    graph = module.graph
    for node in [it for it in graph.nodes if it.op == "call_function" and it.target.__name__ == "flex_attention"]:
        with graph.inserting_before(node):
            _replace(module, node)
    graph.eliminate_dead_code()


def _replace(module: torch.fx.GraphModule, node: torch.fx.Node) -> None:
    q, k, v, score_graph, block_mask, scale, _, score_captures, mask_captures = node.args
    arrays: dict[str, torch.fx.Node] = {}
    graphs: dict[str, Any] = {}
    for role, trace, subgraph, captures in (
        ("score_mod", tracing.trace_score_mod, score_graph, score_captures),
        ("mask_mod", tracing.trace_mask_mod, block_mask[-1], mask_captures),
    ):
        if not all(isinstance(getattr(it, "meta", {}).get("val"), torch.Tensor) for it in captures):
            raise ValueError(f"FlexAttention's {role} captures a dynamic size: let it capture a tensor that holds it")
        stand_ins = [it.meta["val"].detach() for it in captures]
        traced = trace(_as_function(getattr(module, subgraph.target), stand_ins))
        if traced.graph.nodes[traced.graph.result][:3:2] not in (("argument", 0), ("constant", True)):
            graphs[role] = graph_text(traced.graph)
            for number, array in enumerate(traced.captures):
                arrays[capture_name(role, number)] = captures[list(map(id, stand_ins)).index(id(array))]
    if "mask_mod" not in graphs and math.prod(block_mask[3].meta["val"].shape[-2:]) > 1:
        raise ValueError("FlexAttention has a BlockMask of blocks alone: attnc needs it to have a mask_mod")

    return_lse = any(user.users and user.args[1] == 1 for user in node.users)
    options = op_arguments(arrays, scale=scale, return_lse=return_lse, **graphs)
    ours = module.graph.call_function(attention_op, (q, k, v, *options, False))
    ours.meta["val"] = attention_op(*torch.fx.map_arg(ours.args, lambda it: it.meta["val"]))
    for user in list(node.users):
        if user.users and user.args[1] > 1:
            raise ValueError("the model uses FlexAttention's largest scores, which attnc does not give")
        result = module.graph.call_function(operator.getitem, (ours, user.args[1]))
        result.meta["val"] = user.meta["val"]
        if user.args[1] == 1:  # FlexAttention's LSE is in base 2 here.
            result = module.graph.call_function(torch.ops.aten.mul.Scalar, (result, 1 / math.log(2)))
            result.meta["val"] = user.meta["val"]
        user.replace_all_uses_with(result)


def _as_function(subgraph: torch.fx.GraphModule, captures: list[Any]) -> Callable[..., Any]:
    return lambda *arguments: _Scalars(subgraph).run(*arguments, *captures)


class _Scalars(torch.fx.Interpreter):
    """Runs each aten op as the tracer's function of that name."""

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        name = target.__name__.partition(".")[0]
        if (function := _OTHER_NAMES.get(name) or FUNCTIONS.get(name)) is None:
            raise ValueError(f"a function of FlexAttention uses {target}, which attnc cannot trace")
        return function(*args, **kwargs)
