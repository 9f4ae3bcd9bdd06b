"""The grids for dQ, dK and dV."""

from collections.abc import Sequence

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.indexed import Indexed
from attn_passes.build.tiles import matmul
from attn_passes.build.values import Val, cast
from attn_passes.transforms.decompose.backward.learned.survey import Survey
from attn_passes.transforms.decompose.backward.scores import GradientItem, ScoreTile, Sweeps
from attn_passes.transforms.decompose.backward.shares import add_shares, room_for_shares
from attn_passes.transforms.decompose.backward.spaces import SHARE, GradientSpace, holds_dk_and_dv
from attn_passes.transforms.decompose.scores import tags_of
from attn_passes.transforms.tiling.access import ItemAccess
from attn_passes.transforms.tiling.space import Axes
from attn_passes.transforms.tiling.state import destination_for

MULTIPLIES = {"query": "key", "key": "query", "value": "output_gradient"}
"""Each gradient is a tile of weights or of their gradients, times this operand."""


class Products:
    """The gradients that an item adds up along its walk."""

    def __init__(self, space: GradientSpace, names: list[str]) -> None:
        self.space, self.names = space, names
        self.operands = [space.operands[name] for name in names]

    def shapes(self) -> list[list[int]]:
        space = self.space
        widths = [space.head_size_of(operand) if space.column is None else space.block_v for operand in self.operands]
        return [[space.block_m, width] for width in widths]

    def add_tile(self, tile: ScoreTile, *sums: Val) -> list[Val]:
        tags = tags_of(self.space.op, "pv_attrs")
        return [
            matmul(factor, tile.streamed(MULTIPLIES[name], tile.item, total.shape[1]), total, False, tags)
            for name, factor, total in zip(self.names, tile.factors(self.names), sums, strict=True)
        ]

    def store(
        self, item: ItemAccess, sums: Sequence[Val], outs: Sequence[Indexed], destinations: Sequence[SSAValue]
    ) -> None:
        for name, total, out, destination in zip(self.names, sums, outs, destinations, strict=True):
            store_gradient(item, name, total, out, destination)


def destination_of(space: GradientSpace, operand: Indexed) -> Indexed:
    """For its gradient, or for the shares of it."""
    if SHARE in space.sizes:
        return room_for_shares(space, operand)
    return Indexed(destination_for(operand, space.sizes), operand.dims)


def store_gradient(
    item: ItemAccess, name: str, total: Val, out: Indexed, destination: SSAValue, unordered: bool = False
) -> None:
    scaled = total if name == "value" else total * cast(Val(item.space.operands["scale"].value), f32)
    gradient = item.without_padding(scaled, 0.0).named(f"d_{name}")
    item.result_access(out).store(gradient, destination, unordered=unordered)


def input_gradients(sweeps: Sweeps, survey: Survey | None) -> dict[str, SSAValue]:
    op, axes = sweeps.op, Axes(sweeps.op)
    grids: list[tuple[GradientSpace, list[str]]] = []
    names: list[str] = [name for name in ("value", "key", "query") if name in op.wanted()]
    if holds_dk_and_dv(op):
        grids, names = [(GradientSpace(op, by_keys=True), names[:2])], names[2:]
    for name in names:
        [column] = axes.roles.n if name == "value" else axes.roles.k1
        grids.append((GradientSpace(op, name != "query", column), [name]))
    # The large grids are independent. With no lists or sums between them, each can start as the one before ends.
    for space, _ in grids:
        sweeps.lists(space.by_keys)
    results = [_run_grid(space, sweeps, names, survey) for space, names in grids]
    found: dict[str, SSAValue] = {}
    for (space, names), parts in zip(grids, results, strict=True):
        totals = add_shares(space, [space.operands[it] for it in names], parts) if SHARE in space.sizes else parts
        found.update(zip(names, totals, strict=True))
    return found


def _run_grid(space: GradientSpace, sweeps: Sweeps, names: list[str], survey: Survey | None) -> Sequence[SSAValue]:
    """Gives the gradients, or their shares. If its items each have whole rows of dQ, it makes the survey too."""
    products, is_split, count = Products(space, names), space.split_walks(), len(names)
    outs = [destination_of(space, operand) for operand in products.operands]
    tensors = [out.value for out in outs]
    if survey is None or space.by_keys or is_split or space.block_v < space.width:

        def body(item: GradientItem, *destinations: SSAValue) -> None:
            products.store(item, item.fold(products.shapes(), products.add_tile), outs, destinations)

        return sweeps.run(space, tensors, body)

    def add_tile(tile: ScoreTile, *sums: Val) -> list[Val]:
        return products.add_tile(tile, *sums[:count]) + survey.add_tile(tile, *sums[count:])

    def surveying_body(item: GradientItem, *destinations: SSAValue) -> None:
        sums = item.fold(products.shapes() + survey.shapes(space), add_tile)
        products.store(item, sums[:count], outs, destinations[:count])
        survey.store(item, sums[count:], destinations[count])

    *gradients, survey.table = sweeps.run(space, [*tensors, survey.destination()], surveying_body)
    return gradients
