"""FlashAttention's keywords as attnc's options."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Options = dict[str, Any]

_HINTS = (
    *("num_splits", "pack_gqa", "sm_margin", "fa_version", "max_seqlen_q", "min_seqlen_k"),
    *("scheduler_metadata", "disable_scheduler_metadata", "seqlen_k_per_split"),
)
"""They tune FlashAttention's own kernels."""
_RENAMED = {"learnable_sink": "sinks", "s_aux": "sinks", "out": "out", "qv": "qv", "q_v": "qv"}
_DESCALES = {"q_descale": "q_scale", "k_descale": "k_scale", "v_descale": "v_scale"}
_LACKING = {
    **dict.fromkeys(("gather_kv_indices", "num_heads_q", "cp_tot_seqused_k")),
    **dict.fromkeys(("score_mod", "score_mod_bwd", "mask_mod", "aux_tensors", "aux_scalars")),
    **dict.fromkeys(("block_sparse_tensors", "block_sparse_tensors_bwd")),
    "cp_world_size": 1,
    "cp_rank": 0,
}
"""Each with the value that turns it off."""


def translated(
    q: Tensor,
    k: Tensor,
    softmax_scale: float | None,
    causal: bool,
    window_size: Any,
    softcap: float,
    alibi_slopes: Tensor | None,
    returns_lse: bool,
    later: Options,
    keys_before: Callable[[], Tensor],
) -> Options:
    """`later` has the keywords of later versions. `keys_before` gives each sequence's keys less its queries."""
    # Each option costs host time, even one that is None.
    options: Options = {"causal": bool(causal)}
    if window_size is not None and tuple(window_size) != (-1, -1):
        left, right = (None if side is None or side < 0 else int(side) for side in window_size)
        if left is not None or (right is not None and not causal):
            options["window"] = left, right
    if returns_lse:
        options["return_lse"] = True
    if softmax_scale is not None:
        options["scale"] = float(softmax_scale)
    if softcap is not None and softcap > 0:
        options["softcap"] = softcap
    if alibi_slopes is not None:
        options["alibi_slopes"] = alibi_slopes
    for name, value in later.items():
        if name in _RENAMED:
            if value is not None:
                options[_RENAMED[name]] = value
        elif name in _DESCALES:
            if (q if name == "q_descale" else k).element_size() == 1:  # FlashAttention reads them only for FP8.
                options[_DESCALES[name]] = _descale(name, value, is_packed=q.dim() == 3)
        elif name in ("return_lse", "return_softmax_lse"):
            if value:
                options["return_lse"] = True
        elif name == "attention_chunk":
            options["mask_mod"] = _within_chunks(value, keys_before()) if value else None
        elif name in _LACKING:
            if not (value is None or (isinstance(value, int) and value == _LACKING[name])):
                raise NotImplementedError(f"attnc.flash_attn does not support {name}")
        elif name not in _HINTS:
            raise TypeError(f"attnc.flash_attn got an unexpected keyword argument {name!r}")
    return options


def attend(function: Callable[..., Any], q: Tensor, k: Tensor, v: Tensor, *tables: Any, **options: Any) -> Any:
    """With `qv`, scores also hold its product with V. That is MLA: V is the latent keys, and K their rotary part."""
    if (qv := options.pop("qv", None)) is None:
        return function(q, k, v, *tables, **options)
    return function(qv, v, v, *tables, q_rope=q, k_rope=k, **options)


def _descale(name: str, factors: Tensor | None, is_packed: bool) -> Tensor | None:
    if factors is None or name != "v_descale" or not is_packed or factors.dim() < 2:
        return factors
    if factors.shape[0] > 1 and factors.stride(0) != 0:
        raise NotImplementedError("with cu_seqlens_q, all sequences must share one v_descale: expand a row of it")
    return factors[0]


def _within_chunks(size: int, keys_before: Tensor) -> Callable[..., Any]:
    return lambda b, h, q_idx, kv_idx: (q_idx + keys_before[b]) // size == kv_idx // size


def per_sequence(length: int, batch: int, device: torch.device) -> Tensor:
    return torch.full((batch,), length, dtype=torch.int32, device=device)
