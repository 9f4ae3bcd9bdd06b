"""Tiles that line up with a mask's blocks. Each family offers the sizes that it has, and how fast they are."""

from collections.abc import Mapping

from attn_dialect.gpu.encodings import ceil_div
from attn_passes.targets.problem import Problem

_COST_OF_A_STEP = 32
"""In keys. Fitted to an H200's speed with tiles of 64 and of 128 keys."""


def rows_for_blocks(problem: Problem, usual: int, speeds: Mapping[int, float]) -> int:
    blocks = problem.query_blocks
    if blocks is None or (problem.is_decoding and not blocks.are_picked):
        return usual

    def speed(rows: int) -> float:
        return speeds[rows] * problem.share_of_rows_used(rows, problem.best_pack(rows))

    # If no height holds the pack, tiling refuses it.
    return max((rows for rows in speeds if rows >= (problem.given.pack or 1)), key=speed, default=usual)


def keys_for_blocks(problem: Problem, usual: int) -> int:
    """Any width up to the usual one will do, though it costs as much as the next multiple of 16."""
    blocks = problem.key_blocks
    if blocks is None or problem.gathers_keys:
        return usual
    widths = range(16, usual + 1, 16)
    best = max(widths, key=lambda keys: blocks.share_used(keys) * keys / (keys + _COST_OF_A_STEP), default=usual)
    # A tile that its block fills needs no masking.
    return ceil_div(blocks.size, ceil_div(blocks.size, best)) if blocks.are_picked else best
