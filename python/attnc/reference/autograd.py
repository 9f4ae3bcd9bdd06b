"""`attnc.reference` in plain PyTorch, for autograd to differentiate. It shares no code with the compiler.

Matmuls and weights are in the type of q: float64 for a reference, or a narrower one to see what unfused code loses.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    softcap: float | None = None,
    alibi_slopes: Tensor | None = None,
    score_mod: Callable[..., Any] | None = None,
    mask: Tensor | None = None,
    mask_mod: Callable[..., Any] | None = None,
    key_indices: Tensor | None = None,
    index_block: tuple[int, int] = (1, 1),
    causal: bool | str = False,
    window: int | tuple[int | None, int | None] | None = None,
    q_lens: Tensor | None = None,
    kv_lens: Tensor | None = None,
    sinks: Tensor | None = None,
    dropout_p: float = 0.0,
    kept: Tensor | None = None,
    first_sequence: int = 0,
) -> tuple[Tensor, Tensor]:
    """The output and the LSE. `kept` says which weights survive dropout, and `first_sequence` where b starts."""
    (batch, heads, q_len, dim), kv_len = q.shape, k.shape[2]
    b, h, i, j = (
        torch.arange(size, device=q.device).reshape(-1, *[1] * (3 - axis))
        for axis, size in enumerate((batch, heads, q_len, kv_len))
    )
    live_queries = q_len if q_lens is None else q_lens[b]
    live_keys = kv_len if kv_lens is None else kv_lens[b]
    behind = i + (0 if causal == "top_left" else live_keys - live_queries) - j
    left, right = (window - 1, 0) if isinstance(window, int) else window or (None, None)
    visible = (i < live_queries) & (j < live_keys) & (behind <= (torch.inf if left is None else left))
    visible = visible & (-behind <= (0 if causal else torch.inf if right is None else right))

    k, v = (it.repeat_interleave(heads // k.shape[1], dim=1) for it in (k, v))
    scores = (q @ k.mT).to(torch.promote_types(q.dtype, torch.float32)) * (dim**-0.5 if scale is None else scale)
    if softcap is not None:
        scores = softcap * torch.tanh(scores / softcap)
    if alibi_slopes is not None:
        scores = scores - alibi_slopes[..., None, None] * behind.abs()
    if score_mod is not None:
        scores = score_mod(scores, b + first_sequence, h, i, j).expand(scores.shape)
    if mask is not None:
        visible, scores = (visible & mask, scores) if mask.dtype == torch.bool else (visible, scores + mask)
    if mask_mod is not None:
        visible = visible & mask_mod(b + first_sequence, h, i, j)
    if key_indices is not None:
        lists = key_indices[(None,) * (4 - key_indices.ndim)]
        lists = lists[:, :, (i[:, 0] // index_block[0]).clamp(max=lists.shape[2] - 1)]
        times = (lists[..., None] == j[: kv_len // index_block[1] + 1]).sum(dim=3)[..., j // index_block[1]]
        times = times.repeat_interleave(heads // lists.shape[1], dim=1)
        visible, scores = visible & (times > 0), scores + times.clamp(min=1).to(scores.dtype).log()

    sink = scores.new_full((1,), -torch.inf) if sinks is None else sinks[:, None, None]
    logits = torch.cat([scores.where(visible, -torch.inf), sink.expand(batch, heads, q_len, 1)], dim=3)
    is_empty = (logits == -torch.inf).all(dim=3, keepdim=True)
    logits = logits.masked_fill(is_empty, 0)
    weights = logits.softmax(dim=3)[..., :-1].masked_fill(is_empty, 0)
    if kept is not None:
        weights = weights * kept / (1 - dropout_p)
    return weights.to(v.dtype) @ v, logits.logsumexp(dim=3).masked_fill(is_empty[..., 0], -torch.inf)


def varlen_attention(
    q: Tensor, k: Tensor, v: Tensor, q_offsets: Tensor, kv_offsets: Tensor, **options: Any
) -> tuple[Tensor, Tensor]:
    """Takes [tokens, heads, dim], with sequences that cover all the queries. The LSE is [heads, tokens]."""
    q, k, v = (it.transpose(0, 1)[None] for it in (q, k, v))
    results = []
    for number, spans in enumerate(zip(pairwise(q_offsets.tolist()), pairwise(kv_offsets.tolist()), strict=True)):
        queries, keys = (slice(*span) for span in spans)
        own: dict[str, Any] = options | {"first_sequence": number}
        for name, rank in (("alibi_slopes", 2), ("q_lens", 1), ("kv_lens", 1), ("kept", 4)):
            if name in options and options[name].ndim == rank:
                own[name] = options[name][number : number + 1]
        if "key_indices" in own and own["key_indices"].ndim == 4:
            own["key_indices"] = own["key_indices"][number % len(own["key_indices"])]
        if "kept" in own:
            own["kept"] = own["kept"][..., : queries.stop - queries.start, : keys.stop - keys.start]
        if "mask" in own:
            own["mask"] = own["mask"].expand(q.shape[1], q.shape[2], k.shape[2])[:, queries, keys]
        results.append(attention(q[:, :, queries], k[:, :, keys], v[:, :, keys], **own))
    out, lse = (torch.cat(parts, dim=2)[0] for parts in zip(*results, strict=True))
    return out.transpose(0, 1), lse


def allowed_error(exact: Tensor, unfused: Tensor, dtype: torch.dtype) -> float:
    """Three times the largest error of unfused code, plus two rounding steps of the largest value; in f32, 2e-5 of it.

    That is more than an output may err, since a fused backward pass reads the output as it was rounded.
    """
    if not exact.numel():
        return 0.0
    step = max(torch.finfo(dtype).eps, 1e-5) * exact.abs().max()
    return float(3 * (unfused - exact).abs().nan_to_num(0, 0, 0).max() + 2 * step)
