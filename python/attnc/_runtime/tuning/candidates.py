"""What to try. Each round varies one side of the best schedule so far; the compiler fills in what is left open."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from attn_passes.targets import Target, target_named
from attn_passes.targets.calls import FEW_QUERIES
from attnc._frontend.variant import Variant
from attnc._runtime.compiler.job import Job
from attnc.description import Schedule

Round = Callable[[Schedule, Job], Iterator[Schedule]]

_SLACKS = (0, 30)
_MOST_SPLITS = 64


def _rows(best: Schedule, job: Job) -> Iterator[Schedule]:
    """The other fields depend on the rows, so they are chosen afresh."""
    assert isinstance(job.program, Variant)
    shapes = _row_shapes(target_named(job.target))
    if job.queries is not None and job.queries <= FEW_QUERIES:
        rows = job.queries * job.program.signature.group_size
        enough = min((height for it in shapes if (height := it.block_m or 0) >= rows), default=rows)
        shapes = [it for it in shapes if (it.block_m or 0) <= enough]
    return (replace(it, mma=best.mma, k_pack=best.k_pack) for it in shapes)


def _row_shapes(target: Target) -> list[Schedule]:
    if target.cpu:
        lanes, vectors = target.cpu.lanes, target.cpu.block[0]
        return [Schedule(block_m=lanes * count) for count in (2, 4, *range(vectors, 5 * vectors, vectors))]
    if target.backend == "hopper":
        heights = (64, 128, 192, 256)
        return [*(Schedule(block_m=it) for it in heights), *(Schedule(block_m=2 * it, cluster=2) for it in heights)]
    return [Schedule(block_m=warps * rows, warps=warps) for warps, rows in product((2, 4, 8), (16, 32))]


def _keys(best: Schedule, job: Job) -> Iterator[Schedule]:
    target, own = target_named(job.target), best.block_n or 0
    if target.cpu:
        return (replace(best, block_n=keys) for keys in (32, 64, 96, 128, 256))
    widths = range(max(own - 48, 16), min(own + 64, 256) + 1, 16) if target.backend == "hopper" else (16, 32, 64, 128)
    # Both take registers, so neither can be chosen alone.
    return (replace(best, block_n=keys, rescale_slack=slack) for keys, slack in product(widths, _SLACKS))


def _work_division(best: Schedule, job: Job) -> Iterator[Schedule]:
    yield replace(best, pack=1)
    if not target_named(job.target).cpu:
        yield from (replace(best, stages=stages) for stages in (1, 2, 3))
    if job.split or (job.queries is not None and job.queries <= FEW_QUERIES):
        yield replace(best, max_splits=1)
        yield from (replace(best, max_splits=_MOST_SPLITS, workers=(best.workers or 1) * it) for it in (1, 2))


ROUNDS: dict[str, Round] = {"rows": _rows, "keys": _keys, "stages and splits": _work_division}


def _of_grid(grid: str, vary: Round) -> Round:
    """A forward round, for one of the backward pass's grids. Those have no running maximum."""

    def vary_grid(best: Schedule, job: Job) -> Iterator[Schedule]:
        assert best.dkv is not None
        if grid == "dq" and best.dkv.with_dq:
            return
        own = getattr(best, grid)
        algorithm = {"ds_kib": own.ds_kib, "max_splits": own.max_splits} if own.ds_kib else {"with_dq": own.with_dq}
        algorithm["addends"] = own.addends
        for part in vary(own, job):
            changed: dict[str, Any] = {grid: replace(part, rescale_slack=None, **algorithm)}
            yield replace(best, **changed)

    return vary_grid


def _algorithms(best: Schedule, job: Job) -> Iterator[Schedule]:
    if target_named(job.target).cpu:
        yield from (replace(best, dkv=Schedule(with_dq=with_dq)) for with_dq in (0, 1))
    elif best.dkv and best.dkv.ds_kib:
        yield replace(best, dq=None, dkv=Schedule(ds_kib=0))
    elif best.dkv and target_named(job.target).backend == "hopper":
        yield replace(best, dkv=replace(best.dkv, addends=0 if best.dkv.addends else 1))


BACKWARD_ROUNDS: dict[str, Round] = {"algorithms": _algorithms} | {
    f"{name} of {grid}": _of_grid(grid, vary) for grid in ("dkv", "dq") for name, vary in ROUNDS.items()
}
