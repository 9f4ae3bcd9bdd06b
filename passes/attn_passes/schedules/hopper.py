"""Default schedules for Hopper: the widest key tile that the registers and two stages of shared memory hold."""

from attn_dialect.config import Tuning
from attn_passes.backends.hopper.budget import CONTROL_BYTES, SPARE_REGISTERS, consumer_registers
from attn_passes.row_tiles import best_rows, row_choices
from attn_passes.schedules.problem import Problem
from attn_passes.targets import Target

_MANY = 2**14
_WIDEST_COLUMNS = 256
_USUAL_KEYS = 128
_SLACK = 30
CODE_BUDGET = 6400
"""Score code is unrolled across a tile. Beyond this it overflows the instruction cache, and compiles slowly."""


def choose(problem: Problem, target: Target) -> Tuning:
    given = problem.given
    block_v = given.block_v or min(problem.width, _WIDEST_COLUMNS)
    cluster = given.cluster or (2 if _gains_from_a_cluster(problem) else 1)
    block_m = given.block_m or cluster * (given.warps * 16 if given.warps else _rows(problem, target))
    pack = problem.best_pack(block_m // cluster if block_m >= cluster else block_m)
    widest = _widest_keys(problem, target, -(-block_m // (64 * cluster)), block_v)
    keys = _keys_seen(problem, block_m // pack)
    tiles = -(-(keys or _MANY) // min(widest, _USUAL_KEYS))
    if keys is not None and keys <= widest:
        tiles = 1
    return Tuning(
        block_m=block_m,
        block_n=min(widest, _USUAL_KEYS) if keys is None else -(-keys // (16 * tiles)) * 16,
        block_v=block_v,
        pack=pack,
        cluster=cluster if cluster > 1 else None,
        workers=target.workers,
        cache_kib=target.cache_kib // 2,
        # A lazy maximum keeps a tile's scores beside its weights, so those must shrink to 16 bits as they are made.
        rescale_slack=_SLACK if tiles > 2 and problem.query_bytes < 4 and not problem.has_weight_region else 0,
    )


def _gains_from_a_cluster(problem: Problem) -> bool:
    """Wide heads leave room for few rows, so long calls wait for the L2 cache unless two workgroups share the keys."""
    is_regular = not (problem.packed or problem.score_cost or _is_copied_by_threads(problem))
    is_long = (problem.queries or _MANY) >= 4096 and (_keys_seen(problem, 1) or _MANY) >= 4096
    is_free = problem.given.block_m is None and problem.given.warps is None and problem.given.pack is None
    return is_regular and is_long and is_free and 128 < problem.depth <= 256 and 128 % problem.group == 0


def _is_copied_by_threads(problem: Problem) -> bool:
    return problem.paged or problem.key_bytes != 2 or problem.query_bytes != 2


def _rows(problem: Problem, target: Target) -> int:
    head_size, queries = max(problem.depth, problem.width), problem.queries or _MANY
    keys = _keys_seen(problem, 1) or _MANY
    triangular = problem.band.right is not None and problem.band.left is None
    rows = problem.rows or best_rows(
        head_size, target.workers, problem.heads or _MANY, queries, problem.group, keys, triangular
    )
    most = max(row_choices(head_size))
    if problem.query_bytes == 4:
        most = 128 if head_size <= 64 else 64
    elif problem.query_bytes == 1 and rows >= 128 and not (problem.paged or problem.reads_each_score):
        # The producer widens V, and more rows give it more time for each tile.
        rows = 192
    elif _is_copied_by_threads(problem) or problem.reads_each_score:
        most = min(most, 128)
    return min(rows, most)


def _keys_seen(problem: Problem, queries: int) -> int | None:
    """By one tile of queries, if the IR shows it."""
    left, right = problem.band.left, problem.band.right
    limits = [problem.keys, None if left is None or right is None else left + right + queries]
    return min((max(limit, 1) for limit in limits if limit is not None), default=None)


def _widest_keys(problem: Problem, target: Target, consumers: int, block_v: int) -> int:
    planes = 3 if problem.query_bytes == 4 else 1

    def row_bytes(columns: int) -> int:
        return -(-columns // 64) * 128 * planes

    room = target.shared_bytes - CONTROL_BYTES - 64 * consumers * row_bytes(problem.depth)
    by_memory = room // ((problem.given.stages or 2) * (row_bytes(problem.depth) + row_bytes(block_v)))
    converts = problem.key_bytes != 2 or problem.query_bytes != 2
    free = consumer_registers(consumers, problem.paged, converts) - block_v // 2 - SPARE_REGISTERS
    # For each key, a thread holds half a register of scores and a quarter of each plane of weights.
    by_registers = int(free / (0.5 + 0.25 * planes + 0.5 * problem.reads_each_score))
    by_code = CODE_BUDGET // max(problem.score_cost, 1)
    return max(min(by_memory, by_registers, by_code, _WIDEST_COLUMNS) // 16 * 16, 16)
