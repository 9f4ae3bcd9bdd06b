"""A workload that times the forward and the backward pass together, through torch's autograd."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from attn_tools.bench.case import DenseCase, Entry
from attn_tools.bench.machine import Machine
from attn_tools.bench.workloads import Workload
from attnc._frontend import arrays
from attnc.reference import autograd as reference_autograd
from attnc.reference.spot_check import WrongResult

_CHECKED = ("the output", "dQ", "dK", "dV", "the bias's gradient")


class TrainingCase(DenseCase):
    """Its inputs are tensors on every machine. Q, K, V, the sinks and the bias require gradients."""

    def __init__(self, workload: Workload, machine: Machine) -> None:
        super().__init__(workload, machine)
        self.d_out = arrays.to_torch(machine.normal((*self.q.shape[:3], workload.v_dim), workload.dtype, 5))
        for name in ("q", "k", "v", "sinks", "bias", "slopes", "kept_blocks"):
            if (array := getattr(self, name)) is not None:
                setattr(self, name, arrays.to_torch(array).requires_grad_(name not in ("slopes", "kept_blocks")))
        self._by_token: list[Tensor] = []
        self._expected: dict[bool, list[list[Tensor]]] = {}

    def by_token(self) -> list[Any]:
        copies = [array.detach().transpose(1, 2).contiguous() for array in (self.q, self.k, self.v)]
        self._by_token = [(copy.flatten(0, 1) if self.workload.documents else copy).requires_grad_() for copy in copies]
        return self._by_token

    def timed(self, entry: Entry) -> Entry:
        """The contestant has just been made, so it took its inputs by token if and only if those are here."""
        by_token, self._by_token = self._by_token, []
        own = [self.q, self.k, self.v]
        learned = [array for array in (self.bias, None if entry.drops_sinks else self.sinks) if array is not None]
        leaves = [*(by_token or own), *learned]
        d_out = self.d_out.transpose(1, 2).contiguous().transpose(1, 2) if by_token else self.d_out

        def call() -> list[Tensor]:
            out = entry.by_head(entry.call())
            return [out.detach(), *torch.autograd.grad(out, leaves, d_out, allow_unused=True)]

        def by_head(results: list[Tensor]) -> list[Tensor]:
            out, *gradients = results
            if by_token:
                for number, like in enumerate(own):
                    gradients[number] = gradients[number].reshape(like.transpose(1, 2).shape).transpose(1, 2)
            return [out, *gradients[:3], *([] if self.bias is None else [gradients[3][None]])]

        return replace(entry, call=call, by_head=by_head)

    def check(self, out: Any, drops_sinks: bool, leeway: float) -> None:
        """Checks all that the last head of K and V takes part in."""
        if drops_sinks not in self._expected:
            dtypes = torch.float64, self.q.dtype
            self._expected[drops_sinks] = [self._reference_gradients(dtype, drops_sinks) for dtype in dtypes]
        exact, unfused = self._expected[drops_sinks]
        for name, got, its_exact, its_unfused in zip(_CHECKED[: len(exact)], out, exact, unfused, strict=True):
            allowed = leeway * reference_autograd.allowed_error(its_exact, its_unfused, self.q.dtype)
            if not (error := float((got[-1, -len(its_exact) :] - its_exact).abs().max())) <= allowed:
                raise WrongResult(f"{name} is off by {error:.2g}, where {allowed:.2g} is allowed")

    def _reference_gradients(self, dtype: torch.dtype, drops_sinks: bool) -> list[Tensor]:
        w = self.workload
        heads = range(w.q_heads - w.q_heads // w.kv_heads, w.q_heads)
        by_head = [self._reference_of_head(slice(head, head + 1), dtype, drops_sinks) for head in heads]
        out, d_q, d_k, d_v, *d_bias = (torch.cat(parts).double() for parts in zip(*by_head, strict=True))
        return [out, d_q, d_k.sum(0, keepdim=True), d_v.sum(0, keepdim=True), *d_bias]

    def _reference_of_head(self, head: slice, dtype: torch.dtype, drops_sinks: bool) -> list[Tensor]:
        """The output, dQ, dK and dV of the last sequence, and the bias's gradient, to which all sequences add."""
        w = self.workload
        sequences = slice(None) if w.bias else slice(-1, None)
        inputs = (self.q[sequences, head], self.k[sequences, -1:], self.v[sequences, -1:])
        leaves = [array.detach().to(dtype).requires_grad_() for array in inputs]
        if w.bias:
            leaves.append(self.bias[head].detach().to(torch.promote_types(dtype, self.bias.dtype)).requires_grad_())
        options = self.options(drops_sinks)
        options |= {name: options[name].detach()[head] for name in ("sinks", "alibi_slopes") if name in options}
        if self.key_indices is not None:
            options["key_indices"] = torch.as_tensor(self.key_indices[-1:])
        options |= self.bias_and_blocks(leaves[-1], None if self.kept_blocks is None else self.kept_blocks[head])
        if w.documents:
            document = torch.as_tensor(w.document_of(torch.arange(w.kv_len).numpy()), device=self.q.device)
            options["mask_mod"] = lambda b, h, i, j: document[i] == document[j]
        out, _ = reference_autograd.attention(*leaves[:3], **options)
        d_q, d_k, d_v, *d_bias = torch.autograd.grad(out, leaves, self.d_out[sequences, head].to(dtype))
        return [out.detach()[-1], d_q[-1], d_k[-1], d_v[-1], *d_bias]
