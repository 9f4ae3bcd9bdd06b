"""Back ends: from decomposed IR to code that IREE packages.

Each attn.grid becomes one kernel, in one of two forms. A *standalone* module (`standalone.py`) takes contiguous tensors
and runs under any IREE runtime. A *direct* one (`direct.py`) takes addresses and strides, and attnc launches it itself.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


@dataclass(frozen=True)
class Lower(ModulePass):
    """Replaces each attention with a dispatch of a kernel for `target`, which leaves input for iree-compile.

    The earlier stages run first, as far as they have not.
    """

    name = "attn-lower"

    target: str = "cpu"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        from attn_passes import text
        from attn_passes.backends.standalone import lower
        from attn_passes.pipeline import run_stages
        from attn_passes.schedules import SelectSchedule
        from attn_passes.targets import target_named

        list(run_stages(op, SelectSchedule(self.target)))
        lowered = text.read(lower(op, target_named(self.target)))
        op.attributes = lowered.attributes
        op.body.erase_block(0, safe_erase=False)
        lowered.body.move_blocks(op.body)
