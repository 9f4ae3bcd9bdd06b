"""Sorts calls into a few classes, each with its own schedule, so that a new length seldom needs a compilation."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from attn_passes.targets import Target
from attn_passes.targets.row_tiles import FEW_QUERIES, best_rows, pays_to_widen
from attnc._frontend.variant import Variant
from attnc._runtime import machine
from attnc.description import FP8

QUERY_CLASSES = ((1, 1), (16, 16), (96, 64), (1024, 512))
"""The most queries of each class, and the number that its schedule is chosen for. Longer calls get None."""
MIN_KEYS_TO_SPLIT = 512
MIN_QUERIES_TO_SPLIT = 2048
"""That see a key, over its group's heads, for the backward pass to split their walk."""
LARGE_BATCH = 2
"""Heads of K, over all sequences, for each worker."""
GPU_KEY_ROWS = 128
CPU_ROWS = 64
"""About how many rows a CPU's tile has."""


class ScheduleClass(NamedTuple):
    """The options of `--attn-select-schedule`."""

    queries: int | None
    split: bool | None
    rows: int | None = None
    widen: bool | None = None


def schedule_class(variant: Variant, sizes: Mapping[str, int], target: Target) -> ScheduleClass:
    if variant.kind == "merge":
        return ScheduleClass(None, None)
    sequences, queries, keys = sizes["batch"], sizes["q_len"], sizes["kv_len"]
    if variant.kind == "varlen":
        queries, keys = (-(-total // max(sequences, 1)) for total in (queries, keys))
    (left, right), workers = variant.reach, target.workers or machine.core_count()
    if variant.training and variant.training.part == "backward":
        key_tiles = sequences * sizes["kv_heads"] * -(-keys // (CPU_ROWS if target.cpu else GPU_KEY_ROWS))
        seen_by = (queries if left is None or right is None else min(queries, left + right)) * sizes["heads"]
        is_long = seen_by >= MIN_QUERIES_TO_SPLIT * sizes["kv_heads"]
        return ScheduleClass(None, is_long and 0 < key_tiles <= workers)
    window = None if left is None or right is None else left + right
    if window is not None:
        keys = min(keys, window + queries)
    typical = next((typical for most, typical in QUERY_CLASSES if queries <= most), None)
    heads, group, rows, widen = sequences * sizes["kv_heads"], variant.signature.group_size, None, None
    if target.backend == "hopper":
        last_axes = [it.axes[-1] for it in variant.signature.parameters[:3] if it.axes]
        head_size = max(it for it in last_axes if isinstance(it, int))
        triangular = left is None and (right is not None or "mask_mod" in dict(variant.graphs))
        # Prompts come in every length, and should share a compilation. A large call is worth one of its own.
        is_small = heads < LARGE_BATCH * workers and keys <= QUERY_CLASSES[-1][0]
        varies = variant.kind != "dense" or (is_small and _may_be_a_prompt(variant))
        lengths = (typical, group, typical) if typical and varies else (queries, group, keys)
        rows = best_rows(head_size, target.workers, max(heads, 1), *lengths, triangular, window)
        if queries <= FEW_QUERIES:
            rows = 64 if (typical or 0) * group <= 64 else 128
        if variant.signature.parameters[1].type == FP8:
            widen = pays_to_widen(queries, group, keys, triangular)
    tiles = heads * -(-queries * group // (rows or CPU_ROWS))
    is_ragged = variant.kind != "dense" or any(it.name == "kv_lens" for it in variant.signature.parameters)
    split = tiles > 0 and keys >= _keys_to_split(tiles / workers, queries <= FEW_QUERIES, is_ragged)
    return ScheduleClass(typical, split, rows, widen)


def _keys_to_split(waves: float, is_decoding: bool, is_ragged: bool) -> float:
    """More rows take longer to merge, and that pays sooner where the keys can go into more parts."""
    if waves <= 0.5:
        return MIN_KEYS_TO_SPLIT * (1 if is_decoding else 2 if waves <= 0.25 else 4)
    # Half a wave keeps the memory busy, unless its short sequences end early.
    return 8 * MIN_KEYS_TO_SPLIT if is_decoding and is_ragged and waves <= 1.5 else math.inf


def _may_be_a_prompt(variant: Variant) -> bool:
    """Whether queries differ in what they see, as they do not in an encoder."""
    has_mask = any(it.name == "mask" and "q_len" in it.kept_axes() for it in variant.signature.parameters)
    return variant.reach[1] is not None or has_mask or "mask_mod" in dict(variant.graphs)
