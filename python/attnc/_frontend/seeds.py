"""Dropout's seed, for a call that gives none."""

import os
from typing import Any

import numpy as np

from attnc._frontend.binding import Values


def lacks_seed(values: Values) -> bool:
    return bool(values.get("dropout_p")) and values.get("seed") is None


def with_seed(values: Values) -> Values:
    return values | {"seed": drawn_seed(values["q"])} if lacks_seed(values) else values


def with_stand_in_seed(values: Values) -> Values:
    """For binding a call. It draws nothing, so that a first call takes no more from the generator than a later one."""
    if not lacks_seed(values):
        return values
    is_tensor = hasattr(values["q"], "new_empty")
    return values | {"seed": constant_seed(values["q"], 0) if is_tensor else 0}


def drawn_seed(q: Any) -> Any:
    """For a tensor it is drawn on its device, where the kernel reads it.

    So `torch.manual_seed` and checkpointing repeat it, and each replay of a CUDA graph draws another.
    """
    if isinstance(q, np.ndarray):
        return int.from_bytes(os.urandom(8))
    import torch

    return torch.randint(2**62, (), device=q.device)


def constant_seed(q: Any, seed: int) -> Any:
    """As a tensor beside q. Filling one, unlike uploading it, can be captured in a CUDA graph."""
    import torch

    return torch.full((), seed - 2**64 if seed >= 2**63 else seed, dtype=torch.int64, device=q.device)
