"""Default schedules for the GPUs of `backends/staged`.

A warp takes 32 rows where the registers allow, so that each read of a key feeds twice the arithmetic. The key tile is
then the widest that registers hold and that leaves shared memory for a second workgroup. Tuned with
sm_80 code on an H200; for AMD, only to the register counts of the ISA.
"""

from dataclasses import dataclass, replace

from attn_dialect.attn.config import Tuning
from attn_dialect.gpu.encodings import round_up
from attn_passes.targets import Target
from attn_passes.targets.mma.instructions import INSTRUCTIONS
from attn_passes.targets.mma.resources import tile_bytes
from attn_passes.targets.schedules.problem import Problem

_TILE_REGISTERS = 224
"""Of a thread's 255, those that tiles may take."""
_RDNA_TILE_REGISTERS = 176
"""With 32 lanes and plain loads, more go to the operands on their way to the instructions."""
_MOST_SUMS = 128
"""Registers for accumulators."""
_WARPS = 4
_KEY_TILES = (64, 32, 16)
_CODE_BUDGET = 3200
"""Score code is unrolled across a thread's scores. Beyond this it overflows the instruction cache."""
_SLACK = 30


@dataclass(frozen=True)
class _Loop:
    """What a kernel keeps, counted in columns of its tiles."""

    problem: Problem
    target: Target
    held: tuple[int, ...]
    """The first tiles, which stay for a whole item."""
    streamed: tuple[int, ...]
    sums: int
    score_tiles: float
    """Tiles of f32 that are alive at once."""
    stages: int

    @property
    def planes(self) -> int:
        return _planes(self.problem, self.target)

    @property
    def is_like_rdna(self) -> bool:
        return self.target.is_portable and self.target.warp == 32

    def registers(self, warps: int, warp_rows: int, keys: int) -> float:
        problem, target = self.problem, self.target
        columns = self.sums + keys * (self.score_tiles + problem.reads_each_score + self.planes - 1)
        columns += sum(self.held) * self.planes / 2 * target.is_portable
        under_way = 0.0
        if target.is_portable or problem.key_bytes != 2:
            under_way = keys * (max if self.stages == 1 else sum)(self.streamed) * problem.key_bytes / 4 / warps
        return (warp_rows * columns + under_way) / target.warp

    def shared_bytes(self, rows: int, keys: int) -> int:
        held, streamed = (sum(tile_bytes(1, it, 1) for it in tiles) for tiles in (self.held, self.streamed))
        return self.planes * (rows * held * (not self.target.is_portable) + keys * streamed * self.stages)

    def widest_keys(self, warps: int, warp_rows: int, workgroups: int) -> int:
        """0 if none fits."""

        def fits(keys: int) -> bool:
            return (
                self.registers(warps, warp_rows, keys)
                <= (_RDNA_TILE_REGISTERS if self.is_like_rdna else _TILE_REGISTERS)
                and self.shared_bytes(warps * warp_rows, keys) * workgroups <= self.target.shared_bytes
                and self.problem.score_cost * keys * warp_rows <= _CODE_BUDGET * self.target.warp
            )

        # A tile of 128 keys leaves no registers for masking or score code, and costs AMD its second wave on each SIMD.
        band, is_small = self.problem.band, self.sums <= 64 and not self.target.is_portable
        is_plain = band.left is None and band.right is None and not self.problem.score_cost
        return next(filter(fits, (128, *_KEY_TILES) if is_small and is_plain else _KEY_TILES), 0)

    def least_warp_rows(self) -> int:
        asked = [it for it in INSTRUCTIONS[self.target.family] if it.name in self.problem.instructions]
        return max((it.rows for it in asked), default=16)

    def usual_warps(self, rows: int | None) -> tuple[int, int]:
        """How many, and the rows of each. `rows` is how many there are in all, if that is known."""
        least = self.least_warp_rows()
        if rows is not None and rows <= 16 * _WARPS:
            return 16 * _WARPS // least, least
        if self.widest_keys(_WARPS, 32, 1) >= 32:
            return _WARPS, 32
        shares_wide_tile = self.widest_keys(_WARPS, least, 2) < 64 <= self.widest_keys(2 * _WARPS, least, 1)
        return 2 * _WARPS if shares_wide_tile or self.is_like_rdna else _WARPS, least

    def tiles(self, rows: int | None) -> Tuning:
        given, least, (warps, warp_rows) = self.problem.given, self.least_warp_rows(), self.usual_warps(rows)
        block_m = given.block_m or (given.warps or warps) * warp_rows
        warps = given.warps or max(min(-(-block_m // least), _WARPS), -(-block_m // warp_rows))
        warp_rows = round_up(-(-block_m // warps), least)
        beside_another, alone = (self.widest_keys(warps, warp_rows, workgroups) for workgroups in (2, 1))
        return Tuning(
            block_m=block_m,
            block_n=beside_another if beside_another >= 32 else alone or 16,
            warps=warps,
            stages=self.stages,
            workers=self.target.workers,
            cache_kib=self.target.cache_kib // 2,
        )


def _planes(problem: Problem, target: Target) -> int:
    """How many 16-bit parts each operand is cut into."""
    if problem.query_bytes == 4:
        return 3
    asks_for_f16 = all(name and name.endswith("_F16") for name in problem.instructions)
    return 2 if target.flushes_f16 and not (problem.is_bf16 or asks_for_f16) else 1


def _block_v(problem: Problem, target: Target, columns: int, held: int) -> int:
    """Even parts of the columns, each as wide as a warp of 16 rows can hold."""
    planes = _planes(problem, target)
    most = _MOST_SUMS * target.warp // 16
    if target.is_portable and (min(columns, most) + held * planes / 2) * 16 / target.warp > 160:
        most //= 2
    if planes > 1 and target.shared_bytes < 128 * 1024:
        most = min(most, 128)
    return problem.given.block_v or (columns if columns <= most else round_up(-(-columns // -(-columns // most)), 32))


def choose(problem: Problem, target: Target) -> Tuning:
    given, block_v = problem.given, _block_v(problem, target, problem.width, problem.depth)
    rows = None if problem.queries is None else problem.queries * problem.group
    loop = _Loop(problem, target, (problem.depth,), (problem.depth, block_v), block_v, 1, given.stages or 1)
    tuning = loop.tiles(rows)
    # A lazy maximum keeps a tile's scores beside its weights, so those must shrink to 16 bits as they are made.
    is_lazy = loop.planes == 1 and not problem.has_weight_region
    is_lazy = is_lazy and replace(loop, score_tiles=1.5).tiles(rows) == tuning
    pack = problem.best_pack(tuning.chosen()["block_m"])
    return replace(tuning, block_v=block_v, pack=pack, rescale_slack=_SLACK if is_lazy else 0)


def fits_shared_memory(problem: Problem, target: Target) -> bool:
    """With the tiles that are given, and the usual ones for the rest."""
    tuning = problem.given.over(choose(problem, target)).chosen()
    block_v = min(tuning["block_v"], problem.width)
    loop = _Loop(problem, target, (problem.depth,), (problem.depth, block_v), block_v, 1, tuning["stages"])
    return loop.shared_bytes(tuning["block_m"], tuning["block_n"]) <= target.shared_bytes


def choose_backward(problem: Problem, target: Target, columns: int) -> Tuning:
    """An item holds two operands of its rows, streams two, and adds up `columns` of gradients."""
    sizes = problem.depth, problem.width
    block_v = _block_v(problem, target, columns, sum(sizes))
    # A gradient that is cut into columns streams those columns as a third tile.
    streamed = sizes if max(sizes) <= block_v else (*sizes, block_v)
    loop = _Loop(problem, target, sizes, streamed, min(block_v, columns), 3.5, problem.given.stages or 2)
    given = problem.given
    if (
        given.stages is None
        and loop.shared_bytes(given.block_m or 16 * _WARPS, given.block_n or 16) > target.shared_bytes
    ):
        loop = replace(loop, stages=1)
    return replace(loop.tiles(None), block_v=block_v)
