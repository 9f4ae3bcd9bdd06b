"""One thread's place in a register layout."""

from collections.abc import Callable
from dataclasses import dataclass

from attn_dialect.gpu.layouts import Layout
from attn_passes.backends.emit import Word


@dataclass(frozen=True)
class Thread:
    layout: Layout
    number: Word
    """Among the threads that share a tile."""
    hide: Callable[[Word], Word] | None = None
    """Has each row's position worked out anew, or it would hold a register throughout the loops."""

    def first_row(self) -> Word:
        return Word(self.layout.first_row(self.hide(self.number) if self.hide else self.number))

    def first_column(self) -> Word:
        return Word(self.layout.first_column(self.number))

    def row_offsets(self, rows: int) -> list[int]:
        return self.layout.row_offsets(rows) or [0]

    @property
    def lane(self) -> Word:
        return self.number % self.layout.warp_size
