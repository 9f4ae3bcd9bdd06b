"""Attention on arrays. Each function compiles on first use, and then comes from the cache.

Editors and type checkers read functional.pyi, which spells out every keyword. Here they arrive as `**options`, so that
a call pays only for those that it gives.
"""

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

from attnc._frontend import arrays
from attnc._frontend.arrays import Array
from attnc._frontend.binding import Values
from attnc._frontend.calls import DISPATCHERS, merge_stacked
from attnc._frontend.checks import mismatch
from attnc._frontend.destination import check_is_writable
from attnc._frontend.options import OPTIONS
from attnc._frontend.recording import is_recording
from attnc._frontend.vjp import Backward, forward_and_backward


def _takes_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Shows each option as a keyword to `help` and to the stub's generator."""
    signature = inspect.signature(function)
    *positional, _ = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=option.annotation)
        for name, option in OPTIONS.items()
        if name not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=[*positional, *keywords])  # type: ignore[attr-defined]
    return function


def _is_watched(array: Array) -> bool:
    """Whether torch records, autocasts or wants only shapes. Any other call skips the custom ops, and their cost."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(array, torch.Tensor):
        return False
    return is_recording(torch) or torch._C._is_any_autocast_enabled() or array.is_meta  # type: ignore[no-any-return]


def _call(kind: str, values: Values, out: Array = None) -> Any:
    if out is not None:
        return _call_into(kind, values, out)
    if _is_watched(values["q"]):
        from attnc._frontend import torch_capture

        return torch_capture.call(kind, values)
    return DISPATCHERS[kind](values)


def _call_into(kind: str, values: Values, out: Array) -> Any:
    check_is_writable(out)
    values["out"] = out
    results = _call(kind, values)
    return (out, *results[1:]) if isinstance(results, tuple) else out


@_takes_options
def attention(q: Array, k: Array, v: Array, *, out: "Array | None" = None, **options: Any) -> Any:
    """softmax(scale · Q Kᵀ) V, in q's library and on q's device.

    q is [batch, heads, q_len, dim], k is [batch, kv_heads, kv_len, dim] and v is [batch, kv_heads, kv_len, v_dim], with
    any strides. `layout="bshd"` swaps the middle axes of all three and of the output. The options apply in this order:

    q_rope, k_rope  further columns of Q and K, in arrays of their own, as MLA keeps its rotary parts
    q_scale, k_scale, v_scale   multiply Q, K and V, as FP8 needs: numbers, or arrays of [batch, kv_heads]. FP8 K and V
                    may instead have a scale for each token: an array of their shape, with a last axis of 1
    scale           dim ** -0.5 by default
    softcap         c · tanh(score / c)
    alibi_slopes    [heads] or [batch, heads]: subtracts slope · distance, aligned like `causal`
    score_mod       a function (score, b, h, q_idx, kv_idx) -> score
    mask            booleans (True attends), or floats to add; broadcasts to [batch, heads, q_len, kv_len]
    mask_mod        a function (b, h, q_idx, kv_idx) -> bool
    key_indices     integers that broadcast to [batch, kv_heads or heads, blocks of queries, top_k]: the blocks of keys
                    that each block of queries sees. A negative entry is none, and one that is listed twice counts twice
    index_block     (queries, keys): the sizes of those blocks
    causal          True: the last query sees the last key; "top_left": the first query sees only the first key
    window          n, with `causal`: the n latest keys; or (left, right): that many on each side, None for all
    q_lens, kv_lens [batch]: the live queries and keys of each sequence; the last of each are the ones that align
    sinks           [heads]: one more logit in the denominator, not scaled
    dropout_p, seed an integer, or an array that holds one; left out, it is drawn at each call, on q's device
    return_lse      also returns the natural log of the denominator: [batch, heads, q_len], f32
    batch_invariant a query's result has the same bits in any batch, as a row of a prompt or decoded alone
    shared_prefix   only for `paged_attention`
    deterministic   changes nothing: every run of either pass gives the same bits
    schedule        an `attnc.Schedule`
    out             an array of the output's shape and type, with any strides, that is written and returned

    A row that sees no key gives zeros. Tensors that require gradients get them through torch's autograd.
    """
    return _call("dense", {"q": q, "k": k, "v": v, **options}, out)


@_takes_options
def varlen_attention(
    q: Array, k: Array, v: Array, q_offsets: Array, kv_offsets: Array, *, out: "Array | None" = None, **options: Any
) -> Any:
    """`attention` on sequences that are packed into [tokens, heads, dim].

    Sequence i has the queries from q_offsets[i] up to q_offsets[i + 1], and likewise its keys. Positions count from
    each sequence's start. The LSE is [heads, tokens], and a mask broadcasts to [heads, tokens of q, tokens of k].
    """
    return _call("varlen", {"q": q, "k": k, "v": v, "q_offsets": q_offsets, "kv_offsets": kv_offsets, **options}, out)


@_takes_options
def paged_attention(
    q: Array,
    k_pages: Array,
    v_pages: Array,
    page_table: Array,
    kv_lens: Array,
    *,
    q_offsets: "Array | None" = None,
    out: "Array | None" = None,
    **options: Any,
) -> Any:
    """`attention` on a cache of [pages, page_size, kv_heads, dim].

    Key j of sequence b is in slot j % page_size of the page page_table[b, j // page_size]. `layout` applies to q and
    the output.

    With `q_offsets`, q is [tokens, heads, dim], and sequence b has the queries from q_offsets[b] up to
    q_offsets[b + 1]: a prompt, a chunk of one, or a single token. The LSE is then [heads, tokens], and a mask
    broadcasts to [heads, tokens, keys of a sequence].

    `shared_prefix=True` finds the leading pages that all sequences share, and reads them once. Only the speed changes.
    """
    values = {"q": q, "k_pages": k_pages, "v_pages": v_pages, "page_table": page_table, "kv_lens": kv_lens, **options}
    if q_offsets is not None:
        values["q_offsets"] = q_offsets
    return _call("paged", values, out)


@_takes_options
def attention_vjp(
    q: Array, k: Array, v: Array, q_offsets: Array = None, kv_offsets: Array = None, **options: Any
) -> tuple[Any, Backward]:
    """What `attention` gives, or with offsets `varlen_attention`, and a function for the backward pass.

    `backward(d_out, d_lse=None, wrt=("q", "k", "v"))` returns a gradient for each name in `wrt`, which may also hold
    "sinks", "mask", "alibi_slopes", "q_scale" and "k_scale". Under "score_mod" it returns a list: a gradient for each
    array of floats that the function reads, in the order of their first reads. It holds copies of the arguments and of
    the output, so the caller may write to those.
    """
    offsets = {} if q_offsets is None and kv_offsets is None else {"q_offsets": q_offsets, "kv_offsets": kv_offsets}
    return forward_and_backward({"q": q, "k": k, "v": v, **offsets, **options})


def merge(outs: Sequence[Array] | Array, lses: Sequence[Array] | Array, *, layout: str = "bhsd") -> tuple[Array, Array]:
    """The output and the LSE over all keys, from those of the same queries over disjoint parts of the keys.

    Each argument is a list, which is stacked, or one array whose first axis counts the parts.
    """
    if _is_watched(outs[0] if isinstance(outs, list | tuple) and outs else outs):
        from attnc._frontend import torch_capture

        return torch_capture.merge(outs, lses, layout)
    merged = merge_stacked({"outs": _stacked("outs", outs), "lses": _stacked("lses", lses), "layout": layout})
    return arrays.like(outs[0], merged) if isinstance(outs, list | tuple) else merged


def _stacked(name: str, parts: Any) -> Array:
    if not isinstance(parts, list | tuple):
        return parts
    if not parts:
        raise ValueError(mismatch(name, "no parts", "at least one"))
    adopted = [arrays.adopt(name, part) for part in parts]
    facts = [arrays.facts_of(name, part) for part in adopted]
    kinds = [f"{it.type}{list(it.layout.shape)} on {arrays.device_name(it.device)}" for it in facts]
    for number, kind in enumerate(kinds):
        if kind != kinds[0]:
            raise ValueError(mismatch(f"{name}[{number}]", kind, f"{kinds[0]}, like {name}[0]"))
    return arrays.stacked(adopted)
