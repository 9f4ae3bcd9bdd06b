"""A workload whose keys are in a paged cache."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

import attnc
from attn_tools.bench.case import CHECKED_ROWS, Case, Entry
from attn_tools.bench.machine import Machine
from attn_tools.bench.workloads import Integers, Workload, ceil_div
from attnc.reference.spot_check import SpotCheck


class PagedCase(Case):
    """Q is [tokens, heads, dim], and K and V are [pages, page_size, heads, dim].

    The output that is checked is a list, with [sequences, length, heads, dim] for each of the workload's batches.
    """

    def __init__(self, workload: Workload, machine: Machine) -> None:
        self.host_table, self._page_count = _top_k_table(workload) if workload.top_k else _shuffled_table(workload)
        super().__init__(workload, machine)
        self.page_table = self.int32(self.host_table)

    def _leading_shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        w = self.workload
        return (int(w.lengths()[0].sum()), w.q_heads), (self._page_count, w.page_size, w.kv_heads)

    def ours(self) -> Entry:
        w = self.workload
        if w.top_k:
            return self._with_key_indices()
        flags = {name: True for name in ("shared_prefix", "batch_invariant") if getattr(w, name)}
        if not w.decodes:
            return Entry(partial(attnc.paged_attention, **next(self._arguments()), **flags), lambda out: [out])
        arguments = *self.packed(), self.page_table, self.kv_lens
        call = partial(attnc.paged_attention, *arguments, q_offsets=self.q_offsets, **self.options(), **flags)
        return Entry(call, self.from_tokens)

    def _with_key_indices(self) -> Entry:
        """Pages of one key lie like a dense cache."""
        w = self.workload
        q, k, v = (array.reshape(w.batch, -1, *array.shape[-2:]) for array in self.packed())
        picks = self.int32(self.host_table.reshape(w.batch, 1, w.q_len, w.top_k) % w.kv_len)
        call = partial(attnc.attention, q, k, v, key_indices=picks, layout="bshd", **self.options())
        return Entry(call, self.from_tokens)

    def packed(self) -> list[Any]:
        return [self.q, self.k, self.v]

    def from_tokens(self, out: Any) -> list[Any]:
        w = self.workload
        tokens, parts = out.reshape(-1, w.q_heads, out.shape[-1]), []
        for q_len, kv_lens in w.batches():
            count = len(kv_lens) * q_len
            parts.append(tokens[:count].reshape(len(kv_lens), q_len, *tokens.shape[1:]))
            tokens = tokens[count:]
        return parts

    def check(self, out: Any, drops_sinks: bool, leeway: float) -> None:
        """Checks a few rows of a few heads of each batch."""
        for spot_check, part in zip(self._spot_checks, out, strict=True):
            spot_check.check(part, leeway=leeway)

    @cached_property
    def _spot_checks(self) -> list[SpotCheck]:
        return [SpotCheck(arguments, CHECKED_ROWS) for arguments in self._arguments()]

    def _arguments(self) -> Iterator[dict[str, Any]]:
        """Of one `paged_attention` for each batch."""
        w, first = self.workload, 0
        for q, (_, kv_lens) in zip(self.from_tokens(self.q), w.batches(), strict=True):
            table = self.host_table[first : first + len(kv_lens), : ceil_div(kv_lens.max(), w.page_size)]
            first += len(kv_lens)
            yield {
                "q": q,
                "k_pages": self.k,
                "v_pages": self.v,
                "page_table": self.int32(table),
                "kv_lens": self.int32(kv_lens),
                "layout": "bshd",
                **self.options(),
            }


def _shuffled_table(w: Workload) -> tuple[Integers, int]:
    """The page table, and the number of pages. Entries past a sequence's end are 0."""
    counts = ceil_div(w.lengths()[1], w.page_size)
    shared = w.shared_prefix // w.page_size
    columns = np.arange(counts.max())
    is_own = (shared <= columns) & (columns < counts[:, None])
    pages = np.random.default_rng(0).permutation(shared + is_own.sum())
    table = np.zeros(is_own.shape, np.int64)
    table[:, :shared] = pages[:shared]
    table[is_own] = pages[shared:]
    return table, len(pages)


def _top_k_table(w: Workload) -> tuple[Integers, int]:
    """Likewise, where a page is one key, and a row of the table is the keys that one query picks."""
    random = np.random.default_rng(0)
    first_keys = np.repeat(np.arange(w.batch) * w.kv_len, w.q_len)
    table = np.stack([first + random.choice(w.kv_len, w.top_k, replace=False) for first in first_keys])
    return table, w.batch * w.kv_len
