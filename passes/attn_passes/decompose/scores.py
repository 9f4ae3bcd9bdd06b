"""From the QK product to masked scores."""

import math

from xdsl.ir import Operation, SSAValue

from attn_dialect.attention import OnlineAttentionOp
from attn_dialect.base import name_of
from attn_passes.build.control import branch
from attn_passes.build.values import Val, constant_of, select
from attn_passes.decompose.softmax import Scores
from attn_passes.decompose.vectorize import scaled_tile, split_scalar_factor, vectorize

SMALLEST_UNIT = 1e-30


def score_tile(op: OnlineAttentionOp, products: Val, scale: Val) -> Scores:
    tile = vectorize(op.score, [scaled_tile(products, scale)], products.shape)
    # A positive factor commutes with the maximum, so the exponent's FMA can apply it for free.
    factored = split_scalar_factor(tile)
    tile, unit = factored if factored and _is_positive(factored[1].ssa) else (tile, None)
    if op.visible.blocks:

        def masked() -> list[Val]:
            return [select(vectorize(op.visible, [], products.shape), tile, -math.inf)]

        [tile] = masked() if op.partial is None else branch(Val(op.partial), masked, [tile])
    return Scores(tile.named("scores"), unit)


def _is_positive(value: SSAValue) -> bool:
    """A scale that is only known at run time shows its sign as `arith.maximumf %scale, %positive`."""
    op = value.owner
    if isinstance(op, Operation) and name_of(op) in ("arith.maximumf", "arith.maxnumf"):
        return any(map(_is_positive, op.operands))
    return SMALLEST_UNIT <= (constant_of(value) or 0) <= 1 / SMALLEST_UNIT
