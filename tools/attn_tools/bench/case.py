"""A workload's data on a machine, and the check of a result."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import attnc
from attn_tools.bench.machine import Machine
from attn_tools.bench.workloads import Workload
from attnc._frontend import arrays
from attnc.reference.spot_check import SpotCheck

CHECKED_ROWS = 8
WITHOUT_SINKS = "without sinks"


class Unsupported(Exception):
    """A contestant does not have one of the workload's options."""


@dataclass(frozen=True)
class Entry:
    """A contestant, ready to run. It has the inputs in the layout that it prefers."""

    call: Callable[[], Any]
    by_head: Callable[[Any], Any] = lambda result: result
    """Makes the call's result into what `Case.check` takes."""
    shortcut: str = ""
    """How its problem is easier than the workload, as the words that follow "ran"."""

    @property
    def drops_sinks(self) -> bool:
        return self.shortcut == WITHOUT_SINKS


class Case(ABC):
    """Random inputs."""

    def __init__(self, workload: Workload, machine: Machine) -> None:
        w = self.workload = workload
        self.machine = machine
        q_shape, k_shape = self._leading_shapes()
        self.q = machine.normal((*q_shape, w.head_dim), w.dtype, 1)
        self.k = machine.normal((*k_shape, w.head_dim), w.kv_type, 2)
        self.v = self.k[..., : w.v_dim] if w.v_in_k else machine.normal((*k_shape, w.v_dim), w.kv_type, 3)
        self.sinks = machine.normal((w.q_heads,), "f32", 4) if w.sinks else None
        slopes = np.exp2(-8 * np.arange(1, w.q_heads + 1) / w.q_heads).astype(np.float32)
        self.slopes = machine.from_numpy(slopes) if w.alibi else None
        q_lens, kv_lens = w.lengths()
        self.kv_lens = self.int32(kv_lens)
        self.q_offsets = self.int32(np.cumsum([0, *q_lens]))
        self.kv_offsets = self.int32(np.cumsum([0, *kv_lens]))
        self.max_q_len = int(q_lens.max())
        self.max_kv_len = int(kv_lens.max())

    @abstractmethod
    def _leading_shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Of Q and of K, without the head size."""

    @abstractmethod
    def ours(self) -> Entry:
        """attnc's call."""

    @abstractmethod
    def packed(self) -> list[Any]:
        """Q as [tokens, heads, dim], and K and V likewise or in their pages."""

    @abstractmethod
    def from_tokens(self, out: Any) -> Any:
        """Makes an output that has tokens before heads into what `check` takes."""

    @abstractmethod
    def check(self, out: Any, drops_sinks: bool, leeway: float) -> None:
        """Raises `WrongResult` beyond `leeway` times the error that the tests allow."""

    def int32(self, values: Any) -> Any:
        return self.machine.from_numpy(np.ascontiguousarray(values, np.int32))

    def accept_only(self, *features: str) -> None:
        if lacking := [name for name in self.workload.features() if name not in features]:
            raise Unsupported(f"no {', '.join(lacking)}")

    def options(self, drops_sinks: bool = False) -> dict[str, Any]:
        """Those that every kind of call takes, by attnc's names."""
        w = self.workload
        options = {
            "causal": bool(w.causal),
            "window": w.window or None,
            "softcap": w.softcap or None,
            "sinks": None if drops_sinks else self.sinks,
            "alibi_slopes": self.slopes,
        }
        return {name: value for name, value in options.items() if value is not None}

    def timed(self, entry: Entry) -> Entry:
        """What is checked and timed of a contestant."""
        return entry


