"""--attn-tile"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from attn_dialect.attn.config import WIDEN_AHEAD, Tuning
from attn_dialect.attn.state import StateOp
from attn_passes.build.insertion import before
from attn_passes.transforms.cleanup import tidy
from attn_passes.transforms.convert_to_online import ConvertToOnline
from attn_passes.transforms.tiling.attention import tile_attention
from attn_passes.transforms.tiling.merges import tile_state
from attn_passes.transforms.tiling.space import is_tiled, untiled_attentions
from attn_passes.transforms.tiling.widen import widen_keys


@dataclass(frozen=True)
class Tile(ModulePass):
    """Turns each attention into an attn.grid over tiles of queries, each with a loop over the key tiles that it sees.

    `block_m` and `block_n` override the op's config.
    """

    name = "attn-tile"

    block_m: int | None = None
    block_n: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        ConvertToOnline().apply(ctx, op)
        overrides = Tuning(block_m=self.block_m, block_n=self.block_n)
        for attention in untiled_attentions(op):
            if overrides.chosen():
                overrides.write_to(attention)
                attention.verify(verify_nested_ops=False)
            with before(attention):
                if Tuning.of(attention).widen == WIDEN_AHEAD:
                    widen_keys(attention)
                tile_attention(attention)
        for state_op in [inner for inner in op.walk() if isinstance(inner, StateOp) and not is_tiled(inner)]:
            if state_op.parent is not None:
                with before(state_op):
                    tile_state(state_op)
        tidy(op)
