"""Attention as its definition reads: dense, in float64, on NumPy. It shares no code with the compiler.

The arguments mean what they mean in `attnc.attention`, `attnc.varlen_attention` and `attnc.paged_attention`.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Floats = NDArray[np.float64]


class Result(NamedTuple):
    out: Floats
    lse: Floats


def attention(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    *,
    scale: float | None = None,
    softcap: float | None = None,
    alibi_slopes: ArrayLike | None = None,
    score_mod: Callable[..., Any] | None = None,
    mask: ArrayLike | None = None,
    mask_mod: Callable[..., Any] | None = None,
    key_indices: ArrayLike | None = None,
    index_block: tuple[int, int] = (1, 1),
    causal: bool | str = False,
    window: int | tuple[int | None, int | None] | None = None,
    q_lens: ArrayLike | None = None,
    kv_lens: ArrayLike | None = None,
    sinks: ArrayLike | None = None,
    dropout_p: float = 0.0,
    kept: ArrayLike | None = None,
    rows: ArrayLike | None = None,
    stored_as: DTypeLike = np.float64,
) -> Result:
    """Takes [batch, heads, length, dim]. `score_mod` and `mask_mod` are called once, on arrays that broadcast.

    Dropout draws nothing here: `kept` says which weights survive. `rows` computes only those queries, to spot-check a
    long sequence. `stored_as` rounds the scores, the weights and the output, as unfused code in that type does.
    """
    q, k, v = (np.asarray(array, np.float64) for array in (q, k, v))
    (batch, heads, q_len, dim), kv_len = q.shape, k.shape[2]
    rows = np.arange(q_len) if rows is None else np.asarray(rows)
    b, h, i, j = np.ix_(np.arange(batch), np.arange(heads), rows, np.arange(kv_len))

    def of_rows(array: ArrayLike) -> NDArray[Any]:
        return np.broadcast_to(np.asarray(array), (batch, heads, q_len, kv_len))[:, :, rows]

    def stored(array: Floats) -> Floats:
        return array.astype(stored_as).astype(np.float64)

    live_queries = q_len if q_lens is None else np.asarray(q_lens, np.int64)[b]
    live_keys = kv_len if kv_lens is None else np.asarray(kv_lens, np.int64)[b]
    keys_behind = i + (0 if causal == "top_left" else live_keys - live_queries) - j
    visible = (i < live_queries) & (j < live_keys) & _in_band(keys_behind, bool(causal), window)

    # NaN and infinity are ordinary inputs here.
    with np.errstate(all="ignore"):
        scores = stored(_grouped_matmul(q[:, :, rows], k.swapaxes(2, 3)) * (dim**-0.5 if scale is None else scale))
        if softcap is not None:
            scores = softcap * np.tanh(scores / softcap)
        if alibi_slopes is not None:
            scores = scores - np.asarray(alibi_slopes, np.float64)[..., None, None] * np.abs(keys_behind)
        if score_mod is not None:
            scores = np.broadcast_to(np.asarray(score_mod(scores, b, h, i, j), np.float64), scores.shape)
        if mask is not None and np.asarray(mask).dtype == bool:
            visible = visible & of_rows(mask)
        elif mask is not None:
            scores = scores + of_rows(mask).astype(np.float64)
        if mask_mod is not None:
            visible = visible & np.asarray(mask_mod(b, h, i, j), bool)
        if key_indices is not None:
            times = _times_listed(np.asarray(key_indices), index_block, heads, rows, kv_len)
            visible, scores = visible & (times > 0), scores + np.log(times)

        visible = np.broadcast_to(visible, scores.shape)
        weights, lse = _softmax(np.where(visible, scores, -np.inf), sinks)
        if dropout_p:
            if kept is None:
                raise ValueError("kept: got None, expected the weights that survive dropout")
            weights = np.where(of_rows(kept), weights / (1 - dropout_p), 0)
        # A key that no query sees may hold anything, and 0 · NaN is NaN.
        seen = visible.reshape(batch, k.shape[1], heads // k.shape[1] * len(rows), kv_len, 1).any(axis=2)
        return Result(stored(_grouped_matmul(stored(weights), np.where(seen, v, 0))), lse)


def varlen_attention(
    q: ArrayLike, k: ArrayLike, v: ArrayLike, q_offsets: ArrayLike, kv_offsets: ArrayLike, **options: Any
) -> Result:
    """Takes [tokens, heads, dim]. The LSE is [heads, tokens]."""
    k, v = (np.asarray(array, np.float64).swapaxes(0, 1)[None] for array in (k, v))
    spans = [slice(*span) for span in pairwise(np.asarray(kv_offsets))]
    return _packed_attention(
        q, q_offsets, [(k[:, :, span], v[:, :, span], span) for span in spans], v.shape[3], options
    )


def paged_attention(
    q: ArrayLike,
    k_pages: ArrayLike,
    v_pages: ArrayLike,
    page_table: ArrayLike,
    kv_lens: ArrayLike,
    q_offsets: ArrayLike | None = None,
    **options: Any,
) -> Result:
    """Takes pages [pages, page_size, kv_heads, dim], and q [batch, heads, length, dim] or packed."""

    def gathered(pages: ArrayLike) -> Floats:
        # The entries past a sequence's last page may hold anything.
        slots = np.asarray(pages, np.float64).take(np.asarray(page_table), axis=0, mode="clip")
        return slots.reshape(len(slots), -1, *slots.shape[3:]).swapaxes(1, 2)

    k, v = gathered(k_pages), gathered(v_pages)
    if q_offsets is None:
        return attention(q, k, v, kv_lens=kv_lens, **options)
    keys = [(k[number, None], v[number, None], slice(None)) for number in range(len(k))]
    return _packed_attention(q, q_offsets, keys, v.shape[3], {"kv_lens": kv_lens, **options})


def _packed_attention(
    q: ArrayLike, q_offsets: ArrayLike, keys: list[tuple[Floats, Floats, slice]], v_dim: int, options: dict[str, Any]
) -> Result:
    """`keys` has each sequence's K and V, and its columns of the mask."""
    q = np.asarray(q, np.float64).swapaxes(0, 1)[None]
    out, lse = np.zeros((*q.shape[1:3], v_dim)), np.full(q.shape[1:3], -np.inf)
    if options.get("sinks") is not None:
        lse[:] = np.asarray(options["sinks"], np.float64)[:, None]
    for number, (span, (k, v, columns)) in enumerate(zip(pairwise(np.asarray(q_offsets)), keys, strict=True)):
        queries, own = slice(*span), _of_sequence(options, number)
        if options.get("mask") is not None:
            mask = np.atleast_2d(options["mask"])
            own["mask"] = mask[
                ..., queries if mask.shape[-2] > 1 else slice(None), columns if mask.shape[-1] > 1 else slice(None)
            ]
        result = attention(q[:, :, queries], k, v, **own)
        out[:, queries], lse[:, queries] = result.out[0], result.lse[0]
    return Result(out.swapaxes(0, 1), lse)


