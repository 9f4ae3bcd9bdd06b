"""Tells a keyword that is meant for attention from one that a model merely passes on to every layer."""

import inspect
import sys
from functools import cache
from typing import Any

import torch
from transformers import AttentionInterface

from attnc._frontend.checks import shown

NO_EFFECT = frozenset(
    (
        *("position_ids", "cache_position", "position_embeddings", "use_cache", "seq_idx", "token_type_ids"),
        *("encoder_hidden_states", "encoder_attention_mask", "max_length_q", "max_length_k", "deterministic"),
    )
)
"""Layers name these, but they have had their effect already, or have none on the result."""
_CHANGE_THE_RESULT = frozenset(
    ("output_attentions", "head_mask", "indices", "block_indices", "sinks", "alibi_slopes", "window_size")
)


def refuse_keywords(layer: type, unused: dict[str, Any]) -> None:
    for name, given in unused.items():
        if name in NO_EFFECT or given is None or given is False:
            continue
        if is_meant_for_attention(name, layer):
            raise NotImplementedError(f"attnc cannot honour {name} ({shown(given)}): use attn_implementation='eager'")


@torch.compiler.assume_constant_result
def is_meant_for_attention(name: str, layer: type) -> bool:
    """Whether the layer spells it out, or the model's eager attention or another implementation reads it."""
    return name in _names_for_attention(layer)


@cache
def _names_for_attention(layer: Any) -> frozenset[str]:
    names = set(_CHANGE_THE_RESULT)
    implementations = list(AttentionInterface().values())
    for base in layer.__mro__:
        scope = getattr(sys.modules.get(base.__module__), "__dict__", {})
        implementations += [value for name, value in scope.items() if name.endswith("eager_attention_forward")]
        names |= _strings_in(vars(base).get("forward"))
    for implementation in implementations:
        names |= {*inspect.signature(implementation).parameters, *_strings_in(implementation)}
    return frozenset(names - NO_EFFECT)


def _strings_in(function: Any) -> set[str]:
    """Among them are the keywords of its calls, and the keys that it looks up in its `kwargs`."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    groups = (constant if type(constant) is tuple else (constant,) for constant in getattr(code, "co_consts", ()))
    return {constant for group in groups for constant in group if type(constant) is str}
