"""Attends to the pages that a batch's sequences share once, with the queries of all of them in one tile.

two small grids    find how many leading keys are shared and visible to every query
one attention      folds those keys into each query's state, as if the batch were one sequence
the op itself      goes on from that state, with each sequence's remaining keys
"""

from collections.abc import Callable

from xdsl.dialects.builtin import DenseArrayBase, DictionaryAttr, f32, i32, i64
from xdsl.ir import Region, SSAValue

from attn_dialect.attn.attention import SHARED_PREFIX, BaseAttentionOp, OnlineAttentionOp
from attn_dialect.attn.config import CONFIG, TUNING_KEYS, Tuning, entries_of
from attn_dialect.attn.indexed import Indexed, indexing_maps
from attn_dialect.attn.regions import DimensionOp, IndexOp
from attn_dialect.attn.state import STATE
from attn_dialect.types import element_of
from attn_passes.build.control import attn_region, loop
from attn_passes.build.insertion import insert, replace
from attn_passes.build.tensors import empty, extract, filled, size_of
from attn_passes.build.tiles import Access, clamped_i32, column_numbers, grid, read, reduce_rows, row_numbers
from attn_passes.build.values import (
    Int,
    Val,
    broadcast,
    cast,
    ceil_div,
    clamp,
    compare,
    elementwise,
    maximum,
    minimum,
    select,
    value_of,
)
from attn_passes.transforms.convert_to_online import EMPTY_STATE, starts_empty
from attn_passes.transforms.fold.reshapes import without_axes
from attn_passes.transforms.tiling.items import last_that_starts_by
from attn_passes.transforms.tiling.regions import inline
from attn_passes.transforms.tiling.space import Space

_ROWS = 4
_COLUMNS = 256
"""Of the tiles in the grids that find the prefix."""
_EXACT_IN_F32 = 2**24
_KNOWN_OPERANDS = {"query", "key", "value", "scale", "mask", "query_rope", "key_rope", *STATE}
_PER_SEQUENCE = ("query_lengths", "key_lengths", "query_offsets")


def share_prefix(op: OnlineAttentionOp) -> None:
    """Builds at the insertion point. An op that would gain nothing only loses its attribute."""
    space, tuning = Space(op), Tuning.of(op, SHARED_PREFIX)
    del op.attributes[SHARED_PREFIX]
    if not _can_share(space):
        return
    prefix = _Prefix(space)
    if space.is_invariant:  # Both passes must cut the keys at the same places.
        tuning = Tuning(block_n=space.block_n).over(tuning)
    state = _attend_to_prefix(space, prefix, tuning)
    outs = {name: Indexed(value, space.operands[name].dims) for name, value in zip(STATE, state, strict=True)}
    operands = space.operands | outs | {"key_starts": Indexed(prefix.starts, (prefix.sequence_dim,))}
    regions = [region.clone() for region in op.regions]
    replace(op, _online(op, op.rank, operands, regions).results)


def _can_share(space: Space) -> bool:
    """Only keys that every query sees are shared, so a window or a mask that hides tiles leaves none."""
    operands, band = space.operands, space.band
    if "page_table" not in operands or space.query is None or space.op.regions[1].blocks or space.boolean_mask:
        return False
    sequence = operands["page_table"].dims[0]
    return (
        band.left is None
        and (band.right is None or band.align_end)
        and operands.keys() <= {*_KNOWN_OPERANDS, *_PER_SEQUENCE, "page_table"}
        and all(operands[name].dims == (sequence,) for name in _PER_SEQUENCE if name in operands)
        and (space.packed == sequence or sequence in operands["query"].dims)
        and starts_empty(space.op)
    )


