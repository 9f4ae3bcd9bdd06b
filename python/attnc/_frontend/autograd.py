"""Joins `attention`, `varlen_attention` and `merge` to torch's autograd."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
import torch

from attnc._frontend import ahead, training
from attnc._frontend.arrays import adopt, is_array
from attnc._frontend.batched_gradients import is_batched, one_by_one
from attnc._frontend.binding import Run, Values
from attnc._frontend.bound_calls import BoundCalls
from attnc._frontend.seeds import lacks_seed, with_seed, with_stand_in_seed
from attnc._frontend.snapshots import snapshot, snapshots_if_shared
from attnc._frontend.specialise import bind_attention, bind_merge, variant_for
from attnc._frontend.training_variants import BACKWARD_ARGUMENTS, check_differentiable
from attnc._runtime.launch.picking import picker


class _Plan:
    """What all training calls with one set of shapes and options share. Arguments go by position."""

    def __init__(self, kind: str, values: Values, wrt: list[str]) -> None:
        seeded = _detached(with_stand_in_seed(values))
        variant, _ = variant_for(kind, seeded)
        check_differentiable(variant, wrt)
        if not isinstance(values["q"], torch.Tensor):
            raise TypeError(f"{wrt[0]} requires grad, so q must be a torch tensor too")
        self.draws_seed = lacks_seed(values)
        self._wrt, self.wrt_in = wrt, picker(wrt)
        self._options = {name: value for name, value in seeded.items() if not is_array(value)}
        self._compiling_backward = ahead.compile_backward(variant, seeded, wrt)
        self.forward, names, self.fixed = training.bind_forward(seeded)
        self.arguments_in = picker(names)

        tensors = [name for name in names if isinstance(seeded.get(name), torch.Tensor)]
        others = [name for name in names if name not in tensors]
        self.tensors_among, self.others_among = (picker([*map(names.index, part)]) for part in (tensors, others))
        self.has_numpy_arrays = any(isinstance(seeded.get(name), np.ndarray) for name in others)
        self._kept_names = [*others, *tensors, *BACKWARD_ARGUMENTS]
        self._backwards = BoundCalls()
        """A hook on saved tensors may give them back with other strides."""

    def gradients(self, others: tuple[Any, ...], tensors: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
        """`tensors` are those that were saved, and the incoming gradients. The plan already stands for the rest."""
        backward = self._backwards.latest(None, tensors)
        if backward is None:
            if any(map(is_batched, tensors)):
                return one_by_one(partial(self.gradients, others), tensors)
            for tensor in tensors:
                adopt("a saved tensor or a gradient", tensor)
            backward = self._backwards.find(None, tensors, partial(self._bind_backward, (*others, *tensors)))
        run, in_order = backward
        return run(*in_order((*others, *tensors)))  # type: ignore[no-any-return]

    def _bind_backward(self, kept: tuple[Any, ...]) -> tuple[Run, Callable[[Any], Any]]:
        if self._compiling_backward:
            self._compiling_backward.join()
        given = {name: value for name, value in zip(self._kept_names, kept, strict=False) if name not in self.fixed}
        run, names, _ = training.bind_backward(_detached(self._options | given), self._wrt)
        return run, picker([*map(self._kept_names.index, names)])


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
        values = with_seed(values) if plan.draws_seed else values
        values.update(plan.fixed)
        return _attend((plan, plan.arguments_in(values)), *plan.wrt_in(values))

    return call


def _detached(values: Values) -> Values:
    """For binding a call that runs while autograd is off. It then checks no tensor's `requires_grad` again."""
    return {name: value.detach() if isinstance(value, torch.Tensor) else value for name, value in values.items()}


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[_Plan, tuple[Any, ...]], *_: torch.Tensor) -> Any:
        plan, arguments = call
        results = plan.forward(*arguments)
        others = plan.others_among(arguments)
        if plan.has_numpy_arrays:
            others = tuple([snapshot(other) if is_array(other) else other for other in others])
        ctx.call = plan, others
        ctx.save_for_backward(*snapshots_if_shared(plan.tensors_among(arguments)), results[0], *results[-2:])
        return results[0] if len(results) == 3 else (results[0], results[1])

    @staticmethod
    def backward(ctx: Any, *incoming: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        plan, others = ctx.call
        return None, *first_derivative(plan.gradients, others, ctx.saved_tensors + incoming)


_attend = super(torch.autograd.Function, _Attention).apply  # type: ignore[attr-defined]
"""`_Attention.apply`, without its Python code for torch.func, under which no call comes here."""
_Attention._backward_cls.apply = _Attention.backward  # Or else torch would look it up in Python at every call.
# Only compiled autograd takes this way, and it must not trace the launch.
_Attention.backward = staticmethod(torch._disable_dynamo(_Attention.backward))  # type: ignore[method-assign, assignment]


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
    gradients: Callable[..., Sequence[torch.Tensor | None]], of: Any, tensors: Sequence[torch.Tensor]
) -> Sequence[torch.Tensor | None]:
    """`gradients(of, tensors)`, for a backward pass that has no derivative itself."""
    return _Gradients.apply(gradients, of, *tensors) if torch.is_grad_enabled() else gradients(of, tensors)


class _Gradients(torch.autograd.Function):
    """With `create_graph`, gives the gradients a node that refuses. With none, a second derivative would be zero."""

    @staticmethod
    def forward(_: Any, gradients: Callable[..., Any], of: Any, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(gradients(of, tensors))

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> NoReturn:
        raise NotImplementedError("attnc's attention has no second derivative")
