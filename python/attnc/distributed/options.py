"""The options of one block's attention. Its own positions count from zero, so functions get the whole sequence's."""

import math
from collections.abc import Callable
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
import torch
from torch import Tensor

from attnc._frontend.binding import Values
from attnc._frontend.dispatch import normalised
from attnc._frontend.snapshots import snapshot
from attnc.distributed.blocks import Block, Visibility
from attnc.distributed.ring import Call

Function = Callable[..., Any]


def call_for(block: Block, visibility: Visibility, q: Tensor, options: Values) -> Call:
    """Functions are traced here, so that the backward pass sees what the forward pass saw."""
    own = {name: value for name, value in options.items() if value is not None}
    masks = [own.pop("mask_mod")] if "mask_mod" in own else []
    if not block.is_diagonal:
        own = {name: value for name, value in own.items() if name not in ("causal", "window", "sinks")}
        # As a window it would be compiled in, and it differs from block to block.
        masks += [_in_band(visibility.left, visibility.right)] * visibility.band_crosses(block)
    local_masks = []
    if block.is_diagonal and visibility.document_of(block.queries.start).stop < block.queries.stop:
        local_masks.append(_in_one_document(visibility.offsets, block.queries, q.device))
    score_mod = own.pop("score_mod", None)

    def traced_at(first_query: int, first_key: int) -> Values:
        def mask_mod(b: Any, h: Any, i: Any, j: Any) -> Any:
            tests = [mask(b, h, i + first_query, j + first_key) for mask in masks]
            return reduce(and_, tests + [mask(b, h, i, j) for mask in local_masks])

        functions: Values = {"mask_mod": mask_mod} if masks or local_masks else {}
        if score_mod is not None:
            functions["score_mod"] = lambda score, b, h, i, j: score_mod(score, b, h, i + first_query, j + first_key)
        return normalised({"q": q, **own, **functions})

    # The first numbers that a function is traced with are compiled in. After these, all blocks share their kernels.
    traced_at(-1, -1)
    own = traced_at(block.queries.start, block.keys.start)
    del own["q"]
    own |= {name: snapshot(value) for name, value in own.items() if isinstance(value, np.ndarray)}
    return Call(block.query_slice, block.key_slice, own, is_first=block.is_diagonal)


def _in_band(left: float, right: float) -> Function:
    if left == math.inf:
        return lambda b, h, i, j: j - i <= right
    if right == math.inf:
        return lambda b, h, i, j: i - j <= left
    return lambda b, h, i, j: (i - j <= left) & (j - i <= right)


def _in_one_document(offsets: tuple[int, ...], positions: range, device: torch.device) -> Function:
    tokens = torch.arange(positions.start, positions.stop, device=device)
    documents = torch.bucketize(tokens, torch.tensor(offsets, device=device), right=True, out_int32=True)
    return lambda b, h, i, j: documents[i] == documents[j]
