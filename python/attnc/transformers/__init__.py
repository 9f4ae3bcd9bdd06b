"""attnc as an attention implementation of Hugging Face transformers.

transformers asks the mask function once for each kind of layer, and hands the answer to every such layer's attention.
Ours answers with the mask's structure, where it knows it, instead of a tensor of queries by keys.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, masking_utils

from attnc._frontend.checks import mismatch, shown
from attnc.functional import attention, varlen_attention

NAME = "attnc"
_NOT_FOR_ATTENTION = {
    *("position_ids", "cache_position", "position_embeddings", "use_cache", "seq_idx", "num_items_in_batch", "labels"),
    *(
        "shift_labels",
        "output_hidden_states",
        "output_router_logits",
        "return_dict",
        "logits_to_keep",
        "token_type_ids",
    ),
    *("encoder_hidden_states", "encoder_attention_mask", "max_length_q", "max_length_k", "deterministic"),
    *("interpolate_pos_encoding",),
}
"""Models pass on whatever they were called with. These have had their effect already, or have none on the result."""
_READS_THE_MASK = "this model computes with its attention mask, which attnc does not build: use another implementation"


def register() -> None:
    """Makes `attn_implementation="attnc"` available."""
    AttentionInterface.register(NAME, attention_forward)
    AttentionMaskInterface.register(NAME, make_mask)


@dataclass(frozen=True)
class Structure:
    """What a dense mask would say, as options of `attention`."""

    causal: bool = False
    window: int | tuple[int, int] | None = None
    kv_lens: Tensor | None = None
    """For a static cache, whose last slots are not written yet."""
    padding: Tensor | None = None
    """[batch, 1, 1, keys]"""
    documents: Tensor | None = None
    """[batch, tokens]: a token sees only those that have its number."""
    ndim = 4
    """Like a finished mask, for the code that gets it back from `generate`."""

    def to(self, *_: Any, **__: Any) -> "Structure":
        return self

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{name}: {_READS_THE_MASK}")

    def __getitem__(self, _: Any) -> NoReturn:
        raise NotImplementedError(_READS_THE_MASK)

    @classmethod
    def __torch_function__(cls, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError(_READS_THE_MASK)

    def options(self, device: torch.device) -> dict[str, Any]:
        kv_lens, padding, documents = (
            it if it is None else it.to(device) for it in (self.kv_lens, self.padding, self.documents)
        )
        options = {"causal": self.causal, "window": self.window, "kv_lens": kv_lens, "mask": padding}
        if documents is not None:
            options["mask_mod"] = lambda b, h, q_idx, kv_idx: documents[b, q_idx] == documents[b, kv_idx]
        return options


def make_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    mask_function: Callable[..., Any] = masking_utils.causal_mask_function,
    attention_mask: Tensor | Structure | None = None,
    device: Any = "cpu",
    **others: Any,
) -> Structure | Tensor:
    if isinstance(attention_mask, Structure):  # With a static cache, `generate` has asked already.
        return attention_mask
    structure = _structure_of(mask_function)
    # Bands are aligned to the last live key, so that must be the last query's own.
    live_keys = q_offset + q_length - kv_offset
    is_aligned = not isinstance(live_keys, Tensor) and live_keys == kv_length
    if structure and (structure.causal or structure.window) and not is_aligned:
        if structure.causal and (isinstance(live_keys, Tensor) or 0 <= live_keys < kv_length):
            structure = replace(
                structure, kv_lens=torch.zeros(batch_size, dtype=torch.int32, device=device) + live_keys
            )
        else:
            structure = None
    if structure is None or (structure.documents is not None and (not is_aligned or q_length != kv_length)):
        others |= {"allow_is_causal_skip": False, "allow_is_bidirectional_skip": False, "device": device}
        sizes = (batch_size, q_length, kv_length, q_offset, kv_offset)
        return masking_utils.sdpa_mask(*sizes, mask_function, attention_mask, **others)
    if attention_mask is None:
        return structure
    padding = masking_utils.prepare_padding_mask(attention_mask, kv_length, kv_offset)
    return replace(structure, padding=padding[:, None, None, kv_offset : kv_offset + kv_length].bool())


def _structure_of(function: Callable[..., Any]) -> Structure | None:
    """Reads the closures that transformers composes its mask functions from. None for any that is not known here."""
    fields: dict[str, Any] = {}
    pending = [function]
    while pending:
        part = pending.pop()
        code = None if torch.compiler.is_dynamo_compiling() else getattr(part, "__code__", None)  # It hides closures.
        if part is masking_utils.causal_mask_function:
            fields["causal"] = True
        elif code is _AND:
            pending.extend(part.__closure__[0].cell_contents)  # type: ignore[index]
        elif code is _WINDOW and "window" not in fields:
            fields["window"] = part.__closure__[0].cell_contents  # type: ignore[index]
        elif code is _TWO_SIDED and "window" not in fields:
            fields["window"] = (part.__closure__[0].cell_contents,) * 2  # type: ignore[index]
        elif code is _PACKED and "documents" not in fields:
            fields["documents"] = part.__closure__[0].cell_contents  # type: ignore[index]
        elif part is not masking_utils.bidirectional_mask_function:
            return None
    return None if isinstance(fields.get("window"), int) and "causal" not in fields else Structure(**fields)


_AND = masking_utils.and_masks().__code__
_WINDOW = masking_utils.sliding_window_overlay(1).__code__
_TWO_SIDED = masking_utils.sliding_window_bidirectional_overlay(1).__code__
_PACKED = masking_utils.packed_sequence_mask_function(None).__code__


def attention_forward(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Structure | Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    position_bias: Tensor | None = None,
    cu_seq_lens_q: Tensor | None = None,
    cu_seq_lens_k: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """Q, K and V are [batch, heads, length, dim], and the output is [batch, length, heads, dim]."""
    for name, given in others.items():
        if given is not None and given is not False and name not in _NOT_FOR_ATTENTION:
            raise NotImplementedError(f"attnc cannot honour {name} ({shown(given)}): use attn_implementation='eager'")
    q, k, v = (it.transpose(1, 2) for it in (query, key, value))
    options: dict[str, Any] = {"scale": scaling, "softcap": softcap, "sinks": s_aux, "dropout_p": dropout}
    if isinstance(attention_mask, Structure):
        options |= attention_mask.options(query.device)
    elif attention_mask is not None:
        if attention_mask.dim() != 4:
            raise ValueError(mismatch("attention_mask", f"shape {list(attention_mask.shape)}", "four axes"))
        options["mask"] = attention_mask[..., : key.shape[2]]
    else:  # No mask function was asked, so the layer's own word counts, as it does for SDPA.
        causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
        if sliding_window and not causal:
            raise NotImplementedError("attnc cannot tell how far a two-sided sliding_window reaches without a mask")
        options |= {"causal": bool(causal), "window": sliding_window}
    if position_bias is not None:
        options["mask"] = _with_bias(options.get("mask"), position_bias)
    if cu_seq_lens_q is None:
        return attention(q, k, v, layout="bshd", **options), None
    if len(q) != 1 or options.get("mask") is not None or options.get("kv_lens") is not None:
        raise NotImplementedError(
            "attnc honours cu_seq_lens_q only for a batch of one, without padding, bias or a static cache"
        )
    options.pop("mask_mod", None)  # It says the same as the offsets.
    return varlen_attention(q[0], k[0], v[0], cu_seq_lens_q, cu_seq_lens_k, **options)[None], None


def _with_bias(mask: Tensor | None, bias: Tensor) -> Tensor:
    if mask is None:
        return bias
    return torch.where(mask, bias, -torch.inf) if mask.dtype == torch.bool else bias + mask
