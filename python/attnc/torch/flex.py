"""PyTorch's flex_attention."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from attnc._frontend.block_masks import BlockLists, block_table, has_lists, within_blocks
from attnc._frontend.checks import mismatch, shown
from attnc.torch.sdpa import attention_with_strides_of_q


def flex_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_mod: Callable[..., Any] | None = None,
    block_mask: Any = None,
    scale: float | None = None,
    enable_gqa: bool = False,
    return_lse: bool = False,
    kernel_options: Any = None,
    *,
    return_aux: Any = None,
) -> Any:
    """`torch.nn.attention.flex_attention.flex_attention`, as it computes when compiled.

    `kernel_options` tune PyTorch's own kernels, and have no effect here.
    """
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        if tensor.dim() != 4:
            raise ValueError(mismatch(name, f"shape {list(tensor.shape)}", "[batch, heads, length, dim]"))
    if query.shape[1] != key.shape[1] and not enable_gqa:
        raise ValueError(mismatch("key", f"{key.shape[1]} heads", f"{query.shape[1]}, or enable_gqa=True"))
    if return_aux is not None and return_lse:
        raise ValueError(mismatch("return_lse", "True", "False, since return_aux is given"))
    if return_aux is not None and return_aux.max_scores:
        raise NotImplementedError("attnc does not return max_scores")
    wants_lse = return_lse or (return_aux is not None and return_aux.lse)
    options = {"scale": scale, "score_mod": score_mod, "return_lse": wants_lse}
    if block_mask is not None:
        options["mask_mod"] = _as_mask_mod(block_mask, query, key)
        if key.shape[0] == 1 != query.shape[0]:  # With a BlockMask, all sequences may share one K and V.
            key, value = key.expand(query.shape[0], -1, -1, -1), value.expand(query.shape[0], -1, -1, -1)
    out, lse = attention_with_strides_of_q(query, key, value, options)
    if return_aux is None:
        return (out, lse) if return_lse else out
    from torch.nn.attention.flex_attention import AuxOutput

    return out, AuxOutput(lse=lse)


def _as_mask_mod(mask: Any, query: Tensor, key: Tensor) -> Callable[..., Any]:
    if not hasattr(mask, "BLOCK_SIZE"):
        raise TypeError(mismatch("block_mask", shown(mask), "a BlockMask; attnc.attention takes a mask or a mask_mod"))
    block_size = tuple(mask.BLOCK_SIZE)
    if not has_lists(block_size):
        return mask.mask_mod  # type: ignore[no-any-return]
    if tuple(mask.seq_lengths) != (query.shape[2], key.shape[2]):
        got = f"one for {mask.seq_lengths[0]} queries and {mask.seq_lengths[1]} keys"
        raise ValueError(mismatch("block_mask", got, f"one for {query.shape[2]} and {key.shape[2]}"))
    lists = BlockLists(mask.kv_num_blocks, mask.kv_indices, mask.full_kv_num_blocks, mask.full_kv_indices)
    return within_blocks(mask.mask_mod, block_table(lists, block_size, query, key), block_size)