class _Prefix:
    """Builds the two grids. Their lengths are in tiles of keys, or in segments, and so the prefix is whole ones."""

    def __init__(self, space: Space) -> None:
        assert space.query is not None
        self.space, self.table = space, space.operands["page_table"].value
        self.unit = space.segment or space.block_n
        self.sequence_dim = space.operands["page_table"].dims[0]
        self.sequences = space.sizes[self.sequence_dim]
        self.row_dims = (space.query,) if space.packed is not None else (self.sequence_dim, space.query)
        """Those that tell one query from another."""

        self.table_steps = ceil_div(size_of(self.table, 1), _COLUMNS)
        self.blocks = ceil_div(self.sequences, _ROWS)
        outs = [empty([self.sequences], i32), empty([1, self.table_steps * _COLUMNS], element_of(self.table.type))]
        self.matches, self.first_row = grid(self.blocks, outs, Tuning(), self._compare_with_first).results

        self.rows = space.query_count * (1 if space.packed is not None else self.sequences)
        per_query = [empty([space.sizes[dim] for dim in self.row_dims], i32) for _ in range(2)]
        outs = [empty([1], i32), empty([self.sequences], i32), *per_query]
        self.row_blocks = ceil_div(maximum(self.rows, self.sequences), _ROWS)
        self.concluders = minimum(self.row_blocks, space.tuning.workers or 1)
        """Each reads all the matches."""
        concluded = grid(self.concluders, outs, Tuning(), self._conclude)
        self.length, self.starts, self.is_live, self.owners = concluded.results

    def first_query(self, sequence: Val, look_up: Callable[..., Val] = read) -> Int:
        offsets = self.space.operands.get("query_offsets")
        return clamped_i32(look_up(offsets.value, [sequence]), self.space.query_count) if offsets else 0

    def queries(self, sequence: Val, look_up: Callable[..., Val] = read) -> Val:
        """The live ones. In a region, `look_up` must be `extract`."""
        room = self.space.query_count
        if self.space.packed is not None:
            room = maximum(self.first_query(sequence + 1, look_up) - self.first_query(sequence, look_up), 0)
        return self._length("query_lengths", sequence, room, look_up)

    def keys(self, sequence: Val, look_up: Callable[..., Val] = read) -> Val:
        return self._length("key_lengths", sequence, self.space.key_count, look_up)

    def _length(self, name: str, sequence: Val, room: Int, look_up: Callable[..., Val]) -> Val:
        lengths = self.space.operands.get(name)
        return clamped_i32(look_up(lengths.value, [sequence]), room) if lengths else value_of(room)

    def _compare_with_first(self, number: Val, matches: SSAValue, first_row: SSAValue) -> None:
        """How far each sequence can share the first one's pages. One that has nothing to do sets no limit."""
        space, page_size = self.space, maximum(self.space.page_size(), 1)
        sequence, most_keys = row_numbers(_ROWS) + number * _ROWS, self.keys(value_of(0))
        pages = ceil_div(most_keys, page_size)
        most_tiles = minimum(most_keys // self.unit, _EXACT_IN_F32)

        def first_difference(page: Val) -> Val:
            differs = compare("ne", read(self.table, [sequence, page]), read(self.table, [0, page]))
            return select(differs & (page < pages), page * page_size // self.unit, most_tiles)

        keys, queries = self.keys(sequence), self.queries(sequence)
        seen_by_all = keys if space.band.right is None else clamp(keys - queries + 1 + space.band.right, 0, keys)
        tiles = minimum(_least(pages, most_tiles, first_difference), seen_by_all // self.unit)
        tiles = select((keys > 0) & (queries > 0), tiles, most_tiles)
        Access([number * _ROWS], [0], live=self.sequences - number * _ROWS).store(tiles, matches)

        def copy(lap: Val) -> list[Val]:
            first = (number + lap * self.blocks) * _COLUMNS
            Access([0, first], columns=[1]).store(read(self.table, [0, column_numbers(_COLUMNS) + first]), first_row)
            return []

        loop(0, ceil_div(maximum(self.table_steps - number, 0), self.blocks), [], copy)

    def _conclude(self, number: Val, length: SSAValue, starts: SSAValue, is_live: SSAValue, owners: SSAValue) -> None:
        units = _least(self.sequences, _EXACT_IN_F32, lambda sequence: read(self.matches, [sequence]))
        shared_keys = select(value_of(self.sequences) > 0, units, 0) * self.unit
        Access([0], [0], live=select(number < 1, 1, 0)).store(shared_keys, length)

        def write_block(lap: Val) -> list[Val]:
            first = (number + lap * self.concluders) * _ROWS
            Access([first], [0], live=maximum(self.sequences - first, 0)).store(shared_keys, starts)
            self._describe_rows(first, is_live, owners)
            return []

        loop(0, ceil_div(self.row_blocks - number, self.concluders), [], write_block)

    def _describe_rows(self, first: Val, is_live: SSAValue, owners: SSAValue) -> None:
        space, row = self.space, row_numbers(_ROWS) + first
        if space.packed is None:
            owner, position = row // maximum(space.query_count, 1), row % maximum(space.query_count, 1)
            at = [owner, position]
        else:
            owner = last_that_starts_by(row, self.sequences, lambda sequence: value_of(self.first_query(sequence)))
            owner = value_of(clamp(owner, 0, self.sequences - 1))
            position, at = row - self.first_query(owner), [row]
        sees_keys = (position >= 0) & (position < self.queries(owner)) & (self.keys(owner) > 0)
        access = Access(at, live=maximum(self.rows - first, 0))
        access.store(sees_keys, is_live)
        access.store(owner, owners)


def _least(count: Int, most: Int, values_at: Callable[[Val], Val]) -> Val:
    """For each row, the least of `most` and of the values at the positions up to `count`, and at a few past it."""

    def step(number: Val, negated: Val) -> list[Val]:
        values = _negated(values_at(column_numbers(_COLUMNS) + number * _COLUMNS))
        return [elementwise("arith.maxnumf", negated, reduce_rows("max", broadcast(values, [_ROWS, _COLUMNS])))]

    start = broadcast(_negated(value_of(most)), [_ROWS])
    [negated] = loop(0, ceil_div(count, _COLUMNS), [start], step)
    return cast(elementwise("arith.negf", negated), i32)


def _negated(integers: Val) -> Val:
    """As floats: a maximum of negated integers is not safe from ptxas."""
    return elementwise("arith.negf", cast(integers, f32))


def _attend_to_prefix(space: Space, prefix: _Prefix, tuning: Tuning) -> list[SSAValue]:
    """Its one sequence takes the place of the packed ones, or else a new dimension, and their queries are its own."""
    op, sequence = space.op, prefix.sequence_dim
    assert space.key is not None
    one = op.rank if space.packed is None else sequence
    operands = {name: operand for name, operand in space.operands.items() if name in _KNOWN_OPERANDS}
    for name in operands.keys() & {"key", "value", "key_rope"}:
        operands[name] = Indexed(
            operands[name].value, tuple(one if dim == sequence else dim for dim in operands[name].dims)
        )
    for name, start in zip(STATE, EMPTY_STATE, strict=True):
        dims = operands[name].dims
        operands[name] = Indexed(filled([1, *(space.sizes[dim] for dim in dims)], start, f32), (one, *dims))
    operands["key_lengths"] = Indexed(prefix.length, (one,))
    operands["page_table"] = Indexed(prefix.first_row, (one, space.key))
    operands["live_queries"] = Indexed(prefix.is_live, prefix.row_dims)

    online = _online(op, max(op.rank, one + 1), operands, [_for_all_sequences(region, prefix) for region in op.regions])
    online.attributes.pop("band", None)
    online.attributes["sequence_dims"] = DenseArrayBase.from_list(i64, [prefix.row_dims[0], space.key])
    tags = {key: value for key, value in entries_of(op).items() if key not in TUNING_KEYS}
    online.attributes[CONFIG] = DictionaryAttr(tags)
    tuning.write_to(online)
    return [without_axes(result, [0]) for result in online.results]


def _for_all_sequences(region: Region, prefix: _Prefix) -> Region:
    """The region, with each row's own sequence, position and lengths."""
    space = prefix.space

    def index(dim: int) -> Val:
        return cast(Val(insert(IndexOp.along(dim)).result), i32)

    def dimension(op: DimensionOp) -> Int:
        dim, row = op.dim.value.data, index(prefix.row_dims[0])
        sequence = row if space.packed is None else extract(prefix.owners, [row])
        if not isinstance(op, IndexOp):
            lengths = {space.query: prefix.queries, space.key: prefix.keys}
            return lengths[dim](sequence, extract) if dim in lengths else space.sizes[dim]
        if dim == prefix.sequence_dim:
            return sequence
        return index(dim) - prefix.first_query(sequence, extract) if dim == space.query else index(dim)

    return attn_region([f32], lambda value: [inline(region, [value], dimension)]) if region.blocks else Region()


def _online(like: BaseAttentionOp, rank: int, operands: dict[str, Indexed], regions: list[Region]) -> OnlineAttentionOp:
    """With the attributes of `like`."""
    clauses = {
        clause: [operands[name] for name in like.names_in(clause) if name in operands] for clause in like.clause_names()
    }
    attributes = {key: value for key, value in like.attributes.items() if key != "operandSegmentSizes"}
    attributes["indexing_maps"] = indexing_maps(
        rank, [operand.dims for clause in clauses.values() for operand in clause]
    )
    online = OnlineAttentionOp.of(
        [operand.value.type for operand in clauses["outs"]],
        dict(attributes),
        **{clause: [operand.value for operand in members] for clause, members in clauses.items()},
        **dict(zip(like.region_names(), regions, strict=True)),
    )
    return insert(online)
