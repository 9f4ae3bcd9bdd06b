"""The grids for dQ, dK and dV."""

from dataclasses import replace

from xdsl.ir import SSAValue

from attn_dialect.config import KEY_CONFIG, Tuning
from attn_passes.build.tiles import matmul, row_numbers
from attn_passes.build.values import Val, select
from attn_passes.decompose.backward.scores import GradientItem, ScoreTile, Sweeps
from attn_passes.decompose.backward.spaces import GradientSpace
from attn_passes.decompose.scores import tags_of
from attn_passes.tiling.space import DEFAULTS, Axes
from attn_passes.tiling.state import destination_for

_MULTIPLIES = {"query": "key", "key": "query", "value": "output_gradient"}
"""Each gradient is a tile of weights or of their gradients, times this operand."""


def input_gradients(sweeps: Sweeps) -> dict[str, SSAValue]:
    """dV and dK share a grid, and so the weights, if an item has room for both."""
    op, axes, found = sweeps.op, Axes(sweeps.op), {}
    names = [name for name in ("value", "key", "query") if name in op.wanted()]
    room = Tuning.of(op, KEY_CONFIG).over(DEFAULTS).chosen()["block_v"]
    if names[:2] == ["value", "key"] and axes.depth + axes.width <= room:
        found |= _gradients(GradientSpace(op, by_keys=True), sweeps, names[:2])
    for name in (name for name in names if name not in found):
        [column] = axes.roles.n if name == "value" else axes.roles.k1
        found |= _gradients(GradientSpace(op, name != "query", column), sweeps, [name])
    return found


def _gradients(space: GradientSpace, sweeps: Sweeps, names: list[str]) -> dict[str, SSAValue]:
    tags = tags_of(space.op, "pv_attrs")

    def body(item: GradientItem, *destinations: SSAValue) -> None:
        def add_tile(tile: ScoreTile, *sums: Val) -> list[Val]:
            factors = [tile.value_weights() if name == "value" else tile.score_gradient() for name in names]
            return [
                matmul(factor, tile.streamed(_MULTIPLIES[name], item, total.shape[1]), total, False, tags)
                for name, factor, total in zip(names, factors, sums, strict=True)
            ]

        shapes = [[space.block_m, item.head_size(it) if space.column is None else space.block_v] for it in names]
        for name, total, destination in zip(names, item.fold(shapes, add_tile), destinations, strict=True):
            gradient, access = total if name == "value" else total * item.scale, item.row_access(space.operands[name])
            if "query_lengths" in space.operands:
                # Keys past a sequence's length are rows of the result all the same.
                gradient = select(row_numbers(space.block_m) < item.item.live_queries, gradient, 0.0)
                access = replace(access, live=item.item.stored_queries)
            access.store(gradient.named(f"d_{name}"), destination)

    outs = [destination_for(space.operands[name], space.sizes) for name in names]
    return dict(zip(names, sweeps.run(space, outs, body), strict=True))
