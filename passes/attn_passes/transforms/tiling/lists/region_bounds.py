"""The least and greatest answer of the `visible` region in a cell."""

from xdsl.ir import SSAValue

from attn_dialect.attn.regions import DimensionOp, IndexOp
from attn_passes.build.lifting import lifted
from attn_passes.build.values import INDEX, Int, Val, cast, value_of
from attn_passes.transforms.tiling.lists.cells import Cells, Sharing
from attn_passes.transforms.tiling.lists.dependence import Dependence
from attn_passes.transforms.tiling.lists.extremes import Extremes
from attn_passes.transforms.tiling.lists.intervals import Interval, bound


class RegionBounds:
    def __init__(self, sharing: Sharing, dependence: Dependence) -> None:
        self.space, self.dependence = sharing.space, dependence
        self.extremes = Extremes(dependence, sharing.tiles_per_cell)

    def in_cell(self, cells: Cells, cell: Val) -> Interval:
        space, dependence, item = self.space, self.dependence, cells.item
        first_key, last_key = cells.keys_of(cell)
        last = {space.query: item.first_query + item.live_queries - 1, space.key: last_key}
        last |= {dim: size - 1 for dim, size in space.outer_keys().items()}
        firsts = dict.fromkeys(space.outer_keys(), 0) | item.at
        if space.group is not None:
            last[space.group] = item.at[space.group] + (space.pack - 1)
        exact = self.extremes.look_up(cells.digits, item.first_query, first_key)
        known: dict[SSAValue, Interval] = {}

        def interval(value: SSAValue) -> Interval:
            return exact.get(value) or known.get(value) or _point(Val(value))

        for op in dependence.ops:
            operands = list(map(interval, op.operands))
            if isinstance(op, DimensionOp):
                dim = op.dim.value.data
                first = _index(firsts.get(dim, first_key) if isinstance(op, IndexOp) else item.extent(space, dim))
                results = [Interval(first, _index(last[dim]) if dependence.varies(op.result) else first)]
            elif any(map(dependence.varies, op.operands)):
                results = bound(op, operands)
            else:
                results = list(map(_point, lifted(op, [operand.low for operand in operands])))
            known.update(zip(op.results, results, strict=True))
        return interval(dependence.result)


def _index(position: Int) -> Val:
    return cast(value_of(position), INDEX)


def _point(value: Val) -> Interval:
    return Interval(value, value)
