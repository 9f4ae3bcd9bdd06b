"""Traces a `score_mod` or `mask_mod` ahead of the calls that use it, also within `torch.compile`.

Dynamo cannot follow the tracer, nor hand it a closure over the graph's tensors. So there the function first runs on
meta tensors and writes its steps on a tape. The tape is constant, and the tracer replays it at compile time.
"""

import operator
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._dynamo.comptime import comptime
from torch._dynamo.utils import _disable_side_effect_safety_checks_for_current_subtracer as with_side_effects
from torch.fx.experimental.symbolic_shapes import guard_scalar, has_static_value
from torch.overrides import TorchFunctionMode

from attnc._frontend.dispatch import trace
from attnc._frontend.dynamo_replay import trace_constant_function, trace_tape
from attnc._frontend.op_options import graph_of as graph_of
from attnc._frontend.tracing import TraceError
from attnc._frontend.tracing.randomness import refuse_torch_draw
from attnc._frontend.tracing.rows import MAX_ROW
from attnc._frontend.variant import graph_text

_ARGUMENT_TYPES = {"score_mod": (torch.float32, *[torch.int64] * 4), "mask_mod": (torch.int64,) * 4}
_TRACER_NAMES = {
    **{f"{name}_": name for name in ("add", "sub", "mul", "div", "floor_divide", "remainder", "pow")},
    **{f"__i{name}__": f"__{name}__" for name in ("and", "or", "xor", "lshift", "rshift", "pow", "floordiv", "mod")},
    "__idiv__": "div",
    "__rdiv__": "__rtruediv__",
}
"""Where torch has another name for an operator. On a traced value, `x += y` and its like make a new one."""
_DYNAMIC_SIZE = MAX_ROW + 1
"""Stands for one. It is too long for an axis that the tracer unrolls, as in a dot product."""
_LOOKED_UP: list[tuple[Any, ...]] = []


class TracedFunction(NamedTuple):
    text: str
    """The graph, as JSON: Dynamo takes a string for a constant, whereas it makes symbols of integers that change."""
    captures: tuple[Any, ...]


_text_of = lru_cache(maxsize=256)(graph_text)
_trace = torch.compiler.disable(trace)


def trace_function(name: str, function: Callable[..., Any], device: Any = "cpu") -> TracedFunction:
    """Python numbers that Dynamo has seen change become tensors on `device`."""
    # Dynamo cannot resume within `try`. So where it cannot follow the function, all of this runs eagerly.
    try:
        if torch.compiler.is_dynamo_compiling():
            # A checkpointed region forbids side effects, and takes entering a mode for one.
            return with_side_effects(_trace_by_tape, name, function, device)
    finally:
        pass
    traced = _trace(name, function)
    return TracedFunction(_text_of(traced.graph), traced.captures)


def _trace_by_tape(name: str, function: Callable[..., Any], device: Any) -> TracedFunction:
    tape, followed_before = _Tape(device), _count_followed_code()
    arguments = [tape.argument(position, dtype) for position, dtype in enumerate(_ARGUMENT_TYPES[name])]
    with _Taping(tape):
        returned = function(*arguments)
    result, steps = tape.operand(returned), tuple(tape.steps)
    # The tape has an autograd.Function's forward and lacks its backward.
    lacks_backward = name == "score_mod" and torch.is_grad_enabled() and _has_followed_function(followed_before)
    if lacks_backward or any(step[0] is None for step in steps):
        traced = trace_constant_function(name, function, *tape.tensors)
    else:
        traced = trace_tape(name, steps, result, tape.tensor_kinds(fixes_last_axes=False))
        if isinstance(traced, str):
            traced = trace_tape(name, steps, result, tape.tensor_kinds(fixes_last_axes=True))
    if isinstance(traced, str):
        raise TraceError(traced)
    return TracedFunction(traced[0], tuple(tape.tensors[number] for number in traced[1:]))


