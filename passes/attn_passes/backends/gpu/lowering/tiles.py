"""The registers that hold one thread's share of a tile."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from iree.compiler import ir

from attn_passes.backends.emit import Word


@dataclass(frozen=True)
class Tile:
    """One thread's share of a tile. An axis with a single register stands for any number of equal ones."""

    registers: Sequence[Sequence[ir.Value]]

    @staticmethod
    def of(scalar: ir.Value | Word) -> "Tile":
        return Tile([[scalar.value if isinstance(scalar, Word) else scalar]])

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
