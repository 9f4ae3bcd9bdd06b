"""Finds deadlocks and races by running a kernel's synchronization, warp by warp, for a few made-up sizes.

Only loops, branches and the ops that synchronize or touch shared memory run. What it reports would happen at those
sizes; it can miss a fault that takes one particular size.

    scalars.py     the integers that decide loops, branches and stages
    warps.py       one warp's way through the kernel
    pipelines.py   mbarriers and ping-pong, for kernels with roles
    buffers.py     copies and barriers, for kernels in which all warps do the same
"""

from collections.abc import Iterator
from contextlib import suppress

from attn_dialect.base import OpError
from attn_dialect.gpu.dry_run.pipelines import Blocked
from attn_dialect.gpu.dry_run.scalars import Sample, TooLong
from attn_dialect.gpu.dry_run.warps import Cta, Warp, synchronizing_ops
from attn_dialect.gpu.kernel import KernelOp

_LARGEST_NUMBERS = (3, 6, 300, 1000) * 3
"""One sample for each. A made-up number may be a count of tiles or of keys."""


def verify_synchronization(kernel: KernelOp) -> None:
    ops = synchronizing_ops(kernel)
    for seed, largest in enumerate(_LARGEST_NUMBERS if ops else ()):
        cta = Cta(kernel, ops, Sample(seed, largest))
        with suppress(TooLong, RecursionError):
            _run_together([Warp(cta, number).run() for number in range(kernel.number("warps"))])
            cta.finish()


def _run_together(warps: list[Iterator[Blocked]]) -> None:
    """Each goes as far as it can. No wait is ever undone, so their order cannot make or hide a deadlock."""
    blocked: dict[Iterator[Blocked], Blocked | None] = dict.fromkeys(warps)
    while blocked:
        ready = [warp for warp, wait in blocked.items() if wait is None or wait.is_over()]
        if not ready:
            cause = min((wait for wait in blocked.values() if wait), key=lambda wait: wait.rank())
            raise OpError(cause.op, f"would wait forever: {cause.reason()}")
        for warp in ready:
            blocked[warp] = next(warp, None)
            if blocked[warp] is None:
                del blocked[warp]
