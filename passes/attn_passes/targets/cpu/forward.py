"""A CPU's forward schedule."""

from attn_dialect.attn.config import Tuning
from attn_dialect.gpu.encodings import round_up
from attn_passes.limits import MAX_HEAD_SIZE
from attn_passes.targets import Target
from attn_passes.targets.blocks import keys_for_blocks, rows_for_blocks
from attn_passes.targets.cores import core_count
from attn_passes.targets.cpus import Cpu
from attn_passes.targets.problem import Problem

ROWS = 48
"""Enough rows for each element of K and V that streams in from L2 or L3."""
_COST_OF_A_KEY = 8
"""Fetching it takes as long as multiplying it with so many rows."""
_SHORT_SEQUENCE = 1024
_SHORT_SCORE_CODE = 8
_MOST_KIB = 640
"""Of a kernel's scratch memory. The rest is for the tiles of score code."""


def choose(problem: Problem, target: Target) -> Tuning:
    cpu, given = target.cpu, problem.given
    assert cpu is not None
    block_m = given.block_m or rows_in_blocks(problem, cpu, _rows(problem, cpu))
    block_n = given.block_n or keys_for_blocks(problem, _keys(problem, cpu))

    # Wide heads give up keys first, which only costs passes over the accumulator, and then rows.
    while _scratch_bytes(problem, block_m, block_n) > min(cpu.l2_kib, _MOST_KIB) * 1024:
        if not given.block_n and block_n > (32 if may_use_amx(problem, cpu) else 16):
            block_n //= 2
        elif not given.block_m and block_m - cpu.lanes >= max(cpu.lanes, given.pack or 1):
            block_m -= cpu.lanes
        else:
            break
    block_v = min(problem.v_head_dim, MAX_HEAD_SIZE)
    pack, split = problem.best_pack(block_m), 1 if _pays_to_split(problem, cpu) else None
    return Tuning(block_m=block_m, block_n=block_n, block_v=block_v, pack=pack, workers=core_count(), bf16_split=split)


def may_use_amx(problem: Problem, cpu: Cpu) -> bool:
    return cpu.amx and problem.is_bf16


def _pays_to_split(problem: Problem, cpu: Cpu) -> bool:
    """Whether AMX should take f16. Only many rows repay splitting K and V. Measured on an Emerald Rapids.

    With all cores busy, f32 gained nothing there. And a backward pass would find scores that differ in their last bits,
    which shows where they are large.
    """
    has_types = not problem.is_bf16 and problem.query_bytes == problem.key_bytes == 2
    has_size = problem.head_dim % 32 == 0 and 64 <= problem.larger_head_dim <= 128
    is_regular = not (problem.paged or problem.packed or problem.has_drawn_mask) and problem.band.width is None
    has_room = problem.score_cost <= _SHORT_SCORE_CODE and not (problem.given.block_m or problem.given.block_n)
    is_open = problem.gives_only_output and problem.given.bf16_split != 0
    if not (cpu.amx and has_types and has_size and is_regular and has_room and is_open):
        return False
    if problem.queries is None or problem.queries > _SHORT_SEQUENCE:
        return True
    return problem.queries > 4 * ROWS and (problem.group > 1 or not _has_edges(problem))


def rows_in_blocks(problem: Problem, cpu: Cpu, usual: int) -> int:
    """Any number of vectors will do, or a few rows with their columns in the lanes."""
    if usual <= cpu.few_rows and not problem.heads_pick_apart:
        return usual
    heights = [*range(1, cpu.few_rows + 1), *range(cpu.lanes, max(usual, 64) + 1, cpu.lanes)]
    speeds = {rows: rows / (rows + _COST_OF_A_KEY) for rows in heights if rows >= (problem.given.pack or 1)}
    return rows_for_blocks(problem, usual, speeds or {usual: 1})


def _all_rows(problem: Problem) -> int | None:
    """The rows that share one head of K."""
    return None if problem.queries is None else problem.queries * (problem.given.pack or problem.group)


def _has_edges(problem: Problem) -> bool:
    return problem.band.left is not None or problem.band.right is not None or problem.has_drawn_mask


def _rows(problem: Problem, cpu: Cpu) -> int:
    rows = _all_rows(problem)
    if rows is not None and rows <= cpu.few_rows:
        return max(rows, problem.given.pack or 1)
    # More rows share the widening of 16-bit keys, but a tile on a mask's edge wastes work for each query that it spans.
    is_tall = (problem.key_bytes < 4 or problem.queries is None) and (problem.group > 1 or not _has_edges(problem))
    wanted = 2 * ROWS if is_tall else ROWS
    if _pays_to_split(problem, cpu):
        wanted = 4 * ROWS if problem.larger_head_dim > 64 else 6 * ROWS
    elif may_use_amx(problem, cpu):
        # Its matmuls are so short that fetching and turning V takes much of the time.
        is_light = problem.head_dim + problem.v_head_dim <= 256 and not (problem.score_cost or problem.has_drawn_mask)
        is_long = problem.queries is None and problem.band.left is None
        wanted = 4 * ROWS if is_light and (is_long or not _has_edges(problem)) else 2 * ROWS
    panel = cpu.lanes * cpu.block[0]
    return max(round_up(min(wanted, rows or wanted), panel), problem.given.pack or 1)


def _keys(problem: Problem, cpu: Cpu) -> int:
    """Elementwise code runs on a tile's dead keys too, and a tile is also how far prefetching looks ahead."""
    rows = _all_rows(problem)
    if rows is not None and rows <= cpu.few_rows:
        return 64 if (problem.head_dim + problem.v_head_dim) * problem.key_bytes > 512 else 128
    if problem.has_drawn_mask:
        # Unlike a band, it cannot end a tile early. A power of two lines up with the blocks that users hide.
        return (
            32 if problem.key_bytes == 4 and problem.queries is not None and problem.queries <= _SHORT_SEQUENCE else 64
        )
    if _pays_to_split(problem, cpu):
        return 64
    is_short = problem.band.left is not None or (problem.queries is not None and _has_edges(problem))
    return 64 if is_short else 128


def _scratch_bytes(problem: Problem, block_m: int, block_n: int) -> int:
    """Q and its bf16 copy, the accumulator, widened K and V, and a few tiles of scores."""
    columns = problem.head_dim + min(problem.v_head_dim, MAX_HEAD_SIZE)
    return 4 * (block_m * (columns + problem.head_dim // 2) + block_n * columns + 4 * block_m * block_n)
