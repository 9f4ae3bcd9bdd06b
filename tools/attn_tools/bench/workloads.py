"""The problems to time, and how much work each one is."""

import csv
from dataclasses import MISSING, dataclass, fields
from pathlib import Path

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

BUILT_IN = {"cuda": Path(__file__).parent / "workloads.csv", "cpu": Path(__file__).parent / "workloads-cpu.csv"}
NUMPY_TYPES = {"f32": np.dtype(np.float32), "f16": np.dtype(np.float16), "bf16": np.dtype(ml_dtypes.bfloat16)}


@dataclass(frozen=True)
class Workload:
    """A row of a workloads file. An option that is 0 is off."""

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
    """Each sequence is this many packed documents, the i-th with a length proportional to i + 1."""
    backward: int = 0
    """Times the forward and the backward pass together."""

    def __post_init__(self) -> None:
        if self.dtype not in NUMPY_TYPES:
            raise ValueError(f"dtype: got {self.dtype!r}, expected one of {', '.join(NUMPY_TYPES)}")
        for field in fields(self):
            least = 0 if field.default == 0 else 1
            if field.type is not str and not getattr(self, field.name) >= least:
                raise ValueError(f"{field.name}: got {getattr(self, field.name)}, expected {least} or more")
        if self.q_heads % self.kv_heads:
            raise ValueError(f"q_heads: got {self.q_heads}, expected a multiple of kv_heads, {self.kv_heads}")
        if self.window and not self.causal:
            raise ValueError(f"window: got {self.window}, expected 0 without causal")
        if self.documents and self.q_len != self.kv_len:
            raise ValueError(f"kv_len: got {self.kv_len}, expected q_len, {self.q_len}, with documents")

    def document_bounds(self) -> NDArray[np.int64]:
        """Where each document of one sequence starts, and where the last one ends."""
        shares = np.cumsum(np.arange(max(self.documents, 1) + 1))
        return shares * self.kv_len // shares[-1]

    def document_of(self, position: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.searchsorted(self.document_bounds()[1:], position, side="right")

    def key_ranges(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each query's first visible key, and the one past its last."""
        position = np.arange(self.q_len) + (self.kv_len - self.q_len)
        bounds, document = self.document_bounds(), self.document_of(position)
        first = np.maximum(bounds[document], position - self.window + 1) if self.window else bounds[document]
        return first, np.maximum(first, position + 1 if self.causal else bounds[document + 1])

    def flops(self) -> int:
        """Of the two matmuls, and the five that a backward pass needs at least, over visible pairs only."""
        first, end = self.key_ranges()
        return (14 if self.backward else 4) * self.batch * self.q_heads * self.head_dim * int((end - first).sum())

    def bytes(self) -> int:
        """Q, the output and the visible part of K and V, each moved once; in training twice, and their gradients."""
        first, end = self.key_ranges()
        rows = self.q_heads * self.q_len + self.kv_heads * int(end.max() - first.min())
        return (6 if self.backward else 2) * self.batch * rows * self.head_dim * NUMPY_TYPES[self.dtype].itemsize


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
