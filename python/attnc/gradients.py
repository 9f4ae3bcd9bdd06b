"""Both passes of training, compiled ahead of time."""

from collections.abc import Sequence
from typing import NamedTuple

from attnc._frontend.checks import mismatch, shown
from attnc._frontend.training_variants import backward_variant, forward_variant
from attnc._frontend.variant import Variant
from attnc._runtime.compiler.cache import files_for
from attnc.compiled import Compiled, functions_of, job_for
from attnc.description import Attention, Schedule


class CompiledTraining(NamedTuple):
    forward: Compiled
    """Also returns the softmax's max and sum."""
    backward: Compiled
    """Takes the same arguments, then `out`, `max`, `sum`, `d_out` and, with `return_lse`, `d_lse`."""


def compile_training(
    attention: Attention,
    target: str | None = None,
    *,
    wrt: Sequence[str] = ("q", "k", "v"),
    schedule: Schedule | None = None,
) -> CompiledTraining:
    """Compiles both passes of a description. The backward one returns the gradients of the parameters in `wrt`."""
    if not isinstance(attention, Attention):
        raise TypeError(mismatch("attention", shown(attention), "an attnc.Attention"))
    job, _ = job_for(attention, target, schedule, None)
    assert isinstance(job.program, Variant)
    backward = backward_variant(job.program, [wrt] if isinstance(wrt, str) else wrt)
    jobs = (job._replace(program=variant) for variant in (forward_variant(job.program), backward))
    return CompiledTraining(
        *(Compiled(job.target, files_for(it), it, functions_of(attention), target is None) for it in jobs)
    )
