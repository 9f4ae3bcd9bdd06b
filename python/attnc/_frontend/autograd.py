"""Joins `attention`, `varlen_attention` and `merge` to torch's autograd."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch

from attnc._frontend import ahead, training
from attnc._frontend.arrays import KEYS, adopt, matcher_of
from attnc._frontend.batched_gradients import is_batched, one_by_one
from attnc._frontend.binding import Values
from attnc._frontend.seeds import lacks_seed, with_seed, with_stand_in_seed
from attnc._frontend.snapshots import snapshot, snapshots_if_shared
from attnc._frontend.specialise import bind_attention, bind_merge, variant_for
from attnc._frontend.training_variants import BACKWARD_ARGUMENTS, check_differentiable


class _Plan:
    """What all training calls with one set of shapes and options share."""

    def __init__(self, kind: str, values: Values, wrt: list[str]) -> None:
        seeded = _detached(with_stand_in_seed(values))
        variant, _ = variant_for(kind, seeded)
        check_differentiable(variant, wrt)
        if not isinstance(values["q"], torch.Tensor):
            raise TypeError(f"{wrt[0]} requires grad, so q must be a torch tensor too")
        self.draws_seed = lacks_seed(values)
        self.tensors = [name for name, value in seeded.items() if isinstance(value, torch.Tensor)]
        self.numpy_arrays = [name for name, value in seeded.items() if isinstance(value, np.ndarray)]
        self.wrt = wrt
        self.compiling_backward = ahead.compile_backward(variant, seeded, wrt)
        self.forward = training.bind_forward(seeded)
        self.backward_names = (*self.tensors, *BACKWARD_ARGUMENTS)
        self.backwards: dict[Hashable, _Backward] = {}
        """By the tensors' keys, since a hook on saved tensors may give them back with other strides."""
        self.latest: _Backward | None = None


class _Backward(NamedTuple):
    takes: Callable[[Sequence[torch.Tensor]], bool]
    call: Callable[[Values], list[torch.Tensor]]


def bind_with_autograd(kind: str, values: Values, wrt: list[str]) -> Callable[[Values], Any]:
    """For calls whose arguments in `wrt` require gradients. Each of the two ways is compiled when it is first taken."""
    plan: _Plan | None = None
    inference: Callable[[Values], Any] | None = None

    def call(values: Values) -> Any:
        nonlocal plan, inference
        if not torch.is_grad_enabled():
            inference = inference or bind_attention(kind, _detached(values))
            return inference(values)
        plan = plan or _Plan(kind, values, wrt)
        return _attend((plan, with_seed(values) if plan.draws_seed else values), *map(values.get, wrt))

    return call


def _detached(values: Values) -> Values:
    """For binding a call that runs while autograd is off. It then checks no tensor's `requires_grad` again."""
    return {name: value.detach() if isinstance(value, torch.Tensor) else value for name, value in values.items()}


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[_Plan, Values], *_: torch.Tensor) -> Any:
        plan, values = call
        untracked = values.copy()
        ctx.call = plan, untracked
        for name in plan.numpy_arrays:
            untracked[name] = snapshot(untracked[name])
        results = plan.forward(values)
        ctx.save_for_backward(*snapshots_if_shared(map(untracked.pop, plan.tensors)), results[0], *results[-2:])
        return results[0] if len(results) == 3 else results[:2]

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return None, *first_derivative(_attention_gradients, ctx, ctx.saved_tensors + incoming)


_attend = super(torch.autograd.Function, _Attention).apply  # type: ignore[attr-defined]
"""`_Attention.apply`, without its Python code for torch.func, under which no call comes here."""
_Attention._backward_cls.apply = _Attention.backward  # Or else torch would look it up in Python at every call.
# Only compiled autograd takes this way, and it must not trace the launch.
_Attention.backward = staticmethod(torch._disable_dynamo(_Attention.backward))  # type: ignore[method-assign, assignment]


def _attention_gradients(ctx: Any, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """The plan already stands for the plain values, so only the tensors need looking at."""
    plan, untracked = ctx.call
    values = dict(zip(plan.backward_names, tensors, strict=False), **untracked)
    if (backward := plan.latest) and backward.takes(tensors):
        return backward.call(values)
    for tensor in tensors:
        adopt("a saved tensor or a gradient", tensor)
    key = tuple([KEYS[type(tensor)](tensor) for tensor in tensors])
    if (backward := plan.backwards.get(key)) is None:
        if any(map(is_batched, tensors)):
            return one_by_one(partial(_attention_gradients, ctx), tensors)
        if plan.compiling_backward:
            plan.compiling_backward.join()
        call = training.bind_backward(_detached(values), plan.wrt)
        backward = plan.backwards[key] = _Backward(matcher_of(tensors), call)
    plan.latest = backward
    return backward.call(values)


def bind_merge_with_autograd(values: Values) -> Callable[[Values], Any]:
    if not all(isinstance(values[name], torch.Tensor) for name in ("outs", "lses")):
        raise TypeError("one of outs and lses requires grad, so both must be torch tensors")
    merge = bind_merge(_detached(values))
    return lambda values: _Merge.apply(values["outs"], values["lses"], values["layout"], merge)


class _Merge(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, outs: torch.Tensor, lses: torch.Tensor, layout: str, merge: Callable[[Values], Any]) -> Any:
        ctx.layout = layout
        ctx.save_for_backward(*snapshots_if_shared((outs, lses)))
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
