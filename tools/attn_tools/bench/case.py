"""A workload's data on a machine, and the check of a result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from attn_tools.bench.machine import Machine
from attn_tools.bench.workloads import Workload
from attnc.reference.spot_check import SpotCheck

CHECKED_ROWS = 8


class Unsupported(Exception):
    """A contestant does not have one of the workload's options."""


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
        self._spots: dict[bool, SpotCheck] = {}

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
        with_sinks = self.sinks is not None and not drops_sinks
        if with_sinks not in self._spots:
            self._spots[with_sinks] = SpotCheck(self._arguments(with_sinks), CHECKED_ROWS)
        self._spots[with_sinks].check(out, leeway=leeway)

    def _arguments(self, with_sinks: bool) -> dict[str, Any]:
        w = self.workload
        return {
            **{"q": self.q, "k": self.k, "v": self.v},
            "causal": bool(w.causal),
            "window": w.window or None,
            "softcap": w.softcap or None,
            "sinks": self.sinks if with_sinks else None,
            "alibi_slopes": self.slopes,
            "mask_mod": (lambda b, h, i, j: w.document_of(i) == w.document_of(j)) if w.documents else None,
        }
