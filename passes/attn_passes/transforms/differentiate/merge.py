"""The gradients of merging finished attentions. With w = exp(part's LSE − merged LSE):

d part's output = w · dO        d part's LSE = w · (dO · (part's output − merged output) + dLSE)
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.indexed import Indexed
from attn_dialect.attn.state import MergeOp
from attn_passes.build.control import loop
from attn_passes.build.tensors import assert_sizes_agree
from attn_passes.build.tiles import grid, reduce_rows
from attn_passes.build.values import Int, Val, cast, ceil_div, compare, select
from attn_passes.transforms.decompose.softmax import Normaliser, State
from attn_passes.transforms.tiling.state import BLOCK_ROWS, StateTiler, destination_for


def merge_gradients(op: MergeOp, d_out: Indexed, d_lse: Indexed) -> Sequence[SSAValue]:
    """`op` merges the states (output, LSE, 1). That is done again here, since the forward pass rounded its output."""
    assert_sizes_agree(op)
    tiler = StateTiler(op)
    outs, lses = tiler.operands["accumulator"], tiler.operands["max"]
    [(part_dim, parts)] = tiler.parts.items()
    wide, narrow = [BLOCK_ROWS, tiler.width], [BLOCK_ROWS]

    def body(number: Val, d_outs: SSAValue, d_lses: SSAValue) -> None:
        rows, live = tiler.locate(number)

        def load(operand: Indexed, at: dict[int, Int], shape: Sequence[int]) -> Val:
            return cast(tiler.access(operand, at, live).load(operand.value, shape), f32)

        merged = State(*tiler.state(rows, live, tiler.width, parts))
        out = merged.finalize(None, None)[0]
        normaliser = Normaliser.of(merged.max, merged.sum)
        out_gradient, lse_gradient = load(d_out, rows, wide), load(d_lse, rows, narrow)

        def store_part(part: Val) -> list[Val]:
            at = rows | {part_dim: part}
            weight = normaliser.weight_of(load(lses, at, narrow))
            slope = reduce_rows("add", out_gradient * (load(outs, at, wide) - out)) + lse_gradient
            # Whatever gradient comes to a part that sees nothing, none leaves it.
            for operand, gradient, into in ((outs, out_gradient, d_outs), (lses, slope, d_lses)):
                tiler.access(operand, at, live).store(select(compare("eq", weight, 0.0), 0.0, gradient * weight), into)
            return []

        loop(0, parts, [], store_part)

    destinations = [destination_for(operand, tiler.sizes) for operand in (outs, lses)]
    return grid(ceil_div(tiler.row_count, BLOCK_ROWS), destinations, Tuning(), body).results
