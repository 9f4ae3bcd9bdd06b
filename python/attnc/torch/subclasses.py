"""scaled_dot_product_attention on tensors that are made of other tensors: jagged ones and DTensors."""

from typing import Any

import torch
from torch import Tensor

from attnc._frontend.arrays import is_causal_bias
from attnc._frontend.checks import mismatch
from attnc.functional import varlen_attention
from attnc.torch.sdpa import scaled_dot_product_attention


def jagged_sdpa(
    query: Any, key: Any, value: Any, mask: Any, dropout_p: float, is_causal: bool, scale: Any, enable_gqa: bool
) -> Tensor:
    """Each is [batch, heads, ragged, dim], or [batch, ragged, dim] for one head."""
    if mask is not None:
        raise ValueError(mismatch("attn_mask", "a mask", "none with nested tensors"))
    q, k, v = _packed("query", query), _packed("key", key), _packed("value", value)
    if key.shape[-2] != value.shape[-2]:
        raise ValueError(mismatch("value", "other offsets than key's", "the same tensor of offsets"))
    if q.shape[1] != k.shape[1] and not enable_gqa:
        raise ValueError(mismatch("key", f"{k.shape[1]} heads", f"{q.shape[1]}, or enable_gqa=True"))
    out = varlen_attention(
        q,
        k,
        v,
        query.offsets(),
        key.offsets(),
        q_lens=query.lengths(),
        kv_lens=key.lengths(),
        causal="top_left" if is_causal else False,
        scale=scale,
        dropout_p=dropout_p,
    )
    has_heads = query.dim() == 4
    nested = torch.nested.nested_tensor_from_jagged(
        out if has_heads else out[:, 0],
        query.offsets(),
        query.lengths(),
        min_seqlen=query._maybe_min_seqlen,
        max_seqlen=query._maybe_max_seqlen,
    )
    return nested.transpose(1, 2) if has_heads else nested


def _packed(name: str, nested: Any) -> Tensor:
    if nested.layout is not torch.jagged or nested.dim() not in (3, 4) or nested._ragged_idx != nested.dim() - 2:
        raise ValueError(mismatch(name, "another tensor", "a jagged one of shape [batch, heads, ragged, dim]"))
    return nested.transpose(1, 2).values() if nested.dim() == 4 else nested.values()[:, None]


def sharded_sdpa(
    query: Any, key: Any, value: Any, mask: Any, dropout_p: float, is_causal: bool, scale: Any, enable_gqa: bool
) -> Tensor:
    """Each rank attends within its own sequences and heads. Any other sharding of the query is gathered first."""
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

    is_mask_sharded = mask is not None and not is_causal_bias(mask)
    tensors = {"query": query, "key": key, "value": value} | ({"attn_mask": mask} if is_mask_sharded else {})
    for name, tensor in tensors.items():
        if not isinstance(tensor, DTensor) or tensor.device_mesh != query.device_mesh:
            raise TypeError(mismatch(name, "another tensor", "a DTensor on the query's mesh"))
    rank = max(query.dim(), key.dim(), value.dim())
    axes = _sharded_axes(query, list(tensors.values()))

    def local(tensor: Any) -> Tensor:
        placements, gradient_placements = [], []
        for axis in axes:
            is_split = axis is not None and _size(tensor, axis) > 1
            placements.append(Shard(tensor.dim() + axis) if is_split else Replicate())
            # What is broadcast over the shards gets a part of its gradient from each.
            gradient_placements.append(placements[-1] if is_split or axis is None else Partial())
        return tensor.redistribute(placements=placements).to_local(grad_placements=gradient_placements)

    mask = local(mask) if is_mask_sharded else mask
    parts = local(query), local(key), local(value)
    out = scaled_dot_product_attention(*parts, mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa)
    placements = [Replicate() if axis is None else Shard(rank + axis) for axis in axes]
    return DTensor.from_local(out, query.device_mesh, placements)


def _sharded_axes(query: Any, tensors: list[Any]) -> list[int | None]:
    """For each axis of the mesh, the axis of the tensors that it splits evenly, counted from the end."""
    axes: list[int | None] = []
    shards: dict[int, int] = {}
    for placement, ranks in zip(query.placements, query.device_mesh.shape, strict=True):
        axis = next((axis - query.dim() for axis in range(query.dim() - 2) if placement.is_shard(axis)), None)
        count = shards.get(axis, 1) * ranks if axis else 1
        sizes = [_size(tensor, axis) for tensor in tensors] if axis else []
        if axis and sizes[0] > 1 and all(size == 1 or size % count == 0 for size in sizes):
            shards[axis] = count
            axes.append(axis)
        else:
            axes.append(None)
    return axes


def _size(tensor: Tensor, axis: int) -> int:
    return tensor.shape[axis] if tensor.dim() >= -axis else 1
