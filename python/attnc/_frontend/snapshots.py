"""Keeps what the backward pass will read from changing under it.

Autograd raises if a tensor that it saved has been written to. It sees only the writes that torch makes, so an array
that another library can write to is copied instead.
"""

from collections.abc import Iterable

import numpy as np

from attnc._frontend.arrays import Array


def snapshot(array: Array) -> Array:
    """A copy, in which an axis that is broadcast still takes no memory."""
    is_numpy = isinstance(array, np.ndarray)
    strides = array.strides if is_numpy else array.stride()
    if 0 not in strides:
        return array.copy(order="K") if is_numpy else array.detach().clone()
    distinct = array[tuple(slice(None if stride else 1) for stride in strides)]
    if is_numpy:
        return np.broadcast_to(distinct.copy(order="K"), array.shape)
    return distinct.detach().clone().expand(array.shape)


def snapshots_if_shared(tensors: Iterable[Array]) -> list[Array]:
    """torch cannot resize memory that it shares with NumPy or took by DLPack, and that is how such a tensor shows."""
    return [tensor if tensor.untyped_storage().resizable() else snapshot(tensor) for tensor in tensors]
