"""What the backward grids need to know about each query, worked out once by a small grid."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from attn_dialect.attn.attention import SAVED
from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import Tuning
from attn_dialect.attn.indexed import Indexed
from attn_passes.build.control import branch, loop
from attn_passes.build.tensors import empty
from attn_passes.build.tiles import Access, column_numbers, grid, read, reduce_rows, row_numbers
from attn_passes.build.values import (
    Int,
    Val,
    broadcast,
    cast,
    ceil_div,
    compare,
    constant,
    elementwise,
    minimum,
    product_of,
    select,
    value_of,
)
from attn_passes.transforms.decompose.backward.addends import in_each_row, room_for_terms, store_terms
from attn_passes.transforms.decompose.backward.spaces import GradientSpace
from attn_passes.transforms.decompose.scores import is_positive, only_adds
from attn_passes.transforms.decompose.softmax import Normaliser, far_origin
from attn_passes.transforms.tiling.items import unflatten
from attn_passes.transforms.tiling.state import destination_for

_BLOCK = 32
"""Queries of an item. With narrow heads it takes twice as many, or a GPU could not start the items fast enough."""
_NARROW_HEAD = 32
_FLAGS = 16
"""One item in so many writes `NEAR_FAR_ROW`, for all of them."""
_SUM_COLUMNS = 512
_FIELD, _BLOCKS = -2, -3
"""These stand for dimensions that the op lacks."""


class Field(IntEnum):
    SHIFT = 0
    ORIGIN = 1
    """These two are those of `Normaliser`."""
    MINUS_DELTA = 2
    NEAR_FAR_ROW = 3
    """Has an entry for each block: whether a tile that starts in it may hold an origin."""
    SINK = 4
    """The query's part in its sink's gradient."""


class Statistics:
    """A table of [field, batch and heads..., query]. It is padded, so that a tile may start at any query."""

    def __init__(self, op: AttentionBackwardOp) -> None:
        by_keys = GradientSpace(op, by_keys=True)
        self.operands, self.sizes, self.tile = op.indexed(), by_keys.sizes, by_keys.block_n
        assert by_keys.key is not None
        self.query, self.column, self.width = by_keys.key, op.roles().n[0], by_keys.width
        self.heads = {dim: self.sizes[dim] for dim in self.operands[SAVED[0]].dims if dim != self.query}
        self.dims, self.has_sinks = (_FIELD, *self.heads, self.query), "sinks" in op.wanted()
        self.block = _BLOCK * (2 if self.width <= _NARROW_HEAD else 1)
        blocks = ceil_div(self.sizes[self.query], self.block)
        self.counts = self.heads | {_BLOCKS: blocks}
        length = (blocks + ceil_div(self.tile, self.block)) * self.block
        table = empty([len(Field) - (not self.has_sinks), *self.heads.values(), length], f32)
        self.added = _fields_to_add(op) if by_keys.tuning.addends else []
        """Those that the matmuls of the grid over keys add. Each also has a table of its terms."""
        tables = [table, *(room_for_terms([*self.heads.values(), length]) for _ in self.added)]
        self.table, *self.terms = grid(product_of(self.counts.values()), tables, Tuning(), self._fill).results

    def of_rows(self, field: Field, row_access: Callable[[Indexed], Access], rows: int) -> Val:
        return self.rows_in_field(field, row_access).load(self.table, [rows]).named(field.name.lower())

    def rows_in_field(self, field: int, row_access: Callable[[Indexed], Access]) -> Access:
        """In this table, or in another with its axes."""
        return row_access(Indexed(self.table, self.dims[1:])).under(int(field))

    def of_columns(self, field: Field, at: Mapping[int, Int]) -> Val:
        """For the tile of queries that starts `at` a position, or has one for each column.

        Columns past the last query hold anything.
        """
        if value_of(at[self.query]).shape:
            return read(self.table, self._at(field, at)).named(field.name.lower())
        access = Access(self._at(field, at), columns=[len(self.dims) - 1])
        return access.load(self.table, [1, self.tile]).named(field.name.lower())

    def addend(self, field: Field, at: Mapping[int, Int], shape: Sequence[int]) -> Val:
        """As `of_columns`, for one of those that are `added`. A shift is then `Normaliser.addend`."""
        return in_each_row(self.terms[self.added.index(field)], self._at(field, at)[1:], shape)

    def may_be_far(self, at: Mapping[int, Int]) -> Val:
        block = {**at, self.query: at[self.query] // self.block}
        return (Access(self._at(Field.NEAR_FAR_ROW, block)).load(self.table) > 0.0).named("far")

    def sink_gradient(self) -> SSAValue:
        sinks = self.operands["sinks"]
        kept = {dim: self.sizes[dim] for dim in sinks.dims}

        def body(number: Val, gradient: SSAValue) -> None:
            at = unflatten(number, kept)
            summed = {dim: size for dim, size in self.heads.items() if dim not in at}
            first, count = (at[self.query], 1) if self.query in at else (0, self.sizes[self.query])

            def terms(line: Val, query: Val) -> Val:
                return read(
                    self.table, self._at(Field.SINK, at | unflatten(line, summed) | {self.query: query + first})
                )

            Access([at[dim] for dim in sinks.dims]).store(
                _total_of(product_of(summed.values()), count, terms), gradient
            )

        return grid(product_of(kept.values()), [destination_for(sinks, self.sizes)], Tuning(), body).results[0]

    def _at(self, field: Field, at: Mapping[int, Int]) -> list[Int]:
        return [int(field), *(at[dim] for dim in self.dims[1:])]

    def _fill(self, number: Val, table: SSAValue, *terms: SSAValue) -> None:
        at = unflatten(number, self.counts)
        first = at[_BLOCKS] * self.block
        at |= {self.query: first, self.column: 0}
        live = minimum(self.sizes[self.query] - first, self.block)

        def load(name: str) -> Val:
            value, dims = self.operands[name].value, self.operands[name].dims
            columns = [dims.index(self.column)] if self.column in dims else []
            access = Access([at[dim] for dim in dims], [dims.index(self.query)], columns=columns, live=live)
            return cast(access.load(value, [self.block, self.width][: 1 + len(columns)]), f32)

        def gather(name: str, queries: Val) -> Val:
            operand = self.operands[name]
            return cast(
                read(operand.value, [queries + first if it == self.query else at[it] for it in operand.dims]), f32
            )

        maximum, total = map(load, SAVED)
        normaliser = Normaliser.of(maximum, total)
        output = load("output")
        products = output * load("output_gradient")
        if self.has_sinks and "query_lengths" in self.operands:
            # A padded row's gradient may hold anything, and its sink keeps its sum from being zero.
            products = select(compare("eq", output, 0.0), 0.0, products)
        delta = reduce_rows("add", products)
        if "lse_gradient" in self.operands:
            delta = delta - load("lse_gradient")
        # Whatever gradient comes to a row that sees nothing, none leaves it.
        minus_delta = select(compare("eq", total, 0.0), 0.0, delta * -1.0)
        fields = {Field.SHIFT: normaliser.shift, Field.ORIGIN: normaliser.origin, Field.MINUS_DELTA: minus_delta}
        if self.has_sinks:
            fields[Field.SINK] = normaliser.weight_of(gather("sinks", row_numbers(self.block))) * minus_delta
        for field, rows in fields.items():
            Access(self._at(field, at), [len(self.dims) - 1], live=live).store(rows, table)
        for field, into in zip(self.added, terms, strict=True):
            scale = cast(Val(self.operands["scale"].value), f32)
            rows = normaliser.addend(scale) if field == Field.SHIFT else fields[field]
            store_terms(rows, self._at(field, at)[1:], live, into)

        def flag_blocks() -> list[Val]:
            queries = row_numbers(_FLAGS) * self.block + column_numbers(self.block + self.tile)
            nearby = broadcast(gather(SAVED[0], queries), [_FLAGS, self.block + self.tile])
            farthest = reduce_rows("max", elementwise("math.absf", far_origin(nearby)))
            place, blocks = self._at(Field.NEAR_FAR_ROW, at | {self.query: at[_BLOCKS]}), self.counts[_BLOCKS]
            Access(place, [len(self.dims) - 1], live=minimum(blocks - at[_BLOCKS], _FLAGS)).store(farthest, table)
            return []

        branch(value_of(at[_BLOCKS] % _FLAGS) < 1, flag_blocks)


def _fields_to_add(op: AttentionBackwardOp) -> list[Field]:
    operands = op.indexed()
    is_possible = {
        Field.SHIFT: only_adds(op.regions[0]) and is_positive(operands["scale"].value),
        Field.MINUS_DELTA: not op.regions[2].blocks,
    }
    # Under lists of keys, a tile's queries are scattered.
    return [field for field in is_possible if is_possible[field] and "key_indices" not in operands]


def _total_of(lines: Int, count: Int, terms: Callable[[Val, Val], Val]) -> Val:
    """The sum of `terms(line, position)`, as a tile of one row. It is also asked for positions past `count`."""

    def add_line(line: Val, sums: Val) -> list[Val]:
        def add(step: Val, sums: Val) -> list[Val]:
            positions = column_numbers(_SUM_COLUMNS) + step * _SUM_COLUMNS
            return [sums + select(positions < value_of(count), terms(line, positions), 0.0)]

        return loop(0, ceil_div(count, _SUM_COLUMNS), [sums], add)

    [sums] = loop(0, lines, [broadcast(constant(0, f32), [1, _SUM_COLUMNS])], add_line)
    return reduce_rows("add", sums)
