"""attnc in JAX, under `jit`, `grad` and `vmap`."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp

from attnc._frontend.checks import mismatch
from attnc._frontend.tracing.tracer import load
from attnc.jax.calls import call

__all__ = ["attention", "dot_product_attention", "paged_attention", "varlen_attention"]


def attention(q: Any, k: Any, v: Any, **options: Any) -> Any:
    """`attnc.attention`. Dropout needs a `seed`, such as `jax.random.bits(key)`."""
    return call({"q": q, "k": k, "v": v, **options})


def varlen_attention(q: Any, k: Any, v: Any, q_offsets: Any, kv_offsets: Any, **options: Any) -> Any:
    """`attnc.varlen_attention`."""
    return call({"q": q, "k": k, "v": v, "q_offsets": q_offsets, "kv_offsets": kv_offsets, **options})


def paged_attention(q: Any, k_pages: Any, v_pages: Any, page_table: Any, kv_lens: Any, **options: Any) -> Any:
    """`attnc.paged_attention`."""
    pages = {"k_pages": k_pages, "v_pages": v_pages, "page_table": page_table}
    return call({"q": q, **pages, "kv_lens": kv_lens, **options})


def dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    bias: Any = None,
    mask: Any = None,
    *,
    scale: float | None = None,
    is_causal: bool = False,
    query_seq_lengths: Any = None,
    key_value_seq_lengths: Any = None,
    local_window_size: int | tuple[int, int] | None = None,
    implementation: str | None = None,
    return_residual: bool = False,
) -> Any:
    """`jax.nn.dot_product_attention`, but that a query which sees no key gives zeros. `implementation` is not read."""
    q, k, v = _with_four_axes("query", query), _with_four_axes("key", key), _with_four_axes("value", value)
    options: dict[str, Any] = {"layout": "bshd", "scale": scale, "return_lse": return_residual}
    options |= {"causal": "top_left" if is_causal else False}
    options |= {"q_lens": query_seq_lengths, "kv_lens": key_value_seq_lengths}
    conditions = []
    if mask is not None:
        if (mask := _with_four_axes("mask", mask)).dtype != bool:
            raise TypeError(mismatch("mask", f"type {mask.dtype}", "booleans"))
        if bias is None:
            options["mask"] = mask
        else:  # Joining the two would make an array of every score.
            conditions.append(_reading(mask, (q.shape[0], q.shape[2], q.shape[1], k.shape[1])))
    if bias is not None:
        bias = _with_four_axes("bias", bias)
        options["mask"] = bias if jnp.issubdtype(bias.dtype, jnp.floating) else bias.astype(jnp.float32)
    if local_window_size is not None:
        left, right = (local_window_size,) * 2 if isinstance(local_window_size, int) else local_window_size
        # JAX aligns a window to the first key. attnc's `window` does so only if causal, or if the lengths are equal.
        if is_causal or (q.shape[1] == k.shape[1] and query_seq_lengths is key_value_seq_lengths is None):
            options["window"] = left, right
        else:
            conditions.append(lambda b, h, q_idx, kv_idx: (q_idx - left <= kv_idx) & (kv_idx <= q_idx + right))
    if conditions:
        options["mask_mod"] = lambda *indices: reduce(operator.and_, [holds(*indices) for holds in conditions])
    results = attention(q, k, v, **options)
    rows = jnp.shape(query)[:-1]
    if not return_residual:
        return results.reshape(*rows, v.shape[-1])
    out, lse = results
    return out.reshape(*rows, v.shape[-1]), jax.lax.stop_gradient(lse).swapaxes(1, 2).astype(k.dtype).reshape(rows)


def _with_four_axes(name: str, array: Any) -> jax.Array:
    array = jnp.asarray(array)
    if array.ndim > 4:
        raise ValueError(mismatch(name, f"shape {list(array.shape)}", "at most 4 axes"))
    return jnp.expand_dims(array, range(4 - array.ndim))


def _reading(mask: jax.Array, scores: tuple[int, ...]) -> Callable[..., Any]:
    if any(size not in (1, wanted) for size, wanted in zip(mask.shape, scores, strict=True)):
        raise ValueError(mismatch("mask", f"shape {list(mask.shape)}", f"one that broadcasts to {list(scores)}"))

    def is_visible(*indices: Any) -> Any:
        return load(mask, tuple(0 if size == 1 else index for size, index in zip(mask.shape, indices, strict=True)))

    return is_visible
