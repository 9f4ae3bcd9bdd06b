"""Context-parallel attention: each process holds a share of the sequence, and K and V go round a ring.

For a causal mask the sequence is cut into twice as many chunks as there are processes, and process r holds chunks r
and 2n - 1 - r. With another's keys, it then has half a block's work whoever that is: all its queries see the early
chunk of an earlier process, and only its late queries see a later process, but they see all of it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor
from torch.autograd.function import once_differentiable

from attnc._frontend import training
from attnc._frontend.binding import Values
from attnc._frontend.checks import mismatch, one_of
from attnc.functional import attention, merge

_ALL = slice(None)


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


def context_parallel_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    causal: bool = False,
    scale: float | None = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    group: Any = None,
) -> Tensor:
    """`attnc.attention` over a sequence that `shard` has cut. Every process of the group calls it, and its backward.

    The gradient of `sinks` is that of this process's queries: add them up, as for any shared parameter.
    """
    one_of("causal", causal, (True, False))
    if any(it.dim() != 4 for it in (q, k, v)) or (causal and (q.shape[2] != k.shape[2] or q.shape[2] % 2)):
        expected = "[batch, heads, length, dim]" + ", with one even length as `shard` gives" * causal
        raise ValueError(mismatch("q and k", f"the shapes {list(q.shape)} and {list(k.shape)}", expected))
    return _Ring.apply(q, k, v, sinks, _Setting(causal, {"scale": scale, "softcap": softcap}, group))


class _Setting(NamedTuple):
    causal: bool
    options: Values
    group: Any

    def blocks(self, q: Tensor, k: Tensor, v: Tensor) -> Iterator[tuple[slice, slice, Values]]:
        """For each process's keys, its own first: the queries and the keys that meet, and their attention's values."""
        count, rank, half = dist.get_world_size(self.group), dist.get_rank(self.group), q.shape[2] // 2
        held = [k, v]
        for step in range(count):
            coming = _Transfer(held, self.group) if step < count - 1 else None  # It runs beside the attention.
            rows, keys = _ALL, _ALL
            if self.causal and step:
                rows, keys = (_ALL, slice(half)) if (rank - step) % count < rank else (slice(half, None), _ALL)
            inputs = {"q": q[:, :, rows], "k": held[0][:, :, keys], "v": held[1][:, :, keys]}
            yield rows, keys, inputs | self.options | {"causal": self.causal and not step}
            held = coming.wait() if coming else held


class _Transfer:
    """Sends tensors to the next process, and receives their likes from the one before."""

    def __init__(self, tensors: Sequence[Tensor], group: Any) -> None:
        count, rank = dist.get_world_size(group), dist.get_rank(group)
        self._sent = [it.contiguous() for it in tensors]
        self._received = [torch.empty_like(it) for it in self._sent]
        sends = [dist.P2POp(dist.isend, it, group=group, group_peer=(rank + 1) % count) for it in self._sent]
        receives = [dist.P2POp(dist.irecv, it, group=group, group_peer=(rank - 1) % count) for it in self._received]
        self._requests = dist.batch_isend_irecv(sends + receives)

    def wait(self) -> list[Tensor]:
        for request in self._requests:
            request.wait()
        return self._received


class _Ring(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, sinks: Tensor | None, setting: _Setting) -> Tensor:
        blocks = setting.blocks(q, k, v)
        out, lse = attention(**next(blocks)[2], sinks=sinks, return_lse=True)
        type_, out = out.dtype, out.float()  # Or each merge would round again.
        for rows, _, values in blocks:
            part, part_lse = attention(**values, return_lse=True)
            out[:, :, rows], lse[:, :, rows] = merge([out[:, :, rows], part.float()], [lse[:, :, rows], part_lse])
        out = out.to(type_)
        ctx.setting = setting
        ctx.save_for_backward(q, k, v, sinks, out, lse)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        """A block's share of the gradients follows from the merged softmax, whose state is (out, lse, 1)."""
        q, k, v, sinks, out, lse = ctx.saved_tensors
        d_q, *d_keys = (torch.zeros_like(it, dtype=torch.float32) for it in (q, k, v))
        d_sinks, is_alone = None, dist.get_world_size(ctx.setting.group) == 1
        for rows, keys, values in ctx.setting.blocks(q, k, v):
            state = lse[:, :, rows] if q.shape[1] == k.shape[1] else lse[:, :, rows].unflatten(1, (k.shape[1], -1))
            saved = out[:, :, rows], state.contiguous(), torch.ones_like(state, memory_format=torch.contiguous_format)
            own = {"sinks": sinks} if sinks is not None and d_sinks is None else {}
            found = training.backward(values | own, saved, [d_out[:, :, rows]], ["q", "k", "v", *own])
            d_q[:, :, rows] += found[0]
            d_sinks = found[3].to(sinks.dtype) if own else d_sinks
            for total, part in zip(d_keys, found[1:], strict=False):
                total[:, :, keys] += part
            # They follow their keys, and the last step brings them home.
            d_keys = d_keys if is_alone else _Transfer(d_keys, ctx.setting.group).wait()
        return d_q.to(q.dtype), d_keys[0].to(k.dtype), d_keys[1].to(v.dtype), d_sinks, None
