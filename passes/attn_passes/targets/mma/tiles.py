"""The tiles that fit a loop of matmuls.

A warp takes 32 rows where the registers allow, so that each read of a key feeds twice the arithmetic. The key tile is
then the widest that registers hold and that leaves shared memory for a second CTA. The constants were tuned with sm_80
code on an H200; for AMD, only to the register counts of the ISA.
"""

from dataclasses import dataclass

from attn_dialect.attn.config import Tuning
from attn_dialect.gpu.encodings import ceil_div, round_up
from attn_passes.targets import Target
from attn_passes.targets.blocks import keys_for_blocks, rows_for_blocks
from attn_passes.targets.mma.instructions import INSTRUCTIONS
from attn_passes.targets.mma.resources import tile_bytes
from attn_passes.targets.problem import Problem

WARPS = 4
_TILE_REGISTERS = 224
"""Of a thread's 255, those that tiles may take."""
_RDNA_TILE_REGISTERS = 176
"""With 32 lanes and plain loads, more go to the operands on their way to the instructions."""
_ACCUMULATOR_REGISTERS = 128
_PORTABLE_HELD_REGISTERS = 160
"""For the accumulators and the tiles that stay in registers, where no shared memory holds those."""
_XCDS = {"cdna3": 8, "cdna4": 8}
"""Of an MI300X and an MI355X."""
_KEY_TILES = (64, 32, 16)
_HEIGHTS = (16, 32, 64, 128, 256)
_COST_OF_A_COPY = 32
"""An estimate: a key's trip to shared memory takes as long as multiplying it with so many rows."""
_CODE_BUDGET = 3200
"""Score code is unrolled across a thread's scores. Beyond this it overflows the instruction cache."""


@dataclass(frozen=True)
class Loop:
    """What a kernel keeps, counted in columns of its tiles."""

    problem: Problem
    target: Target
    held: tuple[int, ...]
    """The first tiles, which stay for a whole work tile."""
    streamed: tuple[int, ...]
    accumulators: int
    score_tiles: float
    """Tiles of f32 that are alive at once."""
    stages: int

    @property
    def split(self) -> int:
        return split_of(self.problem, self.target)

    @property
    def is_like_rdna(self) -> bool:
        return self.target.is_portable and self.target.warp == 32

    def registers(self, warps: int, warp_rows: int, keys: int) -> float:
        problem, target = self.problem, self.target
        columns = self.accumulators + keys * (self.score_tiles + problem.reads_each_score + self.split - 1)
        if target.is_portable:
            columns += sum(self.held) * self.split / 2
        in_flight = 0.0
        if target.is_portable or problem.key_bytes != 2:
            copied = max(self.streamed) if self.stages == 1 else sum(self.streamed)
            in_flight = keys * copied * problem.key_bytes / 4 / warps
        return (warp_rows * columns + in_flight) / target.warp

    def shared_bytes(self, rows: int, keys: int) -> int:
        held = 0 if self.target.is_portable else sum(tile_bytes(rows, columns, self.split) for columns in self.held)
        return held + self.stages * sum(tile_bytes(keys, columns, self.split) for columns in self.streamed)

    def widest_keys(self, warps: int, warp_rows: int, ctas_per_sm: int) -> int:
        """0 if none fits."""
        most_registers = _RDNA_TILE_REGISTERS if self.target.family.startswith("rdna") else _TILE_REGISTERS

        def fits(keys: int) -> bool:
            return (
                self.registers(warps, warp_rows, keys) <= most_registers
                and self.shared_bytes(warps * warp_rows, keys) * ctas_per_sm <= self.target.shared_bytes
                and self.problem.score_cost * keys * warp_rows <= _CODE_BUDGET * self.target.warp
            )

        # A tile of 128 keys leaves no registers for masking or score code, and costs AMD its second wave on each SIMD.
        band = self.problem.band
        is_small = self.accumulators <= 64 and not self.target.is_portable
        is_plain = band.left is None and band.right is None and not self.problem.score_cost
        return next(filter(fits, (128, *_KEY_TILES) if is_small and is_plain else _KEY_TILES), 0)

    def least_warp_rows(self) -> int:
        known = INSTRUCTIONS[self.target.family]
        return max((asked.rows for asked in known if asked.name in self.problem.instructions), default=16)

    def usual_warps(self, rows: int | None) -> tuple[int, int]:
        """How many, and the rows of each. `rows` is how many there are in all, if that is known."""
        least = self.least_warp_rows()
        if rows is not None and rows <= 16 * WARPS:
            return 16 * WARPS // least, least
        if self.widest_keys(WARPS, 32, 1) >= 32:
            return WARPS, 32
        shares_wide_tile = self.widest_keys(WARPS, least, 2) < 64 <= self.widest_keys(2 * WARPS, least, 1)
        return 2 * WARPS if shares_wide_tile or self.is_like_rdna else WARPS, least

    def tiles(self, rows: int | None) -> Tuning:
        given, least = self.problem.given, self.least_warp_rows()
        warps, warp_rows = self.usual_warps(rows)
        usual_rows = (given.warps or warps) * warp_rows
        heights = [height for height in _HEIGHTS if least * (given.warps or 1) <= height <= usual_rows] or [usual_rows]
        speeds = {height: height / (height + _COST_OF_A_COPY) for height in heights}
        block_m = given.block_m or rows_for_blocks(self.problem, usual_rows, speeds)
        warps = given.warps or max(min(ceil_div(block_m, least), WARPS), ceil_div(block_m, warp_rows))
        warp_rows = round_up(ceil_div(block_m, warps), least)
        beside_another = self.widest_keys(warps, warp_rows, ctas_per_sm=2)
        alone = self.widest_keys(warps, warp_rows, ctas_per_sm=1)
        return Tuning(
            block_m=block_m,
            block_n=keys_for_blocks(self.problem, beside_another if beside_another >= 32 else alone or 16),
            warps=warps,
            stages=self.stages,
            workers=self.target.workers,
            cache_kib=self.target.cache_kib // 2,
            dies=_XCDS.get(self.target.family),
        )


def split_of(problem: Problem, target: Target) -> int:
    """How many 16-bit tiles hold an operand: an f32 takes a bf16x3 split, and an f16 may take two."""
    if problem.query_bytes == 4:
        return 3
    asks_for_f16 = all(name and name.endswith("_F16") for name in problem.instructions)
    return 2 if target.flushes_f16 and not (problem.is_bf16 or asks_for_f16) else 1


def block_v_for(problem: Problem, target: Target, columns: int, held: int) -> int:
    """Even parts of the accumulators' columns, each as wide as a warp of 16 rows can hold."""
    split = split_of(problem, target)
    most = _ACCUMULATOR_REGISTERS * target.warp // 16
    if target.is_portable and (min(columns, most) + held * split / 2) * 16 / target.warp > _PORTABLE_HELD_REGISTERS:
        most //= 2
    if split > 1 and target.shared_bytes < 128 * 1024:
        most = min(most, 128)
    even_part = round_up(ceil_div(columns, ceil_div(columns, most)), 32)
    return problem.given.block_v or (columns if columns <= most else even_part)
