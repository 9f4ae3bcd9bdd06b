"""One layer's call of transformers' attention interface."""

from typing import Any

import torch
from torch import Tensor

from attnc._frontend.checks import mismatch
from attnc._frontend.dynamo_tracing import TracedFunction, graph_of, trace_function
from attnc._frontend.recording import is_recording
from attnc._frontend.variant import capture_name
from attnc.functional import attention, varlen_attention
from attnc.transformers.bands import Band
from attnc.transformers.keywords import refuse_keywords
from attnc.transformers.masks import Structure, StructuredMask, can_read_values
from attnc.transformers.packed import band_within_sequences, sequence_numbers
from attnc.transformers.sparse import with_picked_blocks, with_picked_keys

Options = dict[str, Any]


def attention_forward(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    position_bias: Tensor | None = None,
    cu_seq_lens_q: Tensor | None = None,
    cu_seq_lens_k: Tensor | None = None,
    indices: Tensor | None = None,
    block_indices: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """Q, K and V are [batch, heads, length, dim], and the output is [batch, length, heads, dim]."""
    refuse_keywords(type(module), others)
    structure = attention_mask.structure if isinstance(attention_mask, StructuredMask) else None
    if structure is not None:
        options = _from_structure(structure, query, key)
    elif attention_mask is None:
        options = _from_layer(getattr(module, "is_causal", False) if is_causal is None else is_causal, sliding_window)
    elif attention_mask.dim() == 4:
        options = {"mask": attention_mask[..., : key.shape[2]]}
    else:
        raise ValueError(mismatch("attention_mask", f"shape {list(attention_mask.shape)}", "four axes"))
    options["scale"] = scaling
    # Each option costs host time, even one that is None.
    if softcap is not None:
        options["softcap"] = softcap
    if s_aux is not None:
        options["sinks"] = s_aux if torch.is_grad_enabled() else s_aux.detach()  # Autograd's path takes longer.
    if dropout:
        options["dropout_p"] = dropout
    if position_bias is not None:
        options["mask"] = _with_bias(options.get("mask"), position_bias)
    if indices is not None:
        options = with_picked_keys(options, indices, query, key)
    if block_indices is not None:
        options = with_picked_blocks(options, block_indices, module)
    if cu_seq_lens_q is not None:
        return _packed(query, key, value, cu_seq_lens_q, cu_seq_lens_k, structure, options), None
    return _dense(query, key, value, options), None


def _dense(query: Tensor, key: Tensor, value: Tensor, options: Options) -> Tensor:
    if query.shape[2] == 1:  # Both layouts are then the same memory, which saves two views.
        return attention(query, key, value, **options).transpose(1, 2)
    return attention(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), layout="bshd", **options)


def _packed(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    q_offsets: Tensor,
    kv_offsets: Any,
    structure: Structure | None,
    options: Options,
) -> Tensor:
    """A query sees what the mask shows it of its own sequence."""
    tokens = query.shape[2]
    if query.shape[0] != 1 or (structure is not None and key.shape[2] != tokens):
        raise NotImplementedError("attnc honours cu_seq_lens_q only for a batch of one, and with no keys in a cache")
    if structure is not None and structure.mask_mod is not None:
        options = {name: option for name, option in options.items() if not name.startswith("mask_mod")}
        band = _band_within(structure, q_offsets) if can_read_values(query) else None
        if band is None or not band.is_exact:
            mask_mod = structure.mask_mod
            q_sequence, kv_sequence = (sequence_numbers(offsets, tokens) for offsets in (q_offsets, kv_offsets))
            traced = trace_function(
                "mask_mod", lambda b, h, q, kv: mask_mod(b, h, q, kv) & (q_sequence[q] == kv_sequence[kv])
            )
            return _dense(query, key, value, options | _as_mask_mod(traced, query.device))
        options |= band.options()
    if "key_indices" in options:
        raise NotImplementedError("attnc cannot honour indices together with cu_seq_lens_q: pack by position_ids alone")
    options.pop("kv_lens", None)  # A static cache that these tokens fill.
    q, k, v = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    return varlen_attention(q, k, v, q_offsets, kv_offsets, **options)[None]


def _band_within(structure: Structure, offsets: Tensor) -> Band:
    """The first layer finds it for all."""
    assert structure.traced is not None
    if structure.packed is None or structure.packed[0] is not offsets:
        structure.packed = offsets, band_within_sequences(structure.traced, offsets, structure.shape[2])
    return structure.packed[1]


def _from_structure(structure: Structure, query: Tensor, key: Tensor) -> Options:
    batch, _, queries, keys = structure.shape
    q_shape = query.shape
    reads_positions = bool(structure.band) or structure.traced is not None  # Padding alone broadcasts.
    if reads_positions and (queries != q_shape[2] or keys != key.shape[2] or batch not in (1, q_shape[0])):
        raise NotImplementedError(
            f"this model gives a mask of shape {list(structure.shape)} to attention on {q_shape[0]} sequences of "
            f"{q_shape[2]} queries and {key.shape[2]} keys: use another implementation"
        )
    options = structure.band.copy()
    if structure.kv_lens is not None:
        options["kv_lens"] = structure.kv_lens.to(query.device)
    if structure.padding is not None:
        options["mask"] = structure.padding.to(query.device)
    if structure.traced is not None:
        options |= _as_mask_mod(structure.traced, query.device)
    return options


def _as_mask_mod(function: TracedFunction, device: torch.device) -> Options:
    captures = tuple(torch.as_tensor(array, device=device) for array in function.captures)
    if is_recording(torch):
        return {"mask_mod": TracedFunction(function.text, captures)}
    named = {capture_name("mask_mod", number): array for number, array in enumerate(captures)}
    return {"mask_mod": graph_of(function.text), **named}


def _from_layer(is_causal: bool, sliding_window: int | None) -> Options:
    """No mask function was asked, so the layer's own word counts, as it does for FlashAttention."""
    if sliding_window and not is_causal:
        raise NotImplementedError("attnc cannot tell how far a two-sided sliding_window reaches without a mask")
    return {"causal": bool(is_causal), "window": sliding_window}


def _with_bias(mask: Tensor | None, bias: Tensor) -> Tensor:
    if mask is None:
        return bias
    return torch.where(mask, bias, -torch.inf) if mask.dtype == torch.bool else bias + mask
