"""Register layouts: which thread holds which element of a tile.

In every layout a thread holds the crossings of a few rows and a few columns. With `MatrixLayout`, lane 5 of the first
warp holds rows 1 and 9 and columns 2, 3, 10, 11, 18, 19 and so on. So its share of a 64×16 tile is a 2×4 grid of
registers, its share of the rows' maxima is 2×1, and lanes 4 to 7 together hold the whole of both rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from iree.compiler import ir

from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.nvidia.ptx import WARP, WARPGROUP


@dataclass(frozen=True)
class Layout(ABC):
    thread: Word
    """This thread's number among those that share a tile."""

    LANES_PER_ROW: ClassVar[int]
    """Neighbouring lanes that share a row."""
    RUN: ClassVar[int] = 1
    """Adjacent columns in one thread."""

    @abstractmethod
    def row_offsets(self, rows: int) -> list[int] | None:
        """The rows that a thread holds, counted from its first; None if the layout cannot hold such a tile."""

    @abstractmethod
    def first_row(self) -> Word: ...

    def is_padded(self, rows: int) -> bool:
        """Whether some threads hold rows past the tile's end."""
        return True

    def column_offsets(self, columns: int) -> list[int]:
        period = self.LANES_PER_ROW * self.RUN
        return [start + step for start in range(0, columns, period) for step in range(self.RUN)]

    def first_column(self) -> Word:
        return self.thread % self.LANES_PER_ROW * self.RUN

    def may_pass(self, column_offset: int, columns: int) -> bool:
        """Whether that column lies past the tile's end in some thread."""
        return column_offset + (self.LANES_PER_ROW - 1) * self.RUN >= columns


@dataclass(frozen=True)
class MatrixLayout(Layout):
    """The layout of the matrix instructions' results and register operands. Each warp has 16 rows."""

    rows: int
    """All tiles have this many rows, or one."""

    LANES_PER_ROW = 4
    RUN = 2

    def row_offsets(self, rows: int) -> list[int] | None:
        return [0, 8] if rows == self.rows else None

    def first_row(self) -> Word:
        return self.thread // WARP * 16 + self.thread % WARP // 4

    def is_padded(self, rows: int) -> bool:
        return rows % 64 != 0


@dataclass(frozen=True)
class WarpPerRow(Layout):
    """For tiles that meet no matmul: a warp's lanes lie along a row, so that its accesses are adjacent."""

    warps: int

    LANES_PER_ROW = WARP

    def row_offsets(self, rows: int) -> list[int]:
        return list(range(0, rows, self.warps))

    def first_row(self) -> Word:
        return self.thread // WARP

    def is_padded(self, rows: int) -> bool:
        return rows % self.warps != 0


@dataclass(frozen=True)
class ThreadPerRow(Layout):
    """For the addresses of a copy. Rows go round a warpgroup's warps, so that a short tile still occupies all four."""

    LANES_PER_ROW = 1

    def row_offsets(self, rows: int) -> list[int]:
        return list(range(0, rows, WARPGROUP))

    def first_row(self) -> Word:
        return self.thread % WARP * 4 + self.thread // WARP


@dataclass(frozen=True)
class Tile:
    """One thread's share of a tile. An axis with a single register stands for any number of equal ones."""

    registers: Sequence[Sequence[ir.Value]]

    @staticmethod
    def build(rows: int, columns: int, element: Callable[[int, int], ir.Value]) -> "Tile":
        return Tile([[element(row, column) for column in range(columns)] for row in range(rows)])

    @staticmethod
    def map(function: Callable[[Sequence[ir.Value]], ir.Value], tiles: Sequence["Tile"]) -> "Tile":
        rows, columns = map(max, zip(*(tile.shape for tile in tiles), strict=True))
        return Tile.build(rows, columns, lambda row, column: function([tile.at(row, column) for tile in tiles]))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.registers), len(self.registers[0])

    def at(self, row: int, column: int = 0) -> ir.Value:
        rows, columns = self.shape
        return self.registers[row if rows > 1 else 0][column if columns > 1 else 0]

    def flat(self) -> list[ir.Value]:
        return [self.at(row, column) for row in range(self.shape[0]) for column in range(self.shape[1])]

    @staticmethod
    def join(tiles: Sequence["Tile"]) -> list[ir.Value]:
        return [register for tile in tiles for register in tile.flat()]

    @staticmethod
    def refill(tiles: Sequence["Tile"], registers: Iterable[ir.Value]) -> list["Tile"]:
        """Tiles like these, in other registers."""
        remaining = iter(registers)
        kinds = [MatrixOperand if isinstance(tile, MatrixOperand) else Tile for tile in tiles]
        return [
            kind([[next(remaining) for _ in row] for row in tile.registers])
            for kind, tile in zip(kinds, tiles, strict=True)
        ]

    @staticmethod
    def branch(
        condition: Word, then: Callable[[], list["Tile"]], otherwise: Callable[[], list["Tile"]]
    ) -> list["Tile"]:
        """Both arms must give tiles of the same kinds and shapes."""
        taken: list[Tile] = []

        def first_arm() -> list[ir.Value]:
            taken.extend(then())
            return Tile.join(taken)

        registers = emit.branch_like(condition, first_arm, lambda: Tile.join(otherwise()))
        return Tile.refill(taken, registers)


class MatrixOperand(Tile):
    """A matmul's first tile, converted: each row has a word for each pair of its columns, plane after plane."""
