"""Sequences that a model has packed into one row, and whose offsets it gives as `cu_seq_lens_q` and `cu_seq_lens_k`."""

import torch
from torch import Tensor

from attnc._frontend.dynamo_tracing import TracedFunction, graph_of
from attnc.transformers.bands import Band, band_of


def sequence_numbers(offsets: Tensor, tokens: int) -> Tensor:
    positions = torch.arange(tokens, dtype=offsets.dtype, device=offsets.device)
    return torch.searchsorted(offsets, positions, right=True, out_int32=True)


def band_within_sequences(function: TracedFunction, offsets: Tensor, tokens: int) -> Band:
    """Within a sequence, a mask of documents hides nothing, and `position_ids` count like the indices.

    Only the arrays' values can show that, so this waits for the device.
    """
    continues = sequence_numbers(offsets, tokens).diff() == 0
    slopes = tuple(_slope(array, continues) for array in function.captures)
    return band_of(graph_of(function.text), slopes)


def _slope(array: Tensor, continues: Tensor) -> int | None:
    if not isinstance(array, Tensor) or array.shape != (1, len(continues) + 1) or array.dtype != torch.int64:
        return None
    steps = array[0].diff()[continues.to(array.device)].unique().tolist() or [0]
    return steps[0] if len(steps) == 1 else None
