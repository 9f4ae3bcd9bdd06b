"""The problems to time, and how much work each one is."""

import csv
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

BUILT_IN = {"cuda": Path(__file__).parent / "workloads.csv", "cpu": Path(__file__).parent / "workloads-cpu.csv"}
NUMPY_TYPES = {
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "fp8": np.dtype(ml_dtypes.float8_e4m3fn),
}
Integers = NDArray[np.int64]

_CHOICES = {"dtype": list(NUMPY_TYPES), "kv_dtype": ["fp8"], "layout": ["bhsd", "bshd"], "bias": ["dense", "relative"]}
_NEEDS = {
    "window": "causal",
    "block": "density",
    "density": "block",
    "ragged": "page_size",
    "shared_prefix": "page_size",
    "decodes": "page_size",
    "decode_len": "decodes",
    "index_block": "top_k",
    "batch_invariant": "page_size",
}
_EXCLUDES = {
    "documents": ("bias", "block"),
    "page_size": ("documents", "bias", "block"),
    "backward": ("page_size", "kv_dtype", "v_in_k"),
    "top_k": ("alibi", "window", "ragged", "shared_prefix", "decodes"),
    "index_block": ("page_size", "documents", "bias", "block"),
    "decodes": ("shared_prefix",),
}


class Batch(NamedTuple):
    """Sequences with the same number of queries."""

    q_len: int
    kv_lens: Integers


