"""Schedules for `batch_invariant`. What decides the order of a row's additions must not depend on the call."""

from collections.abc import Callable
from dataclasses import replace

from attn_dialect.attn.config import Tuning
from attn_passes.targets import Target
from attn_passes.targets.calls import ScheduleClass
from attn_passes.targets.problem import Problem

_KEYS_FOR_FP8 = 96
"""Decoding then runs two CTAs on an SM, whose producers share the widening."""


def invariant_schedule(choose: Callable[[Problem, Target], Tuning], problem: Problem, target: Target) -> Tuning:
    """That of a long prompt over pages, whatever the call is."""
    any_call = replace(
        problem,
        queries=None,
        keys=None,
        heads=None,
        paged=True,
        packed=False,
        has_key_lengths=True,
        has_drawn_mask=False,
        query_blocks=None,
        key_blocks=problem.key_blocks if problem.key_blocks and problem.key_blocks.are_picked else None,
        score_cost=0,
        given=replace(problem.given, stage_bias=None),
        caller=ScheduleClass(rows=128 if target.backend == "hopper" else None),
    )
    fixed = replace(choose(any_call, target), rescale_slack=0)
    if target.backend != "hopper":  # Elsewhere, a tile's height decides which instructions multiply it.
        return fixed
    fixed = replace(fixed, block_n=problem.given.block_n or _keys_on_hopper(fixed.chosen()["block_n"], problem))
    own = choose(replace(problem, given=problem.given.over(Tuning(widen=0))), target)
    if (own.block_m or 0) >= (fixed.block_m or 0):
        return fixed
    return replace(fixed, block_m=own.block_m, pack=own.pack, workers=own.workers)


def _keys_on_hopper(widest: int, problem: Problem) -> int:
    """With a power of two, segments end at round positions, as shared prefixes tend to."""
    return min(widest, _KEYS_FOR_FP8) if problem.key_bytes == 1 else 1 << widest.bit_length() - 1
