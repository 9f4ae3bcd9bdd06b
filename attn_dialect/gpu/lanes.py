"""How a warp's lanes lie over a tile."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Lanes:
    """`per_row` lanes, `stride` apart, share a row. They take its columns in turn, `run` adjacent ones at a time.

    The methods work on Python's integers and on a kernel's.
    """

    per_row: int
    run: int = 1
    stride: int = 1

    @property
    def period(self) -> int:
        return self.per_row * self.run

    def place(self, lane: Any) -> Any:
        """Which of its row's lanes this is."""
        return lane // self.stride % self.per_row

    def row(self, lane: Any) -> Any:
        return lane // self.per_row if self.stride == 1 else lane % self.stride

    def lane(self, row: Any, place: Any) -> Any:
        return row * (self.per_row if self.stride == 1 else 1) + place * self.stride

    def column(self, register: Any, place: Any) -> Any:
        return register // self.run * self.period + register % self.run + place * self.run
