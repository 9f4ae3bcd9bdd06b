"""FlashAttention's functions for training and for prompts."""

from typing import Any, NoReturn

import torch
from torch import Tensor

from attnc._frontend.checks import mismatch
from attnc.flash_attn.options import attend, per_sequence, translated
from attnc.functional import attention, paged_attention, varlen_attention


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Any = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    **later: Any,
) -> Any:
    """With `return_attn_probs` it returns the output, the LSE, and an empty tensor for the weights."""

    def keys_before() -> Tensor:
        return per_sequence(k.shape[1] - q.shape[1], q.shape[0], q.device)

    common = softmax_scale, causal, window_size, softcap, alibi_slopes, return_attn_probs
    options = translated(q, k, *common, later, keys_before)
    options["layout"] = "bshd"
    if dropout_p != 0:
        options["dropout_p"] = dropout_p
    results = attend(attention, q, k, v, **options)
    return (*results, q.new_empty(0)) if return_attn_probs else results


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor | None = None,
    max_seqlen_q: int | None = None,
    max_seqlen_k: int | None = None,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Any = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
    *,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    page_table: Tensor | None = None,
    **later: Any,
) -> Any:
    """With a table, K and V are pages, and `seqused_k` may stand in for `cu_seqlens_k`. The maxima are not needed."""
    page_table = page_table if block_table is None else block_table
    if cu_seqlens_k is None and (page_table is None or seqused_k is None):
        raise TypeError(mismatch("cu_seqlens_k", None, "a tensor, or else block_table and seqused_k"))

    def keys_before() -> Tensor:
        return _lengths(cu_seqlens_k, seqused_k) - _lengths(cu_seqlens_q, seqused_q)

    common = softmax_scale, causal, window_size, softcap, alibi_slopes, return_attn_probs
    options = translated(q, k, *common, later, keys_before) | {"dropout_p": dropout_p, "q_lens": seqused_q}
    if page_table is not None:
        results = _paged(q, k, v, page_table, _lengths(cu_seqlens_k, seqused_k), q_offsets=cu_seqlens_q, **options)
    else:
        if seqused_k is not None:
            options |= {"q_lens": _lengths(cu_seqlens_q, seqused_q), "kv_lens": seqused_k}
        results = attend(varlen_attention, q, k, v, cu_seqlens_q, cu_seqlens_k, **options)
    return (*results, q.new_empty(0)) if return_attn_probs else results


def _lengths(offsets: Any, used: Tensor | None) -> Tensor:
    return offsets.diff() if used is None else used


def _paged(q: Tensor, k: Tensor, v: Tensor, *tables: Tensor, **options: Any) -> Any:
    """As in FlashAttention, tensors may require gradients, and only asking for those fails."""
    if not (torch.is_grad_enabled() and (q.requires_grad or k.requires_grad or v.requires_grad)):
        return attend(paged_attention, q, k, v, *tables, **options)
    return _WithoutBackward.apply(lambda: attend(paged_attention, q, k, v, *tables, **options), q, k, v)


class _WithoutBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, compute: Any, *_: Tensor) -> Any:
        return compute()

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> NoReturn:
        raise NotImplementedError("attention over a paged cache has no backward pass")


def flash_attn_qkvpacked_func(
    qkv: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Any = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    **later: Any,
) -> Any:
    """qkv is [batch, length, 3, heads, dim]."""
    common = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, return_attn_probs
    q, k, v = _unpacked("qkv", qkv, 5)
    return flash_attn_func(q, k, v, *common, **later)


def flash_attn_kvpacked_func(
    q: Tensor,
    kv: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Any = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    **later: Any,
) -> Any:
    """kv is [batch, length, 2, kv_heads, dim]."""
    common = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, return_attn_probs
    k, v = _unpacked("kv", kv, 5)
    return flash_attn_func(q, k, v, *common, **later)


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor,
    cu_seqlens: Tensor,
    max_seqlen: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Any = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    **later: Any,
) -> Any:
    """qkv is [tokens, 3, heads, dim]."""
    common = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, return_attn_probs
    sequences = cu_seqlens, cu_seqlens, max_seqlen, max_seqlen
    q, k, v = _unpacked("qkv", qkv, 4)
    return flash_attn_varlen_func(q, k, v, *sequences, *common, **later)


def flash_attn_varlen_kvpacked_func(
    q: Tensor,
    kv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Any = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    **later: Any,
) -> Any:
    """kv is [tokens, 2, kv_heads, dim]."""
    common = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, return_attn_probs
    sequences = cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k
    k, v = _unpacked("kv", kv, 4)
    return flash_attn_varlen_func(q, k, v, *sequences, *common, **later)


def _unpacked(name: str, packed: Tensor, rank: int) -> Any:
    """It has a part for each letter of its name."""
    if packed.dim() != rank or packed.shape[-3] != len(name):
        raise ValueError(
            mismatch(name, f"shape {list(packed.shape)}", f"{rank} axes that end in [{len(name)}, heads, dim]")
        )
    return packed.unbind(-3)
