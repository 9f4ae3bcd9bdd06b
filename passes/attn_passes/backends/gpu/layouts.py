"""Register layouts: which thread holds which element of a tile.

In every layout a thread holds the crossings of a few rows and a few columns. In NVIDIA's `MatrixLayout`, lane 5 of the
first warp holds rows 1 and 9 and columns 2, 3, 10, 11, 18, 19 and so on. So its share of a 64×16 tile is a 2×4 grid of
registers, its share of the rows' maxima is 2×1, and lanes 4 to 7 together hold the whole of both rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.isa import Isa
from attn_passes.backends.gpu.lanes import Lanes


@dataclass(frozen=True)
class Layout(ABC):
    isa: Isa
    thread: Word
    """This thread's number among those that share a tile."""
    lanes: Lanes

    @abstractmethod
    def row_offsets(self, rows: int) -> list[int] | None:
        """The rows that a thread holds, counted from its first; None if the layout cannot hold such a tile."""

    @abstractmethod
    def first_row(self) -> Word: ...

    def is_padded(self, rows: int) -> bool:
        """Whether some threads hold rows past the tile's end."""
        return True

    def column_offsets(self, columns: int) -> list[int]:
        return [start + step for start in range(0, columns, self.lanes.period) for step in range(self.lanes.run)]

    def first_column(self) -> Word:
        return self.lanes.place(self.thread) * self.lanes.run

    def may_pass(self, column_offset: int, columns: int) -> bool:
        """Whether that column lies past the tile's end in some thread."""
        return column_offset + self.lanes.period - self.lanes.run >= columns


@dataclass(frozen=True)
class MatrixLayout(Layout):
    """The layout of the matrix instructions' results and register operands. Each warp has `warp_rows` adjacent rows."""

    rows: int
    """All tiles have this many rows, or one."""
    warps: int
    warp_rows: int

    def row_offsets(self, rows: int) -> list[int] | None:
        return list(range(0, self.warp_rows, self.isa.warp // self.lanes.per_row)) if rows == self.rows else None

    def first_row(self) -> Word:
        return self.thread // self.isa.warp * self.warp_rows + self.lanes.row(self.thread % self.isa.warp)

    def is_padded(self, rows: int) -> bool:
        return rows != self.warps * self.warp_rows


@dataclass(frozen=True)
class RowMajor(Layout):
    """For tiles that meet no matmul: neighbouring lanes lie along a row, so that their accesses are adjacent."""

    threads: int

    @property
    def rows_at_once(self) -> int:
        return self.threads // self.lanes.per_row

    def row_offsets(self, rows: int) -> list[int]:
        return list(range(0, rows, self.rows_at_once))

    def first_row(self) -> Word:
        return self.thread // self.lanes.per_row

    def is_padded(self, rows: int) -> bool:
        return rows % self.rows_at_once != 0
