"""The registers that hold one thread's share of a tile."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from iree.compiler import ir

from attn_passes.backends import emit
from attn_passes.backends.emit import Word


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
        kinds = [type(tile) if isinstance(tile, MatrixOperand | LaneSums) else Tile for tile in tiles]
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


class LaneSums(Tile):
    """A value for each row, which is the sum of what the row's lanes hold."""
