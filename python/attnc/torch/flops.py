"""What `FlopCounterMode` counts for the custom ops. As for PyTorch's own kernels, hidden scores count too."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import register_flop_formula

from attnc._frontend import torch_ops  # noqa: F401 (it defines the ops)
from attnc._frontend.op_options import options_of


def _scores(q: Tensor, k: Tensor, *arguments: Any) -> int:
    arrays, options = options_of(*arguments)
    rows = q.shape[:-1].numel()
    if "page_table" in arrays:
        return rows * arrays["page_table"].shape[1] * k.shape[1]
    if "kv_offsets" not in arrays:
        return rows * k.shape[1 if options["layout"] == "bshd" else 2]
    if type(q) is not Tensor or q.is_meta:  # The offsets have no values, so sequences count as equally long.
        return rows * k.shape[0] // max(arrays["kv_offsets"].shape[0] - 1, 1)
    return q.shape[1] * int((arrays["q_offsets"].diff().long() * arrays["kv_offsets"].diff()).sum())


def _head_dim(q: Tensor, *arguments: Any) -> int:
    arrays, _ = options_of(*arguments)
    return q.shape[-1] + (arrays["q_rope"].shape[-1] if "q_rope" in arrays else 0)


@register_flop_formula(torch.ops.attnc.attention, get_raw=True)
def _forward(q: Tensor, k: Tensor, v: Tensor, *arguments: Any, **_: Any) -> int:
    return 2 * _scores(q, k, *arguments) * (_head_dim(q, *arguments) + v.shape[-1])


@register_flop_formula(torch.ops.attnc.attention_backward, get_raw=True)
def _backward(wrt: str, incoming: Any, saved: Any, q: Tensor, k: Tensor, v: Tensor, *arguments: Any, **_: Any) -> int:
    """The scores again, dQ and dK; then the weights' gradient and dV."""
    return 2 * _scores(q, k, *arguments) * (3 * _head_dim(q, *arguments) + 2 * v.shape[-1])