def allowed_error(exact: Floats, unfused: Floats, dtype: DTypeLike) -> float:
    """Twice the largest error of unfused code, plus one rounding step of the largest result.

    In f32 the step is 1e-5 of that result, because there the sums themselves round as much as the output does.
    """
    finite = np.isfinite(exact)
    usable = finite & np.isfinite(unfused)
    step = max(float(ml_dtypes.finfo(dtype).eps), 1e-5) * np.abs(exact[finite]).max(initial=0)
    return float(2 * np.abs(unfused[usable] - exact[usable]).max(initial=0) + step)


def _in_band(keys_behind: NDArray[Any], causal: bool, window: int | tuple[int | None, int | None] | None) -> Any:
    left, right = (window - 1, 0) if isinstance(window, int) else window or (None, None)
    furthest_behind = np.inf if left is None else left
    furthest_ahead = 0 if causal else np.inf if right is None else right
    return (keys_behind <= furthest_behind) & (-keys_behind <= furthest_ahead)


def _times_listed(
    indices: NDArray[Any], block: tuple[int, int], heads: int, rows: NDArray[Any], kv_len: int
) -> NDArray[Any]:
    """For each score of these rows."""
    indices = indices[(None,) * (4 - indices.ndim)]
    lists = indices[:, :, np.minimum(rows // block[0], indices.shape[2] - 1)]
    counts = np.zeros((*lists.shape[:3], kv_len // block[1] + 2))
    # What names no block goes to a spare column.
    columns = np.where((lists < 0) | (lists >= counts.shape[3]), -1, lists)
    np.add.at(counts, (*np.indices(lists.shape)[:3], columns), 1)
    return counts[..., np.arange(kv_len) // block[1]].repeat(heads // lists.shape[1], axis=1)


def _softmax(scores: Floats, sinks: ArrayLike | None) -> tuple[Floats, Floats]:
    sink = -np.inf if sinks is None else np.asarray(sinks, np.float64)[:, None, None]
    top = np.maximum(scores.max(axis=3, keepdims=True, initial=-np.inf), sink)
    top = np.where(top == -np.inf, 0, top)
    weights = np.exp(scores - top)
    total = weights.sum(axis=3, keepdims=True) + np.exp(sink - top)
    return weights / np.where(total == 0, 1, total), (top + np.log(total))[..., 0]


def _grouped_matmul(by_head: Floats, by_kv_head: Floats) -> Floats:
    """Consecutive query heads share a KV head."""
    (batch, heads, rows, depth), (_, kv_heads, _, columns) = by_head.shape, by_kv_head.shape
    products = by_head.reshape(batch, kv_heads, heads // kv_heads * rows, depth) @ by_kv_head
    return products.reshape(batch, heads, rows, columns)


def _of_sequence(options: dict[str, Any], number: int) -> dict[str, Any]:
    """The options of a pack, for one of its sequences as a batch of one."""
    own = dict(options)
    if score_mod := options.get("score_mod"):
        own["score_mod"] = lambda score, b, *indices: score_mod(score, b + number, *indices)
    if mask_mod := options.get("mask_mod"):
        own["mask_mod"] = lambda b, *indices: mask_mod(b + number, *indices)
    if np.ndim(options.get("alibi_slopes", 0)) == 2:
        own["alibi_slopes"] = options["alibi_slopes"][number]
    if np.ndim(indices := options.get("key_indices", 0)) == 4:
        own["key_indices"] = indices[number % len(indices)]
    for name in ("q_lens", "kv_lens"):
        if options.get(name) is not None:
            own[name] = options[name][number : number + 1]
    return own
