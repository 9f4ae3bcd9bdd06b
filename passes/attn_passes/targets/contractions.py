"""The tiles of a plain matmul on a CPU or on NVIDIA, where they are those that a model of the chip finishes first."""

from itertools import product
from typing import NamedTuple

from attn_dialect.attn.config import Tuning
from attn_dialect.gpu.encodings import ceil_div, round_up
from attn_passes.targets import Target
from attn_passes.targets.cpus import MAX_SCRATCH, Cpu

DEPTH_STEP = 64
"""In 16 bits, that is one row of a swizzled panel."""
_WARP_ROWS = 16
_USUAL_ROWS = 2048
"""Where their number is dynamic."""
_STAGE_ELEMENTS = 24 * 1024
"""Of both operands, in one step. That leaves Hopper four stages."""
_TILE_REGISTERS = 200
"""For each column, a thread holds half a register of sums, and a quarter for each tensor that the epilogue reads."""

# In cycles of an H200's SM, for one step of 64.
_PRODUCTS_PER_CYCLE = 32
_CYCLES_PER_LINE = 2.7
"""To bring a row or a column of a tile from the L2 cache."""
_STEPS_PER_STORE = 2
"""Writing a tile out takes as long as so many steps."""


class Matmul(NamedTuple):
    """None is a dynamic size."""

    matrices: int | None
    rows: int | None
    columns: int
    depth: int
    is_f32: bool
    """On NVIDIA, it then takes a bf16x3 split."""
    epilogue_inputs: int


class Tiles(NamedTuple):
    rows: int
    columns: int
    depth: int
    tuning: Tuning
    most_rows: int | None = None
    """A matmul that turns out to have more rows takes the next tiles."""


def choose_tiles(matmul: Matmul, target: Target) -> list[Tiles]:
    return _for_cpu(matmul, target.cpu) if target.cpu else [_for_nvidia(matmul, target)]


def _for_cpu(matmul: Matmul, cpu: Cpu) -> list[Tiles]:
    """A tall tile works on a whole vector of rows, even for one token. So a few rows go one at a time."""

    def width(most: int) -> int:
        """The least that needs no more tiles than `most` does, since the last one overlaps its neighbour."""
        even = ceil_div(matmul.columns, ceil_div(matmul.columns, most))
        return min(round_up(even, 16), matmul.columns)

    def fits(tiles: Tiles) -> bool:
        """In f32: the sums, what the epilogue reads, the first operand, and the second if it must be widened."""
        elements = tiles.rows * (tiles.columns * (1 + matmul.epilogue_inputs) + tiles.depth)
        elements += 0 if matmul.is_f32 else tiles.columns * tiles.depth
        return 4 * elements <= 0.9 * min(cpu.l2_kib * 1024, MAX_SCRATCH)

    tall = (Tiles(96, width(size), _longest_step(matmul, size), Tuning()) for size in (256, 192, 128, 64, 32))
    long_step = max(step for step in range(DEPTH_STEP, 4096 + 1, DEPTH_STEP) if matmul.depth % step == 0)
    return [Tiles(1, width(32), long_step, Tuning(), most_rows=4), next(filter(fits, tall))]


def _for_nvidia(matmul: Matmul, target: Target) -> Tiles:
    if matmul.rows is not None and matmul.rows <= _WARP_ROWS and not matmul.is_f32:
        return _for_few_rows(matmul, target)
    if target.backend != "hopper":
        rows, columns = _fastest(matmul, target, (64,) if matmul.is_f32 else (128, 64), 128)
        depth = DEPTH_STEP // (2 if matmul.is_f32 or target.shared_bytes < 128 * 1024 else 1)
        return Tiles(rows, columns, depth, Tuning(warps=4, stages=1 if matmul.is_f32 else 2, workers=target.workers))
    widest = 128 if matmul.is_f32 else 4 * _TILE_REGISTERS // (2 + matmul.epilogue_inputs)
    rows, columns = _fastest(matmul, target, (128, 64), widest)
    # Small tiles take longer steps, so that barriers cost less and more bytes are in flight.
    depth = DEPTH_STEP if matmul.is_f32 else _longest_step(matmul, _STAGE_ELEMENTS // (rows + columns))
    return Tiles(rows, columns, depth, Tuning(workers=target.workers))


def _fastest(matmul: Matmul, target: Target, heights: tuple[int, ...], widest: int) -> tuple[int, int]:
    all_rows = matmul.rows or _USUAL_ROWS

    def cycles(shape: tuple[int, int]) -> float:
        rows, columns = shape
        step = max(rows * columns / _PRODUCTS_PER_CYCLE, (rows + columns) * _CYCLES_PER_LINE)
        items = (matmul.matrices or 1) * ceil_div(all_rows, rows) * ceil_div(matmul.columns, columns)
        return ceil_div(items, target.workers) * step * (matmul.depth // DEPTH_STEP + _STEPS_PER_STORE)

    widths = [width for width in (256, 192, 128, 64, 32, 16) if width <= min(widest, matmul.columns)]
    return min(product(heights, widths), key=cycles)


def _longest_step(matmul: Matmul, most: int) -> int:
    return next((step for step in (256, 128) if step <= most and matmul.depth % step == 0), DEPTH_STEP)


def _for_few_rows(matmul: Matmul, target: Target) -> Tiles:
    """Reading the second operand is all the work. Many CTAs of one warp each keep long pieces of it in flight."""
    if target.is_portable:
        return Tiles(_WARP_ROWS, 16, DEPTH_STEP, Tuning(warps=1, stages=2))
    return Tiles(_WARP_ROWS, 16, _longest_step(matmul, 256), Tuning(warps=1, stages=4))
