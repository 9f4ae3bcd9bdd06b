"""One layer's attention in transformers' continuous batching. It reads the paged cache where it lies."""

from typing import Any

import torch
from torch import Tensor

from attnc.functional import merge, paged_attention, varlen_attention
from attnc.transformers.keywords import refuse_keywords

Options = dict[str, Any]
_NO_WINDOW = 1
"""As transformers' cache says it."""


def paged_attention_forward(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    cache: Any = None,
    dropout: float = 0.0,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **step: Any,
) -> tuple[Tensor, None]:
    """Q, K and V are [1, heads, tokens, dim], and the output is [1, tokens, heads, dim]."""
    if cache is None:
        raise ValueError('"paged|attnc" is for generate_batch: use attn_implementation="attnc" for any other call')
    layer = _Layer(cache, module.layer_idx, step)
    refuse_keywords(type(module), step | {"attention_mask": attention_mask, "sliding_window": None})
    q, k, v = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    options = {"scale": scaling, "softcap": softcap, "dropout_p": dropout}
    return layer.attend(q, k, v, options, s_aux)[None], None


class _Layer:
    """The cache is [slots, heads, dim]. A step lists the slots of each sequence's keys, one sequence after another."""

    def __init__(self, cache: Any, number: int, step: Options) -> None:
        """Takes what it needs out of `step`."""
        group, place = cache.layer_index_to_group_indices[number]
        self.keys, self.values = cache.key_cache[place], cache.value_cache[place]
        self.page_size, self.new_key_mark = cache.block_size, cache.sentinel_index
        self.window = None if cache.sliding_windows[number] == _NO_WINDOW else cache.sliding_windows[number]
        self.read_slots, self.write_slots = (step.pop(name)[group] for name in ("read_index", "write_index"))
        self.q_offsets, self.most_queries = step.pop("cu_seq_lens_q"), step.pop("max_seqlen_q")
        kind = "sliding_attention" if self.window else "full_attention"
        by_kind = step.pop("cu_seq_lens_k"), step.pop("max_seqlen_k")
        self.kv_offsets, self.most_keys = (given[kind] if isinstance(given, dict) else given for given in by_kind)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, options: Options, sinks: Tensor | None) -> Tensor:
        causal: Options = options | {"causal": True, "window": self.window, "sinks": sinks}
        if not self.read_slots.numel():  # Whole prompts.
            self._write(k, v)
            return varlen_attention(q, k, v, self.q_offsets, self.q_offsets, **causal)
        if not self.window:
            self._write(k, v)
            return self._over_cache(q, self.read_slots, self.page_size, self.kv_offsets.diff(), causal)
        # A window's slots are a ring, which starts anywhere in a page.
        if self.most_queries == 1:
            self._write(k, v)
            slots = self.read_slots.masked_scatter(self.read_slots == self.new_key_mark, self.write_slots)
            return self._over_cache(q, slots, 1, self.kv_offsets.diff(), causal)
        # A chunk overwrites keys that its first queries see, so those come first.
        window, cached = self.window, self.kv_offsets.diff() - self.q_offsets.diff()
        in_window = {"mask_mod": lambda b, h, q_idx, kv_idx: cached[b] + q_idx - kv_idx < window, "return_lse": True}
        old = self._over_cache(q, self.read_slots, 1, cached, options | in_window)
        new = varlen_attention(q, k, v, self.q_offsets, self.q_offsets, return_lse=True, **causal)
        self._write(k, v)
        return merge([old[0], new[0]], [old[1], new[1]])[0]

    def _write(self, k: Tensor, v: Tensor) -> None:
        self.keys.index_copy_(0, self.write_slots, k)
        self.values.index_copy_(0, self.write_slots, v)

    def _over_cache(self, q: Tensor, slots: Tensor, page_size: int, lengths: Tensor, options: Options) -> Any:
        # Widths that are powers of two let many steps share a call's checks.
        width = page_size << (self.most_keys // page_size).bit_length()
        first_keys = self.kv_offsets[:-1, None] + torch.arange(0, width, page_size, device=q.device)
        table = slots[first_keys.clamp(max=len(slots) - 1)] // page_size
        k_pages, v_pages = (cache.unflatten(0, (-1, page_size)) for cache in (self.keys, self.values))
        return paged_attention(q, k_pages, v_pages, table, lengths, q_offsets=self.q_offsets, **options)
