"""Puts attnc behind aten::scaled_dot_product_attention, by registering a kernel with PyTorch's dispatcher."""

import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any, Self

import torch
from torch import Tensor

from attnc.torch.sdpa import scaled_dot_product_attention

_OP = torch.ops.aten.scaled_dot_product_attention.default
_COMPOSITE = partial(_OP._op_dk, torch._C.DispatchKey.CompositeImplicitAutograd)
_JAGGED = "jagged_scaled_dot_product_attention"
_KEYS = ("AutogradCPU", "AutogradCUDA", "CPU", "CUDA")
"""The last two serve inference mode, which skips autograd."""


class Installation:
    """What `install` returns. As a context manager, it uninstalls at the end."""

    def __init__(self) -> None:
        self.taken = 0
        """How many calls attnc has served."""
        self.left: Counter[str] = Counter()
        """How many stayed with PyTorch, for each reason."""

    def uninstall(self) -> None:
        if self in _installations:
            _installations.remove(self)
            if not _installations:
                _undo.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.uninstall()

    def __repr__(self) -> str:
        return f"Installation(taken={self.taken}, left={dict(self.left)})"


_installations: list[Installation] = []
_undo = ExitStack()


def install() -> Installation:
    """Sends every scaled_dot_product_attention of the process to attnc, however it was imported, until uninstalled."""
    if not _installations:
        library = _undo.enter_context(torch.library._scoped_library("aten", "IMPL"))
        with warnings.catch_warnings(action="ignore"):  # Of replacing PyTorch's kernel.
            for key in _KEYS:
                library.impl(_OP, partial(_serve, _COMPOSITE), key)
        # Jagged tensors take the call before the dispatcher does.
        jagged_ops = import_module("torch.nested._internal.ops")
        _replace(jagged_ops, _JAGGED, partial(_serve, getattr(jagged_ops, _JAGGED)))
        # On its fast path, nn.MultiheadAttention has attention of its own.
        _undo.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        # torch.compile's disk cache would not tell graphs with attnc from those without.
        _replace(torch.compiler.config, "cache_key_tag", f"{torch.compiler.config.cache_key_tag} attnc")
    _installations.append(Installation())
    return _installations[-1]


def _replace(owner: Any, name: str, value: Any) -> None:
    _undo.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _serve(pytorchs_own: Callable[..., Tensor], *arguments: Any, **options: Any) -> Tensor:
    if (reason := _reason_to_leave()) is None:
        try:
            out = scaled_dot_product_attention(*arguments, **options)
        except (TypeError, ValueError, NotImplementedError) as error:
            reason = str(error)
        else:
            for installation in _installations:
                installation.taken += 1
            return out
    # A call that PyTorch refuses too gets PyTorch's error.
    out = pytorchs_own(*arguments, **options)
    for installation in _installations:
        installation.left[reason] += 1
    return out


def _reason_to_leave() -> str | None:
    if torch._C._functorch.maybe_current_level() is not None:
        return "it is under a transform of torch.func"
    backends = torch.backends.cuda
    if not (backends.flash_sdp_enabled() or backends.mem_efficient_sdp_enabled() or backends.cudnn_sdp_enabled()):
        return "sdpa_kernel asks for the math back end"  # Programs do so for its second derivative.
    return None
