"""Context-parallel attention: each process holds a share of the sequence, and K and V go round a ring.

blocks.py        which queries of one process see which keys of another
mask_ranges.py   whether a mask_mod hides all of such a block
options.py       the options of a block's attention, at its place in the whole sequence
ring.py          the transfers, and both passes
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from attnc._frontend.checks import integer, mismatch, one_of
from attnc._frontend.dispatch import trace
from attnc._frontend.variant import variant_of
from attnc.description import Attention
from attnc.distributed.blocks import Visibility, steps_with_work
from attnc.distributed.options import call_for
from attnc.distributed.ring import Call, ring_attention

__all__ = ["context_parallel_attention", "shard", "unshard"]


def shard(tensor: Tensor, dim: int = 2, *, group: Any = None) -> Tensor:
    """This process's share of a whole sequence. Shard positions, labels and the like in the same way."""
    count, rank = dist.get_world_size(group), dist.get_rank(group)
    if tensor.shape[dim] % (2 * count):
        raise ValueError(mismatch("tensor", f"{tensor.shape[dim]} along axis {dim}", f"a multiple of {2 * count}"))
    chunks = tensor.tensor_split(2 * count, dim)
    return torch.cat([chunks[rank], chunks[-1 - rank]], dim)


def unshard(tensor: Tensor, dim: int = 2, *, group: Any = None) -> Tensor:
    """The whole sequence, on every process, without a gradient."""
    shares = [
        torch.empty_like(tensor, memory_format=torch.contiguous_format) for _ in range(dist.get_world_size(group))
    ]
    dist.all_gather(shares, tensor.detach().contiguous(), group)
    early, late = zip(*(share.tensor_split(2, dim) for share in shares), strict=True)
    return torch.cat([*early, *reversed(late)], dim)


@torch.compiler.disable(reason="attnc's context-parallel attention runs outside the graph")
def context_parallel_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    causal: bool = False,
    window: int | tuple[int | None, int | None] | None = None,
    offsets: Sequence[int] | Tensor | None = None,
    scale: float | None = None,
    softcap: float | None = None,
    score_mod: Callable[..., Any] | None = None,
    mask_mod: Callable[..., Any] | None = None,
    sinks: Tensor | None = None,
    group: Any = None,
) -> Tensor:
    """`attnc.attention` over a sequence that `shard` has cut. Every process of the group calls it, and its backward.

    Positions are those of the whole sequence. A token sees only its own document: the i-th runs from `offsets[i]` up
    to `offsets[i + 1]`. The gradients of `sinks` and of what `score_mod` reads are those of this process's queries:
    add them up, as for any shared parameter.
    """
    one_of("causal", causal, (True, False))
    uses_positions = causal or any(option is not None for option in (window, offsets, score_mod, mask_mod))
    _check_shapes(q, k, v, uses_positions)
    count, rank = dist.get_world_size(group), dist.get_rank(group)
    options: dict[str, Any] = {"scale": scale, "softcap": softcap}
    if not uses_positions or not q.numel():
        whole = slice(None)
        steps = {step: [Call(whole, whole, options, is_first=False)] for step in range(count)}
        steps[0] = [Call(whole, whole, options | {"sinks": sinks}, is_first=True)]
        return ring_attention(q, k, v, steps, group)

    reach = variant_of(Attention(q.shape[3], causal=causal, window=window), {}).reach
    left, right = (math.inf if side is None else side for side in reach)
    mask = None if mask_mod is None else trace("mask_mod", mask_mod).graph
    documents = _checked_offsets(offsets, count * q.shape[2])
    visibility = Visibility(count, q.shape[2] // 2, left, right, documents, mask, *q.shape[:2])
    options |= {"causal": causal, "window": window, "score_mod": score_mod, "mask_mod": mask_mod, "sinks": sinks}
    steps = {
        step: [call_for(block, visibility, q, options) for block in visibility.blocks(rank, step)]
        for step in steps_with_work(visibility)
    }
    return ring_attention(q, k, v, steps, group)


def _check_shapes(q: Tensor, k: Tensor, v: Tensor, uses_positions: bool) -> None:
    """A slice of a tensor would hide that its length is wrong."""
    fits = q.dim() == k.dim() == v.dim() == 4
    if not fits or (uses_positions and (not q.shape[2] == k.shape[2] == v.shape[2] or q.shape[2] % 2)):
        expected = "[batch, heads, length, dim]" + ", with one even length as `shard` gives" * uses_positions
        raise ValueError(mismatch("q, k and v", f"the shapes {[list(tensor.shape) for tensor in (q, k, v)]}", expected))


def _checked_offsets(offsets: Any, length: int) -> tuple[int, ...]:
    if offsets is None:
        return 0, length
    listed = offsets.tolist() if hasattr(offsets, "tolist") else offsets
    found = tuple(integer("offsets", offset, 0, length) for offset in listed)
    if found[:1] + found[-1:] != (0, length) or any(start > stop for start, stop in pairwise(found)):
        raise ValueError(mismatch("offsets", list(found), f"numbers that rise from 0 to the whole length, {length}"))
    return found
