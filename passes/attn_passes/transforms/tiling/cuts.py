"""Where the tiles of a sequence's queries or keys start and end."""

from dataclasses import dataclass

from attn_passes.build.values import Int, ceil_div, maximum, minimum


@dataclass(frozen=True)
class Cut:
    """Tiles start afresh in each block, so a block's last tile may be short. Usually a block is just one tile.

    With tile = 4, block = 6 and lead = 1, the positions 0 to 10 are cut as  0 1 2 | 3 4 || 5 6 7 8 | 9 10.
    """

    tile: int
    block: int
    lead: Int = 0
    """How many positions the first block lacks."""

    @staticmethod
    def along(tile: int, block: int, lead: int = 0) -> "Cut":
        return Cut(tile, tile, lead % tile) if block % tile == 0 else Cut(tile, block, lead)

    @property
    def tiles_per_block(self) -> int:
        return (self.block + self.tile - 1) // self.tile

    @property
    def has_lead(self) -> bool:
        return not isinstance(self.lead, int) or self.lead > 0

    @property
    def is_regular(self) -> bool:
        """Whether tile n starts at n · tile."""
        return self.block == self.tile and not self.has_lead

    @property
    def _empty_tiles(self) -> int:
        """Those that lie wholly in the lead. They get no numbers."""
        return self.lead // self.tile if isinstance(self.lead, int) else 0

    def bounds(self, number: Int) -> tuple[Int, Int]:
        """A tile's first position, and the most that it holds."""
        number = number + self._empty_tiles
        first = number // self.tiles_per_block * self.block
        size: Int = min(self.tile, self.block)
        if self.tiles_per_block > 1:
            in_block = number % self.tiles_per_block * self.tile
            first = first + in_block
            size = minimum(self.block - in_block, self.tile)
        if not self.has_lead:
            return first, size
        return maximum(first - self.lead, 0), minimum(first + size - self.lead, size)

    def tile_of(self, position: Int) -> Int:
        position = position + self.lead
        if self.tiles_per_block == 1:
            return position // self.block  # type: ignore[operator]
        in_block = position % self.block // self.tile
        return position // self.block * self.tiles_per_block + in_block - self._empty_tiles  # type: ignore[operator]

    def count(self, length: Int) -> Int:
        if self.tiles_per_block == 1 and not self.has_lead:
            return ceil_div(length, self.block)
        return (self.tile_of(maximum(length - 1, 0)) + 1) * minimum(length, 1)

    def first_slot(self, start: Int, sequence: Int) -> Int:
        """Numbers the tiles of packed sequences without a running sum, by leaving a few unused numbers after each."""
        return (start // self.block + sequence * (1 + self.has_lead)) * self.tiles_per_block  # type: ignore[operator]
