"""Joins `attention`, `varlen_attention` and `merge` to torch's autograd."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch

from attnc._frontend import training
from attnc._frontend.arrays import KEYS, adopt
from attnc._frontend.batched_gradients import is_batched, one_by_one
from attnc._frontend.binding import Values
from attnc._frontend.seeds import lacks_seed, with_seed, with_stand_in_seed
from attnc._frontend.snapshots import snapshot, snapshot_if_shared
from attnc._frontend.specialise import bind_attention, bind_merge, variant_for
from attnc._frontend.training_variants import BACKWARD_ARGUMENTS, check_differentiable


class _Plan(NamedTuple):
    forward: Callable[[Values], Any]
    tensors: list[str]
    """The names of the arguments that are tensors."""
    numpy_arrays: list[str]
    wrt: list[str]
    backwards: dict[Hashable, Callable[[Values], list[torch.Tensor]]]
    """By the tensors' keys, since a hook on saved tensors may give them back with other strides."""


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
        plan = _Plan(training.bind_forward(_detached(seeded)), tensors, numpy_arrays, wrt, {})
        draws_seed = lacks_seed(values)
        return lambda values: _attend(plan, with_seed(values) if draws_seed else values, *map(values.get, wrt))

    def call(values: Values) -> Any:
        is_training = torch.is_grad_enabled()
        if is_training not in bound:
            bound[is_training] = bind_training(values) if is_training else bind_attention(kind, _detached(values))
        return bound[is_training](values)

    return call


def _detached(values: Values) -> Values:
    """For binding a call that runs while autograd is off. It then checks no tensor's `requires_grad` again."""
    return {name: value.detach() if isinstance(value, torch.Tensor) else value for name, value in values.items()}


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: _Plan, values: Values, *_: torch.Tensor) -> Any:
        ctx.plan = plan
        ctx.values = kept = values.copy()
        for name in plan.numpy_arrays:
            kept[name] = snapshot(kept[name])
        *results, maximum, total = plan.forward(values)
        ctx.save_for_backward(*map(snapshot_if_shared, map(kept.pop, plan.tensors)), results[0], maximum, total)
        return results[0] if len(results) == 1 else tuple(results)

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return None, None, *first_derivative(_attention_gradients, ctx, (*ctx.saved_tensors, *incoming))


_attend = super(torch.autograd.Function, _Attention).apply  # type: ignore[attr-defined]
"""`_Attention.apply`, without its Python code for torch.func, under which no call comes here."""


def _attention_gradients(ctx: Any, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """The plan already stands for the plain values, so only the tensors need looking at."""
    plan = ctx.plan
    values = ctx.values.copy()
    values.update(zip((*plan.tensors, *BACKWARD_ARGUMENTS), tensors, strict=False))
    try:
        key = tuple([KEYS[type(tensor)](tensor) for tensor in tensors])
    except KeyError:
        return _attention_gradients(ctx, [adopt("a saved tensor or a gradient", tensor) for tensor in tensors])
    if (call := plan.backwards.get(key)) is None:
        if any(map(is_batched, tensors)):
            return one_by_one(partial(_attention_gradients, ctx), tensors)
        call = plan.backwards[key] = training.bind_backward(_detached(values), plan.wrt)
    return call(values)


def bind_merge_with_autograd(values: Values) -> Callable[[Values], Any]:
    if not all(isinstance(values[name], torch.Tensor) for name in ("outs", "lses")):
        raise TypeError("one of outs and lses requires grad, so both must be torch tensors")
    merge = bind_merge(_detached(values))
    return lambda values: _Merge.apply(values["outs"], values["lses"], values["layout"], merge)


class _Merge(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, outs: torch.Tensor, lses: torch.Tensor, layout: str, merge: Callable[[Values], Any]) -> Any:
        ctx.layout = layout
        ctx.save_for_backward(snapshot_if_shared(outs), snapshot_if_shared(lses))
        return merge({"outs": outs, "lses": lses})

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return *first_derivative(_merge_gradients, ctx, (*ctx.saved_tensors, *incoming)), None, None


def _merge_gradients(ctx: Any, tensors: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
    if any(map(is_batched, tensors)):
        return one_by_one(partial(_merge_gradients, ctx), tensors)
    outs, lses, d_out, d_lse = tensors
    return training.merge_backward(outs, lses, d_out.contiguous(), d_lse.contiguous(), ctx.layout)


def first_derivative(
    gradients: Callable[..., Sequence[torch.Tensor | None]], ctx: Any, tensors: Sequence[torch.Tensor]
) -> Sequence[torch.Tensor | None]:
    """`gradients(ctx, tensors)`, for a backward pass that has no derivative itself."""
    return _Gradients.apply(gradients, ctx, *tensors) if torch.is_grad_enabled() else gradients(ctx, tensors)


class _Gradients(torch.autograd.Function):
    """With `create_graph`, gives the gradients a node that refuses. With none, a second derivative would be zero."""

    @staticmethod
    def forward(_: Any, gradients: Callable[..., Any], of: Any, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(gradients(of, tensors))

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> NoReturn:
        raise NotImplementedError("attnc's attention has no second derivative")
