"""What a user has added to torch: an `autograd.Function`, whose own backward is kept, or an op written in Python."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch

from attnc._frontend.tracing.dtypes import FLOATS
from attnc._frontend.tracing.errors import Untraceable
from attnc._frontend.tracing.functions import detach, isfinite, where
from attnc._frontend.tracing.graph import operands_of
from attnc._frontend.tracing.tracer import Tracer, as_tracer, call, constant, recording

_KEYS = torch._C.DispatchKey


class _Context(SimpleNamespace):
    def save_for_backward(self, *tensors: Any) -> None:
        self.saved_tensors = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """The one output always has a gradient."""


def apply_function(function: Any, args: Sequence[Any], exposed: Callable[[Any], Any]) -> Any:
    """Its forward value, plus a term for each input that is zero and has the slope that its backward gives."""
    record = recording.get()
    record.has_own_backward = True
    is_input = [isinstance(arg, Tracer | torch.Tensor) and as_tracer(arg).kind in FLOATS for arg in args]
    context: Any = _Context(needs_input_grad=tuple(is_input))
    with torch.no_grad():
        if function.setup_context is torch.autograd.Function.setup_context:
            result = exposed(function.forward)(context, *args)
        else:
            result = exposed(function.forward)(*args)
            exposed(function.setup_context)(context, tuple(args), result)
    result = detach(as_tracer(result))
    if not (record.differentiable and torch.is_grad_enabled() and result.kind in FLOATS):
        return result
    one = constant(1, result.kind)
    slopes = exposed(function.backward)(context, one)
    if not _is_linear_in(one):
        raise Untraceable(f"{function.__name__}.backward must be linear in the gradient that it is given")
    for arg, is_wanted, slope in zip(args, is_input, slopes if type(slopes) is tuple else [slopes], strict=False):
        if is_wanted and slope is not None:
            x, slope = as_tracer(arg), detach(as_tracer(slope))
            result = result + where(isfinite(slope * x), slope * (x - detach(x)), 0).to(result)
    return result


def _is_linear_in(source: Tracer) -> bool:
    """Of every node that has been recorded since."""
    record, linear = source.owner, {source.number}
    for number, node in enumerate(record.nodes[source.number :], source.number):
        name, operands = node[0], operands_of(node)
        follows = [operand in linear for operand in operands]
        if not any(follows):
            continue
        if name in ("add", "sub", "where"):
            others = [record.nodes[operand] for operand in operands[-2:] if operand not in linear]
            is_linear = all(other[0] == "constant" and float(record.constants[other[2]]) == 0 for other in others)
        elif name in ("mul", "div"):
            is_linear = follows == [True, False] or (name == "mul" and follows == [False, True])
        else:
            is_linear = node[1] in FLOATS and name.startswith(("cast", "detach", "round_to"))
        if not is_linear:
            return False
        linear.add(number)
    return True


class _Carrier(torch.Tensor):
    """Takes a tracer through torch's dispatcher, which lets only tensors by."""

    tracer: Tracer

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.__name__ in ("__get__", "untyped_storage"):
            return super().__torch_function__(function, types, args, kwargs)
        named = {name: _carried(value) for name, value in (kwargs or {}).items()}
        return _carrying(call("torch", function.__name__, list(map(_carried, args)), named))


def _carrying(value: Any) -> Any:
    if type(value) is not Tracer:
        return value
    dtype = getattr(torch, value.kind, torch.float32)
    carrier = torch.zeros((), dtype=dtype, device="cpu").as_subclass(_Carrier)
    carrier.tracer = value
    return carrier


def _carried(value: Any) -> Any:
    return value.tracer if type(value) is _Carrier else value


def call_op(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Tracer:
    """Traces its kernel for the CPU."""
    op = getattr(op, "default", op)
    if recording.get().differentiable and torch.is_grad_enabled() and op.has_kernel_for_dispatch_key(_KEYS.Autograd):
        raise Untraceable(f"the gradient of {op.name()} cannot be traced; call it in a torch.autograd.Function")
    named = {name: _carrying(value) for name, value in kwargs.items()}
    result = op.redispatch(torch._C.DispatchKeySet(_KEYS.CPU), *map(_carrying, args), **named)
    if not hasattr(result, "tracer"):
        raise Untraceable(f"{op.name()} is not written with torch's functions in Python, so it cannot be traced")
    return as_tracer(result.tracer)
