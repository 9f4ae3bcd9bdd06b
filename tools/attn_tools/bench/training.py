"""A workload that times the forward and the backward pass together, through torch's autograd."""

from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor

from attn_tools.bench.case import Case, Entry
from attn_tools.bench.machine import Machine
from attn_tools.bench.workloads import Workload
from attnc._frontend import arrays
from attnc.reference import autograd as reference_autograd
from attnc.reference.spot_check import WrongResult

_CHECKED = ("the output", "dQ", "dK", "dV")


class TrainingCase(Case):
    """Its inputs are tensors that require gradients, on every machine."""

    def __init__(self, workload: Workload, machine: Machine) -> None:
        super().__init__(workload, machine)
        self.d_out = arrays.to_torch(machine.normal(self.q.shape, workload.dtype, 5))
        self.q, self.k, self.v = (arrays.to_torch(it).requires_grad_() for it in (self.q, self.k, self.v))
        self.sinks = None if self.sinks is None else arrays.to_torch(self.sinks).requires_grad_()
        self.slopes = None if self.slopes is None else arrays.to_torch(self.slopes)
        self._by_token: list[Tensor] = []
        self._gradients = cache(self._reference_gradients)

    def by_token(self) -> list[Any]:
        copies = [it.detach().transpose(1, 2).contiguous() for it in (self.q, self.k, self.v)]
        self._by_token = [(it.flatten(0, 1) if self.workload.documents else it).requires_grad_() for it in copies]
        return self._by_token

    def timed(self, entry: Entry) -> Entry:
        """The contestant has just been made, so it took its inputs by token if and only if those are here."""
        (inputs, self._by_token), own = (self._by_token, []), [self.q, self.k, self.v]
        leaves = [*(inputs or own), *([] if self.sinks is None or entry.drops_sinks else [self.sinks])]
        d_out = self.d_out.transpose(1, 2).contiguous().transpose(1, 2) if inputs else self.d_out

        def call() -> list[Tensor]:
            out = entry.by_head(entry.call())
            return [out.detach(), *torch.autograd.grad(out, leaves, d_out, allow_unused=True)[:3]]

        def by_head(results: list[Tensor]) -> list[Tensor]:
            if not inputs:
                return results
            pairs = zip(results[1:], own, strict=True)
            return [results[0], *(it.reshape(like.transpose(1, 2).shape).transpose(1, 2) for it, like in pairs)]

        return replace(entry, call=call, by_head=by_head)

    def check(self, out: Any, drops_sinks: bool, leeway: float) -> None:
        """Checks all that the last head of K and V takes part in."""
        exact, unfused = (self._gradients(it, drops_sinks) for it in (torch.float64, self.q.dtype))
        for name, got, its_exact, its_unfused in zip(_CHECKED, out, exact, unfused, strict=True):
            allowed = leeway * reference_autograd.allowed_error(its_exact, its_unfused, self.q.dtype)
            if not (error := float((got[-1, -len(its_exact) :] - its_exact).abs().max())) <= allowed:
                raise WrongResult(f"{name} is off by {error:.2g}, where {allowed:.2g} is allowed")

    def _reference_gradients(self, dtype: torch.dtype, drops_sinks: bool) -> list[Tensor]:
        w, by_head = self.workload, []
        document = torch.as_tensor(w.document_of(torch.arange(w.kv_len).numpy()), device=self.q.device)
        for head in range(w.q_heads - w.q_heads // w.kv_heads, w.q_heads):
            heads = (self.q[-1, head], self.k[-1, -1], self.v[-1, -1])
            q, k, v = (it.detach().to(dtype)[None, None].requires_grad_() for it in heads)
            out, _ = reference_autograd.attention(
                q,
                k,
                v,
                causal=bool(w.causal),
                window=w.window or None,
                softcap=w.softcap or None,
                sinks=None if self.sinks is None or drops_sinks else self.sinks.detach()[[head]],
                alibi_slopes=None if self.slopes is None else self.slopes[[head]],
                mask_mod=(lambda b, h, i, j: document[i] == document[j]) if w.documents else None,
            )
            by_head.append(
                [out.detach(), *torch.autograd.grad(out, (q, k, v), self.d_out[-1, head][None, None].to(dtype))]
            )
        out, d_q, d_k, d_v = (torch.cat(parts, dim=1)[0].double() for parts in zip(*by_head, strict=True))
        return [out, d_q, d_k.sum(0, keepdim=True), d_v.sum(0, keepdim=True)]
