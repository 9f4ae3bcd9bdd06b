"""Rewrites the ops of an exported program that IREE lacks in terms of those that it has."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from iree.compiler import ir
from torch import Tensor

_aten = torch.ops.aten
_IN_IREE = {torch.sym_max: torch.ops.prim.max.int, torch.sym_min: torch.ops.prim.min.int}
"""Functions of sizes that IREE's importer knows by another name."""


def decomposed(program: Any) -> Any:
    """A copy that updates nothing in place, and returns the new values instead. Attention stays whole."""
    program = program.run_decompositions(dict(_table()))
    for node in program.graph.nodes:
        node.target = _IN_IREE.get(node.target, node.target)
    return program


@cache
def _table() -> dict[Any, Callable[..., Any]]:
    """torch's own decompositions, of the ops that are only shorthand for others and of those unknown to IREE."""
    table = torch.export.default_decompositions()
    table.pop(_aten.scaled_dot_product_attention.default)
    context, is_shorthand = ir.Context(), torch._C.DispatchKey.CompositeImplicitAutograd
    context.load_all_available_dialects()
    needed = {
        op: function
        for op, function in table.items()
        if op.has_kernel_for_dispatch_key(is_shorthand)
        or not context.is_registered_operation(f"torch.{op}".removesuffix(".default"))
    }
    return needed | {_aten.sort.stable: stable_sort}


def stable_sort(x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Any:
    """IREE has none. An element's place is the number of those that come before it, and NaN is the largest."""
    x = x.movedim(dim, -1)
    positions = torch.arange(x.shape[-1], device=x.device)
    one, other = x.unsqueeze(-1), x.unsqueeze(-2)
    is_larger, is_smaller = ((a > b) | ((a != a) & (b == b)) for a, b in ((other, one), (one, other)))
    is_tied_and_earlier = ~(is_larger | is_smaller) & (positions < positions.unsqueeze(-1))
    places = ((is_larger if descending else is_smaller) | is_tied_and_earlier).sum(-1)
    order = torch.zeros_like(places).scatter(-1, places, positions.expand_as(places))
    return x.gather(-1, order).movedim(-1, dim), order.movedim(-1, dim)
