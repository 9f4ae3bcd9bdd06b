"""FlexAttention under torch.compile. Building its block mask is not timed."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.attention.flex_attention import AuxRequest, create_block_mask, flex_attention

from attn_tools.bench.case import Case, Entry


def flex(case: Case) -> Entry:
    w, slopes, sinks = case.workload, case.slopes, case.sinks
    causal, window, softcap, shift = w.causal, w.window, w.softcap, w.kv_len - w.q_len
    documents = case.machine.from_numpy(w.document_of(np.arange(w.kv_len)).astype(np.int32)) if w.documents else None

    def score_mod(score: Any, b: Any, h: Any, i: Any, j: Any) -> Any:
        score = softcap * torch.tanh(score / softcap) if softcap else score
        return score if slopes is None else score - slopes[h] * (i + shift - j if causal else torch.abs(i + shift - j))

    def mask_mod(b: Any, h: Any, i: Any, j: Any) -> Any:
        visible = j <= i + shift if causal else j >= 0
        visible = visible & (i + shift - j < window) if window else visible
        return visible if documents is None else visible & (documents[i] == documents[j])

    options = {"score_mod": score_mod if softcap or w.alibi else None, "enable_gqa": w.q_heads != w.kv_heads}
    if causal or w.documents:
        options["block_mask"] = create_block_mask(mask_mod, None, None, w.q_len, w.kv_len, device=case.q.device)

    def attend(q: Any, k: Any, v: Any) -> Any:
        if sinks is None:
            return flex_attention(q, k, v, **options)
        out, aux = flex_attention(q, k, v, return_aux=AuxRequest(lse=True), **options)
        return (out * torch.sigmoid(aux.lse - sinks[:, None])[..., None]).to(out.dtype)

    # Otherwise the ninth workload would pass the limit on recompilations.
    torch.compiler.reset()
    return Entry(partial(torch.compile(attend, fullgraph=True, dynamic=False), case.q, case.k, case.v))
