"""`key_indices` as an argument. The names of its last two axes hold `index_block`, so a saved module knows it too."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from attn_passes.limits import MAX_INDEX_BLOCK
from attnc._frontend.checks import integer, mismatch, shown
from attnc._frontend.signature import Axis, Parameter

NAME = "key_indices"
_BLOCK_AXIS = re.compile(r"(query|key) blocks of (\d+)")


def checked_block(index_block: Any) -> tuple[int, int]:
    if not isinstance(index_block, tuple | list) or len(index_block) != 2:
        raise TypeError(mismatch("index_block", shown(index_block), "(queries, keys)"))
    queries, keys = (integer("index_block", size, 1, MAX_INDEX_BLOCK) for size in index_block)
    return queries, keys


def parameter_for(is_per_head: bool, index_block: tuple[int, int]) -> Parameter:
    blocks = (f"{side} blocks of {size}" for side, size in zip(("query", "key"), index_block, strict=True))
    return Parameter(NAME, "i32", ("batch", "heads" if is_per_head else "kv_heads", *blocks))


def index_block_of(parameter: Parameter) -> tuple[int, int]:
    queries, keys = (int(str(axis).rpartition(" ")[2]) for axis in parameter.kept_axes()[-2:])
    return queries, keys


def dimension_of(axis: Axis) -> Axis:
    """The axis whose positions an axis of blocks stands for. Any other is its own."""
    match = _BLOCK_AXIS.fullmatch(str(axis))
    return axis if match is None else "q_len" if match[1] == "query" else "kv_len"


def heads_in(shape: Sequence[int]) -> int:
    return shape[-3] if len(shape) >= 3 else 1


def sizes_of(parameter: Parameter, shape: Sequence[int], sizes: Mapping[str, int]) -> dict[str, int]:
    """Of its last two axes, and of their blocks. For packed sequences, any number of rows may be right."""
    if not shape:
        raise ValueError(mismatch(NAME, "shape []", "[..., blocks of queries, top_k]"))
    rows = math.ceil(sizes["q_len"] / index_block_of(parameter)[0])
    if "batch + 1" in sizes:
        rows = max((1, *shape)[-2], min(rows, 1))
    names = (*map(str, parameter.kept_axes()[-2:]), "queries per block", "keys per block")
    return dict(zip(names, (rows, shape[-1], *index_block_of(parameter)), strict=True))


def check_on_host(tables: Mapping[str, Any], sizes: Mapping[str, int]) -> None:
    """`tables` holds the indices, and whichever offsets are on the host as well."""
    import numpy as np  # The compiler's process imports this module too.

    indices = tables[NAME]
    queries_per_block, keys_per_block = sizes["queries per block"], sizes["keys per block"]
    keys = np.diff(tables["kv_offsets"]).max(initial=0) if "kv_offsets" in tables else sizes["kv_len"]
    blocks = math.ceil(keys / keys_per_block)
    if indices.size and indices.max() >= blocks:
        at = np.unravel_index((indices >= blocks).argmax(), indices.shape)
        expected = f"one of the {blocks} blocks of {keys_per_block} keys, or a negative number for none"
        raise ValueError(mismatch(f"{NAME}[{', '.join(map(str, at))}]", indices[at], expected))
    rows = (1, *indices.shape)[-2]
    if "q_offsets" in tables and rows > 1:
        longest = int(np.diff(tables["q_offsets"]).max(initial=0))
        if rows * queries_per_block < longest:
            expected = f"enough for the longest sequence, of {longest} queries"
            raise ValueError(mismatch(NAME, f"{rows} blocks of {queries_per_block} queries", expected))
