"""The passes in order, from any input to the decomposed IR that back ends read."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

import attn_dialect
from attn_passes.convert_to_online import ConvertToOnline
from attn_passes.decompose import Decompose
from attn_passes.fold import FoldBroadcastTranspose
from attn_passes.import_iree import ImportIree
from attn_passes.schedules import SelectSchedule
from attn_passes.split_kv import SplitKV
from attn_passes.tiling import Tile


def run_stages(module: ModuleOp, schedule: SelectSchedule) -> Iterator[str]:
    """Rewrites the module in place, yielding the name of each stage reached. A pass skips what is done already."""
    stages: dict[str, ModulePass] = {
        "imported": ImportIree(),
        "folded": FoldBroadcastTranspose(),
        "scheduled": schedule,
        "online": ConvertToOnline(),
        "split": SplitKV(),
        "tiled": Tile(),
        "decomposed": Decompose(),
    }
    context = attn_dialect.new_context()
    for stage, step in stages.items():
        step.apply(context, module)
        yield stage
    attn_dialect.verify(module)
