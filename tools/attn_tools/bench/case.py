"""A workload's data on a machine, and the check of a result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from attn_tools.bench.machine import Machine
from attn_tools.bench.workloads import NUMPY_TYPES, Workload
from attnc import reference


class Unsupported(Exception):
    """A contestant does not have one of the workload's options."""


class WrongResult(Exception):
    pass


@dataclass(frozen=True)
class Entry:
    """A contestant, ready to run. It has the inputs in the layout that it prefers."""

    call: Callable[[], Any]
    by_head: Callable[[Any], Any] = lambda result: result
    """Makes the call's result into [batch, heads, length, dim]."""
    drops_sinks: bool = False


class Case:
    """Random inputs, as [batch, heads, length, dim]."""

    def __init__(self, workload: Workload, machine: Machine) -> None:
        w = self.workload = workload
        self.machine = machine
        self.q = machine.normal((w.batch, w.q_heads, w.q_len, w.head_dim), w.dtype, 1)
        self.k, self.v = (machine.normal((w.batch, w.kv_heads, w.kv_len, w.head_dim), w.dtype, seed) for seed in (2, 3))
        self.sinks = machine.normal((w.q_heads,), "f32", 4) if w.sinks else None
        slopes = np.exp2(-8 * np.arange(1, w.q_heads + 1) / w.q_heads).astype(np.float32)
        self.slopes = machine.from_numpy(slopes) if w.alibi else None
        starts = np.arange(w.batch)[:, None] * w.kv_len + w.document_bounds()[:-1]
        self.offsets = machine.from_numpy(np.append(starts, w.batch * w.kv_len).astype(np.int32))
        self.longest = int(np.diff(w.document_bounds()).max())

        self._rows = np.unique(np.linspace(0, w.q_len - 1, 8).astype(int))
        self._heads = {(0, 0), (w.batch // 2, w.q_heads // 3), (w.batch - 1, w.q_heads - 1)}
        self._expected: dict[tuple[int, int, bool], list[reference.Floats]] = {}

    def refuse(self, *options: str) -> None:
        if used := [name for name in options if getattr(self.workload, name)]:
            raise Unsupported(f"no {', '.join(used)}")

    def by_token(self) -> list[Any]:
        """Q, K and V as [batch, length, heads, dim], or with documents [tokens, heads, dim]."""
        arrays = [self.machine.contiguous(array.swapaxes(1, 2)) for array in (self.q, self.k, self.v)]
        return [array.reshape(-1, *array.shape[2:]) for array in arrays] if self.workload.documents else arrays

    def from_tokens(self, out: Any) -> Any:
        w = self.workload
        return out.reshape(w.batch, w.q_len, w.q_heads, w.head_dim).swapaxes(1, 2)

    def timed(self, entry: Entry) -> Entry:
        """What is checked and timed of a contestant."""
        return entry

    def check(self, out: Any, drops_sinks: bool, leeway: float) -> None:
        """Holds each of a few rows of a few heads to `leeway` times the error that the tests allow."""
        for batch, head in self._heads:
            key = batch, head, self.sinks is not None and not drops_sinks
            if key not in self._expected:
                self._expected[key] = self._reference(*key)
            got = self.machine.to_float64(out[batch, head][self._rows.tolist()])
            for row, its_got, exact, unfused in zip(self._rows, got, *self._expected[key], strict=True):
                allowed = leeway * reference.allowed_error(exact, unfused, NUMPY_TYPES[self.workload.dtype])
                if not (error := np.abs(its_got - exact).max()) <= allowed:
                    raise WrongResult(f"off by {error:.2g} at [{batch}, {head}, {row}], where {allowed:.2g} is allowed")

    def _reference(self, batch: int, head: int, with_sinks: bool) -> list[reference.Floats]:
        """The sampled rows of one head: exactly, and as unfused code gives them."""
        w, to_float64 = self.workload, self.machine.to_float64
        kv_head = head * w.kv_heads // w.q_heads
        heads = (self.q[batch, head], self.k[batch, kv_head], self.v[batch, kv_head])
        q, k, v = (to_float64(array)[None, None] for array in heads)
        options: dict[str, Any] = {
            "causal": bool(w.causal),
            "window": w.window or None,
            "softcap": w.softcap or None,
            "sinks": to_float64(self.sinks)[[head]] if with_sinks else None,
            "alibi_slopes": to_float64(self.slopes)[[head]] if w.alibi else None,
            "mask_mod": (lambda b, h, i, j: w.document_of(i) == w.document_of(j)) if w.documents else None,
        }
        return [
            reference.attention(q, k, v, rows=self._rows, stored_as=type_, **options).out[0, 0]
            for type_ in (np.dtype(np.float64), NUMPY_TYPES[w.dtype])
        ]
