"""Schedules for `batch_invariant`. What decides the order of a row's additions must not depend on the call."""

from collections.abc import Callable
from dataclasses import replace

from attn_dialect.attn.config import Tuning
from attn_passes.targets import Target
from attn_passes.targets.calls import ScheduleClass
from attn_passes.targets.problem import Problem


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
        caller=ScheduleClass(),
    )
    fixed = replace(choose(any_call, target), rescale_slack=0)
    if target.backend != "hopper":  # Elsewhere, a tile's height decides which instructions multiply it.
        return fixed
    own = choose(problem, target)
    return replace(fixed, block_m=own.block_m, pack=own.pack) if (own.block_m or 0) < (fixed.block_m or 0) else fixed
