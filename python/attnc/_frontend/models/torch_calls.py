"""Lets a compiled model be called like its torch module."""

from collections.abc import Callable
from typing import Any

import torch
from torch.export.graph_signature import OutputKind
from torch.utils import _pytree as pytree

from attnc._frontend.checks import mismatch, shown
from attnc._frontend.models.graphs import user_inputs

_COMPUTED = object()


class TorchCalls:
    def __init__(self, program: Any, state: list[torch.Tensor], prepare: Callable[[Any], Any] | None) -> None:
        """The compiled function takes `state` after the call's own tensors."""
        self._inputs, self._state = user_inputs(program), state
        self._prepare = prepare
        returned = zip(program.graph.output_node().args[0], program.graph_signature.output_specs, strict=True)
        values = [value for value, spec in returned if spec.kind == OutputKind.USER_OUTPUT]
        self._outputs = [_COMPUTED if isinstance(value, torch.fx.Node) else value for value in values]
        self._in_spec, self._out_spec = program.call_spec

    def __call__(self, run: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        if self._prepare:
            arguments, named = self._prepare((arguments, named))
        tensors = []
        for (name, example), value in zip(self._inputs.items(), self._flat(arguments, named), strict=True):
            if isinstance(example, torch.Tensor):
                tensors.append(value)
            elif type(value) is not type(example) or value != example:
                raise ValueError(mismatch(name, shown(value), f"{example!r}, which is compiled in"))
        results = run(*tensors, *self._state)
        remaining = iter(results if isinstance(results, tuple) else (results,))
        outputs = [next(remaining) if output is _COMPUTED else output for output in self._outputs]
        return pytree.tree_unflatten(outputs, self._out_spec)

    def _flat(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        positional, by_name = self._in_spec.child(0), self._in_spec.child(1)
        got = f"{len(arguments)} in order and {sorted(named)} by name"
        if named.keys() == set(by_name.context):
            leaves, spec = pytree.tree_flatten((arguments, {name: named[name] for name in by_name.context}))
            if spec == self._in_spec:
                return list(leaves)
            if len(arguments) == positional.num_children:
                got = "other contents in one, such as a list of another length or a BlockMask of another function"
        expected = f"them laid out like the example's: {positional.num_children} in order and {by_name.context} by name"
        raise TypeError(mismatch("arguments", got, expected))
