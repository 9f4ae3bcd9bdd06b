"""Sorts calls into a few classes, each with its own schedule, so that a new length seldom needs a compilation."""

from collections.abc import Mapping
from typing import NamedTuple

from attn_passes.targets import Target
from attnc import machine
from attnc.variant import Variant

QUERY_CLASSES = ((1, 1), (16, 16), (1024, 512))
"""The most queries of each class, and the number that its schedule is chosen for. Longer calls get None."""
MIN_KEYS_TO_SPLIT = 512
ROWS_PER_TILE = {"cpu": 64, "nvidia": 128}
"""Roughly, by back end."""


class ScheduleClass(NamedTuple):
    """The options of `--attn-select-schedule`."""

    queries: int | None
    split: bool | None


def schedule_class(variant: Variant, sizes: Mapping[str, int], target: Target) -> ScheduleClass:
    if variant.kind == "merge":
        return ScheduleClass(None, None)
    sequences, queries, keys = sizes["batch"], sizes["q_len"], sizes["kv_len"]
    if variant.kind == "varlen":
        queries, keys = (-(-total // max(sequences, 1)) for total in (queries, keys))
    left, right = variant.reach
    if left is not None and right is not None:
        keys = min(keys, left + right + queries)
    tiles = sequences * sizes["kv_heads"] * -(-queries * variant.signature.group_size // ROWS_PER_TILE[target.backend])
    return ScheduleClass(
        queries=next((typical for most, typical in QUERY_CLASSES if queries <= most), None),
        split=keys >= MIN_KEYS_TO_SPLIT and 0 < 2 * tiles <= (target.workers or machine.core_count()),
    )
