"""PyTorch's scaled_dot_product_attention."""

import math
import sys
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from attnc._frontend.arrays import is_causal_bias
from attnc._frontend.checks import mismatch, shown
from attnc._frontend.transposed import AS_BSHD
from attnc.functional import attention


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
    if type(query) is not Tensor and (on_parts := _caller_for(query)):
        return on_parts(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)
    q, k, v = query.shape, key.shape, value.shape
    if len(q) == len(k) == len(v) == 4 and q[0] == k[0] == v[0] and k[1] == v[1] and (enable_gqa or q[1] == k[1]):
        # Each option costs host time, even one that is None.
        options: dict[str, Any] = {"causal": "top_left"} if is_causal else {}
        if attn_mask is not None:
            is_bias = is_causal_bias(attn_mask)
            options |= {"causal": _alignment_of(attn_mask, is_causal, q[2], k[2])} if is_bias else {"mask": attn_mask}
        if dropout_p != 0:
            options["dropout_p"] = dropout_p
        if scale is not None:
            options["scale"] = float(scale) if isinstance(scale, Tensor) else scale
        return attention_with_strides_of_q(query, key, value, options)[0]
    for name, shape in (("query", q), ("key", k), ("value", v)):
        if len(shape) < 2 + enable_gqa:
            raise ValueError(mismatch(name, f"shape {list(shape)}", f"at least {2 + enable_gqa} axes"))
    rank = max(len(q), len(k), len(v))
    batch, (query, key, value) = _with_four_axes(query, key, value, enable_gqa)
    if attn_mask is not None and len(batch) > 1 and attn_mask.dim() > 3:
        is_shared = math.prod(attn_mask.shape[:-3]) == 1
        attn_mask = (attn_mask if is_shared else attn_mask.expand(*batch, -1, -1, -1)).flatten(0, -4)
    out = scaled_dot_product_attention(query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=True)
    # PyTorch's fused kernels take none of these shapes, and its other path gives a contiguous result.
    return out.contiguous().view((*batch, *out.shape[1:])[-rank:])


def _caller_for(query: Tensor) -> Callable[..., Tensor] | None:
    """For a tensor that is made of other tensors, or that `torch.fx.symbolic_trace` stands in for."""
    if isinstance(query, torch.fx.Proxy):
        return _as_fx_node
    if not isinstance(query, Tensor):
        raise TypeError(mismatch("query", shown(query), "a tensor; attnc.attention takes other arrays"))
    distributed = sys.modules.get("torch.distributed.tensor")
    if not (query.is_nested or (distributed and isinstance(query, distributed.DTensor))):
        return None
    from attnc.torch import subclasses

    return subclasses.jagged_sdpa if query.is_nested else subclasses.sharded_sdpa


def _as_fx_node(query: Any, *others: Any) -> Any:
    *positional, scale, enable_gqa = others
    named = {"scale": scale, "enable_gqa": enable_gqa}
    return query.tracer.create_proxy("call_function", scaled_dot_product_attention, (query, *positional), named)


def attention_with_strides_of_q(q: Tensor, k: Tensor, v: Tensor, options: dict[str, Any]) -> tuple[Tensor, Any]:
    """The output, whose axes lie in memory in the order of Q's, and the LSE or None."""
    batch_stride, head_stride, token_stride, _ = q.stride()
    batch, heads, tokens, _ = q.shape
    if heads > 1 and tokens > 1 and 0 < head_stride < token_stride:
        options[AS_BSHD] = True
    results = attention(q, k, v, **options)
    out, lse = results if type(results) is tuple else (results, None)
    is_batch_inner = (heads > 1 and batch_stride < head_stride) or (tokens > 1 and batch_stride < token_stride)
    return _in_order_of(q, out) if batch > 1 and batch_stride > 0 and is_batch_inner else out, lse


def _in_order_of(q: Tensor, out: Tensor) -> Tensor:
    """A copy, as for sequence-first tensors."""
    order = [0]
    for axis in (1, 2):  # torch.compile cannot sort dynamic strides.
        order.insert(len([known for known in order if q.stride(known) >= q.stride(axis)]), axis)
    return out.permute(*order, 3).contiguous().permute(*[order.index(axis) for axis in range(3)], 3)


def _alignment_of(bias: Any, is_causal: bool, queries: int, keys: int) -> bool | Literal["top_left"]:
    if is_causal:
        raise ValueError(mismatch("is_causal", "True", "False, since attn_mask is a CausalBias"))
    if (bias.seq_len_q, bias.seq_len_kv) != (queries, keys):
        got = f"a CausalBias of {bias.seq_len_q} by {bias.seq_len_kv}"
        raise ValueError(mismatch("attn_mask", got, f"one of {queries} queries by {keys} keys"))
    return "top_left" if bias.variant == type(bias.variant).UPPER_LEFT else True


def _with_four_axes(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> tuple[torch.Size, list[Tensor]]:
    """The axes before the heads broadcast, and become one. Heads broadcast too, unless they are grouped."""
    q, k, v = (tensor[(None,) * max(4 - tensor.dim(), 0)] for tensor in (query, key, value))
    if q.shape[:-2] == k.shape[:-2] == v.shape[:-2]:
        return q.shape[:-3], [tensor.flatten(0, -4) for tensor in (q, k, v)]
    compared = -3 if enable_gqa else -2
    try:
        shape = torch.broadcast_shapes(*(tensor.shape[:compared] for tensor in (q, k, v)))
    except RuntimeError:
        got = ", ".join(str(list(tensor.shape)) for tensor in (query, key, value))
        expected = "leading axes that broadcast" + ("" if enable_gqa else ", or enable_gqa=True for grouped heads")
        raise ValueError(mismatch("query, key and value", f"the shapes {got}", expected)) from None
    batch = shape if enable_gqa else shape[:-1]
    if not enable_gqa:
        q = q.expand(*shape, -1, -1)
    if k.shape[-3] != v.shape[-3]:
        heads = math.lcm(k.shape[-3], v.shape[-3])
        k, v = (tensor.repeat_interleave(heads // tensor.shape[-3], -3) for tensor in (k, v))
    return batch, [tensor.expand(*batch, -1, -1, -1).flatten(0, -4) for tensor in (q, k, v)]
