"""Passes K and V round the processes, in both passes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor
from torch.autograd.function import once_differentiable

from attnc._frontend import training
from attnc._frontend.binding import Values
from attnc._frontend.calls import DISPATCHERS, requiring_grad
from attnc._frontend.snapshots import snapshots_if_shared
from attnc.functional import merge


class Call(NamedTuple):
    """One attention, of some of this process's queries over some of the keys that it holds in one step."""

    queries: slice
    keys: slice
    options: Values
    """With their functions traced."""
    is_first: bool
    """For its queries."""

    def values(self, q: Tensor, k: Tensor, v: Tensor) -> Values:
        return {"q": q[:, :, self.queries], "k": k[:, :, self.keys], "v": v[:, :, self.keys], **self.options}


Steps = dict[int, list[Call]]
"""By how many places before this process the keys' owner stands, from 0 up. All processes have the same numbers."""


def ring_attention(q: Tensor, k: Tensor, v: Tensor, steps: Steps, group: Any) -> Tensor:
    values = [value for calls in steps.values() for call in calls for value in call.options.values()]
    tensors = {id(value): value for value in values if isinstance(value, Tensor)}
    return _Ring.apply(steps, group, q, k, v, *tensors.values())


class _Transfer:
    """Sends tensors to the process `hop` places on, and receives their likes from the one as far back."""

    def __init__(self, tensors: Sequence[Tensor], hop: int, group: Any) -> None:
        count, rank = dist.get_world_size(group), dist.get_rank(group)
        self._sent = [tensor.contiguous() for tensor in tensors]
        self._received = list(map(torch.empty_like, self._sent))
        sends = [dist.P2POp(dist.isend, sent, group=group, group_peer=(rank + hop) % count) for sent in self._sent]
        source = (rank - hop) % count
        receives = [dist.P2POp(dist.irecv, into, group=group, group_peer=source) for into in self._received]
        self._requests = dist.batch_isend_irecv(sends + receives)

    def wait(self) -> list[Tensor]:
        for request in self._requests:
            request.wait()
        return self._received


def _circulate(k: Tensor, v: Tensor, steps: Steps, group: Any) -> Iterator[tuple[list[Call], list[Tensor], int]]:
    """Each step's calls, its K and V, and the hop to the next step, or from the last one home."""
    held, count = [k, v], dist.get_world_size(group)
    for step, following in zip(steps, [*list(steps)[1:], count], strict=True):
        coming = _Transfer(held, following - step, group) if following < count else None  # It runs beside the calls.
        yield steps[step], held, (following - step) % count
        held = coming.wait() if coming else held


class _Ring(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, steps: Steps, group: Any, q: Tensor, k: Tensor, v: Tensor, *tensors: Tensor) -> Tensor:
        # In f32, or each merge would round again.
        out = q.new_empty((*q.shape[:3], v.shape[3]), dtype=torch.float32)
        lse = q.new_empty(q.shape[:3], dtype=torch.float32)
        for calls, held, _ in _circulate(k, v, steps, group):
            for call in calls:
                rows = call.queries
                part, part_lse = DISPATCHERS["dense"](call.values(q, *held) | {"return_lse": True})
                type_ = part.dtype
                if not call.is_first:
                    part, part_lse = merge([out[:, :, rows], part.float()], [lse[:, :, rows], part_lse])
                out[:, :, rows], lse[:, :, rows] = part, part_lse
        out = out.to(type_)
        ctx.steps, ctx.group = steps, group
        ctx.numbers = {id(tensor): number for number, tensor in enumerate(tensors)}
        ctx.save_for_backward(out, lse, *snapshots_if_shared((q, k, v, *tensors)))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        """A call's share of the gradients follows from the merged softmax, whose state is (out, lse, 1)."""
        out, lse, q, k, v, *tensors = ctx.saved_tensors
        lse = lse if q.shape[1] == k.shape[1] else lse.unflatten(1, (k.shape[1], -1))
        d_q, *d_held = (torch.zeros_like(tensor, dtype=torch.float32) for tensor in (q, k, v))
        d_tensors: dict[int, Tensor] = {}
        for calls, held, hop in _circulate(k, v, ctx.steps, ctx.group):
            for call in calls:
                rows, learned = call.queries, requiring_grad(call.options)
                numbers = {name: ctx.numbers[id(it)] for name, it in call.options.items() if isinstance(it, Tensor)}
                values = call.values(q, *held) | {name: tensors[number] for name, number in numbers.items()}
                maximum = lse[..., rows].contiguous()
                saved = out[:, :, rows], maximum, torch.ones_like(maximum)
                found = training.backward(values, saved, [d_out[:, :, rows]], ["q", "k", "v", *learned])
                d_q[:, :, rows] += found[0]
                for total, part in zip(d_held, found[1:3], strict=True):
                    total[:, :, call.keys] += part
                for name, part in zip(learned, found[3:], strict=True):
                    wide = part.to(torch.promote_types(part.dtype, torch.float32))
                    d_tensors[numbers[name]] = d_tensors.get(numbers[name], 0) + wide
            # They follow their keys, and the last hop brings them home.
            d_held = _Transfer(d_held, hop, ctx.group).wait() if hop else d_held
        return None, None, d_q, *d_held, *map(d_tensors.get, range(len(tensors)))
