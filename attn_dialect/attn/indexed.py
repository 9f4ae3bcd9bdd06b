"""Ops whose operands index one iteration space through affine maps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, TensorType
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.irdl import attr_def

from attn_dialect.attn.roles import Dims
from attn_dialect.base import AttnOp, require
from attn_dialect.types import DYNAMIC, shape_of


@dataclass(frozen=True)
class Indexed:
    """An operand, and the iteration dimension that each of its axes follows."""

    value: SSAValue
    dims: Dims


def indexing_maps(rank: int, operands: Collection[Dims]) -> ArrayAttr[AffineMapAttr]:
    return ArrayAttr(AffineMapAttr(AffineMap(rank, 0, tuple(map(AffineDimExpr, dims)))) for dims in operands)


class IndexedOp(AttnOp):
    """An op with one indexing map for each operand, in the operands' order."""

    indexing_maps = attr_def(ArrayAttr[AffineMapAttr])

    def operand_names(self) -> list[str]:
        """What diagnostics and passes call each operand."""
        raise NotImplementedError

    def mapped_operands(self) -> Sequence[SSAValue]:
        return self.operands

    def is_sized_by(self, name: str, dim: int) -> bool:
        """Whether that operand's axis along `dim` is as long as the dimension."""
        return True

    @property
    def rank(self) -> int:
        return self.indexing_maps.data[0].data.num_dims

    def indexed(self) -> dict[str, Indexed]:
        dims = [[expr.position for expr in attr.data.results] for attr in self.indexing_maps]  # type: ignore[attr-defined]
        return {
            name: Indexed(value, tuple(its_dims))
            for name, value, its_dims in zip(self.operand_names(), self.mapped_operands(), dims, strict=True)
        }

    def axes_along(self, dim: int) -> list[tuple[str, SSAValue, int]]:
        """The name, value and axis of each operand that shows the size of `dim`."""
        return [
            (name, operand.value, operand.dims.index(dim))
            for name, operand in self.indexed().items()
            if dim in operand.dims and self.is_sized_by(name, dim)
        ]

    def static_size(self, dim: int) -> int | None:
        sizes = [shape_of(value.type)[axis] for _, value, axis in self.axes_along(dim)]
        return next((size for size in sizes if size != DYNAMIC), None)

    def verify_maps(self) -> None:
        names, maps = self.operand_names(), [attr.data for attr in self.indexing_maps]
        require(len(maps) == len(names), f"expects {len(names)} indexing maps ({', '.join(names)}), got {len(maps)}")
        for name, value, map_ in zip(names, self.mapped_operands(), maps, strict=True):
            require(map_.num_dims == self.rank, f"the {name} map has {map_.num_dims} dimensions, expected {self.rank}")
            plain = all(isinstance(expr, AffineDimExpr) for expr in map_.results) and not map_.num_symbols
            distinct = len(set(map_.results)) == len(map_.results)
            require(plain and distinct, f"the {name} map must list distinct dimensions, got {map_}")
            rank = len(shape_of(value.type))
            require(rank == len(map_.results), f"{name} has rank {rank}, but its map has {len(map_.results)} results")

    def verify_sizes(self) -> None:
        for dim in range(self.rank):
            sizes = {name: shape_of(value.type)[axis] for name, value, axis in self.axes_along(dim)}
            static = {name: size for name, size in sizes.items() if size != DYNAMIC}
            found = ", ".join(f"{size} in {name}" for name, size in static.items())
            require(len(set(static.values())) < 2, f"dimension d{dim} has conflicting sizes: {found}")

    def verify_results(self) -> None:
        outs = [value.type for value in self.clause("outs")]
        require(all(isinstance(type_, TensorType) for type_ in outs), "outs must be ranked tensors")
        require(outs == list(self.result_types), "the result types must be the types of outs")

    def verify_dims(self, name: str, allowed: Collection[int], what: str) -> None:
        if operand := self.indexed().get(name):
            stray = [f"d{dim}" for dim in operand.dims if dim not in allowed]
            require(not stray, f"{name} may only use {what} dimensions, but uses {', '.join(stray)}")
