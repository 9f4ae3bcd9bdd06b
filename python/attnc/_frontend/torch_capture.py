"""The way that a call takes under autocast, or while torch records. torch.compile traces this code."""

from typing import Any

import torch

from attnc._frontend.binding import Values
from attnc._frontend.calls import DISPATCHERS
from attnc._frontend.dispatch import FUNCTIONS, trace
from attnc._frontend.op_options import op_arguments
from attnc._frontend.recording import is_recording
from attnc._frontend.torch_ops import attention_op, merge_op
from attnc._frontend.variant import capture_name, graph_text, key_names

_AUTOCAST_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_MAY_BE_NUMBERS = ("q_scale", "k_scale", "v_scale", "alibi_slopes", "sinks")
_MAY_BE_LISTS = ("kv_lens", "q_offsets", "kv_offsets", "page_table", "mask")


def call(kind: str, values: Values) -> Any:
    q = values["q"]
    if torch.is_autocast_enabled(q.device.type):
        for name in ("q", *key_names(kind)):
            if isinstance(values[name], torch.Tensor) and values[name].dtype in _AUTOCAST_TYPES:
                values[name] = values[name].to(torch.get_autocast_dtype(q.device.type))
    if not is_recording(torch):
        return DISPATCHERS[kind](values)
    values = {name: value for name, value in values.items() if value is not None and name != "deterministic"}
    if torch.compiler.is_dynamo_compiling() and any(name in values for name in (*FUNCTIONS, "schedule")):
        return _outside_the_graph(kind, values)
    q, k, v = [values.pop(name) for name in ("q", *key_names(kind))]
    return _recorded(q, k, v, values)


def merge(outs: Any, lses: Any, layout: str) -> Any:
    return merge_op(*[it if isinstance(it, torch.Tensor) else torch.stack(list(it)) for it in (outs, lses)], layout)


@torch.compiler.disable(reason="an attnc call with score_mod, mask_mod or schedule runs outside the graph")
def _outside_the_graph(kind: str, values: Values) -> Any:
    return DISPATCHERS[kind](values)


def _recorded(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, options: Values) -> Any:
    arrays = {}
    for name in (*_MAY_BE_NUMBERS, *_MAY_BE_LISTS):
        if name in options:
            value, type_ = options.pop(name), torch.float32 if name in _MAY_BE_NUMBERS else None
            arrays[name] = (
                value if isinstance(value, torch.Tensor) else torch.tensor(value, dtype=type_, device=q.device)
            )
    for name in FUNCTIONS:
        if name in options:
            traced = trace(name, options[name])
            options[name] = graph_text(traced.graph)
            arrays.update(
                {capture_name(name, number): torch.as_tensor(it) for number, it in enumerate(traced.captures)}
            )
    seed = options.pop("seed", None)
    if options.get("dropout_p"):  # As a tensor, so that each run of the graph draws again.
        drawn = seed is None
        arrays["seed"] = (
            torch.randint(2**62, (), device="cpu") if drawn else torch.tensor((seed + 2**63) % 2**64 - 2**63)
        )
    keeps_state = torch.is_grad_enabled() and any(it.requires_grad for it in (q, k, v, *arrays.values()))
    out, lse, _, _ = attention_op(q, k, v, *op_arguments(arrays, **options), keeps_state)
    return (out, lse) if options.get("return_lse") else out
