"""--attn-select-schedule"""

from dataclasses import dataclass, replace
from importlib import import_module

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import CONFIG, KEY_CONFIG, Tuning
from attn_passes.targets import target_named
from attn_passes.targets.row_tiles import FEW_QUERIES
from attn_passes.targets.schedules import backward
from attn_passes.targets.schedules.problem import Caller, Problem
from attn_passes.targets.schedules.tuned import adopt_tuned_config
from attn_passes.transforms.tiling.space import DEFAULTS, is_tiled


@dataclass(frozen=True)
class SelectSchedule(ModulePass):
    """Completes each attention's decomposition_config with a schedule for `target`. What is there already stays.

    `queries` is about how many queries a sequence will have, where the IR does not say. `split` says whether the keys
    should be split; left out, they are when the sizes show too few tiles to occupy the machine. `rows` is the
    height of tile to use on a GPU if it fits. `widen` says whether enough rows read each 8-bit key to widen it ahead.

    A `tuned_config` joins the schedule if it was written for such a target. If not, it is set aside with a remark.
    """

    name = "attn-select-schedule"

    target: str = "cpu"
    queries: int | None = None
    split: bool | None = None
    rows: int | None = None
    widen: bool | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        target, caller = target_named(self.target), Caller(self.split, self.rows, self.widen)
        model = import_module(f"attn_passes.targets.schedules.{'staged' if target.family else target.backend}")
        for attention in op.walk():
            if isinstance(attention, BaseAttentionOp):
                adopt_tuned_config(attention, target)
            if isinstance(attention, AttentionBackwardOp):
                for name, choose in ((CONFIG, backward.by_queries), (KEY_CONFIG, backward.by_keys)):
                    problem = replace(Problem.of(attention, self.queries, caller), given=Tuning.of(attention, name))
                    tuning = choose(problem, target)
                    tuning = backward.with_splits(tuning, target) if self.split and name == KEY_CONFIG else tuning
                    problem.given.over(tuning).write_to(attention, name)
            elif isinstance(attention, BaseAttentionOp) and not is_tiled(attention):
                problem = Problem.of(attention, self.queries, caller)
                tuning = model.choose(problem, target)
                split = _leaves_workers_idle(problem, tuning) if self.split is None else self.split
                tuning = replace(tuning, max_splits=DEFAULTS.max_splits if split else 1)
                if _reads_keys_once(problem, tuning):
                    tuning = replace(tuning, cache_kib=0)
                problem.given.over(tuning).write_to(attention)


def _reads_keys_once(problem: Problem, tuning: Tuning) -> bool:
    chosen = tuning.over(DEFAULTS).chosen()
    is_one_tile = problem.queries is not None and problem.queries * problem.group <= chosen["block_m"]
    return is_one_tile and not problem.packed and problem.width <= chosen["block_v"]


def _leaves_workers_idle(problem: Problem, tuning: Tuning) -> bool:
    chosen = tuning.over(DEFAULTS).chosen()
    if problem.queries is None or (problem.keys is not None and problem.keys < 4 * chosen["block_n"]):
        return False
    if problem.heads is None:
        return problem.queries <= FEW_QUERIES
    row_tiles = -(-problem.queries * problem.group // chosen["block_m"])
    return 2 * problem.heads * row_tiles <= chosen["workers"]
