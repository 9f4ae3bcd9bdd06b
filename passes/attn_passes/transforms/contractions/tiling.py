"""Builds the grid for one matmul. Each item is a tile of the result, and loops over the depth."""

import math
from collections.abc import Mapping

from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, IntegerAttr, TensorType, f32, i64
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from attn_dialect.attn.indexed import Indexed
from attn_dialect.base import name_of
from attn_dialect.types import DYNAMIC, element_of, shape_of
from attn_passes.build.control import loop
from attn_passes.build.insertion import before, replace, upstream
from attn_passes.build.linalg import generic, sizes_of
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, column_numbers, grid, matmul, read, row_numbers
from attn_passes.build.values import (
    Int,
    Val,
    broadcast,
    cast,
    ceil_div,
    constant,
    minimum,
    product_of,
    select,
    value_of,
)
from attn_passes.targets import Target
from attn_passes.targets.contractions import DEPTH_STEP, Matmul, choose_tiles
from attn_passes.transforms.contractions.epilogue import Epilogue
from attn_passes.transforms.contractions.matching import Contraction, Factor

_BAND = 16
"""Row tiles that go through the columns together, so that the items in flight share their operands in the L2 cache."""


def tile_contraction(contraction: Contraction, epilogue: Epilogue, target: Target) -> None:
    last = epilogue.ops[-1]
    with before(last):
        result = _with_shape_of(last.operands[-1], _Tiler(contraction, epilogue, target).build())
    replace(last, [result])
    for op in reversed(epilogue.ops[:-1]):
        Rewriter.erase_op(op)


