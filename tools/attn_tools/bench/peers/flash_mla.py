"""FlashMLA, as vLLM builds it: its decoding kernel for pages of 64, and its top-k kernel."""

from functools import partial
from importlib import import_module

import torch

from attn_tools.bench.case import Entry, Unsupported
from attn_tools.bench.paged import PagedCase

import_module("vllm._flashmla_C")
_OPS = torch.ops._flashmla_C


def flash_mla(case: PagedCase) -> Entry:
    w = case.workload
    case.accept_only("v_head_dim", "pages")
    if not (w.v_in_k and w.v_dim == 512 and (w.top_k or w.page_size == 64) and not w.decodes):
        raise Unsupported("only MLA, in pages of 64 with equal numbers of queries, or with top_k")
    scale = w.head_dim**-0.5
    if w.top_k:
        indices = case.page_table[:, None].expand(-1, w.kv_heads, -1).contiguous()
        call = partial(_OPS.sparse_prefill_fwd, case.q, case.k.squeeze(1), indices, scale, w.v_dim, None, None, None)
    else:
        [q] = case.from_tokens(case.q)
        decode = partial(
            _OPS.dense_decode_fwd, q, case.k, w.v_dim, case.kv_lens, case.page_table, scale, bool(w.causal)
        )
        # A call without a plan makes one. Engines do that once for all layers, so it is not timed.
        _, _, *plan = decode(None, None, None)
        call = partial(decode, *plan, None)
    return Entry(call, lambda results: case.from_tokens(results[0]))
