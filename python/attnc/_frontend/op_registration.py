"""Defines a custom op as `torch.library.custom_op` does, but with a shorter way for the calls of a compiled graph.

Those record no gradient and have plain tensors. Passing them on from autograd's kernel to the device's would convert
every argument twice more, which takes as long as the launch.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._library.autograd import Info, make_autograd_impl

_LIBRARY = torch.library.Library("attnc", "FRAGMENT")
_DEVICES = (torch._C.DispatchKey.CPU, torch._C.DispatchKey.CUDA)
_are_plain: dict[int, bool] = {}
"""For each set of dispatch keys, whether the device's kernel comes right after autograd's."""


def define_op(
    name: str,
    schema: str,
    kernel: Callable[..., Any],
    shapes: Callable[..., Any],
    backward: Callable[..., Any] | None = None,
    setup_context: Callable[..., Any] | None = None,
) -> Any:
    """The op must not write to its arguments or return them. `shapes` is its kernel for fake tensors."""
    _LIBRARY.define(name + schema, tags=[torch.Tag.pt2_compliant_tag])
    op = getattr(torch.ops.attnc, name).default
    untraced = torch._disable_dynamo(kernel)
    with_autograd = make_autograd_impl(op, Info(backward, setup_context))

    def autograd_kernel(keys: Any, *arguments: Any) -> Any:
        if (is_plain := _are_plain.get(bits := keys.raw_repr())) is None:
            is_plain = _are_plain[bits] = (keys & torch._C._after_autograd_keyset).highestPriorityTypeId() in _DEVICES
        if is_plain and not (torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)):
            return untraced(*arguments)
        return with_autograd(keys, *arguments)

    _LIBRARY.impl(name, untraced, "CompositeExplicitAutograd")
    _LIBRARY.impl(name, autograd_kernel, "Autograd", with_keyset=True)
    torch.library.register_fake(op, shapes, lib=_LIBRARY)
    return op
