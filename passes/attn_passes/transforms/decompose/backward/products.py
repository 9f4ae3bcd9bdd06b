"""The grids for dQ, dK and dV."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from attn_dialect.attn.config import KEY_CONFIG, Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.tiles import matmul
from attn_passes.build.values import Val
from attn_passes.transforms.decompose.backward.learned.survey import Survey
from attn_passes.transforms.decompose.backward.scores import GradientItem, ScoreTile, Sweeps
from attn_passes.transforms.decompose.backward.shares import add_shares, room_for_shares
from attn_passes.transforms.decompose.backward.spaces import SHARE, GradientSpace
from attn_passes.transforms.decompose.scores import tags_of
from attn_passes.transforms.tiling.space import DEFAULTS, Axes
from attn_passes.transforms.tiling.state import destination_for

_MULTIPLIES = {"query": "key", "key": "query", "value": "output_gradient"}
"""Each gradient is a tile of weights or of their gradients, times this operand."""


def input_gradients(sweeps: Sweeps, survey: Survey | None) -> dict[str, SSAValue]:
    """dV and dK share a grid, and so the weights, if an item has room for both."""
    op, axes = sweeps.op, Axes(sweeps.op)
    grids: list[tuple[GradientSpace, list[str]]] = []
    names: list[str] = [name for name in ("value", "key", "query") if name in op.wanted()]
    room = Tuning.of(op, KEY_CONFIG).over(DEFAULTS).chosen()["block_v"]
    if names[:2] == ["value", "key"] and axes.depth + axes.width <= room:
        grids, names = [(GradientSpace(op, by_keys=True), names[:2])], names[2:]
    for name in names:
        [column] = axes.roles.n if name == "value" else axes.roles.k1
        grids.append((GradientSpace(op, name != "query", column), [name]))
    # The large grids are independent. With none of the sums between them, each can start as the one before ends.
    results = [_run_grid(space, sweeps, names, survey) for space, names in grids]
    found: dict[str, SSAValue] = {}
    for (space, names), parts in zip(grids, results, strict=True):
        totals = add_shares(space, [space.operands[it] for it in names], parts) if SHARE in space.sizes else parts
        found.update(zip(names, totals, strict=True))
    return found


def _run_grid(space: GradientSpace, sweeps: Sweeps, names: list[str], survey: Survey | None) -> Sequence[SSAValue]:
    """Gives the gradients, or their shares. If its items each have whole rows of dQ, it makes the survey too."""
    tags, operands = tags_of(space.op, "pv_attrs"), [space.operands[name] for name in names]
    is_split = space.split_walks()
    outs = [
        room_for_shares(space, it) if is_split else Indexed(destination_for(it, space.sizes), it.dims)
        for it in operands
    ]

    if space.by_keys or is_split or space.block_v < space.width:
        survey = None

    def body(item: GradientItem, *destinations: SSAValue) -> None:
        def add_tile(tile: ScoreTile, *sums: Val) -> list[Val]:
            surveyed = survey.add_tile(tile, *sums[len(names) :]) if survey else []
            products = [
                matmul(factor, tile.streamed(_MULTIPLIES[name], item, total.shape[1]), total, False, tags)
                for name, factor, total in zip(names, tile.factors(names), sums, strict=False)
            ]
            return products + surveyed

        shapes = [[space.block_m, space.head_size_of(it) if space.column is None else space.block_v] for it in outs]
        totals = item.fold(shapes + (survey.shapes(space) if survey else []), add_tile)
        for name, out, total, destination in zip(names, outs, totals, destinations, strict=False):
            gradient = item.without_padding(total if name == "value" else total * item.scale, 0.0)
            item.result_access(out).store(gradient.named(f"d_{name}"), destination)
        if survey:
            survey.store(item, totals[len(names) :], destinations[-1])

    if survey is None:
        return sweeps.run(space, [out.value for out in outs], body)
    *gradients, survey.table = sweeps.run(space, [*(out.value for out in outs), survey.destination()], body)
    return gradients
