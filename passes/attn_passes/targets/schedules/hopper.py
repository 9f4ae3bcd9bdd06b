"""Default schedules for Hopper: the widest key tile that the registers and two stages of shared memory hold."""

from dataclasses import replace
from functools import partial

from attn_dialect.attn.config import Tuning
from attn_dialect.gpu.encodings import round_up
from attn_passes.targets import Target
from attn_passes.targets.row_tiles import FEW_QUERIES, WIDEST_PAIRED_HEAD, best_rows, pays_to_widen, row_choices
from attn_passes.targets.schedules.problem import Problem
from attn_passes.targets.sm90.resources import SPARE_REGISTERS, room_for_tiles, share_registers
from attn_passes.transforms.tiling.widen import WIDEST_WIDENED

_MANY = 2**14
_WIDEST_COLUMNS = 256
_SLACK = 30
CODE_BUDGET = 6400
"""Score code is unrolled across a tile. Beyond this it overflows the instruction cache, and compiles slowly."""


def choose(problem: Problem, target: Target) -> Tuning:
    given, widens = problem.given, _widens(problem)
    if widens:
        # Where QK stays in 8 bits it is short, and a third consumer helps to hide the softmax.
        rows = 192 if problem.query_bytes == 1 and problem.caller.rows == 128 else problem.caller.rows
        problem = replace(problem, query_bytes=2, key_bytes=2, caller=problem.caller._replace(rows=rows))
    block_v = given.block_v or min(problem.width, _WIDEST_COLUMNS)
    cluster = given.cluster or (2 if _gains_from_a_cluster(problem) else 1)
    block_m = given.block_m or cluster * (given.warps * 16 if given.warps else _rows(problem, target))
    pack = problem.best_pack(block_m // cluster if block_m >= cluster else block_m)
    residents = 2 if block_m <= 64 and _gains_from_pairs(problem) else 1
    keys = problem.keys_seen(block_m // pack)
    usual, stages = _usual_keys(problem, residents), given.stages
    if block_m <= 64 and _only_streams(problem):
        usual, stages = _streaming_ring(problem, residents)
    widest = partial(_widest_keys, problem, target, -(-block_m // (64 * cluster)), residents, block_v, stages or 2)
    in_one_tile = problem.keys if problem.has_drawn_mask else keys
    if in_one_tile is not None and in_one_tile <= widest(is_only_tile=True):
        block_n = round_up(max(in_one_tile, 1), 16)
    else:
        block_n = even_tiles(keys, min(widest(is_only_tile=False), usual))
    is_long = (keys or _MANY) > 2 * block_n
    return Tuning(
        block_m=block_m,
        block_n=block_n,
        block_v=block_v,
        pack=pack,
        stages=stages,
        cluster=cluster if cluster > 1 else None,
        workers=target.workers * residents,
        cache_kib=target.cache_kib // 4,
        # A lazy maximum keeps a tile's scores beside its weights, so those must shrink to 16 bits as they are made.
        rescale_slack=_SLACK if is_long and problem.query_bytes < 4 and not problem.has_weight_region else 0,
        widen=1 if widens else None,
    )


def even_tiles(count: int | None, widest: int) -> int:
    """The narrowest width that needs no more tiles than the widest does."""
    return widest if count is None else round_up(-(-count // -(-count // widest)), 16)


def _usual_keys(problem: Problem, residents: int) -> int:
    """A pair has half the shared memory. It serves odd lengths, which 96 pads least, but masks come in round blocks."""
    if residents == 1:
        return 128
    has_mask = problem.has_drawn_mask or problem.reads_each_score
    if (problem.queries or _MANY) > FEW_QUERIES and not has_mask:
        return 96
    if problem.key_bytes == 1 and problem.depth > 64:
        return 96  # The producer's registers then hold more bytes in flight.
    return 128 if problem.depth <= 64 else 64


def _widens(problem: Problem) -> bool:
    if problem.key_bytes != 1 or problem.query_bytes > 2 or max(problem.depth, problem.width) > WIDEST_WIDENED:
        return False
    if problem.given.widen is not None:
        return problem.given.widen == 1
    is_all_read = problem.band.left is None and not (problem.paged or problem.has_key_lengths or problem.has_drawn_mask)
    pays = pays_to_widen(problem.queries or _MANY, problem.group, problem.keys or _MANY, problem.band.right is not None)
    return is_all_read and (pays if problem.caller.widen is None else problem.caller.widen)


def _only_streams(problem: Problem) -> bool:
    """Whether memory alone sets the pace, and the user has left the rings open."""
    is_plain = problem.query_bytes == problem.key_bytes == 2 and not problem.has_drawn_mask
    is_free = problem.given.block_n is None and problem.given.stages is None
    return is_plain and is_free and (problem.queries or _MANY) <= FEW_QUERIES and problem.depth + problem.width <= 512


def _streaming_ring(problem: Problem, residents: int) -> tuple[int, int]:
    """Its keys and stages. With much over 64 KiB in flight, some workgroups starve others, which then end late."""
    if residents == 2:
        return _usual_keys(problem, residents), 3 if problem.paged or problem.depth > 64 else 2
    if problem.paged:
        return 128, 2
    return min(round_up(24 * 1024 // (2 * (problem.depth + problem.width)), 16), 128), 3


def _gains_from_pairs(problem: Problem) -> bool:
    """Two workgroups on a multiprocessor hide each other's waits.

    With split keys they would only add to the merge, unless their producers have keys to convert.
    """
    is_small = max(problem.depth, problem.width) <= WIDEST_PAIRED_HEAD and problem.query_bytes < 4
    return is_small and (problem.caller.split is False or (problem.caller.split is True and problem.key_bytes == 1))


def _gains_from_a_cluster(problem: Problem) -> bool:
    """Wide heads leave room for few rows, so long calls wait for the L2 cache unless two workgroups share the keys."""
    is_regular = not (problem.packed or problem.score_cost or _is_copied_by_threads(problem))
    is_long = (problem.queries or _MANY) >= 4096 and (problem.keys_seen(1) or _MANY) >= 4096
    is_free = problem.given.block_m is None and problem.given.warps is None and problem.given.pack is None
    return is_regular and is_long and is_free and 128 < problem.depth <= 256 and 128 % problem.group == 0


def _is_copied_by_threads(problem: Problem) -> bool:
    return problem.paged or problem.key_bytes != 2 or problem.query_bytes != 2


def _rows(problem: Problem, target: Target) -> int:
    head_size, queries = max(problem.depth, problem.width), problem.queries or _MANY
    keys = problem.keys or _MANY
    triangular = problem.band.right is not None and problem.band.left is None
    rows = problem.caller.rows or best_rows(
        head_size, target.workers, problem.heads or _MANY, queries, problem.group, keys, triangular, problem.band.width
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


def _widest_keys(
    problem: Problem, target: Target, consumers: int, residents: int, block_v: int, stages: int, is_only_tile: bool
) -> int:
    planes = 3 if problem.query_bytes == 4 else 1

    def row_bytes(columns: int) -> int:
        return -(-columns // 64) * 128 * planes

    room = room_for_tiles(target.shared_bytes, residents) - 64 * consumers * row_bytes(problem.depth)
    by_memory = room // (stages * (row_bytes(problem.depth) + row_bytes(block_v)))
    converts = problem.key_bytes != 2 or problem.query_bytes != 2
    free = share_registers(consumers, residents, problem.paged, converts).consumer - block_v // 2 - SPARE_REGISTERS
    # For each key, a thread holds half a register of scores and a quarter of each plane of the last tile's weights.
    weights = 0.125 if is_only_tile and planes == 1 else 0.25 * planes
    by_registers = int(free / (0.5 + weights + 0.5 * problem.reads_each_score))
    by_code = CODE_BUDGET // max(problem.score_cost, 1)
    return max(min(by_memory, by_registers, by_code, _WIDEST_COLUMNS) // 16 * 16, 16)
