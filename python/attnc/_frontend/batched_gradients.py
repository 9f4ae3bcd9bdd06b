"""A backward pass under vmap whose forward pass ran outside it, as when torch computes a Jacobian's rows at once."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch._C import _functorch

_LEGACY_LEVEL = 1
"""`is_grads_batched` uses an older vmap than `torch.vmap`. It nests only for a second derivative."""


def is_batched(tensor: Tensor) -> bool:
    return _functorch.is_batchedtensor(tensor) or _functorch.is_legacy_batchedtensor(tensor)


def one_by_one(gradients: Callable[[list[Tensor]], Sequence[Tensor]], tensors: Sequence[Tensor]) -> list[Tensor]:
    """`gradients(tensors)`, by a loop over the innermost mapped axis."""
    level = max(map(_functorch.maybe_get_level, filter(is_batched, tensors)))
    is_legacy = level < 0
    stacks = [_legacy_stack(tensor) if is_legacy else _stack(tensor, level) for tensor in tensors]
    count = next(len(stack) for stack in stacks if stack is not None)

    def row(index: int) -> list[Tensor]:
        return [tensor if stack is None else stack[index] for tensor, stack in zip(tensors, stacks, strict=True)]

    results = map(torch.stack, zip(*(gradients(row(index)) for index in range(count)), strict=True))
    if is_legacy:
        return [torch._add_batch_dim(result, 0, _LEGACY_LEVEL) for result in results]
    return [_functorch._add_batch_dim(result, 0, level) for result in results]


def _stack(tensor: Tensor, level: int) -> Tensor | None:
    """With the mapped axis first, if it has one."""
    stack, axis = _functorch._unwrap_batched(tensor, level)
    return None if axis is None else stack.movedim(axis, 0)


def _legacy_stack(tensor: Tensor) -> Tensor | None:
    return torch._remove_batch_dim(tensor, _LEGACY_LEVEL, 0, 0) if is_batched(tensor) else None
