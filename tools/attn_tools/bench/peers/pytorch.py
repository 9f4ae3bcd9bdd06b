"""The kernels behind PyTorch's scaled_dot_product_attention. None has sinks, so they run those rows without."""

from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from attn_tools.bench.case import Case, Entry, Unsupported


def cpu_sdpa(case: Case) -> Entry:
    def shared(array: Any) -> Any:
        if case.workload.backward:
            return array
        is_bf16 = case.workload.dtype == "bf16"
        return torch.from_numpy(array.view("int16")).view(torch.bfloat16) if is_bf16 else torch.from_numpy(array)

    return _sdpa(case, *map(shared, (case.q, case.k, case.v)))


def cudnn(case: Case) -> Entry:
    return _sdpa(case, case.q, case.k, case.v, SDPBackend.CUDNN_ATTENTION)


def flash2(case: Case) -> Entry:
    w = case.workload
    case.refuse("softcap", "alibi")
    if not (w.window or w.documents or (w.causal and w.q_len != w.kv_len)):
        return _sdpa(case, case.q, case.k, case.v, SDPBackend.FLASH_ATTENTION)
    # The op that SDPA calls can do more than SDPA asks of it, and aligns a causal mask at the last key.
    lengths = (case.offsets,) * 2 + (case.longest,) * 2 if w.documents else (None, None, w.q_len, w.kv_len)
    window = {"window_size_left": w.window - 1, "window_size_right": 0} if w.window else {}
    forward = torch.ops.aten._flash_attention_forward
    call = partial(forward, *case.by_token(), *lengths, 0.0, bool(w.causal), False, **window)
    return Entry(call, lambda results: case.from_tokens(results[0]), drops_sinks=bool(w.sinks))


def _sdpa(case: Case, q: Any, k: Any, v: Any, backend: Any = None) -> Entry:
    w = case.workload
    case.refuse("window", "softcap", "alibi", "documents")
    if w.causal and w.q_len != w.kv_len:
        raise Unsupported("no causal mask aligned at the last key")
    call = partial(scaled_dot_product_attention, q, k, v, is_causal=bool(w.causal), enable_gqa=w.q_heads != w.kv_heads)

    def on_backend() -> Any:
        with sdpa_kernel(backend):
            return call()

    return Entry(call if backend is None else on_backend, drops_sinks=bool(w.sinks))
