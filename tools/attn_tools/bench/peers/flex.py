"""FlexAttention under torch.compile. Building its block mask is not timed."""

from functools import partial
from typing import Any

import numpy as np
import torch
import torch._dynamo
from numpy.typing import NDArray
from torch.nn.attention.flex_attention import AuxRequest, BlockMask, flex_attention

from attn_tools.bench.case import DenseCase, Entry

_DEFAULT_BLOCK = 128
_TILE_SIZES = ("BLOCK_M", "BLOCK_N", "BLOCK_M1", "BLOCK_N1", "BLOCK_M2", "BLOCK_N2")
_FOR_SMALL_TILES = {"num_warps": 4, "num_stages": 2}
"""The fastest that were tried on an H200. With blocks of 64 they take half the time of the defaults."""

# Each workload is a recompilation. Resetting the compiler instead would drop kernels that are still to be timed.
torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 2**20


def flex(case: DenseCase) -> Entry:
    w = case.workload
    biases = ("alibi", "dense bias", "relative bias")
    case.accept_only("window", "sinks", "softcap", "documents", "backward", "v_head_dim", "blocks", *biases)
    kernel_options = {}
    if 0 < w.block < _DEFAULT_BLOCK:  # The default tiles do not divide such a block.
        kernel_options = dict.fromkeys(_TILE_SIZES, w.block) | _FOR_SMALL_TILES
    if w.bias:  # The default stages would overflow shared memory.
        kernel_options["num_stages"] = 2
    options = {
        "score_mod": _score_mod(case) if w.softcap or w.alibi or w.bias else None,
        "block_mask": block_mask(case) if w.causal or w.documents or w.block else None,
        "enable_gqa": w.q_heads != w.kv_heads,
        "kernel_options": kernel_options or None,
    }
    sinks = case.sinks

    def attend(q: Any, k: Any, v: Any) -> Any:
        if sinks is None:
            return flex_attention(q, k, v, **options)
        out, aux = flex_attention(q, k, v, return_aux=AuxRequest(lse=True), **options)
        return (out * torch.sigmoid(aux.lse - sinks[:, None])[..., None]).to(out.dtype)

    return Entry(partial(torch.compile(attend, fullgraph=True, dynamic=False), case.q, case.k, case.v))


def _score_mod(case: DenseCase) -> Any:
    w, slopes, bias = case.workload, case.slopes, case.bias
    causal, softcap, is_relative = w.causal, w.softcap, w.bias == "relative"
    shift, diagonal = w.kv_len - w.q_len, w.kv_len - 1

    def score_mod(score: Any, b: Any, h: Any, i: Any, j: Any) -> Any:
        if softcap:
            score = softcap * torch.tanh(score / softcap)
        if slopes is not None:
            score = score - slopes[h] * (i + shift - j if causal else torch.abs(i + shift - j))
        if bias is not None:
            score = score + (bias[h, i - j + diagonal] if is_relative else bias[h, i, j])
        return score

    return score_mod


def block_mask(case: DenseCase) -> BlockMask:
    """From each query's range of keys: `create_block_mask` would evaluate every pair, in gigabytes."""
    w = case.workload
    size = w.block or _DEFAULT_BLOCK
    first, end = w.band(w.q_len, w.kv_len)
    if w.documents:
        bounds, document = w.document_bounds(), w.document_of(np.arange(w.q_len))
        first, end = np.maximum(first, bounds[document]), np.minimum(end, bounds[document + 1])
    q_starts, kv_starts = np.arange(0, w.q_len, size), np.arange(0, w.kv_len, size)
    touches = (first[:, None] < kv_starts + size) & (kv_starts < end[:, None])
    covers = (first[:, None] <= kv_starts) & (kv_starts + size <= end[:, None])
    kept = w.kept_blocks() if w.block else np.ones((1, 1, 1), bool)
    is_full = kept & np.logical_and.reduceat(covers, q_starts)
    is_partial = kept & np.logical_or.reduceat(touches, q_starts) & ~is_full

    def lists(chosen: NDArray[np.bool_]) -> tuple[Any, Any]:
        return case.int32(chosen.sum(-1)[None]), case.int32(np.argsort(~chosen, kind="stable")[None])

    return BlockMask.from_kv_blocks(
        *lists(is_partial), *lists(is_full), BLOCK_SIZE=size, mask_mod=_mask_mod(case), seq_lengths=(w.q_len, w.kv_len)
    )


def _mask_mod(case: DenseCase) -> Any:
    w, kept_blocks = case.workload, case.kept_blocks
    causal, window, block, shift = w.causal, w.window, w.block, w.kv_len - w.q_len
    documents = case.int32(w.document_of(np.arange(w.kv_len))) if w.documents else None

    def mask_mod(b: Any, h: Any, i: Any, j: Any) -> Any:
        visible = j <= i + shift if causal else j >= 0
        if window:
            visible = visible & (i + shift - j < window)
        if documents is not None:
            visible = visible & (documents[i] == documents[j])
        if kept_blocks is not None:
            visible = visible & kept_blocks[h, i // block, j // block]
        return visible

    return mask_mod
