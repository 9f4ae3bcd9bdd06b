"""Layouts of tiles in shared memory. The schedules size their tiles by these too.

With `split = 3`, an f32 tile lies there as three bf16 tiles that add up to it (bf16x3), one after another.
Likewise, two hold an f16.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import TensorType, bf16
from xdsl.ir import Attribute

from attn_dialect.gpu.encodings import Encoding, ceil_div, encoding_as, round_up
from attn_dialect.types import bytes_of, tile_shape

CHUNK = 16
"""Bytes in the widest access of one thread."""
PANEL = 128
"""Bytes in a row of the 128-byte swizzle."""
SWIZZLE_ROWS = 8


@dataclass(frozen=True, kw_only=True)
class Shared(Encoding, ABC):
    split: int = 1

    @property
    def alignment(self) -> int:
        return CHUNK

    @abstractmethod
    def part_bytes(self, columns: int, element_bytes: int) -> int:
        """Of one of the `split` parts."""

    def size(self, columns: int, element_bytes: int) -> int:
        return self.split * self.part_bytes(columns, element_bytes)

    def fault(self) -> str | None:
        return None if self.split <= 3 else "has a split of 1, 2 or 3"


@dataclass(frozen=True, kw_only=True)
class Swizzled(Shared):
    """The 128-byte swizzle of TMA and wgmma. The tile lies in panels of 128 bytes a row, one after another.

    In a panel, 16-byte chunk c of row r is at place c ^ (r % 8). A CTA holds `rows`, padding included; `ctas` of them
    divide the tile's rows. TMA writes whole groups of `pack` rows.
    """

    NAME = "swizzled"

    rows: int
    pack: int = 1
    ctas: int = 1

    @property
    def alignment(self) -> int:
        return SWIZZLE_ROWS * PANEL

    @property
    def panel_bytes(self) -> int:
        return round_up(round_up(self.rows, self.pack), SWIZZLE_ROWS) * PANEL

    def part_bytes(self, columns: int, element_bytes: int) -> int:
        return ceil_div(columns * element_bytes, PANEL) * self.panel_bytes


@dataclass(frozen=True, kw_only=True)
class Padded(Shared):
    """Row after row, filled up with zeros to `rows` and `columns`.

    Rows are an odd number of 16-byte chunks apart, so that the same chunk of eight rows lies in eight different banks.
    With `interleave = 2`, each 16 rows lie in the order 0, 1, 4, 5, ... 2, 3, 6, 7, ..., in which they will be read.

    With `swizzle` = 2, 4 or 8, rows are a multiple of so many chunks apart, and chunks change places within such groups
    instead. Rows then keep the alignment that they have in global memory, which cp.async needs for its full speed.
    """

    NAME = "padded"

    rows: int
    columns: int
    interleave: int = 1
    swizzle: int = 1

    @property
    def alignment(self) -> int:
        return self.swizzle * CHUNK

    def place_of(self, row: Any) -> Any:
        """Works on Python's integers and on a kernel's."""
        return row if self.interleave == 1 else row & ~0b1110 | (row & 0b1100) >> 1 | (row & 0b0010) << 2

    def pitch(self, element_bytes: int) -> int:
        chunks = ceil_div(self.columns * element_bytes, CHUNK)
        return (round_up(chunks, self.swizzle) if self.swizzle > 1 else chunks | 1) * CHUNK

    def place_of_chunk(self, chunk: Any, row_place: Any) -> Any:
        return chunk if self.swizzle == 1 else chunk ^ row_place % SWIZZLE_ROWS // (SWIZZLE_ROWS // self.swizzle)

    def part_bytes(self, columns: int, element_bytes: int) -> int:
        return self.rows * self.pitch(element_bytes)

    def fault(self) -> str | None:
        return super().fault() if self.swizzle in (1, 2, 4, 8) else "has a swizzle of 1, 2, 4 or 8"


@dataclass(frozen=True, kw_only=True)
class Vector(Shared):
    """One f32 for each column, such as the backward pass's LSE and delta, ordered so that a thread reads four at once.

    With `copies = 2` each value stands once for each of a thread's two rows, so that it can be read straight into a
    wgmma's accumulator.
    """

    NAME = "vector"
    GROUP = 16
    """Of so many values, a thread reads four."""

    copies: int = 1

    def part_bytes(self, columns: int, element_bytes: int) -> int:
        return round_up(columns, self.GROUP) * element_bytes * self.copies

    def fault(self) -> str | None:
        return None if self.copies <= 2 and self.split == 1 else "has one or two copies, and no split"


@dataclass(frozen=True, kw_only=True)
class Addend(Shared):
    """Rows of eight bf16, one after another. A wgmma adds the sum of each to one column of its result."""

    NAME = "addend"
    TERMS = 8

    rows: int

    @classmethod
    def for_columns(cls, columns: int) -> TensorType:
        """The tile's type, for a result of so many columns."""
        return cls(rows=round_up(columns, SWIZZLE_ROWS)).tile(TensorType(bf16, [columns, cls.TERMS]))

    def part_bytes(self, columns: int, element_bytes: int) -> int:
        return self.rows * CHUNK

    def fault(self) -> str | None:
        return None if self.rows % SWIZZLE_ROWS == 0 and self.split == 1 else "has rows in eights, and no split"


@dataclass(frozen=True, kw_only=True)
class PerThread(Shared):
    """So many `words` from each thread's registers, as `attn_gpu.send` writes them."""

    NAME = "per_thread"

    words: int

    def part_bytes(self, columns: int, element_bytes: int) -> int:
        return self.words * columns * element_bytes


def shared_bytes(tile: Attribute) -> int:
    return encoding_as(Shared, tile).size(tile_shape(tile)[1], bytes_of(tile))
