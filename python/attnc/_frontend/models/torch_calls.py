"""Lets a compiled model be called like its torch module, and holds each call to what torch.export assumed."""

from collections.abc import Callable
from typing import Any

import torch
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from attnc._frontend.checks import mismatch, shown

_TENSOR = object()


class TorchCalls:
    def __init__(self, program: Any) -> None:
        nodes = zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True)
        self._inputs = {node.name: node.meta["val"] for node, spec in nodes if spec.kind == InputKind.USER_INPUT}
        returned = program.graph.output_node().args[0]
        self._outputs = [_TENSOR if isinstance(it, torch.fx.Node) else it for it in returned]
        self._in_spec, self._out_spec = program.call_spec
        self._ranges = program.range_constraints

    def __call__(self, run: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        tensors, symbols = [], {}
        for (name, example), value in zip(self._inputs.items(), self._flat(arguments, named), strict=True):
            if isinstance(example, torch.Tensor):
                tensors.append(value)
                for axis, (traced, size) in enumerate(zip(example.shape, getattr(value, "shape", ()), strict=False)):
                    if isinstance(traced, torch.SymInt):
                        symbols[f"axis {axis} of {name}"] = traced.node.expr, size
            elif type(value) is not type(example) or value != example:
                raise ValueError(mismatch(name, shown(value), f"{example!r}, which is compiled in"))
        self._check_sizes(symbols)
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

    def _check_sizes(self, sizes: dict[str, tuple[Any, int]]) -> None:
        """The graph took the branches of the example, and they hold only for the sizes that export worked out."""
        known: dict[Any, Any] = {}
        for what, (formula, size) in sorted(sizes.items(), key=lambda it: not it[1][0].is_symbol):
            if unknown := formula.free_symbols - known.keys():
                symbol = unknown.pop()  # Export allows only a · symbol + b.
                offset, factor = formula.subs(symbol, 0), formula.coeff(symbol)
                known[symbol] = (size - offset) // factor
            if (expected := formula.xreplace(known)) != size:
                raise ValueError(mismatch(what, size, f"{expected}, since the model was exported with {formula} there"))
            # Export takes a dynamic size to be 2 or more only so as not to specialise on 0 and 1.
            if (range_ := self._ranges.get(formula)) and (size > range_.upper or 2 < range_.lower > size):
                raise ValueError(mismatch(what, size, f"from {range_.lower} to {range_.upper}, as it was exported"))