class _Tiler:
    """The result, and each tensor that is read beside it, is a matrix here: batch axes count as rows."""

    def __init__(self, contraction: Contraction, epilogue: Epilogue, target: Target) -> None:
        self.contraction, self.epilogue = contraction, epilogue
        self.initial = contraction.op.operands[2]
        *self.batch, self.rows = map(contraction.size, (*contraction.batch, contraction.row))
        self.columns = contraction.static_size(contraction.column)
        self.lhs, self.rhs = (_padded(factor, contraction.depth) for factor in (contraction.lhs, contraction.rhs))
        if target.cpu:
            self.rhs = _with_last(self.rhs, contraction.depth)
        self.depth = shape_of(self.rhs.tensor.type)[self.rhs.loops.index(contraction.depth)]
        beside = [*epilogue.inputs(), *([] if _filling(self.initial) else [self.initial])]
        self.matrices = {tensor: _as_matrix(tensor) for tensor in beside}
        count, rows = (size if isinstance(size, int) else None for size in (product_of(self.batch), self.rows))
        is_f32 = element_of(self.lhs.tensor.type) == f32
        self.is_transposed = self.rhs.loops[-1] != contraction.column
        self.choices = choose_tiles(Matmul(count, rows, self.columns, self.depth, is_f32, len(beside)), target)

    def build(self) -> SSAValue:
        """Where the tiles depend on the number of rows, each has a grid, and all grids but one have no items."""
        element = element_of(self.epilogue.ops[-1].result_types[0])
        out, rows_taken = empty([product_of([self.rows, *self.batch]), self.columns], element), 0
        for tiles in self.choices:
            self.tiles = tiles
            self.row_tiles, self.column_tiles = ceil_div(self.rows, tiles.rows), ceil_div(self.columns, tiles.columns)
            count = product_of([self.column_tiles, self.row_tiles, *self.batch])
            if rows_taken:
                count = select(value_of(self.rows) > rows_taken, value_of(count), 0)
            if tiles.most_rows:
                count = select(value_of(self.rows) <= tiles.most_rows, value_of(count), 0)
            [out] = grid(count, [out], tiles.tuning, self._item, in_place=rows_taken > 0).results
            rows_taken = tiles.most_rows or 0
        return out

    def _item(self, item: Val, destination: SSAValue) -> None:
        contraction, tiles = self.contraction, self.tiles
        matrix, first_row, first_column = self._locate(item)
        live = minimum(tiles.rows, value_of(self.rows) - first_row)
        at: dict[int | None, Int] = {None: 0, contraction.row: first_row, contraction.column: first_column}
        outer = matrix
        for number, size in reversed(list(zip(contraction.batch, self.batch, strict=True))):
            at[number], outer = outer % size, outer // size
        result_row = matrix * self.rows + first_row

        def load(tensor: SSAValue) -> Val:
            columns = column_numbers(tiles.columns) + first_column
            rows = [row_numbers(tiles.rows) + result_row] if len(shape_of(tensor.type)) > 1 else []
            return read(self.matrices[tensor], [*rows, columns])

        def step(number: Val, total: Val) -> list[Val]:
            here = at | {contraction.depth: number * tiles.depth}
            lhs = _tile(self.lhs, here, {contraction.row: tiles.rows, contraction.depth: tiles.depth}, live)
            sizes = {contraction.column: tiles.columns, contraction.depth: tiles.depth}
            rhs = _tile(self.rhs, here, sizes if self.is_transposed else dict(reversed(sizes.items())))
            return [matmul(lhs.named("lhs"), rhs.named("rhs"), total, self.is_transposed, {}).named("sum")]

        filling = _filling(self.initial)
        start = broadcast(cast(Val(filling) if filling else load(self.initial), f32), [tiles.rows, tiles.columns])
        [total] = loop(0, self.depth // tiles.depth, [start], step)
        result = self.epilogue.apply(cast(total, element_of(self.initial.type)), load)
        Access([result_row, first_column], rows=[0], columns=[1], live=live).store(result, destination)

    def _locate(self, item: Val) -> tuple[Val, Val, Val]:
        """The number of the item's matrix in the batch, and its first row and column."""
        per_matrix, per_band = product_of([self.column_tiles, self.row_tiles]), product_of([self.column_tiles, _BAND])
        within = item % per_matrix
        band_start = within // per_band * _BAND
        height = minimum(_BAND, value_of(self.row_tiles) - band_start)
        first_row = (band_start + within % per_band % height) * self.tiles.rows
        # The last tile overlaps the one before it, since a tile has no dead columns.
        first_column = minimum(within % per_band // height * self.tiles.columns, self.columns - self.tiles.columns)
        return item // per_matrix, first_row.named("first_row"), value_of(first_column).named("first_column")


def _tile(factor: Factor, at: Mapping[int | None, Int], sizes: dict[int | None, int], live: Int | None = None) -> Val:
    """`sizes` has the loop of its rows, then that of its columns."""
    rows, columns = ([factor.loops.index(number)] for number in sizes)
    access = Access([at[number] for number in factor.loops], rows=rows, columns=columns, live=live)
    return access.load(factor.tensor, list(sizes.values()))


def _padded(factor: Factor, depth: int | None) -> Factor:
    """With zeros, to whole steps of the depth. IREE pads a weight only once."""
    tensor, axis = factor.tensor, factor.loops.index(depth)
    shape, sizes = list(shape_of(tensor.type)), sizes_of(tensor)
    if not (missing := -shape[axis] % DEPTH_STEP):
        return factor
    sizes[axis] = missing
    shape[axis] += missing
    element = element_of(tensor.type)
    zeros = generic([], Indexed(empty(sizes, element), tuple(range(len(shape)))), lambda _: constant(0, element))
    padded = upstream("tensor.concat", [tensor, zeros], [TensorType(element, shape)], dim=IntegerAttr(axis, i64))
    return factor._replace(tensor=padded.results[0])


def _with_last(factor: Factor, loop: int | None) -> Factor:
    """A CPU reads a tile where it lies, and fastest along the depth. IREE transposes a weight only once."""
    if factor.loops[-1] == loop:
        return factor
    axes = tuple(range(len(factor.loops)))
    order = tuple(sorted(axes, key=lambda axis: factor.loops[axis] == loop))
    out = Indexed(empty(sizes_of(factor.tensor, order), element_of(factor.tensor.type)), order)
    transposed = generic([Indexed(factor.tensor, axes)], out, lambda element, _: element)
    return Factor(transposed, [factor.loops[axis] for axis in order])


def _filling(tensor: SSAValue) -> SSAValue | None:
    """The scalar that it holds throughout."""
    op = tensor.owner
    return op.operands[0] if isinstance(op, Operation) and name_of(op) in ("linalg.fill", "tensor.splat") else None


def _rows_and_columns(rank: int) -> ArrayAttr[ArrayAttr[IntegerAttr]]:
    return ArrayAttr(ArrayAttr(IntegerAttr(axis, i64) for axis in axes) for axes in (range(rank - 1), [rank - 1]))


def _as_matrix(tensor: SSAValue) -> SSAValue:
    *rows, columns = shape = shape_of(tensor.type)
    if len(shape) <= 2:
        return tensor
    type_ = TensorType(element_of(tensor.type), [DYNAMIC if DYNAMIC in rows else math.prod(rows), columns])
    return upstream("tensor.collapse_shape", [tensor], [type_], reassociation=_rows_and_columns(len(shape))).results[0]


def _with_shape_of(like: SSAValue, matrix: SSAValue) -> SSAValue:
    if len(shape := shape_of(like.type)) == 2:
        return matrix
    return upstream(
        "tensor.expand_shape",
        [matrix, *(size.ssa for size in sizes_of(like) if isinstance(size, Val))],
        [like.type],
        reassociation=_rows_and_columns(len(shape)),
        static_output_shape=DenseArrayBase.from_list(i64, shape),
    ).results[0]
