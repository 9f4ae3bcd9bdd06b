"""FlashInfer's batch wrappers, each with the back end that it picks. Their plans are not timed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import flashinfer  # type: ignore[import-not-found]
import numpy as np
import torch

from attn_tools.bench.case import Case, Entry, Unsupported
from attn_tools.bench.paged import PagedCase
from attn_tools.bench.workloads import ceil_div

_WORKSPACE_BYTES = 2**29


def flash_infer(case: Case) -> Entry:
    w = case.workload
    is_mla = w.v_in_k and w.page_size and w.kv_heads == 1
    case.accept_only("v_head_dim", "pages", *(() if is_mla else ("window", "softcap", "documents", "fp8")))
    if w.dtype not in ("f16", "bf16"):
        raise Unsupported(f"no {w.dtype} queries")
    workspace = torch.zeros(_WORKSPACE_BYTES, dtype=torch.uint8, device=case.q.device)
    if not isinstance(case, PagedCase):
        return Entry(_packed(case, workspace), case.from_tokens)
    return Entry((_mla if is_mla else _paged)(case, workspace), case.from_tokens)


def _packed(case: Case, workspace: Any) -> Callable[[], Any]:
    w = case.workload
    wrapper = flashinfer.BatchPrefillWithRaggedKVCacheWrapper(workspace, "NHD")
    sizes = w.q_heads, w.kv_heads, w.head_dim
    wrapper.plan(case.q_offsets, case.kv_offsets, *sizes, head_dim_vo=w.v_dim, causal=bool(w.causal), **_options(case))
    return partial(wrapper.run, *case.packed())


def _paged(case: PagedCase, workspace: Any) -> Callable[[], Any]:
    w = case.workload
    last_page_lens = (case.kv_lens - 1) % w.page_size + 1
    plan = *_page_lists(case), last_page_lens, w.q_heads, w.kv_heads, w.head_dim, w.page_size
    if case.max_q_len == 1 and w.v_dim == w.head_dim:
        wrapper = flashinfer.BatchDecodeWithPagedKVCacheWrapper(workspace, "NHD", use_tensor_cores=True)
        wrapper.plan(*plan, **_options(case))
    else:
        wrapper = flashinfer.BatchPrefillWithPagedKVCacheWrapper(workspace, "NHD")
        wrapper.plan(case.q_offsets, *plan, head_dim_vo=w.v_dim, causal=bool(w.causal), **_options(case))
    return partial(wrapper.run, case.q, (case.k, case.v))


def _mla(case: PagedCase, workspace: Any) -> Callable[[], Any]:
    w = case.workload
    wrapper = flashinfer.BatchMLAPagedAttentionWrapper(workspace)
    sizes = w.q_heads, w.v_dim, w.head_dim - w.v_dim, w.page_size
    scale, types = w.head_dim**-0.5, (case.q.dtype, case.k.dtype)
    wrapper.plan(case.q_offsets, *_page_lists(case), case.kv_lens, *sizes, bool(w.causal), scale, *types)
    parts = [part for array in (case.q, case.k.squeeze(2)) for part in (array[..., : w.v_dim], array[..., w.v_dim :])]
    return partial(wrapper.run, *parts)


def _options(case: Case) -> dict[str, Any]:
    w = case.workload
    types = {"q_data_type": case.q.dtype, "kv_data_type": case.k.dtype}
    return {"window_left": w.window - 1, "logits_soft_cap": float(w.softcap), **types}


def _page_lists(case: PagedCase) -> tuple[Any, Any]:
    """Where each sequence's pages start in one list of all, and that list."""
    counts = ceil_div(case.workload.lengths()[1], case.workload.page_size)
    is_live = np.arange(counts.max()) < counts[:, None]
    return case.int32(np.cumsum([0, *counts])), case.int32(case.host_table[is_live])
