"""The forward pass together with a function for the backward pass, without torch's autograd."""

from collections.abc import Callable, Sequence
from typing import Any

from attnc._frontend import arrays, training
from attnc._frontend.arrays import Array
from attnc._frontend.binding import Values
from attnc._frontend.dispatch import Dispatcher
from attnc._frontend.recording import refuse_recording
from attnc._frontend.seeds import with_seed
from attnc._frontend.snapshots import snapshot
from attnc._frontend.specialise import variant_for
from attnc._frontend.training_variants import check_differentiable, differentiable
from attnc._frontend.variant import kind_of

Backward = Callable[..., dict[str, Any]]

_CAPTURES = "score_mod_capture_"


def forward_and_backward(values: Values) -> tuple[Any, Backward]:
    refuse_recording("attention_vjp")
    q = values["q"]
    # Given another library's q, the dispatcher would try to hand the function over to that library too.
    results, backward = _vjp(values | {"q": arrays.adopt("q", q)})

    def in_library(*arguments: Any, **named: Any) -> dict[str, Any]:
        return {name: arrays.like(q, gradient) for name, gradient in backward(*arguments, **named).items()}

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
