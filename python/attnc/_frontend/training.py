"""The two passes of training as plain functions, on NumPy arrays or on tensors that autograd does not watch.

    values = {"q": q, "k": k, "v": v, "causal": True, "sinks": sinks}    # what `attention` or `varlen_attention` takes
    out, max, sum = forward(values)                                      # with return_lse: out, lse, max, sum
    d_q, d_sinks = backward(values, (out, max, sum), (d_out,), ("q", "sinks"))      # with return_lse: (d_out, d_lse)

Both must get the same values, so dropout needs its `seed`. `max` and `sum` are f32 [batch, kv_heads, group, q_len],
without `batch` for packed sequences and without `group` if it is 1. A gradient has its argument's shape and device; it
has its type too, but for small arrays that a call converts to f32. The n-th array that score_mod reads is named
`score_mod_capture_n`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from attnc._frontend import arrays
from attnc._frontend.arrays import Array
from attnc._frontend.binding import Values
from attnc._frontend.checks import mismatch
from attnc._frontend.dispatch import Dispatcher
from attnc._frontend.options import BROADCAST
from attnc._frontend.specialise import bind_variant, merge_variant_for, variant_for
from attnc._frontend.training_variants import (
    BACKWARD_ARGUMENTS,
    backward_variant,
    forward_variant,
    merge_backward_variant,
)
from attnc._frontend.variant import Variant, kind_of


def forward(values: Values) -> tuple[Array, ...]:
    return _forward(dict(values))


def backward(values: Values, saved: Sequence[Array], incoming: Sequence[Array], wrt: Sequence[str]) -> list[Array]:
    given = zip(BACKWARD_ARGUMENTS, (*saved, *incoming), strict=False)
    return _backward({**values, **dict(given), "wrt": " ".join(wrt)})


def bind_forward(values: Values) -> Callable[[Values], Any]:
    variant, fixed = variant_for(kind_of(values), values)
    return bind_variant(forward_variant(variant), values | fixed, fixed)


def backward_variant_for(values: Values, wrt: Sequence[str]) -> tuple[Variant, Values]:
    """As `variant_for`. `values` may include the `BACKWARD_ARGUMENTS`."""
    own = {name: it for name, it in values.items() if name not in (*BACKWARD_ARGUMENTS, "wrt")}
    variant, fixed = variant_for(kind_of(own), own)
    if "d_lse" in values and not values.get("return_lse"):
        raise TypeError(mismatch("d_lse", "an array", "none, without return_lse"))
    broadcast = {name: values[name].shape for name in wrt if name in BROADCAST and arrays.is_array(values.get(name))}
    return backward_variant(variant, wrt, broadcast), fixed


def bind_backward(values: Values, wrt: Sequence[str]) -> Callable[[Values], list[Array]]:
    variant, fixed = backward_variant_for(values, wrt)
    # The gradient of a sum comes broadcast, and one copy is cheaper than kernels for another stride.
    copied = [it for it in ("d_out", "d_lse") if it in values and arrays.facts_of(it, values[it]).layout.is_strided()]
    run = bind_variant(variant, values | fixed | {name: arrays.contiguous(values[name]) for name in copied}, fixed)
    fitted = [(number, name) for number, name in enumerate(wrt) if name not in ("q", "k", "v")]
    if len(wrt) > 1 and not copied and not fitted:
        return run

    def call(values: Values) -> list[Array]:
        originals = [values[name] for _, name in fitted]
        for name in copied:
            values[name] = arrays.contiguous(values[name])
        gradients = list(run(values)) if len(wrt) > 1 else [run(values)]
        for (number, _), original in zip(fitted, originals, strict=True):
            gradients[number] = _like(original, gradients[number])
        return gradients

    return call


def merge_backward(outs: Array, lses: Array, d_out: Array, d_lse: Array, layout: str) -> tuple[Array, Array]:
    """The gradients of `merge`'s stacked parts."""
    return _merge_backward({"outs": outs, "lses": lses, "d_out": d_out, "d_lse": d_lse, "layout": layout})


def forget() -> None:
    """Later calls look their schedules up again."""
    _forward.forget()
    _backward.forget()


def _like(original: Array, gradient: Array) -> Array:
    """Gives back the axes of size 1 that the kernel's argument lacks, and undoes an upload."""
    if 0 in original.shape:
        gradient = arrays.zeros_like(gradient, original.shape)
    elif gradient.shape != original.shape:
        gradient = gradient.reshape(original.shape)
    if type(original) is np.ndarray:
        return arrays.to_numpy(gradient)
    return arrays.to_torch(gradient).to(original.device)


_forward = Dispatcher(bind_forward)
_merge_backward = Dispatcher(lambda values: bind_variant(merge_backward_variant(merge_variant_for(values)), values, {}))
_backward = Dispatcher(lambda values: bind_backward(values, values["wrt"].split()))
