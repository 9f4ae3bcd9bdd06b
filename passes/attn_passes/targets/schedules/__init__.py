"""--attn-select-schedule"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from attn_dialect.attn.attention import SHARED_PREFIX, BaseAttentionOp
from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import CONFIG, KEY_CONFIG, SORT_AND_PACK, Tuning
from attn_dialect.base import OpError
from attn_dialect.gpu.encodings import ceil_div
from attn_passes.targets import Target, target_named
from attn_passes.targets.calls import GPU_KEY_ROWS, MANY, ScheduleClass, pays_to_split_keys, workers_of
from attn_passes.targets.kept_ds import DS_KIB, TARGETS_THAT_GAIN, WIDEST_IN_ONE_SWEEP
from attn_passes.targets.problem import Problem
from attn_passes.targets.schedules.invariant import invariant_schedule
from attn_passes.targets.schedules.tuned import adopt_tuned_config
from attn_passes.transforms.decompose.backward.kept_ds import may_keep_ds
from attn_passes.transforms.decompose.backward.listed_ds import suits_slots
from attn_passes.transforms.tiling.shares import default_max_splits
from attn_passes.transforms.tiling.space import DEFAULTS, is_tiled

_MOST_GRADIENT_SHARES = 16
"""For few keys, or few heads of them. Each share takes an f32 copy of the gradients."""


@dataclass(frozen=True)
class SelectSchedule(ModulePass):
    """Completes each attention's decomposition_config with a schedule for `target`. What is there already stays.

    `queries` is about how many queries a sequence will have, where the IR does not say. `split` says whether the keys
    should be split; left out, they are when the sizes show too few tiles to occupy the machine. `rows` is the
    height of tile to use on a GPU if it fits. `widen` says whether enough rows read each 8-bit key to widen it ahead.
    For a backward pass on a CPU, `split=false` says that the heads alone occupy the cores, which allows `with_dq`.
    On a GPU, `keep_ds` says that the sizes suit a kept dS, in chunks of whole "groups" or of single "heads" of Q.
    `ds_kib` is then the workspace, 1.25 GiB by default.
    With `slow_memory`, as on an H100, only heads of over 128 columns then take it.
    `short_walks` says that few queries see each key, or that memory is short, and leaves `addends` off.
    `odd_bias` says that the rows of a mask or a table are not whole 16 bytes, and sets `stage_bias` to 0.
    `few_scores` says that the call is too small to repay sorting a boolean mask, and sets `sort_mask` to 0.
    `many_parts` says that few rows share all the workers, and sets `merge_tree`. `few_sequences` says that a few long
    ones do, and sets `pool_shares`.

    A `tuned_config` joins the schedule if it was written for such a target. If not, it is set aside with a remark.
    """

    name = "attn-select-schedule"

    target: str = "cpu"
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

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target = target_named(self.target)
        if self.keep_ds not in (None, "groups", "heads"):
            raise ValueError(f"keep_ds: got {self.keep_ds!r}, expected groups or heads")
        caller = ScheduleClass(*(getattr(self, name) for name in ScheduleClass._fields))
        for_bias = Tuning(stage_bias=0 if self.odd_bias else None)
        for attention in op.walk():
            if isinstance(attention, BaseAttentionOp):
                adopt_tuned_config(attention, target)
            if isinstance(attention, AttentionBackwardOp):
                _schedule_backward(attention, target, caller)
                for name in (CONFIG, KEY_CONFIG):
                    Tuning.of(attention, name).over(for_bias).write_to(attention, name)
            elif isinstance(attention, BaseAttentionOp) and not is_tiled(attention):
                Tuning.of(attention).over(for_bias).write_to(attention)
                _schedule_forward(attention, target, caller)


def _policy(target: Target, part: str) -> ModuleType:
    """Each family of chips has a package, with a module for each pass."""
    home = "cpu" if target.cpu else "mma" if target.family else "sm90"
    return import_module(f"attn_passes.targets.{home}.{part}")


def _schedule_forward(op: BaseAttentionOp, target: Target, caller: ScheduleClass) -> None:
    problem = Problem.of(op, caller)
    if problem.given.merge_tree and target.cpu:
        raise OpError(op, f"has merge_tree, which only GPUs take: on {target.name}, leave it out")
    tuning = _choose_forward(op, problem, target)
    split = _splits_keys(problem, tuning) if caller.split is None else caller.split
    # Whatever a mixed batch's shapes are, one sequence may be far longer than the others.
    may_split = split or (problem.packed and problem.paged)
    most_parts = default_max_splits(tuning.workers) if may_split else 1
    tuning = replace(tuning, max_splits=most_parts, merge_tree=1 if caller.many_parts else None)
    if caller.few_sequences and problem.has_key_lengths and not problem.packed:
        tuning = replace(tuning, pool_shares=1)
    tuning = _with_mask_sorting(problem, target, tuning)
    if _reads_keys_once(problem, tuning):
        tuning = replace(tuning, cache_kib=0)
    problem.given.over(tuning).write_to(op)
    if op.shared_prefix is not None:
        _schedule_shared_prefix(op, problem, target)


def _schedule_shared_prefix(op: BaseAttentionOp, problem: Problem, target: Target) -> None:
    """Its rows are the queries of the whole batch. They make few tiles, so keys that stay whole want short ones."""
    caller = ScheduleClass(split=True, rows=64 if op.batch_invariant else 128)
    problem = replace(problem, queries=None, packed=False, caller=caller, given=Tuning.of(op, SHARED_PREFIX))
    tuning = replace(_choose_forward(op, problem, target), max_splits=DEFAULTS.max_splits)
    problem.given.over(tuning).write_to(op, SHARED_PREFIX)


def _choose_forward(op: BaseAttentionOp, problem: Problem, target: Target) -> Tuning:
    choose: Callable[[Problem, Target], Tuning] = _policy(target, "forward").choose
    return invariant_schedule(choose, problem, target) if op.batch_invariant else choose(problem, target)


def _schedule_backward(op: AttentionBackwardOp, target: Target, caller: ScheduleClass) -> None:
    problem, given = Problem.of(op, caller), Tuning.of(op, KEY_CONFIG)
    if given.ds_kib and (target.cpu or target.is_portable):
        raise OpError(op, f"has ds_kib, which only NVIDIA's targets take: on {target.name}, leave it out")
    prefers = _prefers_to_keep_ds(problem, given, target, learns_mask="mask" in op.wanted())
    if may_keep_ds(op) and (given.ds_kib or prefers):
        _schedule_kept_ds(op, problem, target)
        return
    _schedule_sweeps(op, problem, target)
    if prefers and not target.family and problem.key_blocks and problem.key_blocks.are_picked:
        _schedule_listed_ds(op, caller)


def _schedule_sweeps(op: AttentionBackwardOp, problem: Problem, target: Target) -> None:
    policy, given = _policy(target, "backward"), replace(Tuning.of(op, KEY_CONFIG), ds_kib=None)
    problem.given.over(_with_mask_sorting(problem, target, policy.by_queries(problem, target))).write_to(op)
    # A schedule for the grid over queries, or for split walks, asks for two grids.
    if not op.allows_with_dq() or (given.with_dq is None and (problem.given.chosen() or given.max_splits)):
        problem = replace(problem, given=replace(given, with_dq=0))
    else:
        problem = replace(problem, given=given)
    tuning = _with_mask_sorting(problem, target, policy.by_keys(problem, target))
    if problem.caller.split:
        tuning = replace(tuning, max_splits=_MOST_GRADIENT_SHARES, workers=tuning.workers or workers_of(target))
    given.over(tuning).write_to(op, KEY_CONFIG)


def _prefers_to_keep_ds(problem: Problem, given: Tuning, target: Target, learns_mask: bool) -> bool:
    """The caller has checked the sizes, but took any band that is open to the left alone for a causal one."""
    is_usual_band = problem.band.left is not None or not problem.band.right
    is_open = not (problem.given.chosen() or given.chosen() or any(problem.instructions))
    is_wide = problem.larger_head_dim > WIDEST_IN_ONE_SWEEP
    gains = target.name in TARGETS_THAT_GAIN and (is_wide or learns_mask or not problem.caller.slow_memory)
    return problem.caller.keep_ds is not None and gains and is_usual_band and is_open


def _schedule_kept_ds(op: AttentionBackwardOp, problem: Problem, target: Target) -> None:
    policy, given = _policy(target, "backward"), Tuning.of(op, KEY_CONFIG)
    problem.given.over(replace(policy.streaming_ds(problem, target), pack=1)).write_to(op)
    tiles = replace(given, ds_kib=None, max_splits=None, cache_kib=None)
    tuning = policy.by_keys(replace(problem, given=tiles), target)
    # A strip must hold whole tiles.
    block_n = math.gcd(2 ** int(math.log2(tuning.chosen()["block_n"])), Tuning.of(op).block_m or 1)
    max_splits = 2 if problem.caller.keep_ds == "heads" else 1
    tuning = replace(tuning, block_n=block_n, max_splits=max_splits, workers=tuning.workers or target.workers)
    given.over(replace(tuning, ds_kib=problem.caller.ds_kib or DS_KIB)).write_to(op, KEY_CONFIG)


def _schedule_listed_ds(op: AttentionBackwardOp, caller: ScheduleClass) -> None:
    """For a map of blocks, if the tiles that suit its blocks also suit slots."""
    by_keys = replace(Tuning.of(op, KEY_CONFIG), ds_kib=caller.ds_kib or DS_KIB)
    by_queries = replace(Tuning.of(op), block_n=by_keys.block_m, pack=1)
    if by_keys.block_m == GPU_KEY_ROWS and suits_slots(op, by_queries, by_keys):
        by_queries.write_to(op)
        by_keys.write_to(op, KEY_CONFIG)


def _with_mask_sorting(problem: Problem, target: Target, tuning: Tuning) -> Tuning:
    if problem.caller.few_scores:
        return replace(tuning, sort_mask=0)
    # A CPU reads a mask's bytes in whole vectors, which is faster than bits.
    return replace(tuning, sort_mask=SORT_AND_PACK) if problem.gains_from_mask_bits and not target.cpu else tuning


def _reads_keys_once(problem: Problem, tuning: Tuning) -> bool:
    chosen = tuning.over(DEFAULTS).chosen()
    is_one_tile = problem.queries is not None and problem.queries * problem.group <= chosen["block_m"]
    return is_one_tile and not (problem.packed or problem.has_key_indices) and problem.v_head_dim <= chosen["block_v"]


def _splits_keys(problem: Problem, tuning: Tuning) -> bool:
    """From the sizes that the IR shows. Decoding with a batch of unknown size may have a small one."""
    if problem.queries is None or (problem.heads is None and not problem.is_decoding):
        return False
    chosen = tuning.over(DEFAULTS).chosen()
    work_tiles = (problem.heads or 0) * ceil_div(problem.queries * problem.group, chosen["block_m"])
    keys = problem.keys_seen(problem.queries) or MANY
    is_ragged = problem.packed or problem.paged or problem.has_key_lengths
    return pays_to_split_keys(work_tiles / chosen["workers"], problem.queries, keys, is_ragged)
