"""The keys that a layer's indexer has picked, as options of `attention`."""

from typing import Any

import torch
from torch import Tensor

from attnc._frontend.checks import mismatch

_ROWS_OF_A_TILE = 64


def with_picked_keys(options: dict[str, Any], indices: Tensor, query: Tensor, key: Tensor) -> dict[str, Any]:
    """`indices` is [batch, queries, top_k], as in DeepSeek-V3.2.

    These models give each head its own K and V, so a query that gathers its keys fills one row of a tile. A prompt is
    faster under a mask, unless it keeps very few keys. The indexer's own scores are many times as large as that mask.
    """
    if indices.dim() != 3:
        raise ValueError(mismatch("indices", f"shape {list(indices.shape)}", "[batch, queries, top_k]"))
    indices, keys = indices[:, None], key.shape[2]
    group = query.shape[1] // key.shape[1]
    if query.shape[2] == 1 or keys * group >= _ROWS_OF_A_TILE * indices.shape[3]:
        return options | {"key_indices": indices}
    # What names no key goes to a spare column.
    columns = torch.where(indices < 0, keys, indices).long()
    is_picked = indices.new_zeros((*indices.shape[:3], keys + 1), dtype=torch.bool).scatter(3, columns, True)[
        ..., :keys
    ]
    if (mask := options.get("mask")) is not None:
        is_picked = is_picked & mask if mask.dtype == torch.bool else torch.where(is_picked, mask, -torch.inf)
    return options | {"mask": is_picked}


def with_picked_blocks(options: dict[str, Any], block_indices: Tensor, layer: torch.nn.Module) -> dict[str, Any]:
    """`block_indices` is [batch, kv_heads, queries, top_k], as in MiniMax-M3."""
    block_size = getattr(getattr(layer, "indexer", None), "block_size", None)
    if block_size is None:
        raise NotImplementedError("attnc cannot honour block_indices unless the layer's indexer has a block_size")
    return options | {"key_indices": block_indices, "index_block": (1, block_size)}
