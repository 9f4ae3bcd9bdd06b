"""attn.matmul, as blocks of accumulators that stay in registers for a whole reduction."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from iree.compiler import ir

from attn_dialect.attn.tiles import MatmulOp
from attn_dialect.gpu.encodings import ceil_div
from attn_dialect.types import tile_shape
from attn_passes.backends.cpu import amx
from attn_passes.backends.cpu.operands import Operands
from attn_passes.backends.cpu.prefetch import Prefetcher
from attn_passes.backends.cpu.scratch import COLUMNS, ROWS, Point, Tile
from attn_passes.backends.cpu.values import Values
from attn_passes.backends.cpu.vectors import (
    Index,
    apply,
    chunks,
    f32,
    first_lanes,
    fold,
    four_sums,
    lanes_of,
    least,
    read,
    repeat,
    resized,
    select,
    splat,
    wide,
    zeros,
)
from attn_passes.backends.emit import Word, loop


class Matmul:
    def __init__(self, values: Values, op: MatmulOp, operands: Operands, result: Tile, prefetcher: Prefetcher) -> None:
        self.values, self.op, self.result, self.lanes = values, op, result, values.cpu.lanes
        self.lhs, self.rhs, self.multiply_add = operands.lhs, operands.rhs, operands.multiply_add
        self.on_amx = operands.on_amx
        self.prefetcher, self.accumulators = prefetcher, math.prod(values.cpu.block)
        self.per_step = ceil_div(tile_shape(op.ins[0].type)[COLUMNS], self.lhs.shape[COLUMNS])
        """Elements of the reduction that one multiply-add takes."""

    def emit(self) -> None:
        if self.on_amx:
            amx.matmul(self.values, self.op, self.lhs, self.rhs, self.result, self._finish)
        elif self.values.scratch.along == ROWS:
            self._with_rows_in_lanes()
        else:
            block = self._dot_products if self.op.transpose_rhs else self._with_columns_in_lanes
            chunks(self.result.shape[ROWS], 4 if self.accumulators >= 16 else 2, block)

    def _with_rows_in_lanes(self) -> None:
        """Full panels of rows, then what is left a vector at a time: dead rows cost no more than one vector."""
        rows, (vectors, columns) = wide(self.values.rows_needed(self.op.result)), self.values.cpu.block
        vectors = min(vectors, -(-self.result.shape[ROWS] // self.lanes))
        height = vectors * self.lanes

        def panels(start: Index, stop: Index, vectors: int, width: int) -> None:
            def panel(top: Word) -> list[ir.Value]:
                tops = [top + i * self.lanes for i in range(vectors)]
                return chunks(self.result.shape[COLUMNS], width, partial(self._block, tops, rows))

            loop(wide(start), wide(stop), [], panel, wide(vectors * self.lanes))

        in_panels = (rows + (self.lanes - 1)) // height * height if vectors > 1 else 0
        if vectors > 1:
            panels(0, in_panels, vectors, columns)
        # A transposed second tile takes a scalar register for each column.
        panels(in_panels, rows, 1, 8 if self.op.transpose_rhs or self.accumulators < 16 else 16)

    def _block(self, tops: Sequence[Word], rows: Word, left: Word, count: int) -> None:
        """Vectors of the first tile times elements of the second, which is therefore read where it lies."""
        rhs, columns = self.rhs, [left + j for j in range(count)]
        waits_for_memory = len(tops) < self.values.cpu.block[0]
        if self.op.transpose_rhs:
            depth: Index = Word((left < wide(rhs.live)).choose(wide(self.lhs.shape[COLUMNS]).value, wide(0).value))
            addresses = [rhs.address(column) for column in columns]
            if waits_for_memory:
                repeat(count, lambda j: self.prefetcher.reads(left + j))
        else:
            depth = rhs.live

        def elements(k: Word) -> list[ir.Value]:
            if self.op.transpose_rhs:
                return [read(rhs.column(address, k), f32()) for address in addresses]
            if waits_for_memory:
                for i in range(self.per_step):
                    self.prefetcher.reads(k * self.per_step + i, left, count)
            first = rhs.column(rhs.address(k), left)
            return [read(rhs.column(first, j), f32()) for j in range(count)]

        def vectors(k: Word) -> list[ir.Value]:
            return [self.lhs.read(Point(top, k, ROWS, self.lanes)) for top in tops]

        points = [Point(top, column, ROWS, least(rows - top, self.lanes)) for column in columns for top in tops]
        self._outer_products(depth, elements, vectors, points)

    def _with_columns_in_lanes(self, top: Word, height: int) -> None:
        """Elements of the first tile times vectors of the second's rows."""
        per_row = 8 if self.accumulators >= 8 * height else 4

        def block(left: Word, count: int) -> None:
            parts = [(left + start, min(count - start, self.lanes)) for start in range(0, count, self.lanes)]

            def row_of_rhs(k: Word) -> list[ir.Value]:
                self.prefetcher.reads(k, left, count)
                address = self.rhs.address(k)
                return [self.rhs.read(address, column, used) for column, used in parts]

            points = [Point(top + i, column, COLUMNS, used) for i in range(height) for column, used in parts]
            self._outer_products(
                self.rhs.live, lambda k: [self.lhs.scalar(top + i, k) for i in range(height)], row_of_rhs, points
            )

        chunks(self.result.shape[COLUMNS], per_row * self.lanes, block)

    def _outer_products(
        self,
        depth: Index,
        elements: Callable[[Word], list[ir.Value]],
        vectors: Callable[[Word], list[ir.Value]],
        points: Sequence[Point],
    ) -> None:
        def step(k: Word, *sums: ir.Value) -> list[ir.Value]:
            loaded = vectors(k)
            pairs = [(vector, spread) for it in elements(k) for spread in [splat(it, self.lanes)] for vector in loaded]
            return [self.multiply_add(*pair, total) for pair, total in zip(pairs, sums, strict=True)]

        for point, total in zip(points, fold(depth, self.values.zero_accumulators(len(points)), step), strict=True):
            self._finish(point, total)

    def _dot_products(self, top: Word, height: int) -> None:
        """Both tiles have the reduction in the lanes, so each result ends with a sum across them."""

        def block(left: Word, count: int) -> None:
            addresses = [self.rhs.address(left + j) for j in range(count)]

            def step(k: Word, used: int, *sums: ir.Value) -> list[ir.Value]:
                for j in range(count):
                    self.prefetcher.reads(left + j, k, used)
                lhs = [self.lhs.read(Point(top + i, k, COLUMNS, used)) for i in range(height)]
                lhs = lhs if used == self.lanes else [select(first_lanes(used, self.lanes), it, 0) for it in lhs]
                pairs = [(a, b) for address in addresses for b in [self.rhs.read(address, k, used)] for a in lhs]
                return [self.multiply_add(*pair, total) for pair, total in zip(pairs, sums, strict=True)]

            sums = chunks(self.lhs.shape[COLUMNS], self.lanes, step, self.values.zero_accumulators(count * height))
            for i in range(height):
                of_row = sums[i::height] + [zeros(self.lanes)] * 3
                for j in range(0, count, 4):
                    self._finish(Point(top + i, left + j, COLUMNS, min(count - j, 4)), four_sums(*of_row[j : j + 4]))

        chunks(self.result.shape[COLUMNS], 8 if height == 1 else 4, block)

    def _finish(self, point: Point, total: ir.Value) -> None:
        """`plus` comes last: the products of one tile then round against each other, not against a long sum."""
        if self.op.plus is not None:
            total = apply("arith.addf", total, resized(self.values.at(self.op.plus, point), lanes_of(total)))
        self.result.write(point, total)
