"""Joins `attention` and `varlen_attention` to torch's autograd."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch

from attnc._frontend import training
from attnc._frontend.binding import Values
from attnc._frontend.seeds import with_seed, with_stand_in_seed
from attnc._frontend.snapshots import snapshot, snapshot_if_shared
from attnc._frontend.specialise import bind_attention, variant_for
from attnc._frontend.training_variants import check_differentiable


class _Plan(NamedTuple):
    forward: Callable[[Values], Any]
    tensors: list[str]
    """The names of the arguments that are tensors."""
    numpy_arrays: list[str]
    wrt: list[str]


def bind_with_autograd(kind: str, values: Values, wrt: list[str]) -> Callable[[Values], Any]:
    """For calls whose arguments in `wrt` require gradients. Each of the two ways is compiled when it is first taken."""
    bound: dict[bool, Callable[[Values], Any]] = {}

    def bind_training(values: Values) -> Callable[[Values], Any]:
        check_differentiable(variant_for(kind, values)[0], wrt)
        if not isinstance(values["q"], torch.Tensor):
            raise TypeError(f"{wrt[0]} requires grad, so q must be a torch tensor too")
        seeded = with_stand_in_seed(values)
        tensors = [name for name, value in seeded.items() if isinstance(value, torch.Tensor)]
        numpy_arrays = [name for name, value in seeded.items() if isinstance(value, np.ndarray)]
        with torch.no_grad():
            plan = _Plan(training.bind_forward(seeded), tensors, numpy_arrays, wrt)
        return lambda values: _Attention.apply(plan, with_seed(values), *[values[name] for name in wrt])

    def call(values: Values) -> Any:
        is_training = torch.is_grad_enabled()
        if is_training not in bound:
            bound[is_training] = bind_training(values) if is_training else bind_attention(kind, values)
        return bound[is_training](values)

    return call


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: _Plan, values: Values, *_: torch.Tensor) -> Any:
        ctx.plan = plan
        ctx.values = kept = values.copy()
        for name in plan.numpy_arrays:
            kept[name] = snapshot(kept[name])
        *results, maximum, total = plan.forward(values)
        ctx.save_for_backward(results[0], maximum, total, *map(snapshot_if_shared, map(kept.pop, plan.tensors)))
        return results[0] if len(results) == 1 else tuple(results)

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        saved = ctx.saved_tensors
        values = ctx.values | dict(zip(ctx.plan.tensors, saved[3:], strict=True))
        arguments = values, saved[:3], incoming, ctx.plan.wrt
        if torch.is_grad_enabled():
            return None, None, *_Gradients.apply(arguments, *saved, *incoming)
        return None, None, *training.backward(*arguments)


class _Gradients(torch.autograd.Function):
    """With `create_graph`, gives the gradients a node that refuses. With none, a second derivative would be zero."""

    @staticmethod
    def forward(ctx: Any, arguments: tuple[Any, ...], *_: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(training.backward(*arguments))

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> NoReturn:
        raise NotImplementedError("attnc's attention has no second derivative")
