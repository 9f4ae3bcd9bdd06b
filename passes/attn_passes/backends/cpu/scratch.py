"""Tiles in a worker's own memory."""

from dataclasses import dataclass
from typing import NamedTuple

from iree.compiler import ir
from xdsl.ir import Attribute

from attn_dialect.types import tile_shape
from attn_passes.backends.cpu.numbers import held_type
from attn_passes.backends.cpu.vectors import Index, apply, compare, first_lane, read, repeat, splat, wide, write, zeros
from attn_passes.backends.emit import advance, integer

ROWS, COLUMNS = 0, 1
CACHE_LINE = 64


def round_up(size: int, step: int) -> int:
    return -(-size // step) * step


class Point(NamedTuple):
    """A vector's worth of a tile: it starts at (row, column), and its lanes run `along` one axis."""

    row: Index
    column: Index
    along: int
    used: Index
    """How many lanes matter, at least one. The others may hold anything."""


@dataclass(frozen=True)
class Tile:
    """Contiguous along one axis, which is padded to whole vectors. An axis of size 1 broadcasts."""

    pointer: ir.Value
    shape: tuple[int, int]
    element: ir.Type
    along: int
    lanes: int

    @property
    def stored_type(self) -> ir.Type:
        return integer(8) if self.element == integer(1) else self.element

    def step(self, axis: int) -> int:
        """In bytes."""
        element_bytes = -(-self.stored_type.width // 8)
        return element_bytes * (1 if axis == self.along else round_up(self.shape[self.along], self.lanes))

    def address(self, row: Index, column: Index) -> ir.Value:
        pointer = self.pointer
        for axis, position in enumerate((row, column)):
            if self.shape[axis] > 1:
                pointer = advance(pointer, wide(position) * self.step(axis))
        return pointer

    def scalar(self, row: Index, column: Index) -> ir.Value:
        return self._held(read(self.address(row, column), self.stored_type))

    def read(self, point: Point) -> ir.Value:
        if self.shape[point.along] == 1:
            return splat(self.scalar(point.row, point.column), self.lanes)
        assert point.along == self.along
        return self._held(read(self.address(point.row, point.column), self.stored_type, self.lanes))

    def rows_from(self, row: Index, column: Index) -> ir.Value:
        return self.read(Point(row, column, ROWS, self.lanes))

    def write(self, point: Point, vector: ir.Value) -> None:
        if self.element != self.stored_type:
            vector = apply("arith.extui", vector, to=self.stored_type)
        write(first_lane(vector) if self.shape[point.along] == 1 else vector, self.address(point.row, point.column))

    def _held(self, stored: ir.Value) -> ir.Value:
        return stored if self.element == self.stored_type else compare("ne", stored, 0)


class Scratch:
    """Hands out the memory. `along` is the axis that lies in the lanes, in tiles that have two."""

    def __init__(self, pointer: ir.Value, lanes: int, along: int, widest_row: int) -> None:
        self.pointer, self.lanes, self.along, self.size = pointer, lanes, along, 0
        self._shared: dict[tuple[str, int], int] = {}
        self.zero_row = self.allocate(widest_row)
        """What every dead row is read from."""
        repeat(self.size, lambda start: write(zeros(CACHE_LINE // 4), advance(self.zero_row, start)), CACHE_LINE)

    def lane_axis(self, shape: tuple[int, int]) -> int:
        return ROWS if shape[COLUMNS] == 1 else COLUMNS if shape[ROWS] == 1 else self.along

    def allocate(self, size: int, purpose: str | None = None) -> ir.Value:
        """Requests of one size and `purpose` share their memory, so each must be done with it before the next."""
        start = self.size if purpose is None else self._shared.setdefault((purpose, size), self.size)
        self.size = max(self.size, start + round_up(size, CACHE_LINE))
        return advance(self.pointer, start)

    def tile(
        self, shape: tuple[int, int], element: ir.Type, along: int | None = None, purpose: str | None = None
    ) -> Tile:
        along = self.lane_axis(shape) if along is None else along
        size = round_up(shape[along], self.lanes) * shape[1 - along] * -(-element.width // 8)
        return Tile(self.allocate(size, purpose), shape, element, along, self.lanes)

    def tile_for(self, type_: Attribute) -> Tile:
        return self.tile(tile_shape(type_), held_type(type_))
