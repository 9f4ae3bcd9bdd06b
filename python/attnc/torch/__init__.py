"""attnc in PyTorch. Importing this registers the custom ops, which a saved ExportedProgram needs."""

import math
from typing import Any, Literal

import torch
from torch import Tensor

from attnc._frontend import torch_ops as ops
from attnc._frontend.arrays import is_causal_bias
from attnc._frontend.checks import mismatch
from attnc.functional import attention

__all__ = ["ops", "scaled_dot_product_attention"]


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`torch.nn.functional.scaled_dot_product_attention`, for f32, f16 and bf16."""
    q, k, v = query.shape, key.shape, value.shape
    if len(q) == len(k) == len(v) == 4 and q[0] == k[0] == v[0] and k[1] == v[1] and (enable_gqa or q[1] == k[1]):
        causal: bool | Literal["top_left"] = "top_left" if is_causal else False
        if is_causal_bias(attn_mask):
            attn_mask, causal = None, _alignment_of(attn_mask, is_causal, q[2], k[2])
        return attention(query, key, value, mask=attn_mask, dropout_p=dropout_p, causal=causal, scale=scale)
    for name, shape in (("query", q), ("key", k), ("value", v)):
        if len(shape) < 2 + enable_gqa:
            raise ValueError(mismatch(name, f"shape {list(shape)}", f"at least {2 + enable_gqa} axes"))
    rank = max(len(q), len(k), len(v))
    batch, (query, key, value) = _with_four_axes(query, key, value, enable_gqa)
    if attn_mask is not None and len(batch) > 1 and attn_mask.dim() > 3:
        is_shared = math.prod(attn_mask.shape[:-3]) == 1
        attn_mask = (attn_mask if is_shared else attn_mask.expand(*batch, -1, -1, -1)).flatten(0, -4)
    out = scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=True)
    return out.view((*batch, *out.shape[1:])[-rank:])


def _alignment_of(bias: Any, is_causal: bool, queries: int, keys: int) -> bool | Literal["top_left"]:
    if is_causal:
        raise ValueError(mismatch("is_causal", "True", "False, since attn_mask is a CausalBias"))
    if (bias.seq_len_q, bias.seq_len_kv) != (queries, keys):
        got = f"a CausalBias of {bias.seq_len_q} by {bias.seq_len_kv}"
        raise ValueError(mismatch("attn_mask", got, f"one of {queries} queries by {keys} keys"))
    return "top_left" if bias.variant == type(bias.variant).UPPER_LEFT else True


def _with_four_axes(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> tuple[torch.Size, list[Tensor]]:
    """The axes before the heads broadcast, and become one. Heads broadcast too, unless they are grouped."""
    q, k, v = (it[(None,) * max(4 - it.dim(), 0)] for it in (query, key, value))
    compared = -3 if enable_gqa else -2
    try:
        shape = torch.broadcast_shapes(*(it.shape[:compared] for it in (q, k, v)))
    except RuntimeError:
        got = ", ".join(str(list(it.shape)) for it in (query, key, value))
        expected = "leading axes that broadcast" + ("" if enable_gqa else ", or enable_gqa=True for grouped heads")
        raise ValueError(mismatch("query, key and value", f"the shapes {got}", expected)) from None
    batch = shape if enable_gqa else shape[:-1]
    if not enable_gqa:
        q = q.expand(*shape, -1, -1)
    if k.shape[-3] != v.shape[-3]:
        heads = math.lcm(k.shape[-3], v.shape[-3])
        k, v = (it.repeat_interleave(heads // it.shape[-3], -3) for it in (k, v))
    return batch, [it.expand(*batch, -1, -1, -1).flatten(0, -4) for it in (q, k, v)]
