"""Replaces FlexAttention in an exported graph with attnc's op, by tracing its two graphs as if they were functions."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.attention.flex_attention import BlockMask
from torch.utils import _pytree as pytree

from attnc._frontend.block_masks import BlockLists, block_table, has_lists, within_blocks
from attnc._frontend.models.graphs import insert_call
from attnc._frontend.op_options import op_arguments
from attnc._frontend.torch_ops import attention_op
from attnc._frontend.tracing.tracer import FUNCTIONS, load
from attnc._frontend.tracing.traces import trace_mask_mod, trace_score_mod
from attnc._frontend.variant import capture_name, graph_text

_OTHER_NAMES: dict[str, Callable[..., Any]] = {
    "index": lambda array, indices: load(array, tuple(indices)),
    "select": lambda array, axis, index: load(array, (*[slice(None)] * axis, index)),
    "_to_copy": FUNCTIONS["to"],
    "rsub": lambda x, other: other - x,
    "scalar_tensor": lambda number, dtype=None, **_: FUNCTIONS["to"](number, dtype),
    "full": lambda size, number, dtype=None, **_: FUNCTIONS["to"](number, dtype),
    "lift_fresh_copy": lambda x: x,
    "_assert_tensor_metadata": lambda *_, **__: None,
}


@dataclass(frozen=True)
class _Context:
    """The rest of a flattened BlockMask. It holds the function's globals, which export must not copy."""

    parts: tuple[Any, ...]

    def __deepcopy__(self, memo: Any) -> "_Context":
        return self


class _BlockMaskArgument(BlockMask):
    """Its leaves include what its function captures, which a BlockMask hides while export runs."""

    flat: tuple[list[Any], Any]

    @staticmethod
    def of(leaves: Any, context: _Context) -> "_BlockMaskArgument":
        mask: _BlockMaskArgument = _BlockMaskArgument._unflatten(tuple(leaves), context.parts)
        mask.flat = list(leaves), context
        return mask

    def flat_with_keys(self) -> tuple[list[Any], Any]:
        return [(pytree.SequenceKey(number), leaf) for number, leaf in enumerate(self.flat[0])], self.flat[1]


pytree.register_pytree_node(
    _BlockMaskArgument,
    lambda mask: mask.flat,
    _BlockMaskArgument.of,
    flatten_with_keys_fn=_BlockMaskArgument.flat_with_keys,
)


def with_exportable_masks(arguments: Any) -> Any:
    def exportable(mask: BlockMask) -> BlockMask:
        leaves, parts = mask._flatten()
        return _BlockMaskArgument.of(leaves, _Context(parts))

    return pytree.tree_map_only(BlockMask, exportable, arguments, lambda value: isinstance(value, BlockMask))


def replace_flex_attention(module: torch.fx.GraphModule) -> None:
    graph = module.graph
    for node in [it for it in graph.nodes if it.op == "call_function" and it.target.__name__ == "flex_attention"]:
        with graph.inserting_before(node):
            _replace(module, node)
    graph.eliminate_dead_code()


def _replace(module: torch.fx.GraphModule, node: torch.fx.Node) -> None:
    q, k, v, score_graph, block_mask, scale, kernel_options, score_captures, mask_captures = node.args
    nodes: dict[int, torch.fx.Node] = {}

    def stand_in(captured: Any) -> torch.Tensor:
        if not isinstance(getattr(captured, "meta", {}).get("val"), torch.Tensor):
            raise ValueError(
                "a function of FlexAttention captures a dynamic size: let it capture a tensor that holds it"
            )
        tensor: torch.Tensor = captured.meta["val"].detach()
        nodes[id(tensor)] = captured
        return tensor

    score_mod = _as_function(getattr(module, score_graph.target), list(map(stand_in, score_captures)))
    mask_mod = _as_function(getattr(module, block_mask[-1].target), list(map(stand_in, mask_captures)))
    if has_lists(block_size := tuple(block_mask[-3:-1])):
        table = insert_call(module.graph, block_table, BlockLists(*block_mask[2:6]), block_size, q, k)
        mask_mod = within_blocks(mask_mod, stand_in(table), block_size)
        k, v = (insert_call(module.graph, _for_each_sequence, it, q) for it in (k, v))

    arrays: dict[str, torch.fx.Node] = {}
    graphs: dict[str, Any] = {}
    traces = {"score_mod": trace_score_mod(score_mod), "mask_mod": trace_mask_mod(mask_mod)}
    for role, traced in traces.items():
        if traced.graph.nodes[traced.graph.result][:3:2] not in (("argument", 0), ("constant", True)):
            graphs[role] = graph_text(traced.graph)
            arrays |= {capture_name(role, number): nodes[id(array)] for number, array in enumerate(traced.captures)}

    return_lse = any(user.users and user.args[1] == 1 for user in node.users)
    options = op_arguments(arrays, scale=scale, return_lse=return_lse, **graphs)
    ours = module.graph.call_function(attention_op, (q, k, v, *options, False))
    ours.meta["val"] = attention_op(*torch.fx.map_arg(ours.args, lambda it: it.meta["val"]))
    for user in list(node.users):
        if user.users and user.args[1] > 1:
            raise ValueError("the model uses FlexAttention's largest scores, which attnc does not give")
        result = module.graph.call_function(operator.getitem, (ours, user.args[1]))
        result.meta["val"] = user.meta["val"]
        if user.args[1] == 1 and _is_in_base_2(user, kernel_options):
            result = insert_call(module.graph, lambda lse: lse / math.log(2), result)
        user.replace_all_uses_with(result)


def _for_each_sequence(keys: torch.Tensor, q: torch.Tensor) -> torch.Tensor:
    """With a BlockMask, all sequences may share one K and V."""
    return keys.expand(q.shape[0], -1, -1, -1)


def _is_in_base_2(lse: torch.fx.Node, kernel_options: dict[str, Any]) -> bool:
    """Newer releases of torch take the LSE of the FLASH back end as it comes, and convert any other."""
    return kernel_options.get("BACKEND") != "FLASH" or all(user.args[1:] == (math.log(2),) for user in lse.users)


def _as_function(subgraph: torch.fx.GraphModule, captures: list[Any]) -> Callable[..., Any]:
    return lambda *arguments: _Scalars(subgraph).run(*arguments, *captures)


class _Scalars(torch.fx.Interpreter):
    """Runs each aten op as the tracer's function of that name."""

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        name = target.__name__.partition(".")[0]
        if (function := _OTHER_NAMES.get(name) or FUNCTIONS.get(name)) is None:
            raise ValueError(f"a function of FlexAttention uses {target}, which attnc cannot trace")
        return function(*args, **kwargs)
