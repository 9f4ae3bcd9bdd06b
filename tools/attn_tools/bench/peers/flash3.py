"""FlashAttention-3's forward pass, as vLLM builds it. Engines plan once for all layers, so its plan is not timed."""

from functools import partial
from importlib import import_module
from typing import Any

import torch

from attn_tools.bench.case import Case, Entry, Unsupported
from attn_tools.bench.paged import PagedCase

import_module("vllm.vllm_flash_attn._vllm_fa3_C")
_OPS = torch.ops._vllm_fa3_C


def flash3(case: Case) -> Entry:
    w = case.workload
    case.accept_only("window", "sinks", "softcap", "documents", "v_head_dim", "fp8", "pages")
    if w.dtype == "f32" or (w.sinks and w.q_heads > 64):
        raise Unsupported("no f32, or sinks with over 64 heads")
    q, k, v = case.packed()
    q, q_v = q.to(k.dtype), None
    if w.v_in_k and w.v_dim < w.head_dim:
        # MLA: the scores are q·k + q_v·v.
        q, q_v, k = q[..., w.v_dim :], q[..., : w.v_dim], k[..., w.v_dim :]
    shared = {
        "cu_seqlens_q": case.q_offsets,
        "cu_seqlens_k": None if w.page_size else case.kv_offsets,
        "max_seqlen_q": case.max_q_len,
        "max_seqlen_k": case.max_kv_len,
        "is_causal": bool(w.causal),
        "window_size_left": w.window - 1,
        "window_size_right": 0 if w.window else -1,
        "num_splits": 0,
        "sm_margin": 0,
    }
    plan = _bound(
        _OPS.get_scheduler_metadata,
        batch_size=len(case.kv_lens),
        num_heads=w.q_heads,
        num_heads_k=w.kv_heads,
        headdim=q.shape[-1],
        headdim_v=w.v_dim,
        qkv_dtype=q.dtype,
        seqused_k=case.kv_lens,
        page_size=w.page_size or None,
        max_seqlen_k_new=0,
        has_softcap=bool(w.softcap),
        **shared,
    )()
    pages = {"page_table": case.page_table, "seqused_k": case.kv_lens} if isinstance(case, PagedCase) else {}
    call = _bound(
        _OPS.fwd,
        q=q,
        k=k,
        v=v,
        q_v=q_v,
        softmax_scale=w.head_dim**-0.5,
        softcap=float(w.softcap),
        s_aux=None if case.sinks is None else case.sinks.bfloat16(),
        is_rotary_interleaved=True,
        scheduler_metadata=plan,
        cp_world_size=1,
        cp_rank=0,
        **pages,
        **shared,
    )
    shortcut = "with FP8 queries" if w.dtype != w.kv_type else ""
    return Entry(call, lambda results: case.from_tokens(results[0]), shortcut)


def _bound(op: Any, **given: Any) -> partial[Any]:
    """These ops have dozens of optional arguments, and no defaults."""
    return partial(op, **dict.fromkeys(argument.name for argument in op.default._schema.arguments) | given)
