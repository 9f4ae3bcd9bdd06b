"""flash_attn_with_kvcache. Rotating and appending are a few ops of torch's, ahead of the attention."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from attnc._frontend.checks import mismatch
from attnc._frontend.recording import is_recording
from attnc.flash_attn.options import attend, per_sequence, translated
from attnc.functional import attention, paged_attention

_NEGATIVE_PLACE = "k and v have no place in the cache: cache_seqlens, cache_batch_idx or block_table is negative there"


@torch.no_grad()
def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: int | Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Any = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
    *,
    page_table: Tensor | None = None,
    cu_seqlens_q: Tensor | None = None,
    cu_seqlens_k_new: Tensor | None = None,
    rotary_seqlens: Tensor | None = None,
    **later: Any,
) -> Any:
    """Writes `k` and `v` into the caches at `cache_seqlens`, and then attends to the caches. It has no gradient."""
    page_table = page_table if block_table is None else block_table
    batch = q.shape[0] if cu_seqlens_q is None else cu_seqlens_q.shape[0] - 1
    capacity = k_cache.shape[1] * (1 if page_table is None else page_table.shape[1])
    _check_combination(k, v, rotary_cos, rotary_sin, cache_seqlens, cache_leftpad, page_table)
    lengths: Any = capacity if cache_seqlens is None else cache_seqlens
    if not isinstance(lengths, Tensor):
        lengths = per_sequence(lengths, batch, q.device)
    for name, given in (("cache_seqlens", lengths), ("rotary_seqlens", rotary_seqlens)):
        if given is not None and given.shape != (batch,):
            raise ValueError(mismatch(name, f"shape {list(given.shape)}", f"[batch = {batch}]"))
    if page_table is not None and cache_batch_idx is not None:
        page_table = page_table[cache_batch_idx]
    elif page_table is None and not (cache_batch_idx is cache_leftpad is cu_seqlens_q is None):
        # Each row of the cache is then one page.
        page_table = (torch.arange(batch, device=q.device) if cache_batch_idx is None else cache_batch_idx)[:, None]
    kv_lens = lengths if k is None else lengths + _count(k, cu_seqlens_k_new)
    if cache_leftpad is not None:
        kv_lens = kv_lens - cache_leftpad
    common = softmax_scale, causal, window_size, softcap, alibi_slopes, return_softmax_lse
    options = translated(q, k_cache, *common, later, lambda: kv_lens - _count(q, cu_seqlens_q))

    if k is not None and v is not None:
        tokens = (batch, k.shape[1]) if cu_seqlens_k_new is None else k.shape[:1]
        for name, new, cache in (("k", k, k_cache), ("v", v, v_cache)):
            if new.shape != (*tokens, *cache.shape[2:]):  # The write would broadcast it.
                raise ValueError(mismatch(name, f"shape {list(new.shape)}", str([*tokens, *cache.shape[2:]])))
        positions = _positions(lengths, k, cu_seqlens_k_new)
        if rotary_cos is not None and rotary_sin is not None:
            starts = lengths if rotary_seqlens is None else rotary_seqlens
            rotated = partial(_rotated, cos=rotary_cos, sin=rotary_sin, is_interleaved=rotary_interleaved)
            k_positions = positions if rotary_seqlens is None else _positions(starts, k, cu_seqlens_k_new)
            # Queries that all see the same keys also share one position.
            is_ordered = causal or "window" in options or options.get("mask_mod") is not None
            are_alike = cu_seqlens_q is cu_seqlens_k_new and q.shape[:-2] == k.shape[:-2] and q.dtype == k.dtype
            if are_alike and (is_ordered or (cu_seqlens_q is None and q.shape[1] == 1)):
                q, k = rotated(torch.cat([q, k], -2), k_positions).split([q.shape[-2], k.shape[-2]], -2)
            else:
                q, k = rotated(q, _positions(starts, q, cu_seqlens_q, is_ordered)), rotated(k, k_positions)
        if _can_scatter(positions, page_table, k_cache, v_cache):
            _scatter(positions, page_table, (k_cache, k), (v_cache, v))
        else:
            rows, slots = _places(_sequences(k, cu_seqlens_k_new), positions.long(), page_table, k_cache.shape[1])
            k_cache[rows, slots], v_cache[rows, slots] = k, v

    if cu_seqlens_q is not None:
        options["q_offsets"] = cu_seqlens_q
    else:
        options["layout"] = "bshd"
        if q.shape[1] == capacity:  # Or else the queries could be taken for padded like the keys.
            options["q_lens"] = per_sequence(capacity, batch, q.device)
    if page_table is None:
        if k_cache.shape[0] > batch:
            k_cache, v_cache = k_cache[:batch], v_cache[:batch]
        return attend(attention, q, k_cache, v_cache, kv_lens=kv_lens, **options)
    if cache_leftpad is not None:
        k_cache, v_cache, page_table = _without_left_padding(k_cache, v_cache, page_table, cache_leftpad)
    return attend(paged_attention, q, k_cache, v_cache, page_table, kv_lens, **options)


def _check_combination(k: Any, v: Any, cos: Any, sin: Any, lengths: Any, left_padding: Any, page_table: Any) -> None:
    if (k is None) != (v is None) or (cos is None) != (sin is None):
        raise ValueError("k and v come together, and so do rotary_cos and rotary_sin")
    if k is not None and lengths is None:
        raise ValueError(mismatch("cache_seqlens", None, "the places where k and v go"))
    if k is None and cos is not None:
        raise ValueError(mismatch("rotary_cos", "a tensor", "none without k and v"))
    if left_padding is not None and page_table is not None:
        raise NotImplementedError("a paged cache cannot have cache_leftpad")


def _places(sequences: Tensor, positions: Tensor, page_table: Tensor | None, page_size: int) -> tuple[Tensor, Tensor]:
    """Each token's row or page of the cache, and its slot there."""
    rows, slots, least = sequences, positions, positions
    if page_table is not None:
        rows, slots = page_table[sequences, positions // page_size], positions % page_size
        least = torch.minimum(rows, positions)
    # torch counts a negative index from the end, so the write would land among other keys.
    torch._assert_async(least.ge(0).all(), _NEGATIVE_PLACE)
    return rows, slots


def _can_scatter(positions: Tensor, page_table: Tensor | None, *caches: Tensor) -> bool:
    """Only the plain kernels of a GPU's gather and scatter are sure to refuse a negative index before it does harm."""
    if not positions.is_cuda or is_recording(torch) or torch.are_deterministic_algorithms_enabled():
        return False
    are_flat = page_table is None or all(cache.stride(0) == cache.shape[1] * cache.stride(1) for cache in caches)
    is_fp8 = caches[0].element_size() == 1  # torch scatters none.
    return positions.dim() == 2 and are_flat and not is_fp8


def _scatter(positions: Tensor, page_table: Tensor | None, *writes: tuple[Tensor, Tensor]) -> None:
    """Takes about half the launches that indexing does. `writes` are each a cache and its new tokens."""
    if page_table is not None:
        page_size = writes[0][0].shape[1]
        pages = page_table.gather(1, positions // page_size).long()  # In 32 bits, a wild one could wrap into the cache.
        positions = torch.add(positions % page_size, pages, alpha=page_size).flatten()
        writes = tuple((cache.flatten(0, 1), new.flatten(0, 1)) for cache, new in writes)
    for cache, new in writes:
        cache.scatter_(-3, positions.as_strided(new.shape, (*positions.stride(), 0, 0)), new)


def _count(tokens: Tensor, offsets: Tensor | None) -> Any:
    """Of each sequence's tokens."""
    return tokens.shape[1] if offsets is None else offsets.diff()


def _sequences(tokens: Tensor, offsets: Tensor | None) -> Tensor:
    """That of each token. It broadcasts to the axes before the heads."""
    numbers = torch.arange(tokens.shape[0], device=tokens.device)
    return numbers[:, None] if offsets is None else torch.searchsorted(offsets[1:], numbers, right=True)


def _positions(starts: Tensor, tokens: Tensor, offsets: Tensor | None, advances: bool = True) -> Tensor:
    """That of each token, where each sequence's first is at its entry of `starts`."""
    if offsets is None:
        first = starts.unsqueeze(1)
        advances = advances and tokens.shape[1] != 1
        return first + torch.arange(tokens.shape[1], device=tokens.device) if advances else first
    if not advances:
        return starts[_sequences(tokens, offsets)]
    return (starts - offsets[:-1])[_sequences(tokens, offsets)] + torch.arange(tokens.shape[0], device=tokens.device)


def _rotated(x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, is_interleaved: bool) -> Tensor:
    half = cos.shape[-1]
    is_partial, pair_axis = 2 * half < x.shape[-1], -1 if is_interleaved else -2
    places = positions.unsqueeze(-1)  # For the heads.
    cos, sin = torch.embedding(cos, places), torch.embedding(sin, places)
    pairs = (x[..., : 2 * half] if is_partial else x).float().unflatten(-1, (half, 2) if is_interleaved else (2, half))
    turned = pairs * cos.unsqueeze(pair_axis)
    turned.select(pair_axis, 0).addcmul_(pairs.select(pair_axis, 1), sin, value=-1)
    turned.select(pair_axis, 1).addcmul_(pairs.select(pair_axis, 0), sin)
    rotated = turned.flatten(-2).to(x.dtype)
    return torch.cat([rotated, x[..., 2 * half :]], -1) if is_partial else rotated


def _without_left_padding(k_cache: Tensor, v_cache: Tensor, rows: Tensor, padding: Tensor) -> tuple[Tensor, ...]:
    """The caches as pages of one token, and a table that starts after the padding.

    A mask would not do: the padding may hold NaN, which a weight of zero does not hide.
    """
    if k_cache.stride(0) * v_cache.stride(1) != k_cache.stride(1) * v_cache.stride(0):
        k_cache, v_cache = k_cache.contiguous(), v_cache.contiguous()
    row_count, length = k_cache.shape[:2]
    unit = math.gcd(*k_cache.stride()[:2])
    row_step, token_step = k_cache.stride(0) // unit, k_cache.stride(1) // unit
    page_count = (row_count - 1) * row_step + (length - 1) * token_step + 1

    def as_pages(cache: Tensor) -> Tensor:
        stride = math.gcd(*cache.stride()[:2])
        return cache.as_strided((page_count, 1, *cache.shape[2:]), (stride, stride, *cache.stride()[2:]))

    slots = padding[:, None] + torch.arange(length, device=padding.device)
    return as_pages(k_cache), as_pages(v_cache), rows * row_step + slots * token_step
