"""Schedules for CPUs."""

import os

from attn_dialect.config import Tuning
from attn_passes.schedules.problem import Problem
from attn_passes.targets import Target


def choose(problem: Problem, target: Target) -> Tuning:
    cpu, given = target.cpu, problem.given
    assert cpu is not None
    panel = cpu.lanes * cpu.block[0]
    rows = None if problem.queries is None else problem.queries * (given.pack or problem.group)
    if rows is not None and rows <= cpu.few_rows:
        block_m = rows
    else:
        block_m = max(-(-48 // panel) * panel, given.pack or 1)
    block_m = given.block_m or block_m
    return Tuning(
        block_m=block_m,
        block_n=64,
        block_v=1024,
        pack=problem.best_pack(block_m),
        workers=len(os.sched_getaffinity(0)),
    )
