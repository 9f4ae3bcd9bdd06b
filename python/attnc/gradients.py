"""Gradients without torch's autograd: explicitly, and compiled ahead of time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Unpack

from attnc._frontend import arrays, training
from attnc._frontend.arrays import Array
from attnc._frontend.binding import Values
from attnc._frontend.checks import mismatch, shown
from attnc._frontend.dispatch import Dispatcher
from attnc._frontend.recording import refuse_recording
from attnc._frontend.seeds import with_seed
from attnc._frontend.snapshots import snapshot
from attnc._frontend.specialise import variant_for
from attnc._frontend.training_variants import backward_variant, check_differentiable, differentiable, forward_variant
from attnc._frontend.variant import Variant, kind_of
from attnc._runtime.compiler.cache import files_for
from attnc.compiled import Compiled, functions_of, job_for
from attnc.description import Attention, Schedule
from attnc.functional import Options

_CAPTURES = "score_mod_capture_"


def attention_vjp(
    q: Array,
    k: Array,
    v: Array,
    q_offsets: Array = None,
    kv_offsets: Array = None,
    *,
    kv_lens: Array = None,
    **options: Unpack[Options],
) -> tuple[Any, Callable[..., dict[str, Any]]]:
    """What `attention` gives, or with offsets `varlen_attention`, and a function for the backward pass.

    `backward(d_out, d_lse=None, wrt=("q", "k", "v"))` returns a gradient for each name in `wrt`, which may also hold
    "sinks", "mask", "alibi_slopes", "q_scale" and "k_scale". Under "score_mod" it returns a list: a gradient for each
    array of floats that the function reads, in the order of their first reads. It holds copies of the arguments and of
    the output, so the caller may write to those.
    """
    refuse_recording("attention_vjp")
    offsets = {} if q_offsets is None and kv_offsets is None else {"q_offsets": q_offsets, "kv_offsets": kv_offsets}
    results, backward = _vjp({"q": q, "k": k, "v": v, **offsets, "kv_lens": kv_lens, **options})

    def in_library(*arguments: Any, **named: Any) -> dict[str, Any]:
        return {
            name: list(arrays.like(q, tuple(gradient))) if name == "score_mod" else arrays.like(q, gradient)
            for name, gradient in backward(*arguments, **named).items()
        }

    return arrays.like(q, results), in_library


def _bind_vjp(values: Values) -> Callable[[Values], Any]:
    variant, _ = variant_for(kind_of(values), values)
    check_differentiable(variant, ["q"])
    captures = [name for name in differentiable(variant) if name.startswith(_CAPTURES)]

    def call(values: Values) -> Any:
        values = with_seed(values)
        *results, maximum, total = training.forward(values)
        # Nothing watches these arrays for writes, as autograd would.
        values = {name: snapshot(value) if arrays.is_array(value) else value for name, value in values.items()}
        saved = snapshot(results[0]), maximum, total

        def backward(d_out: Array, d_lse: Array = None, wrt: Sequence[str] = ("q", "k", "v")) -> dict[str, Any]:
            wanted = [wrt] if isinstance(wrt, str) else list(wrt)
            names = [it for name in wanted for it in (captures if name == "score_mod" and captures else [name])]
            incoming = [d_out] if d_lse is None else [d_out, d_lse]
            own = values | {"return_lse": False} if d_lse is None else values
            found = dict(zip(names, training.backward(own, saved, incoming, names), strict=True))
            return {name: [found[it] for it in captures] if name == "score_mod" else found[name] for name in wanted}

        return results[0] if len(results) == 1 else tuple(results), backward

    return call


_vjp = Dispatcher(_bind_vjp)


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
