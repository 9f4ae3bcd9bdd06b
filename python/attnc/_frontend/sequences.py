"""Checks the offsets, lengths, page tables and indices that are on the host. Kernels clamp those that are on a GPU."""

from collections.abc import Mapping

import numpy as np

from attnc._frontend import key_indices
from attnc._frontend.arrays import Array
from attnc._frontend.checks import mismatch

TABLES = ("q_offsets", "kv_offsets", "q_lens", "kv_lens", "page_table", "key_indices")


def check_tables(on_host: Mapping[str, Array], sizes: Mapping[str, int], behind: int | None = None) -> None:
    """`behind` is how many keys a query sees before its own, if a window that is aligned to the end limits that."""
    tables = {name: np.asarray(array) for name, array in on_host.items()}
    for offsets, lengths, axis in (("q_offsets", "q_lens", "q_len"), ("kv_offsets", "kv_lens", "kv_len")):
        if offsets in tables:
            _check_offsets(offsets, tables[offsets], sizes[axis])
        if lengths in tables:
            room = np.diff(tables[offsets]) if offsets in tables else sizes[axis]
            _check_range(lengths, tables[lengths], room, "a length")
    if "key_indices" in tables:
        key_indices.check_on_host(tables, sizes)
    if "page_table" in tables and "kv_lens" in tables:
        _check_range("page_table", tables["page_table"], sizes["pages"] - 1, "a page", _is_read(tables, sizes, behind))


def longest_sequence(tables: Mapping[str, Array], sizes: Mapping[str, int]) -> tuple[int, int, int]:
    """Its number, its live queries and its live keys."""
    queries, keys = np.broadcast_arrays(*(np.atleast_1d(_lengths(side, tables, sizes)) for side in ("q", "kv")))
    number = int(np.argmax(np.minimum(queries, 1) * np.minimum(keys, 1) * (queries + keys)))
    return number, int(queries[number]), int(keys[number])


def _lengths(side: str, tables: Mapping[str, Array], sizes: Mapping[str, int]) -> np.ndarray:
    if (lengths := tables.get(f"{side}_lens")) is None:
        offsets = tables.get(f"{side}_offsets")
        lengths = sizes[f"{side}_len"] if offsets is None else np.diff(np.asarray(offsets))
    return np.asarray(lengths).astype(np.int64)


def _is_read(tables: Mapping[str, np.ndarray], sizes: Mapping[str, int], behind: int | None) -> np.ndarray:
    """For each entry of the page table. The others may hold anything."""
    queries, keys = _lengths("q", tables, sizes), _lengths("kv", tables, sizes)
    first = np.zeros_like(keys) if behind is None else keys - queries - behind
    starts = np.arange(sizes["max_pages"]) * sizes["page_size"]
    return (starts + sizes["page_size"] > first[:, None]) & (starts < np.where(queries > 0, keys, 0)[:, None])


def _check_offsets(name: str, offsets: np.ndarray, total: int) -> None:
    _check_range(name, offsets, total, "an offset")
    if (falls := offsets[1:] < offsets[:-1]).any():
        at = int(falls.argmax()) + 1
        raise ValueError(
            mismatch(f"{name}[{at}]", f"{offsets[at]} after {offsets[at - 1]}", "offsets that never decrease")
        )


def _check_range(name: str, values: np.ndarray, most: np.ndarray | int, what: str, used: Array = True) -> None:
    if (outside := ((values < 0) | (values > most)) & used).any():
        at = np.unravel_index(outside.argmax(), values.shape)
        limit = np.broadcast_to(most, values.shape)[at]
        raise ValueError(mismatch(f"{name}[{', '.join(map(str, at))}]", values[at], f"{what} from 0 to {limit}"))
