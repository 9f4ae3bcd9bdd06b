"""What the vmap of torch and of JAX share."""

from collections.abc import Mapping
from typing import Any

_RANKS = {"q": 4, "k": 4, "v": 4, "mask": 4, "q_lens": 1, "kv_lens": 1}


def can_join_batch(shapes: Mapping[str, tuple[int, ...]], options: Mapping[str, Any]) -> bool:
    """Whether a mapped axis may become part of the batch, which makes one call of many.

    Every array must have the whole batch axis. Functions and dropout would see the sequences' new numbers.
    """
    if any(options.get(name) for name in ("score_mod", "mask_mod", "dropout_p")):
        return False
    return all(len(shape) == _RANKS.get(name) and shape[0] == shapes["q"][0] for name, shape in shapes.items())
