"""The way that a call takes under autocast, or while torch records. torch.compile traces this code."""

from typing import Any

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from attnc._frontend.binding import Values
from attnc._frontend.calls import DISPATCHERS
from attnc._frontend.checks import mismatch, shown
from attnc._frontend.dispatch import FUNCTIONS
from attnc._frontend.dynamo_tracing import TracedFunction, trace_function
from attnc._frontend.op_options import IN_SCHEMA, op_arguments
from attnc._frontend.options import ARRAYS, OPTIONS, Takes, options_taking, unknown_option
from attnc._frontend.recording import is_recording
from attnc._frontend.seeds import constant_seed, drawn_seed
from attnc._frontend.torch_func import transformable_attention
from attnc._frontend.torch_ops import attention_op, merge_op, snapshot_op
from attnc._frontend.transposed import AS_BSHD
from attnc._frontend.variant import capture_name, key_names
from attnc.description import Schedule

_AUTOCAST_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_FURTHER_INPUTS = options_taking(Takes.INPUT)


def call(kind: str, values: Values) -> Any:
    q = values["q"]
    if not q.is_meta and torch.is_autocast_enabled(device_type := q.device.type):
        dtype = torch.get_autocast_dtype(device_type)
        for name in ("q", *key_names(kind), *_FURTHER_INPUTS):
            tensor = values.get(name)
            if isinstance(tensor, torch.Tensor) and tensor.dtype != dtype:
                values[name] = tensor.to(dtype) if tensor.dtype in _AUTOCAST_TYPES else tensor
    if not (is_recording(torch) or q.is_meta):
        return DISPATCHERS[kind](values)
    values = {name: value for name, value in values.items() if value is not None and name != "deterministic"}
    q, k, v = [values.pop(name) for name in ("q", *key_names(kind))]
    destination = values.pop("out", None)
    if values.pop(AS_BSHD, False):
        out, lse = _recorded(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), {**values, "layout": "bshd"})
        out = out.transpose(1, 2)
    else:
        out, lse = _recorded(q, k, v, values)
    if destination is not None:
        out = _written(out, destination)
    return (out, lse) if values.get("return_lse") else out


def merge(outs: Any, lses: Any, layout: str) -> Any:
    return merge_op(*[it if isinstance(it, torch.Tensor) else torch.stack(list(it)) for it in (outs, lses)], layout)


def _recorded(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, options: Values) -> Any:
    seed = options.pop("seed", None)
    given = {name: options.pop(name) for name in ARRAYS if name in options}
    if options.get("dropout_p"):
        given["seed"] = drawn_seed(q) if seed is None else constant_seed(q, seed) if isinstance(seed, int) else seed
    for name in FUNCTIONS:
        if name in options:
            traced = options[name]
            if not isinstance(traced, TracedFunction):
                traced = trace_function(name, traced, q.device)
            options[name] = traced.text
            given.update({capture_name(name, number): array for number, array in enumerate(traced.captures)})
    others = {name: _literal(name, options.pop(name)) for name in list(options) if name not in IN_SCHEMA}
    tensors = [value for value in (q, k, v, *given.values()) if isinstance(value, torch.Tensor)]
    keeps_state = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    arrays = {name: _as_tensor(name, value, q.device, keeps_state) for name, value in given.items()}
    op = transformable_attention if torch._C._are_functorch_transforms_active() else attention_op
    return op(q, k, v, *op_arguments(arrays, **options), keeps_state, _text_of(others) if others else "")[:2]


def _literal(name: str, value: Any) -> Any:
    """An option's value in plain Python, with no symbol of torch.compile's."""
    if name not in OPTIONS:
        raise TypeError(unknown_option(name))
    if isinstance(value, Schedule):
        return {field: _literal(name, part) for field, part in value.given().items()}
    if isinstance(value, (tuple, list)):
        return tuple(_literal(name, part) for part in value)
    return value if isinstance(value, str) else guard_scalar(value)


@torch.compiler.assume_constant_result
def _text_of(literal: Any) -> str:
    return repr(literal)


def _written(out: torch.Tensor, destination: Any) -> torch.Tensor:
    if not isinstance(destination, torch.Tensor):
        raise TypeError(mismatch("out", shown(destination), "a tensor"))
    if (destination.shape, destination.dtype) != (out.shape, out.dtype):  # `copy_` would broadcast and convert.
        got, expected = (f"{tensor.dtype} of shape {list(tensor.shape)}" for tensor in (destination, out))
        raise ValueError(mismatch("out", got, expected))
    return destination.copy_(out)


def _as_tensor(name: str, value: Any, device: torch.device, is_read_later: bool) -> torch.Tensor:
    """Autograd would not see a write to a NumPy array, so a tensor that the backward pass reads must not share one."""
    if isinstance(value, torch.Tensor):
        return value
    is_float = name in ARRAYS and ARRAYS[name].element == "f32"
    tensor = torch.tensor(value, dtype=torch.float32 if is_float else None, device=device)
    is_optimised = torch.compiler.is_dynamo_compiling() and not torch.compiler.is_exporting()
    return snapshot_op(tensor) if is_read_later and is_optimised and isinstance(value, np.ndarray) else tensor
