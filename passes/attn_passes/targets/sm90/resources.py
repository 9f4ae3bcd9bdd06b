"""Hopper's registers and shared memory. The schedules and the GPU passes both count by this model."""

from collections.abc import Sequence
from typing import NamedTuple

from attn_dialect.gpu.encodings import round_up
from attn_dialect.gpu.kernel import WARPGROUP_WARPS
from attn_dialect.gpu.shared import Swizzled

WARPGROUP_ROWS = 64
"""Of a wgmma."""
CROWDED_COLUMNS = 160
"""With more in a tile of scores and a head together, the backward pass has hardly a register to spare."""
MOST_COLUMNS = 256
"""Of a wgmma."""
MOST_CONSUMERS = 4
MOST_COLUMNS_FOR_THREE_CTAS = 176
"""Of all a consumer's matmuls together."""
MOST_REGISTERS = 255
SPARE_REGISTERS = 28
"""What a consumer's thread needs beside its tiles."""
_BARRIER_BYTES = 1024
"""Of shared memory, for mbarriers and the tile scheduler."""
_RESERVED_BYTES = 1024
"""Of shared memory, which the system takes for each CTA."""
_REGISTERS_PER_LANE = 512
"""The register file, divided by the threads of a warpgroup."""
_MOST_STAGES = 8
_HANDED_OVER_WORDS = 5
"""Two rows' factors in the loop and at the end, and a flag."""


class Registers(NamedTuple):
    """For each thread, after `setmaxnreg`."""

    producer: int
    consumer: int


def registers_at_launch(warps: int, ctas_per_sm: int) -> int:
    return _REGISTERS_PER_LANE * WARPGROUP_WARPS // (warps * ctas_per_sm) // 8 * 8


def share_registers(consumers: int, ctas_per_sm: int, copies: bool, converts: bool) -> Registers:
    """The producer needs more if its threads copy tiles themselves, and more again to convert them."""
    if consumers * ctas_per_sm == 1:
        return Registers(MOST_REGISTERS, MOST_REGISTERS)
    at_launch = registers_at_launch(WARPGROUP_WARPS * (1 + consumers), ctas_per_sm)
    total = at_launch * (1 + consumers)
    wanted = 88 if converts and consumers < 3 else 56 if copies or converts else 24
    consumer = (total - min(wanted, at_launch)) // consumers // 8 * 8
    return Registers(total - consumer * consumers, consumer)


def tile_registers(rows: int, columns: int) -> int:
    """For an f32 tile. A thread holds a quarter of the columns, of two rows or of the only one."""
    return columns // 8 * 4 if rows > 1 else columns // 4


def tile_bytes(rows: int, columns: int, split: int = 1) -> int:
    """For a 16-bit tile in shared memory."""
    return Swizzled(rows=round_up(rows, 16), split=split).size(columns, 2)


def row_bytes(columns: int, split: int = 1) -> int:
    """What each row adds to such a tile."""
    return tile_bytes(WARPGROUP_ROWS, columns, split) // WARPGROUP_ROWS


def room_for_tiles(shared_bytes: int, ctas_per_sm: int) -> int:
    """In one CTA. `shared_bytes` is the most that it could have alone."""
    return (shared_bytes + _RESERVED_BYTES) // ctas_per_sm - _RESERVED_BYTES - _BARRIER_BYTES


def keys_for_divided_columns(shared_bytes: int, query_bytes: int, stage_bytes_per_key: int) -> int:
    """The most that fit in two stages, beside what the first of two consumers hands to the second.

    That is a quarter of a word of weights for each key and thread, and a few words more. So few pipelines need only
    half of the room for mbarriers.
    """
    word_bytes = 4 * WARPGROUP_WARPS * 32
    room = room_for_tiles(shared_bytes, 1) + _BARRIER_BYTES // 2 - query_bytes - _HANDED_OVER_WORDS * word_bytes
    return room // (2 * stage_bytes_per_key + word_bytes // 4)


class Stages(NamedTuple):
    streamed: int
    """For the tiles that a loop loads."""
    held: int
    """For those that are loaded once for each work tile."""

    def size(self, streamed: Sequence[int], held: Sequence[int]) -> int:
        return self.streamed * sum(streamed) + self.held * sum(held)


def count_stages(
    streamed: Sequence[int], held: Sequence[int], room: int, asked: int | None, spare: int = 0, most_held: int = 2
) -> Stages:
    """For tiles of those sizes: two stages each if they fit, then as many streamed ones as leave `spare` bytes."""
    choices = [Stages(inner, outer) for inner in ([asked] if asked else (2, 1)) for outer in (most_held, 1)]
    stages = next((choice for choice in choices if choice.size(streamed, held) <= room), choices[-1])
    while not asked and stages.streamed < _MOST_STAGES and stages.size(streamed, held) + sum(streamed) + spare <= room:
        stages = stages._replace(streamed=stages.streamed + 1)
    return stages