class _Tape:
    def __init__(self, device: Any) -> None:
        self.device = device
        self.began_with_gradients = torch.is_grad_enabled()
        self.steps: list[tuple[Any, ...]] = []
        self.tensors: list[Tensor] = []
        """Those that the function reads."""
        self.stand_ins: dict[Tensor, tuple[str, int]] = {}
        """A meta tensor for each argument and for what each step gives."""

    def argument(self, position: int, dtype: torch.dtype) -> Tensor:
        stand_in = torch.zeros((), dtype=dtype, device="meta")
        self.stand_ins[stand_in] = "argument", position
        return stand_in

    def record(self, name: str | None, args: Any, kwargs: dict[str, Any], stand_in: Tensor) -> None:
        """A custom op has no name that the tracer could go by."""
        keywords = tuple((keyword, self.operand(value)) for keyword, value in kwargs.items())
        is_detached = self.began_with_gradients and not torch.is_grad_enabled()
        self.steps.append((name, self.operand(args), keywords, is_detached))
        self.stand_ins[stand_in] = "step", len(self.steps) - 1

    def operand(self, value: Any) -> tuple[str, Any]:
        if isinstance(value, (tuple, list)):
            return "tuple", tuple(self.operand(part) for part in value)
        if isinstance(value, Tensor):
            if value.is_meta and value not in self.stand_ins:
                self._record_unseen(value)
            return self.stand_ins[value] if value.is_meta else ("tensor", self._number_of(value))
        if not isinstance(value, (int, float)):
            return "constant", value
        if has_static_value(value):
            return "constant", guard_scalar(value)
        if isinstance(value, int):
            return "tensor", self._number_of(torch.full((), value, dtype=torch.int64, device=self.device))
        # torch.compile keeps a float symbolic only in arithmetic with a tensor.
        return "float", self._number_of(torch.ones((), dtype=torch.float64, device=self.device) * value)

    def tensor_kinds(self, fixes_last_axes: bool) -> tuple[Any, ...]:
        kinds = []
        for tensor in self.tensors:
            sizes = [guard_scalar(size) if has_static_value(size) else _DYNAMIC_SIZE for size in tensor.shape]
            if fixes_last_axes and sizes:
                sizes[-1] = guard_scalar(tensor.shape[-1])
            kinds.append((tensor.dtype, tuple(sizes)))
        return tuple(kinds)

    def _record_unseen(self, stand_in: Tensor) -> None:
        """Dynamo puts `abs(x)` and `a, b = row` in its graph without showing them to a mode."""
        known = list(self.stand_ins)
        comptime(_look_up_step)
        step = _step_looked_up()
        if not step:
            raise TraceError("torch.compile cannot follow this function: index each array down to single elements")
        self.record(step[0], (known[step[1]], *step[2:]), {}, stand_in)

    def _number_of(self, tensor: Tensor) -> int:
        for number, known in enumerate(self.tensors):
            if known is tensor:
                return number
        self.tensors.append(tensor)
        return len(self.tensors) - 1


class _Taping(TorchFunctionMode):
    def __init__(self, tape: _Tape) -> None:
        self.tape = tape

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = _name_of(function), kwargs or {}
        refuse_torch_draw(name or "", kwargs)
        if not _holds_stand_in((*args, *kwargs.values())):
            return function(*self._on_device(tuple(args)), **dict(self._on_device(tuple(kwargs.items()))))
        examples = _on_meta(tuple(args))
        if name == "__getitem__":
            result = examples[0][_with_plain_indices(examples[1])]
        else:
            result = function(*examples, **dict(_on_meta(tuple(kwargs.items()))))
        if isinstance(result, Tensor):
            result = torch.empty_like(result, device="meta")  # A new one, even from `x += 1`.
            self.tape.record(name, args, kwargs, result)
        return result

    def _on_device(self, value: Any) -> Any:
        """For `torch.tensor(1, device=score.device)`."""
        if isinstance(value, tuple):
            return tuple(self._on_device(part) for part in value)
        return self.tape.device if isinstance(value, torch.device) and value.type == "meta" else value


def _holds_stand_in(value: Any) -> bool:
    if isinstance(value, (tuple, list)):
        return any(_holds_stand_in(part) for part in value)
    return isinstance(value, Tensor) and value.is_meta


def _on_meta(value: Any) -> Any:
    """Only for the type and shape of a step's result, so no number needs to stay symbolic."""
    if isinstance(value, (tuple, list)):
        return tuple(_on_meta(part) for part in value)
    if isinstance(value, (int, float)) and not has_static_value(value):
        return 1 if isinstance(value, int) else 1.0
    return torch.empty_like(value, device="meta") if isinstance(value, Tensor) else value


def _with_plain_indices(key: Any) -> Any:
    """torch would read the value of an index that has no axes."""
    if isinstance(key, tuple):
        return tuple(_with_plain_indices(part) for part in key)
    return 0 if isinstance(key, Tensor) and key.dim() == 0 else key


def _look_up_step(context: Any) -> None:
    """Runs at compile time, on the variables of `_record_unseen`. It cannot return anything to them."""
    node = context.get_local("stand_in").as_proxy().node
    known = [proxy.node for proxy in context.get_local("known").as_proxy()]
    is_plain = node.target in (operator.abs, operator.getitem) and node.all_input_nodes == [node.args[0]]
    is_known = is_plain and node.args[0] in known
    _LOOKED_UP.append((f"__{node.target.__name__}__", known.index(node.args[0]), *node.args[1:]) if is_known else ())


@torch.compiler.assume_constant_result
def _step_looked_up() -> tuple[Any, ...]:
    """Its name, its operand's place among the stand-ins, and any index."""
    return _LOOKED_UP.pop()


@torch.compiler.assume_constant_result
def _name_of(function: Any) -> str | None:
    if isinstance(function, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return None
    name: str = function.__name__
    if getattr(operator, name, None) is function:  # As torch.export shows an operator.
        return "__getitem__" if function is operator.getitem else f"operator.{name}"
    return _TRACER_NAMES.get(name, name)


@torch.compiler.assume_constant_result
def _count_followed_code() -> int:
    return len(torch._guards.TracingContext.get().traced_code)


@torch.compiler.assume_constant_result
def _has_followed_function(since: int) -> bool:
    forwards = {getattr(function.forward, "__code__", None) for function in _subclasses(torch.autograd.Function)}
    return not forwards.isdisjoint(torch._guards.TracingContext.get().traced_code[since:])


def _subclasses(base: Any) -> Iterator[Any]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