@dataclass(frozen=True)
class Workload:
    """A row of a workloads file; docs/benchmarking.md explains the columns. An option that is 0 or empty is off."""

    suite: str
    name: str
    dtype: str
    batch: int
    q_heads: int
    kv_heads: int
    q_len: int
    kv_len: int
    head_dim: int
    causal: int = 0
    window: int = 0
    sinks: int = 0
    softcap: float = 0
    alibi: int = 0
    documents: int = 0
    backward: int = 0
    layout: str = ""
    v_head_dim: int = 0
    v_in_k: int = 0
    kv_dtype: str = ""
    bias: str = ""
    block: int = 0
    density: float = 0
    page_size: int = 0
    ragged: int = 0
    shared_prefix: int = 0
    decodes: int = 0
    decode_len: int = 0
    top_k: int = 0
    index_block: int = 0
    batch_invariant: int = 0

    def __post_init__(self) -> None:
        self._check_each_column()
        for name, needed in _NEEDS.items():
            self._expect(name, not getattr(self, name) or getattr(self, needed), f"0 without {needed}")
        for name, others in _EXCLUDES.items():
            for other in others:
                self._expect(name, not (getattr(self, name) and getattr(self, other)), f"0 with {other}")
        self._expect("q_heads", self.q_heads % self.kv_heads == 0, f"a multiple of kv_heads, {self.kv_heads}")
        self._expect("backward", not (self.backward and self.dtype == "fp8"), "0 with fp8")
        self._expect("density", self.density <= 1, "at most 1")
        if self.documents or self.block:
            self._expect("kv_len", self.kv_len == self.q_len, f"q_len, {self.q_len}, with documents or block")
        if self.v_in_k:
            self._expect("v_head_dim", self.v_dim <= self.head_dim, f"at most head_dim, {self.head_dim}, with v_in_k")
        if self.picks_keys:
            self._expect("page_size", self.page_size == 1, "1 with top_k, unless there is an index_block")
            self._expect("causal", not self.causal, "0 with top_k, unless there is an index_block")
            self._expect("top_k", self.top_k <= self.kv_len, f"at most kv_len, {self.kv_len}")
        if self.shared_prefix:
            shortest = self.batches()[0].kv_lens.min()
            fits = self.shared_prefix % self.page_size == 0 and self.shared_prefix <= shortest
            self._expect("shared_prefix", fits, f"a multiple of page_size, up to {shortest}")

    def _check_each_column(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if choices := _CHOICES.get(field.name):
                self._expect(field.name, value in (*choices, field.default), f"one of {', '.join(choices)}")
            elif field.type is not str:
                least = 0 if field.default == 0 else 1
                self._expect(field.name, value >= least, f"{least} or more")

    def _expect(self, column: str, holds: object, expected: str) -> None:
        if not holds:
            raise ValueError(f"{column}: got {getattr(self, column)!r}, expected {expected}")

    @property
    def v_dim(self) -> int:
        return self.v_head_dim or self.head_dim

    @property
    def kv_type(self) -> str:
        return self.kv_dtype or self.dtype

    @property
    def picks_keys(self) -> bool:
        """Single ones, which a kernel for pages can take as pages of 1."""
        return bool(self.top_k) and not self.index_block

    def features(self) -> list[str]:
        """What a kernel must have to run this, beyond plain and causal attention."""
        columns = ("window", "sinks", "softcap", "alibi", "documents", "backward")
        used = {name: bool(getattr(self, name)) for name in columns} | {
            "v_head_dim": self.v_dim != self.head_dim,
            "fp8": self.kv_type == "fp8",
            f"{self.bias} bias": bool(self.bias),
            "blocks": bool(self.block),
            "lists of blocks": bool(self.index_block),
            "pages": bool(self.page_size),
        }
        return [name for name, is_used in used.items() if is_used]

    def batches(self) -> list[Batch]:
        """The sequences, in order. A document is one, and so is a query that picks its own keys."""
        if self.picks_keys:
            return [Batch(1, np.full(self.batch * self.q_len, self.top_k))]
        if self.documents:
            return [Batch(int(size), np.array([size])) for size in np.diff(self.document_bounds())] * self.batch
        shares = np.arange(1, self.batch + 1) if self.ragged else np.full(self.batch, self.batch)
        batches = [Batch(self.q_len, ceil_div(shares * self.kv_len, self.batch))]
        if self.decodes:
            batches.append(Batch(1, np.full(self.decodes, self.decode_len or self.kv_len)))
        return batches

    def lengths(self) -> tuple[Integers, Integers]:
        """Each sequence's queries, and its keys."""
        batches = self.batches()
        q_lens = [np.full(len(batch.kv_lens), batch.q_len) for batch in batches]
        return np.concatenate(q_lens), np.concatenate([batch.kv_lens for batch in batches])

    def document_bounds(self) -> Integers:
        """Where each document of one row of the batch starts, and where the last one ends."""
        shares = np.cumsum(np.arange(max(self.documents, 1) + 1))
        return shares * self.kv_len // shares[-1]

    def document_of(self, position: Integers) -> Integers:
        return np.searchsorted(self.document_bounds()[1:], position, side="right")

    def kept_blocks(self) -> NDArray[np.bool_]:
        """[heads, blocks of queries, blocks of keys]: the diagonal, and each other block by chance."""
        count = ceil_div(self.kv_len, self.block)
        return (np.random.default_rng(0).random((self.q_heads, count, count)) < self.density) | np.eye(
            count, dtype=bool
        )

    def picked_blocks(self) -> Integers:
        """[kv_heads, queries, top_k]: each query's last visible block, and earlier ones by chance, or -1 for none."""
        last_block = (self.band(self.q_len, self.kv_len)[1] - 1) // self.index_block
        # One from each of top_k - 1 even parts of the earlier blocks, so that none is listed twice.
        bounds = last_block[:, None] * np.arange(self.top_k) // max(self.top_k - 1, 1)
        sizes = np.diff(bounds)
        chances = np.random.default_rng(0).random((self.kv_heads, *sizes.shape))
        earlier = np.where(sizes > 0, bounds[:, :-1] + (chances * sizes).astype(np.int64), -1)
        return np.concatenate([earlier, np.broadcast_to(last_block[:, None], (self.kv_heads, self.q_len, 1))], axis=2)

    def band(self, q_len: int, kv_len: int) -> tuple[Integers, Integers]:
        """In one sequence, each query's first visible key, and the one past its last."""
        end = np.maximum(np.arange(q_len) + 1 + kv_len - q_len, 0) if self.causal else np.full(q_len, kv_len)
        return np.maximum(end - (self.window or kv_len), 0), end

    def flops(self) -> int:
        """Of the two matmuls, and the five that a backward pass needs at least, over visible pairs only."""
        columns = 4 * self.head_dim + 3 * self.v_dim if self.backward else self.head_dim + self.v_dim
        return 2 * columns * self._visible_pairs()

    def _visible_pairs(self) -> int:
        if self.index_block:
            picks, end = self.picked_blocks(), self.band(self.q_len, self.kv_len)[1]
            keys = np.minimum(end[:, None] - picks * self.index_block, self.index_block)[picks >= 0]
            return self.batch * self.q_heads // self.kv_heads * int(keys.sum())
        if not self.block:
            bands = map(self.band, *self.lengths())
            return self.q_heads * sum(int((end - first).sum()) for first, end in bands)
        first, end = self.band(self.q_len, self.kv_len)
        starts = np.arange(0, self.kv_len, self.block)
        overlaps = np.minimum(end[:, None], starts + self.block) - np.maximum(first[:, None], starts)
        by_block = np.add.reduceat(overlaps.clip(0), starts)
        return self.batch * int((by_block * self.kept_blocks()).sum())

    def bytes(self) -> int:
        """Q, the output, a dense bias and the visible K and V, moved once; in training twice, and their gradients."""
        q_size, kv_size = NUMPY_TYPES[self.dtype].itemsize, NUMPY_TYPES[self.kv_type].itemsize
        out_size = max(q_size, 2)
        per_query = self.q_heads * (self.head_dim * q_size + self.v_dim * out_size)
        per_key = self.kv_heads * (self.head_dim + (0 if self.v_in_k else self.v_dim)) * kv_size
        bias = self.q_heads * self.q_len * self.kv_len * out_size if self.bias == "dense" else 0
        once = int(self.lengths()[0].sum()) * per_query + self._visible_keys() * per_key + bias
        return 3 * once if self.backward else once

    def _visible_keys(self) -> int:
        """A key that several sequences share counts once."""
        q_lens, kv_lens = self.lengths()
        if self.picks_keys:
            return min(int(kv_lens.sum()), self.batch * self.kv_len)
        first = np.maximum(kv_lens - q_lens + 1 - self.window, 0) if self.window else np.zeros_like(kv_lens)
        own = kv_lens - np.maximum(first, self.shared_prefix)
        return int(own.sum() + max(self.shared_prefix - first.min(), 0))


def ceil_div(number: Any, divisor: int) -> Any:
    return (number + divisor - 1) // divisor


def read_workloads(path: Path) -> list[Workload]:
    known = [field.name for field in fields(Workload)]
    workloads = []
    with path.open(newline="", encoding="utf-8-sig") as file:
        reader = csv.reader(file, skipinitialspace=True)
        header = [name.strip().lower() for name in next(reader, [])]
        if not header or not set(header) <= set(known):
            expected = f"some of {', '.join(known)}, separated by commas"
            raise ValueError(f"{path}:1: got the columns {', '.join(header)}, expected {expected}")
        for row in filter(any, reader):
            try:
                if len(row) != len(header):
                    raise ValueError(f"got {len(row)} fields, expected {len(header)}")
                workloads.append(_workload_of(dict(zip(header, map(str.strip, row), strict=True))))
            except ValueError as error:
                raise ValueError(f"{path}:{reader.line_num}: {error}") from None
    return workloads


def _workload_of(cells: dict[str, str]) -> Workload:
    values = {}
    for field in fields(Workload):
        if cell := cells.get(field.name):
            try:
                values[field.name] = field.type(cell)  # type: ignore[operator]
            except ValueError:
                expected = "an integer" if field.type is int else "a number"
                raise ValueError(f"{field.name}: got {cell!r}, expected {expected}") from None
        elif field.default is MISSING:
            raise ValueError(f"{field.name}: got nothing, but every workload needs one")
    return Workload(**values)
