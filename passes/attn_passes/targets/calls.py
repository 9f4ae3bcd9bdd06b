"""Sorts calls into a few classes, each with its own schedule, so that a new length seldom needs a compilation.

Every call asks this, so the module imports no compiler. Its thresholds were tuned on an H200.
"""

import math
from typing import NamedTuple

from attn_passes.targets import Target
from attn_passes.targets.cores import core_count

FEW_QUERIES = 16
"""A call with no more is decoding."""
MANY = 2**14
"""Stands for a length or a count that is not known."""
QUERY_CLASSES = ((1, 1), (FEW_QUERIES, 16), (96, 64), (1024, 512))
"""The most queries of each class, and the number that its schedule is chosen for. Longer calls get None."""
SEGMENT_KEYS = 2048
"""With `batch_invariant`, keys can be split only about this far apart."""
_MIN_KEYS_TO_SPLIT = 512
_WIDEST_USUAL_HEAD = 256
"""A key of a wider one, as in MLA, takes as long as several."""
USUAL_ROWS = 64
"""Of a work tile, where the class does not choose them."""
GPU_KEY_ROWS = 128
"""Of a work tile in the backward pass's grid over keys."""
POOLED_SEQUENCES = 8
_LEAST_KEYS_TO_POOL = 8192
"""Dealing shares out takes about a microsecond."""
_LEAST_SCORES_TO_SORT = 8 * 10**6
_MANY_PARTS = 32
_MOST_RESULTS_OF_A_TREE = 20_000
"""A merge as a tree takes a warp for every few of them."""


class Call(NamedTuple):
    heads: int
    """Sequences times K's heads."""
    group: int
    queries: int
    keys: int
    """Both in one sequence."""
    head_dim: int
    """The larger of Q's and V's."""
    window: int | None
    """The width of a band that has two sides."""
    is_triangular: bool
    """Queries see more or fewer keys, about half in all."""
    is_encoder: bool
    """All queries see the same keys, so it is no prompt."""
    is_dense: bool
    """Its sequences are neither packed nor in pages."""
    is_ragged: bool
    """They may differ in length."""
    has_fp8_keys: bool
    is_invariant: bool = False
    has_mask_mod: bool = False
    sequences: int = 1
    has_bias: bool = False
    """A mask or a table of 16 bits, which may have a row for each query."""
    learns_mask: bool = False
    input_bytes: int = 0
    """Of Q, K and V, with FP8 counted as 16 bits."""

    @property
    def rows(self) -> int:
        """The queries of all heads and sequences."""
        return self.heads * self.group * self.queries

    @property
    def visible_keys(self) -> int:
        return self.keys if self.window is None else min(self.keys, self.window + self.queries)

    @property
    def typical_queries(self) -> int | None:
        return next((typical for most, typical in QUERY_CLASSES if self.queries <= most), None)


class ScheduleClass(NamedTuple):
    """The options of `--attn-select-schedule`: what suits the caller's sizes, which the IR does not show."""

    queries: int | None = None
    split: bool | None = None
    rows: int | None = None
    widen: bool | None = None
    keep_ds: str | None = None
    odd_bias: bool = False
    many_parts: bool = False
    few_sequences: bool = False
    slow_memory: bool = False
    short_walks: bool = False
    ds_kib: int | None = None
    few_scores: bool = False


def workers_of(target: Target) -> int:
    return target.workers or core_count()


def count_tiles(queries: int, group: int, rows: int) -> int:
    """For one head of K. A tile holds whole groups, unless that would waste many of its rows."""
    wasted = rows % group
    return math.ceil(queries * group / (rows - wasted if wasted <= rows / 10 else rows))


def has_few_scores(call: Call) -> bool:
    """Whether a GPU masks all of its tiles in less time than the kernels take that would sort them."""
    return call.heads * max(call.queries * call.group, USUAL_ROWS) * call.keys < _LEAST_SCORES_TO_SORT


def forward_class(call: Call, target: Target) -> ScheduleClass:
    rows, widen, workers = None, None, workers_of(target)
    queries = call.typical_queries
    if target.backend == "hopper":
        from attn_passes.targets.sm90.calls import MMA_SYNC_WARPS_PER_SM, queries_for_mma_sync, rows_and_widening

        rows, widen = rows_and_widening(call, target)
        if few := queries_for_mma_sync(call):
            queries, workers = few, workers * MMA_SYNC_WARPS_PER_SM
    work_tiles = call.heads * count_tiles(call.queries, call.group, rows or USUAL_ROWS)
    waves = work_tiles / workers
    keys = call.visible_keys * max(call.head_dim // _WIDEST_USUAL_HEAD, 1)
    split = work_tiles > 0 and pays_to_split_keys(waves, call.queries, keys, call.is_ragged)
    if call.is_invariant:
        split = split and call.visible_keys > SEGMENT_KEYS
    results = call.rows * call.head_dim
    many_parts = split and not target.cpu and waves * _MANY_PARTS <= 1 and results <= _MOST_RESULTS_OF_A_TREE
    is_long = call.queries <= FEW_QUERIES and keys >= _LEAST_KEYS_TO_POOL and not call.has_fp8_keys
    may_differ = call.is_ragged and 1 < call.sequences <= POOLED_SEQUENCES and target.backend == "hopper"
    few_sequences = split and is_long and may_differ and not many_parts
    return ScheduleClass(queries, split, rows, widen, many_parts=many_parts, few_sequences=few_sequences)


def pays_to_split_keys(waves: float, queries: int, keys: int, is_ragged: bool) -> bool:
    """The rule for split-KV. `waves` is the work tiles for each worker while the keys are whole."""
    is_decoding = queries <= FEW_QUERIES
    if waves <= 0.5:
        # More rows take longer to merge, and that pays sooner where the keys can go into more parts.
        return keys >= _MIN_KEYS_TO_SPLIT * (1 if is_decoding else 2 if waves <= 0.25 else 4)
    # Half a wave keeps the memory busy, unless its short sequences end early.
    return is_decoding and is_ragged and waves <= 1.5 and keys >= 8 * _MIN_KEYS_TO_SPLIT
