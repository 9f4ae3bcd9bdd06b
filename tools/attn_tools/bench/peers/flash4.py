"""FlashAttention-4, with its default settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cutlass
from cutlass import cute
from flash_attn.cute import flash_attn_func, flash_attn_varlen_func

from attn_tools.bench.case import DenseCase, Entry, Unsupported


def flash4_deterministic(case: DenseCase) -> Entry:
    """With the backward pass that gives the same bits on every run, as attnc's does."""
    if not case.workload.backward:
        raise Unsupported("only for backward passes")
    return flash4(case, deterministic=True)


def flash4(case: DenseCase, deterministic: bool = False) -> Entry:
    w = case.workload
    case.accept_only("window", "sinks", "softcap", "alibi", "documents", "backward", "v_head_dim")
    if max(w.head_dim, w.v_dim) > 256 or w.dtype == "f32":
        raise Unsupported("no f32, or heads of over 256 columns")
    if w.alibi and (w.softcap or not w.causal):
        raise Unsupported("no ALiBi with a soft-cap or without causal")
    options = {
        "causal": bool(w.causal),
        "window_size": (w.window - 1, 0) if w.window else (None, None),
        "deterministic": deterministic,
        "learnable_sink": case.sinks,
        "softcap": float(w.softcap),
        "score_mod": _causal_alibi(w.q_heads, w.kv_len - w.q_len) if w.alibi else None,
    }
    if w.documents:
        options |= {"cu_seqlens_q": case.q_offsets, "cu_seqlens_k": case.kv_offsets}
        options |= {"max_seqlen_q": case.max_q_len, "max_seqlen_k": case.max_kv_len}
    call = partial(flash_attn_varlen_func if w.documents else flash_attn_func, *case.by_token(), **options)
    return Entry(call, lambda results: case.from_tokens(results[0]))


def _causal_alibi(heads: int, shift: int) -> Callable[..., Any]:
    """A score_mod sees small vectors. Its last four parameters are passed by these names."""

    def score_mod(score: Any, b: Any, h: Any, q_idx: Any, kv_idx: Any, seqlen_info: Any, aux_tensors: Any) -> Any:
        slope = cute.math.exp2((h.to(cutlass.Float32) + 1.0) * (-8 / heads), fastmath=True)
        return score - slope * (q_idx - kv_idx + shift).to(cutlass.Float32)

    return score_mod
