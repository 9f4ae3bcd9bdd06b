"""Reading and editing exported graphs."""

from collections.abc import Callable
from typing import Any

import torch
from torch.export.graph_signature import InputKind
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree


def user_inputs(program: Any) -> dict[str, Any]:
    """The example of each of a program's flat arguments, by name."""
    nodes = zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True)
    return {node.name: node.meta["val"] for node, spec in nodes if spec.kind == InputKind.USER_INPUT}


def insert_call(graph: torch.fx.Graph, function: Callable[..., Any], *arguments: Any) -> Any:
    """Traces a function into the graph, at its insertion point. Nodes stand for tensors, in arguments and result."""
    leaves, structure = pytree.tree_flatten(arguments)
    nodes = list(dict.fromkeys(leaf for leaf in leaves if isinstance(leaf, torch.fx.Node)))

    def of_tensors(*tensors: torch.Tensor) -> Any:
        given = [tensors[nodes.index(leaf)] if isinstance(leaf, torch.fx.Node) else leaf for leaf in leaves]
        return function(*pytree.tree_unflatten(given, structure))

    examples = (node.meta["val"].detach() for node in nodes)
    traced = make_fx(torch.func.functionalize(of_tensors), tracing_mode="symbolic")(*examples).graph
    return graph.graph_copy(traced, dict(zip(traced.find_nodes(op="placeholder"), nodes, strict=True)))
