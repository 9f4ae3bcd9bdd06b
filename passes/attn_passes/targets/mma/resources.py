"""The resources of kernels in which all warps copy. The schedules and the GPU passes both count by this model."""

from collections.abc import Sequence
from typing import NamedTuple

from attn_dialect.gpu.encodings import round_up
from attn_dialect.gpu.shared import Padded
from attn_passes.targets import Target

MOST_THREADS = 1024
CDNA_TILE_REGISTERS = (232, 400)
"""What tiles may take of a thread's 256 registers with two waves on a SIMD, and of its 512 with one."""
READ_GROUP_REGISTERS = 16
"""An overlapped loop reads so many from shared memory at a time."""


class SharedTile(NamedTuple):
    size: int
    is_in_loop: bool
    is_asynchronous: bool
    """Any other passes through registers, which hold one tile ahead at most."""


def overlaps_matmuls(target: Target) -> bool:
    """CDNA's matrix cores run beside the vector unit, but only if the two kinds of instruction alternate."""
    return target.family.startswith("cdna")


def tile_bytes(rows: int, columns: int, split: int) -> int:
    """For a 16-bit tile, with the most padding that an instruction needs."""
    return Padded(rows=rows, columns=round_up(columns, 32), split=split).size(columns, 2)


def count_stages(tiles: Sequence[SharedTile], room: int, asked: int | None) -> list[int]:
    """For each tile. Unless a number is asked for, a loop's tiles get two if they fit."""
    for stages in [asked] if asked else [2, 1]:
        counts = [1 if not tile.is_in_loop else stages if tile.is_asynchronous else min(stages, 2) for tile in tiles]
        if sum(count * tile.size for count, tile in zip(counts, tiles, strict=True)) <= room:
            break
    return counts
