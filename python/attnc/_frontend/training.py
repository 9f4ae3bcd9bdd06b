"""The two passes of training as plain functions, on NumPy arrays or on tensors that autograd does not watch.

    values = {"q": q, "k": k, "v": v, "causal": True, "sinks": sinks}    # what `attention` or `varlen_attention` takes
    out, max, sum = forward(values)                                      # with return_lse: out, lse, max, sum
    d_q, d_sinks = backward(values, (out, max, sum), (d_out,), ("q", "sinks"))      # with return_lse: (d_out, d_lse)

Both must get the same values, so dropout needs its `seed`. `max` and `sum` are f32 [batch, kv_heads, group, q_len],
without `batch` for packed sequences and without `group` if it is 1. A gradient has its argument's shape and device; it
has its type too, but for small arrays that a call converts to f32. The n-th array that score_mod reads is named
`score_mod_capture_n`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from attnc._frontend import arrays
from attnc._frontend.arrays import Array
from attnc._frontend.binding import BoundCall, Values
from attnc._frontend.checks import mismatch
from attnc._frontend.dispatch import Dispatcher
from attnc._frontend.options import BROADCAST
from attnc._frontend.specialise import bind_variant, binding_for, finish, merge_variant_for, variant_for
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
    gradients = _backward({**values, **dict(given), "wrt": " ".join(wrt)})
    return list(gradients) if len(wrt) > 1 else [gradients]


def bind_forward(values: Values) -> BoundCall:
    variant, fixed = variant_for(kind_of(values), values)
    variant = forward_variant(variant)
    return finish(variant, binding_for(variant, values | fixed), values, fixed)


def backward_variant_for(values: Values, wrt: Sequence[str]) -> tuple[Variant, Values]:
    """As `variant_for`. `values` may include the `BACKWARD_ARGUMENTS`."""
    own = {name: it for name, it in values.items() if name not in (*BACKWARD_ARGUMENTS, "wrt")}
    variant, fixed = variant_for(kind_of(own), own)
    if "d_lse" in values and not values.get("return_lse"):
        raise TypeError(mismatch("d_lse", "an array", "none, without return_lse"))
    broadcast = {name: values[name].shape for name in wrt if name in BROADCAST and arrays.is_array(values.get(name))}
    return backward_variant(variant, wrt, broadcast), fixed


def bind_backward(values: Values, wrt: Sequence[str]) -> BoundCall:
    variant, fixed = backward_variant_for(values, wrt)
    binding = binding_for(variant, values | fixed)
    # The gradient of a sum comes broadcast, and one copy is cheaper than kernels for another stride.
    binding.copy_strided(("d_out", "d_lse"))
    call = finish(variant, binding, values, fixed)
    fitted = [(number, call.names.index(name)) for number, name in enumerate(wrt) if name not in ("q", "k", "v")]

    def run_and_fit(*arguments: Any) -> list[Array]:
        gradients = list(call.run(*arguments))
        for number, place in fitted:
            gradients[number] = _like(arguments[place], gradients[number])
        return gradients

    return call._replace(run=run_and_fit) if fitted else call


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


_forward = Dispatcher(lambda values: bind_forward(values).by_name())
_merge_backward = Dispatcher(lambda values: bind_variant(merge_backward_variant(merge_variant_for(values)), values, {}))
_backward = Dispatcher(lambda values: bind_backward(values, values["wrt"].split()).by_name())
