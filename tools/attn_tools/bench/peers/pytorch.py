"""The kernels behind PyTorch's scaled_dot_product_attention. None has sinks, so they run those rows without."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch.backends import cuda
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from attn_tools.bench.case import WITHOUT_SINKS, DenseCase, Entry, Unsupported
from attnc._frontend import arrays

_CAN_USE = {
    SDPBackend.CUDNN_ATTENTION: cuda.can_use_cudnn_attention,
    SDPBackend.EFFICIENT_ATTENTION: cuda.can_use_efficient_attention,
    SDPBackend.FLASH_ATTENTION: cuda.can_use_flash_attention,
}


def cpu_sdpa(case: DenseCase) -> Entry:
    return _sdpa(case, None)


def cudnn(case: DenseCase) -> Entry:
    if case.workload.bias and case.workload.backward:
        raise Unsupported("no gradient of a bias")
    return _sdpa(case, SDPBackend.CUDNN_ATTENTION)


def efficient(case: DenseCase) -> Entry:
    return _sdpa(case, SDPBackend.EFFICIENT_ATTENTION)


def flash2(case: DenseCase) -> Entry:
    w = case.workload
    case.accept_only("window", "sinks", "documents", "backward")
    if not (w.window or w.documents or (w.causal and w.q_len != w.kv_len)):
        return _sdpa(case, SDPBackend.FLASH_ATTENTION)
    # The op that SDPA calls can do more than SDPA asks of it, and aligns a causal mask at the last key.
    offsets = (case.q_offsets, case.kv_offsets) if w.documents else (None, None)
    lengths = (*offsets, case.max_q_len, case.max_kv_len)
    window = {"window_size_left": w.window - 1, "window_size_right": 0} if w.window else {}
    forward = torch.ops.aten._flash_attention_forward
    call = partial(forward, *case.by_token(), *lengths, 0.0, bool(w.causal), False, **window)
    return Entry(call, lambda results: case.from_tokens(results[0]), WITHOUT_SINKS if w.sinks else "")


def _sdpa(case: DenseCase, backend: Any) -> Entry:
    w = case.workload
    case.accept_only("sinks", "backward", "v_head_dim", "dense bias")
    if w.causal and (w.q_len != w.kv_len or w.bias):
        raise Unsupported("no causal mask aligned at the last key, or with a bias")
    q, k, v = map(arrays.to_torch, (case.q, case.k, case.v))
    bias = arrays.to_torch(case.bias) if w.bias else None
    is_causal, is_grouped = bool(w.causal), w.q_heads != w.kv_heads

    def mask() -> Any:
        # A view of a learned bias belongs to one call's autograd graph.
        return None if bias is None else bias[None]

    def call() -> Any:
        with nullcontext() if backend is None else sdpa_kernel(backend):
            return scaled_dot_product_attention(q, k, v, mask(), is_causal=is_causal, enable_gqa=is_grouped)

    if backend is not None:
        with sdpa_kernel(backend):
            if not _CAN_USE[backend](cuda.SDPAParams(q, k, v, mask(), 0.0, is_causal, is_grouped)):
                raise Unsupported("PyTorch does not take this kernel for these inputs")
    return Entry(call, shortcut=WITHOUT_SINKS if w.sinks else "")
