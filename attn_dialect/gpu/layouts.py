"""Register layouts: which thread holds which element of a tile.

In every layout a thread holds the crossings of a few rows and a few columns. In NVIDIA's `Mma`, lane 5 of the first
warp holds rows 1 and 9 and columns 2, 3, 10, 11, 18, 19 and so on. So its share of a 64×16 tile is a 2×4 grid of
registers, its share of the rows' maxima is 2×1, and lanes 4 to 7 together hold the whole of both rows.
"""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute

from attn_dialect.gpu.encodings import Encoding, encoding_of
from attn_dialect.gpu.lanes import Lanes
from attn_dialect.types import bytes_of, shape_of


@dataclass(frozen=True, kw_only=True)
class Layout(Encoding, ABC):
    """Methods that take a `thread` work on Python's integers and on a kernel's."""

    warps: int
    lanes_per_row: int = 1
    run: int = 1
    lane_stride: int = 1
    warp_size: int = 32

    @property
    def lanes(self) -> Lanes:
        return Lanes(self.lanes_per_row, self.run, self.lane_stride)

    @property
    def rows_per_pass(self) -> int:
        """The rows that a warp's lanes cover with one register each."""
        return self.warp_size // self.lanes_per_row

    @abstractmethod
    def row_offsets(self, rows: int) -> list[int] | None:
        """The rows that a thread holds, counted from its first. None if the layout does not deal out so many."""

    @abstractmethod
    def first_row(self, thread: Any) -> Any: ...

    def is_padded(self, rows: int) -> bool:
        """Whether some threads hold rows past the tile's end."""
        return True

    def column_offsets(self, columns: int) -> list[int]:
        return [start + step for start in range(0, columns, self.lanes.period) for step in range(self.run)]

    def first_column(self, thread: Any) -> Any:
        return self.lanes.place(thread) * self.run

    def may_pass(self, column_offset: int, columns: int) -> bool:
        """Whether that column lies past the tile's end in some thread."""
        return column_offset + self.lanes.period - self.run >= columns

    def of_rows(self) -> Self:
        """The layout of one value for each row. Two layouts that agree in this hold the same rows in each thread."""
        return replace(self, run=1)

    def tile(self, like: Attribute, element: Attribute | None = None) -> TensorType:
        return Encoding.tile(self if len(shape_of(like)) == 2 else self.of_rows(), like, element)

    def fault(self) -> str | None:
        if self.warp_size not in (32, 64) or self.warp_size % self.lanes_per_row:
            return "needs a warp_size of 32 or 64 that lanes_per_row divides"
        return None if self.lane_stride in (1, self.rows_per_pass) else "needs a lane_stride of 1 or a warp's rows"


@dataclass(frozen=True, kw_only=True)
class Mma(Layout):
    """The registers of a tensor core's result. Each warp has `warp_rows` adjacent rows of a tile of `rows`.

    `lanes_per_row` lanes, `lane_stride` apart, take a row's columns in turn, `run` at a time. The `warps` of each of a
    cluster's `ctas` follow one another. Every warp holds a tile of one row whole.
    """

    NAME = "mma"

    rows: int
    warp_rows: int
    ctas: int = 1

    def row_offsets(self, rows: int) -> list[int] | None:
        return list(range(0, self.warp_rows, self.rows_per_pass)) if rows == self.rows else None

    def first_row(self, thread: Any) -> Any:
        return thread // self.warp_size * self.warp_rows + self.lanes.row(thread % self.warp_size)

    def is_padded(self, rows: int) -> bool:
        return rows != self.ctas * self.warps * self.warp_rows

    def fault(self) -> str | None:
        return (
            "has more rows than its warps" if self.rows > self.ctas * self.warps * self.warp_rows else super().fault()
        )


@dataclass(frozen=True, kw_only=True)
class Blocked(Layout):
    """Neighbouring lanes lie along a row, so that their accesses coalesce. For tiles that meet no matmul."""

    NAME = "blocked"

    @property
    def rows_at_once(self) -> int:
        return self.warps * self.rows_per_pass

    def row_offsets(self, rows: int) -> list[int]:
        return list(range(0, rows, self.rows_at_once))

    def first_row(self, thread: Any) -> Any:
        return thread // self.lanes_per_row

    def is_padded(self, rows: int) -> bool:
        return rows % self.rows_at_once != 0


@dataclass(frozen=True, kw_only=True)
class Striped(Layout):
    """A thread for each row, for a copy's addresses. Rows go round the warps, so that a short tile uses them all."""

    NAME = "striped"

    def row_offsets(self, rows: int) -> list[int]:
        return list(range(0, rows, self.warps * self.warp_size))

    def first_row(self, thread: Any) -> Any:
        return thread % self.warp_size * self.warps + thread // self.warp_size


@dataclass(frozen=True, kw_only=True)
class Operand(Encoding):
    """A matmul's first tile, packed into 32-bit registers as the tensor cores read it. Its rows lie as in `mma`.

    Each row is padded with zeros to `columns`, and a lane holds `k_run` adjacent ones at a time. With `split = 3` it
    is an f32 tile as three bf16 tiles that add up to it (bf16x3).
    """

    NAME = "operand"

    warps: int
    lanes_per_row: int
    run: int = 1
    lane_stride: int = 1
    warp_size: int = 32
    rows: int
    warp_rows: int
    ctas: int = 1
    columns: int
    k_run: int
    split: int = 1

    @staticmethod
    def of(layout: Mma, columns: int, k_run: int, split: int) -> "Operand":
        return Operand(**asdict(layout), columns=columns, k_run=k_run, split=split)

    @property
    def mma(self) -> Mma:
        """The layout of the matmul's result."""
        return Mma(**{field.name: getattr(self, field.name) for field in fields(Mma)})

    def fault(self) -> str | None:
        return self.mma.fault()


@dataclass(frozen=True, kw_only=True)
class Fetched(Encoding):
    """A tile on its way to shared memory, still in its source's type. Each thread holds `elements` of them."""

    NAME = "fetched"

    elements: int


def register_shape(type_: Attribute) -> tuple[int, int]:
    """The rows and columns of registers that one thread needs for a value of which nothing is known to repeat."""
    encoding, shape = encoding_of(type_), shape_of(type_)
    if isinstance(encoding, Layout):
        columns = len(encoding.column_offsets(shape[1])) if len(shape) == 2 else 1
        return len(encoding.row_offsets(shape[0]) or [0]), columns
    if isinstance(encoding, Operand):
        words = encoding.columns // encoding.lanes_per_row * bytes_of(type_) // 4
        return encoding.warp_rows // encoding.mma.rows_per_pass, words * encoding.split
    if isinstance(encoding, Fetched):
        return 1, encoding.elements * bytes_of(type_) // 4
    return 1, 1
