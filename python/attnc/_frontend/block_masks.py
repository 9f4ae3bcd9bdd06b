"""FlexAttention's BlockMask as a mask_mod.

Compiled FlexAttention visits only the blocks that a BlockMask lists. In a partial block it asks the mask's own
function about each score. In a full block it does not, and every score is visible.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from attnc._frontend.arrays import facts_of
from attnc._frontend.binding import Values
from attnc._frontend.checks import mismatch, one_of
from attnc._frontend.dispatch import Dispatcher
from attnc._frontend.recording import is_recording
from attnc._frontend.signature import Axis, Parameter, Signature
from attnc._frontend.specialise import bind_variant
from attnc._frontend.variant import Variant

_SKIPPED, _PARTIAL, _FULL = range(3)
_WHOLE_MATRIX = (2**30, 2**30)
"""The size of the one block that FlexAttention lists when it is given no BlockMask."""


class BlockLists(NamedTuple):
    """The attributes of a BlockMask that say which blocks of keys each block of queries visits."""

    kv_num_blocks: Tensor
    kv_indices: Tensor
    full_kv_num_blocks: Tensor | None
    full_kv_indices: Tensor | None


def has_lists(block_size: tuple[int, int]) -> bool:
    return block_size != _WHOLE_MATRIX


def block_table(lists: BlockLists, block_size: tuple[int, int], q: Tensor, k: Tensor) -> Tensor:
    """The kind of each block, as [batch or 1, heads or 1, blocks of queries, blocks of keys]."""
    key_blocks = (k.shape[-2] + block_size[1] - 1) // block_size[1]
    has_full = lists.full_kv_num_blocks is not None and lists.full_kv_indices is not None
    if lists.kv_indices.is_cuda and not is_recording(torch):  # One launch, where torch's ops take seventeen.
        given = zip(lists._fields, lists if has_full else lists[:2], strict=False)
        table = table_in_one_launch(dict(given, row=lists.kv_indices.new_empty(key_blocks)))
    else:
        table = _marked(lists.kv_num_blocks, lists.kv_indices, key_blocks, _PARTIAL)
        if has_full:
            table = torch.maximum(table, _marked(lists.full_kv_num_blocks, lists.full_kv_indices, key_blocks, _FULL))
    if table.dim() < 4:
        table = table[(None,) * (4 - table.dim())]
    # For any other size, FlexAttention's own kernels for the CPU and the GPU disagree on who shares a list.
    for axis, name in enumerate(("sequences", "heads")):
        if table.shape[axis] not in (1, q.shape[axis]):
            expected = f"lists for 1 or for all {q.shape[axis]}"
            raise ValueError(mismatch("block_mask", f"lists for {table.shape[axis]} {name}", expected))
    return table


def _bind_table(values: Values) -> Callable[[Values], Tensor]:
    owners = tuple(f"axis {axis}" for axis in range(values["kv_num_blocks"].dim()))
    axes: dict[str, tuple[Axis, ...]] = {"row": ("key_blocks",)}
    axes |= {name: (*owners, None) if "indices" in name else owners for name in BlockLists._fields if name in values}
    types = {name: one_of(name, facts_of(name, values[name]).type, ("i8", "i16", "i32", "i64")) for name in axes}
    parameters = tuple(Parameter(name, types[name], axes[name]) for name in axes)
    signature = Signature(parameters, (Parameter("table", "i32", (*owners, "key_blocks")),))
    return bind_variant(Variant(signature, "block_table"), values, {})


table_in_one_launch = Dispatcher(_bind_table)


def _marked(counts: Tensor, indices: Tensor, key_blocks: int, kind: int) -> Tensor:
    is_live = torch.arange(indices.shape[-1], device=indices.device) < counts.unsqueeze(-1)
    # What follows a list's end may be anything. It goes to a spare column, of which there is one on each side.
    columns = indices.clamp(-1, key_blocks).long().add_(1).mul_(is_live)
    table = torch.full((*indices.shape[:-1], key_blocks + 2), _SKIPPED, dtype=torch.int32, device=indices.device)
    return table.scatter_(-1, columns, kind)[..., 1:-1]


def within_blocks(mask_mod: Callable[..., Any], table: Tensor, block_size: tuple[int, int]) -> Callable[..., Any]:
    """The mask_mod that stands for a whole BlockMask, from the mask's own and from its `block_table`."""
    shares_batch, shares_heads = (size == 1 for size in table.shape[:2])

    def is_visible(b: Any, h: Any, q_idx: Any, kv_idx: Any) -> Any:
        # A function that ignores b or h lets sequences or heads share one list of tiles.
        block = (0 if shares_batch else b, 0 if shares_heads else h, q_idx // block_size[0], kv_idx // block_size[1])
        kind = table[block]
        return (kind == _FULL) | ((kind == _PARTIAL) & mask_mod(b, h, q_idx, kv_idx))

    return is_visible
