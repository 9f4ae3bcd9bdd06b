"""From the QK product to masked scores."""

import math

from xdsl.dialects.builtin import DictionaryAttr
from xdsl.ir import Attribute, Operation, Region, SSAValue

from attn_dialect.attn.attention import OnlineAttentionOp
from attn_dialect.attn.config import Tuning, entries_of
from attn_dialect.base import OpError, name_of
from attn_passes.build.control import branch
from attn_passes.build.values import Val, constant_of, select
from attn_passes.transforms.decompose.softmax import Scores
from attn_passes.transforms.decompose.vectorize import Vectorized, scaled_tile, split_scalar_factor, vectorize

SMALLEST_UNIT = 1e-30


def score_tile(op: OnlineAttentionOp, products: Val, scale: Val) -> Scores:
    # Under a lazy maximum, a row's last bits depend on its neighbours anyway.
    is_lazy = bool(Tuning.of(op).rescale_slack)
    tile, unit = with_unit(Vectorized(op.score, [scaled_tile(products, scale)], products.shape, is_lazy).result)
    [masked] = hidden([tile], -math.inf, op.visible, op.partial)
    return Scores(masked.named("scores"), unit)


def with_unit(tile: Val) -> Scores:
    """A positive factor commutes with the maximum, so the exponent's FMA can apply it for free."""
    factored = split_scalar_factor(tile)
    return Scores(*factored) if factored and is_positive(factored[1].ssa) else Scores(tile, None)


def only_adds(score: Region) -> bool:
    """Whether it gives its argument plus terms that do not depend on it."""
    value: SSAValue = score.block.args[0]
    while (user := value.get_user_of_unique_use()) and user is not score.block.last_op:
        if name_of(user) != "arith.addf" and (name_of(user) != "arith.subf" or user.operands[0] is not value):
            return False
        value = user.results[0]
    return user is not None


def hidden(tiles: list[Val], filler: float, visible: Region, partial: SSAValue | None) -> list[Val]:
    """The tiles with `filler` wherever the region says no. A false `partial` spares them the region."""

    def masked() -> list[Val]:
        shows = vectorize(visible, [], tiles[0].shape)
        return [select(shows, tile, filler) for tile in tiles]

    if not visible.blocks:
        return tiles
    return masked() if partial is None else branch(Val(partial), masked, tiles)


def tags_of(op: Operation, key: str) -> dict[str, Attribute]:
    tags = entries_of(op).get(key)
    found = dict(tags.data) if isinstance(tags, DictionaryAttr) else {}
    if taken := sorted(found.keys() & {"transpose_lhs", "transpose_rhs", "operandSegmentSizes"}):
        raise OpError(op, f"has '{taken[0]}' in {key}, which attn.matmul reserves")
    return found


def is_positive(value: SSAValue) -> bool:
    """A scale that is only known at run time shows its sign as `arith.maximumf %scale, %positive`."""
    op = value.owner
    if isinstance(op, Operation) and name_of(op) in ("arith.maximumf", "arith.maxnumf"):
        return any(map(is_positive, op.operands))
    return SMALLEST_UNIT <= (constant_of(value) or 0) <= 1 / SMALLEST_UNIT
