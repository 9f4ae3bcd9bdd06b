"""Default schedules for NVIDIA GPUs."""

from attn_dialect.config import Tuning
from attn_passes.schedules.problem import Problem
from attn_passes.targets import Target


def choose(problem: Problem, target: Target) -> Tuning:
    given = problem.given
    block_v = min(problem.width, 256)
    rows = (problem.queries or 2**20) * problem.group
    planes = 3 if problem.query_bytes == 4 else 1
    block_m = given.block_m or (64 if rows <= 64 or planes > 1 or problem.depth > 256 else 128)

    def row_bytes(columns: int) -> int:
        return -(-columns // 64) * 128 * planes

    room = target.shared_bytes - 1024 - block_m // (given.cluster or 1) * row_bytes(problem.depth)
    fits = room // (2 * (row_bytes(problem.depth) + row_bytes(block_v))) // 16 * 16
    block_n = max(min(fits, 128 if planes == 1 else 64), 16)
    return Tuning(
        block_m=block_m,
        block_n=block_n,
        block_v=block_v,
        pack=problem.best_pack(block_m),
        workers=target.workers,
        cache_kib=target.cache_kib // 2,
    )
