"""The passes in order, from any input to the decomposed IR that back ends read."""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

import attn_dialect
from attn_passes.backends.direct import can_launch_directly
from attn_passes.conversion import text
from attn_passes.conversion.import_iree import ImportIree
from attn_passes.targets import Target, target_named
from attn_passes.targets.schedules import SelectSchedule
from attn_passes.transforms.convert_to_online import ConvertToOnline
from attn_passes.transforms.decompose import Decompose
from attn_passes.transforms.fold import FoldBroadcastTranspose
from attn_passes.transforms.split_kv import SplitKV
from attn_passes.transforms.tiling import Tile


def _passes_by_stage(schedule: SelectSchedule) -> dict[str, ModulePass]:
    return {
        "imported": ImportIree(),
        "folded": FoldBroadcastTranspose(),
        "scheduled": schedule,
        "online": ConvertToOnline(),
        "split": SplitKV(),
        "tiled": Tile(),
        "decomposed": Decompose(),
    }


STAGES = tuple(_passes_by_stage(SelectSchedule()))


def run_stages(module: ModuleOp, schedule: SelectSchedule) -> Iterator[str]:
    """Rewrites the module in place, yielding the name of each stage reached. A pass skips what is done already."""
    context = attn_dialect.new_context()
    for stage, step in _passes_by_stage(schedule).items():
        step.apply(context, module)
        yield stage
    attn_dialect.verify(module)


def with_gpu_kernels(module: ModuleOp, target: Target) -> ModuleOp:
    """A decomposed module after the GPU passes, with the kernels that a call runs."""
    from attn_passes.backends.gpu.passes import AssignLayouts, finish_kernel, kernels_in

    AssignLayouts(target.name, direct=can_launch_directly(module)).apply(attn_dialect.new_context(), module)
    for kernel in kernels_in(module):
        finish_kernel(kernel)
    attn_dialect.verify(module)
    return module


@dataclass(frozen=True)
class Lower(ModulePass):
    """Replaces each attention with a dispatch of a kernel for `target`, which leaves input for iree-compile.

    The earlier stages run first, as far as they have not.
    """

    name = "attn-lower"

    target: str = "cpu"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        from attn_passes.backends.standalone import lower  # A direct kernel needs none of its many imports.

        list(run_stages(op, SelectSchedule(self.target)))
        text.read_into(op, lower(op, target_named(self.target)))
