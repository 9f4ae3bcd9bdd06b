"""Lets a compiled model be called like its torch module."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from attnc._frontend.checks import mismatch, shown
from attnc._frontend.models.graphs import user_inputs

_TENSOR = object()


class TorchCalls:
    def __init__(self, program: Any) -> None:
        self._inputs = user_inputs(program)
        returned = program.graph.output_node().args[0]
        self._outputs = [_TENSOR if isinstance(it, torch.fx.Node) else it for it in returned]
        self._in_spec, self._out_spec = program.call_spec

    def __call__(self, run: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        tensors = []
        for (name, example), value in zip(self._inputs.items(), self._flat(arguments, named), strict=True):
            if isinstance(example, torch.Tensor):
                tensors.append(value)
            elif type(value) is not type(example) or value != example:
                raise ValueError(mismatch(name, shown(value), f"{example!r}, which is compiled in"))
        results = run(*tensors)
        remaining = iter(results if isinstance(results, tuple) else (results,))
        return pytree.tree_unflatten([next(remaining) if it is _TENSOR else it for it in self._outputs], self._out_spec)

    def _flat(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        example_arguments, example_named = pytree.tree_unflatten(list(self._inputs), self._in_spec)
        if named.keys() == example_named.keys():
            leaves, spec = pytree.tree_flatten((arguments, {name: named[name] for name in example_named}))
            if spec == self._in_spec:
                return list(leaves)
        got = f"{len(arguments)} in order and {sorted(named)} by name"
        expected = f"them laid out like the example's: {example_arguments} in order and {example_named} by name"
        raise TypeError(mismatch("arguments", got, expected))
