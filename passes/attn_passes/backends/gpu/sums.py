"""Row sums that stay spread over the lanes of their row, so that a loop which only accumulates them needs no shuffles.

The IR allows this with `reassoc` on the `math.fma` that takes a sum, a factor and another sum.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import AnyOp, ReduceOp
from attn_dialect.base import name_of
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.isa import times
from attn_passes.backends.gpu.program import Program
from attn_passes.backends.gpu.slices import branch_result
from attn_passes.backends.gpu.tiles import LaneSums, Tile
from attn_passes.build.values import FLOAT_PREDICATES


class SummingProgram(Program):
    def emit(self, op: Operation) -> None:
        spread = {it: self.tiles[it] for it in op.operands if isinstance(self.tiles.get(it), LaneSums)}
        if isinstance(op, ReduceOp) and op.kind.data == "add" and _is_summand(op.result):
            self.tiles[op.result] = LaneSums(self.reduce_in_lanes(op).registers)
        elif _accumulates(op):
            total, factor, term = (self.tiles[it] for it in op.operands)
            parts = self.isa.elementwise(op, [self._spread(total), self._whole(factor), self._spread(term)], False)
            self.tiles[op.results[0]] = LaneSums(parts.registers)
        elif spread and not op.regions:
            self._emit_with_sums(op, spread)
        else:
            super().emit(op)

    def _emit_with_sums(self, op: Operation, spread: dict[SSAValue, Tile]) -> None:
        if _asks_if_any_exceeds(op):
            parts = [self._spread(self.tiles[it]) for it in op.operands]
            self.tiles[op.results[0]] = self.isa.elementwise(op, parts, False)
        else:
            self.tiles |= {value: self._whole(tile) for value, tile in spread.items()}
            super().emit(op)
            self.tiles |= spread

    def assign(self, values: Sequence[SSAValue], tiles: Sequence[Tile]) -> None:
        pairs = zip(values, tiles, strict=True)
        super().assign(values, [tile if _is_summand(value) else self._whole(tile) for value, tile in pairs])

    def held(self, value: SSAValue, as_: SSAValue, op: Operation) -> Tile:
        shape, tile = self.full_shape(value, op), self.tiles[value]
        if _is_summand(as_):
            return LaneSums(Tile.build(*shape, self._spread(tile).at).registers)
        return Tile.build(*shape, self._whole(tile).at)

    def _spread(self, tile: Tile) -> Tile:
        share = 1 / self.layout.lanes.per_row
        return tile if isinstance(tile, LaneSums) else Tile.map(lambda xs: times(xs[0], share), [tile])

    def _whole(self, tile: Tile) -> Tile:
        return self.reduce_across_lanes("add", tile) if isinstance(tile, LaneSums) else tile


def _accumulates(op: Operation) -> bool:
    is_free = name_of(op) == "math.fma" and "reassoc" in str(op.properties.get("fastmath"))
    return is_free and len(shape_of(op.results[0].type)) == 1


def _is_summand(value: SSAValue) -> bool:
    """Whether it goes on to be accumulated, directly or out of branches."""
    return any(
        _is_summand(result) if (result := branch_result(use)) else _accumulates(use.operation) and use.index != 1
        for use in value.uses
    )


def _asks_if_any_exceeds(op: Operation) -> bool:
    """A sum can only exceed a limit if one of its parts exceeds its share, and attn.any may say yes too often."""
    predicate = op.properties.get("predicate")
    if name_of(op) != "arith.cmpf" or not isinstance(predicate, IntegerAttr):
        return False
    only_asks = all(isinstance(use.operation, AnyOp) for use in op.results[0].uses)
    return only_asks and predicate.value.data == FLOAT_PREDICATES["gt"]