class DenseCase(Case):
    """Q, K and V are [batch, heads, length, dim], and so is the output that is checked."""

    def __init__(self, workload: Workload, machine: Machine) -> None:
        super().__init__(workload, machine)
        w = workload
        self.kept_blocks = machine.from_numpy(w.kept_blocks()) if w.block else None
        self.key_indices = self.int32(w.picked_blocks()) if w.index_block else None
        self.bias: Any = None
        if w.bias == "dense":
            self.bias = machine.normal((w.q_heads, w.q_len, w.kv_len), "bf16" if w.dtype == "fp8" else w.dtype, 6)
        elif w.bias == "relative":
            self.bias = machine.normal((w.q_heads, w.q_len + w.kv_len - 1), "f32", 6)
        self._spot_checks: dict[bool, SpotCheck] = {}

    def _leading_shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        w = self.workload
        return (w.batch, w.q_heads, w.q_len), (w.batch, w.kv_heads, w.kv_len)

    def options(self, drops_sinks: bool = False) -> dict[str, Any]:
        lists = {"key_indices": self.key_indices, "index_block": (1, self.workload.index_block)}
        return super().options(drops_sinks) | (lists if self.workload.index_block else {})

    def ours(self) -> Entry:
        w = self.workload
        options = self.options() | self.bias_and_blocks(self.bias, self.kept_blocks)
        if w.documents:
            call = partial(attnc.varlen_attention, *self.by_token(), self.q_offsets, self.kv_offsets, **options)
            return Entry(call, self.from_tokens)
        if w.layout == "bshd":
            return Entry(partial(attnc.attention, *self.by_token(), layout="bshd", **options), self.from_tokens)
        return Entry(partial(attnc.attention, self.q, self.k, self.v, **options))

    def bias_and_blocks(self, bias: Any, kept_blocks: Any) -> dict[str, Any]:
        """As options of attnc and of its references, which want these two arrays in different libraries."""
        w = self.workload
        block, diagonal = w.block, w.kv_len - 1
        options: dict[str, Any] = {}
        if w.bias == "dense":
            options["mask"] = bias
        elif w.bias == "relative":
            options["score_mod"] = _only_for(w, lambda score, b, h, i, j: score + bias[h, i - j + diagonal])
        if block:
            options["mask_mod"] = _only_for(w, lambda b, h, i, j: kept_blocks[h, i // block, j // block])
        return options

    def by_token(self) -> list[Any]:
        """Q, K and V as [batch, length, heads, dim], or with documents [tokens, heads, dim]."""
        w = self.workload
        q, k, v = (self.machine.contiguous(array.swapaxes(1, 2)) for array in (self.q, self.k, self.v))
        copies = [q, k, k[..., : w.v_dim] if w.v_in_k else v]
        return _flattened(copies) if w.documents else copies

    def packed(self) -> list[Any]:
        return _flattened(self.by_token())

    def from_tokens(self, out: Any) -> Any:
        w = self.workload
        return out.reshape(w.batch, w.q_len, w.q_heads, w.v_dim).swapaxes(1, 2)

    def check(self, out: Any, drops_sinks: bool, leeway: float) -> None:
        """Checks a few rows of a few heads."""
        if drops_sinks not in self._spot_checks:
            self._spot_checks[drops_sinks] = self._spot_check(drops_sinks)
        self._spot_checks[drops_sinks].check(out, leeway=leeway)

    def _spot_check(self, drops_sinks: bool) -> SpotCheck:
        w = self.workload
        bias = arrays.to_numpy(self.bias) if w.bias == "relative" else self.bias
        options = self.options(drops_sinks) | self.bias_and_blocks(bias, w.kept_blocks() if w.block else None)
        if w.documents:
            options["mask_mod"] = lambda b, h, i, j: w.document_of(i) == w.document_of(j)
        return SpotCheck({"q": self.q, "k": self.k, "v": self.v, **options}, CHECKED_ROWS)


def _only_for(workload: Workload, function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes it a function of its own, so that a workload's kernel does not depend on which workloads ran before.

    attnc knows a function by its code, and stops compiling a number in once it has seen that number change.
    """
    function.__code__ = function.__code__.replace(co_name=repr(workload))
    return function


def _flattened(by_token: list[Any]) -> list[Any]:
    return [array.reshape(-1, *array.shape[-2:]) for array in by_token]
