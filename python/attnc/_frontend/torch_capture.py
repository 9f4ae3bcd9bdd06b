"""The way that a call takes under autocast, or while torch records. torch.compile traces this code."""

from typing import Any

import numpy as np
import torch

from attnc._frontend.binding import Values
from attnc._frontend.calls import DISPATCHERS
from attnc._frontend.dispatch import FUNCTIONS
from attnc._frontend.dynamo_tracing import TracedFunction, trace_function
from attnc._frontend.op_options import op_arguments
from attnc._frontend.options import ARRAYS
from attnc._frontend.recording import is_recording
from attnc._frontend.seeds import constant_seed, drawn_seed
from attnc._frontend.torch_ops import attention_op, merge_op, snapshot_op
from attnc._frontend.variant import capture_name, key_names

_AUTOCAST_TYPES = (torch.float32, torch.float16, torch.bfloat16)


def call(kind: str, values: Values) -> Any:
    q = values["q"]
    if torch.is_autocast_enabled(q.device.type):
        for name in ("q", *key_names(kind)):
            if isinstance(values[name], torch.Tensor) and values[name].dtype in _AUTOCAST_TYPES:
                values[name] = values[name].to(torch.get_autocast_dtype(q.device.type))
    if not is_recording(torch):
        return DISPATCHERS[kind](values)
    values = {name: value for name, value in values.items() if value is not None and name != "deterministic"}
    untraced = [name for name in FUNCTIONS if name in values and not isinstance(values[name], TracedFunction)]
    if torch.compiler.is_dynamo_compiling() and (untraced or "schedule" in values):
        return _outside_the_graph(kind, values)
    q, k, v = [values.pop(name) for name in ("q", *key_names(kind))]
    return _recorded(q, k, v, values)


def merge(outs: Any, lses: Any, layout: str) -> Any:
    return merge_op(*[it if isinstance(it, torch.Tensor) else torch.stack(list(it)) for it in (outs, lses)], layout)


@torch.compiler.disable(reason="an attnc call with score_mod, mask_mod or schedule runs outside the graph")
def _outside_the_graph(kind: str, values: Values) -> Any:
    return DISPATCHERS[kind](values)


def _recorded(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, options: Values) -> Any:
    seed = options.pop("seed", None)
    given = {name: options.pop(name) for name in ARRAYS if name in options}
    if options.get("dropout_p"):
        given["seed"] = drawn_seed(q) if seed is None else constant_seed(q, seed) if isinstance(seed, int) else seed
    for name in FUNCTIONS:
        if name in options:
            traced = options[name] if isinstance(options[name], TracedFunction) else trace_function(name, options[name])
            options[name] = traced.text
            given.update({capture_name(name, number): array for number, array in enumerate(traced.captures)})
    tensors = [value for value in (q, k, v, *given.values()) if isinstance(value, torch.Tensor)]
    keeps_state = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    arrays = {name: _as_tensor(name, value, q.device, keeps_state) for name, value in given.items()}
    out, lse, _, _ = attention_op(q, k, v, *op_arguments(arrays, **options), keeps_state)
    return (out, lse) if options.get("return_lse") else out


def _as_tensor(name: str, value: Any, device: torch.device, is_read_later: bool) -> torch.Tensor:
    """Autograd would not see a write to a NumPy array, so a tensor that the backward pass reads must not share one."""
    if isinstance(value, torch.Tensor):
        return value
    is_float = name in ARRAYS and ARRAYS[name].element == "f32"
    tensor = torch.tensor(value, dtype=torch.float32 if is_float else None, device=device)
    is_optimised = torch.compiler.is_dynamo_compiling() and not torch.compiler.is_exporting()
    return snapshot_op(tensor) if is_read_later and is_optimised and isinstance(value, np.ndarray) else tensor
