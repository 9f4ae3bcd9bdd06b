"""The dispatchers behind the public functions. Eager calls and torch's custom ops share them."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from attnc._frontend.binding import Values
from attnc._frontend.dispatch import Dispatcher
from attnc._frontend.specialise import bind_attention, bind_merge


def requiring_grad(values: Values) -> list[str]:
    """What only mask_mod reads has no effect that a gradient could follow."""
    return [name for name, value in values.items() if getattr(value, "requires_grad", False) and "mask_mod" not in name]


def _bind(kind: str, values: Values) -> Callable[[Values], Any]:
    wrt = requiring_grad(values)
    if not wrt:
        return bind_attention(kind, values)
    if "out" in values:
        return _without_autograd(kind, wrt[0])
    from attnc._frontend.autograd import bind_with_autograd

    return bind_with_autograd(kind, values, wrt)


def _without_autograd(kind: str, name: str) -> Callable[[Values], Any]:
    def call(values: Values) -> Any:
        if sys.modules["torch"].is_grad_enabled():
            raise NotImplementedError(f"{name} requires grad, but a call with out= has no backward pass")
        detached = {
            key: value.detach() if getattr(value, "requires_grad", False) else value for key, value in values.items()
        }
        return DISPATCHERS[kind](detached)

    return call


def _bind_merge(values: Values) -> Callable[[Values], Any]:
    if not requiring_grad(values):
        return bind_merge(values)
    from attnc._frontend.autograd import bind_merge_with_autograd

    return bind_merge_with_autograd(values)


DISPATCHERS = {kind: Dispatcher(partial(_bind, kind)) for kind in ("dense", "varlen", "paged")}
merge_stacked = Dispatcher(_bind_merge)
