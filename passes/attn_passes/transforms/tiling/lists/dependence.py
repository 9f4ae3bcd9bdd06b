"""What each value of a `visible` region depends on, and so which values interval arithmetic cannot do justice to."""

from collections.abc import Collection, Container

from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.regions import DimensionOp, IndexOp
from attn_dialect.base import name_of
from attn_passes.transforms.tiling.lists.intervals import rule_for
from attn_passes.transforms.tiling.space import Space

_LENGTH = -1
"""Stands for the length of a sequence among the dimensions that a value depends on."""


class Dependence:
    def __init__(self, space: Space) -> None:
        self.space = space
        *self.ops, end = space.op.regions[1].block.ops
        self.result = end.operands[0]
        self.row_dims = {dim for dim in (space.query, space.group if space.pack > 1 else None) if dim is not None}
        self.column_dims = set() if space.key is None else {space.key}
        self._dims: dict[SSAValue, set[int]] = {}
        self._opaque: set[SSAValue] = set()
        for op in self.ops:
            self._dims.update(dict.fromkeys(op.results, self._dims_behind(op)))
            lacks_rule = any(map(self.varies, op.operands)) and rule_for(op) is None
            if lacks_rule or not self._opaque.isdisjoint(op.operands):
                self._opaque.update(op.results)

    def _dims_behind(self, op: Operation) -> set[int]:
        if isinstance(op, IndexOp):
            return {op.dim.value.data}
        if isinstance(op, DimensionOp) and op.dim.value.data in (self.space.query, self.space.key):
            return {_LENGTH}
        return self.dims_of(*op.operands)

    def dims_of(self, *values: SSAValue) -> set[int]:
        return set().union(*(self._dims.get(value, ()) for value in values))

    def varies(self, value: SSAValue) -> bool:
        """Whether it differs between the scores of one tile, which spans all of any further K2 dimension."""
        return bool(self.dims_of(value) & {*self.row_dims, *self.space.roles.k2})

    def ops_short_of(self, known: Container[SSAValue]) -> list[Operation]:
        """Those that the result needs, if these values are given."""
        needed, ops = {self.result}, []
        for op in reversed(self.ops):
            if any(result in needed and result not in known for result in op.results):
                needed.update(op.operands)
                ops.append(op)
        return ops[::-1]

    def reads_boxes(self, known: Collection[SSAValue], uniform: Container[SSAValue]) -> bool:
        """Whether the result needs several elements of an array, if these values are given. Some are `uniform`."""
        varying = {value for value in known if value not in uniform}
        for op in self.ops_short_of(known):
            if not varying.isdisjoint(op.operands) or (isinstance(op, IndexOp) and self.varies(op.result)):
                if name_of(op) == "tensor.extract":
                    return True
                varying.update(op.results)
        return False

    def worth_evaluating(self, along: set[int]) -> list[SSAValue]:
        """The largest expressions that vary `along` the rows alone or the columns alone, and read an array or the like.

        Evaluating one at each position gives its exact bounds, in time that is linear in the length. That would not be
        so if each packed sequence gave it other values.
        """
        barred = {*self.row_dims, *self.space.roles.k2} - along | {_LENGTH, self.space.packed}
        fit = [it for op in self.ops for it in op.results if it in self._opaque and not self.dims_of(it) & barred]
        inner = {result.owner for result in fit}
        return [value for value in fit if any(use.operation not in inner for use in value.uses)]
