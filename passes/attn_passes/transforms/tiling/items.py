"""From an item's number in the grid to its tile of queries."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from attn_dialect.base import name_of
from attn_passes.build.control import loop
from attn_passes.build.tiles import clamped_i32, read
from attn_passes.build.values import (
    Int,
    Val,
    broadcast,
    ceil_div,
    clamp,
    constant,
    elementwise,
    maximum,
    minimum,
    select,
    value_of,
)
from attn_passes.transforms.tiling.space import Space

_ITEMS_PER_WORKER = 3
_FEW_TILES = 16


@dataclass(frozen=True)
class Span:
    """Where one sequence's queries or keys lie along their axis."""

    start: Int
    length: Int


@dataclass(frozen=True)
class Part:
    """Of packed queries. Parts 1 to n are the sequences, and 0 and n + 1 the queries outside, which see no keys."""

    sequence: Int
    queries: Span
    keys: Span
    first_slot: Val
    """The number of its first tile among the space's query tiles."""

    def keys_to_fold(self, space: Space) -> Int:
        """For the first of its heads, if they differ."""
        assert space.packed is not None
        at = {space.packed: self.sequence}
        keys = _shortened(space, self.keys, "key_lengths", at).length
        return keys - _key_start(space, at, keys)


@dataclass(frozen=True)
class Item:
    at: dict[int, Int]
    """The first position along each batch, M and N dimension; the queries' counts from the sequence's start."""
    queries: Span
    keys: Span
    first_query: Int
    live_queries: Int
    slot: Int
    """Which of the space's query tiles it is."""
    stored_queries: Int
    """How many of its queries the results have: those past a `query_lengths` too."""
    preloaded: dict[SSAValue, Val]
    """The weight region's reads of scalars in memory, such as dropout's seed, made ahead of the key loop."""

    def first_key(self, space: Space) -> Int:
        """Earlier ones are in the state already."""
        return _key_start(space, self.at, self.keys.length)

    def extent(self, space: Space, dim: int) -> Int:
        """What attn.extent gives."""
        return {space.query: self.queries.length, space.key: self.keys.length}.get(dim, space.sizes[dim])


def unflatten(number: Int, counts: Mapping[int, Int]) -> dict[int, Int]:
    """Splits a number into a digit for each dimension, the last varying fastest."""
    digits: dict[int, Int] = {}
    for position, (dim, count) in reversed(list(enumerate(counts.items()))):
        if isinstance(count, int) and count <= 1:
            digits[dim] = 0
        elif position == 0:
            digits[dim] = number
        else:
            rest = number // count
            digits[dim], number = number - rest * count, rest  # type: ignore[operator]
    return digits


def flatten(digits: Mapping[int, Int], counts: Mapping[int, Int]) -> Int:
    """The reverse of `unflatten`. A dimension with a count of 1 is left out, whatever its digit."""
    number: Int = 0
    for dim, count in counts.items():
        if not isinstance(count, int) or count != 1:
            number = number * count + digits[dim]
    return number


def heads_per_section(
    space: Space, tiles: Int | None = None, keys: Int | None = None, items_per_worker: int = _ITEMS_PER_WORKER
) -> Int:
    """Where tiles differ in cost, the long ones of as many heads as the cache holds run before any short one.

    A section's heads take turns, so with a multiple of the number of dies, each head's tiles all run on one die.

    `tiles` and `keys` are those of one head; by default, the whole space's.
    """
    is_banded = space.band.right is not None or _falls_in_cost(space)
    uneven = is_banded or space.packed is not None or space.op.regions[1].blocks
    dies = space.tuning.dies or 1
    if not space.tuning.cache_kib or (not uneven and dies == 1):
        return 1
    if not uneven:
        return clamp(space.heads, 1, dies)
    cached_keys = space.tuning.cache_kib * 1024 // space.bytes_per_key() * (space.group_size // space.pack)
    cached = min(cached_keys, 2**30) // maximum(space.key_count if keys is None else keys, 1)
    # A section needs enough work to fill the time that its longest tile takes, or the last leaves workers idle.
    tiles = space.query_tiles if tiles is None else tiles
    busy = ceil_div(items_per_worker * (space.tuning.workers or 1), maximum(tiles, 1))
    if space.band.right is not None and space.packed is None and not space.by_keys:
        # A late chunk's tiles cost about the same, and a few would wait for the memory if each read the keys anew.
        is_short_chunk = (value_of(space.key_count) // 2 >= space.query_count) & (value_of(tiles) < _FEW_TILES)
        busy = select(is_short_chunk, 1, busy)
    return clamp(ceil_div(maximum(cached, busy), dies) * dies, 1, space.heads)


def locate(space: Space, section_heads: Int, number: Val) -> Item:
    return item_in_slot(space, *head_and_tile(space, section_heads, number, maximum(space.query_tiles, 1)))


def item_in_slot(space: Space, head: Val, slot: Val) -> Item:
    if space.packed is None:
        return item_at(space, head, slot)
    part = last_that_starts_by(slot, space.sizes[space.packed] + 1, lambda part: _first_slot(space, part))
    return item_at(space, head, slot, packed_part(space, part))


def first_of_head(space: Space, head: Val) -> dict[int, Int]:
    """The first position along each dimension of `space.steps`."""
    at = unflatten(head, space.steps)
    if space.group is not None:
        at[space.group] *= space.pack
    return at


def item_at(space: Space, head: Val, slot: Val, part: Part | None = None) -> Item:
    return item_from(space, first_of_head(space, head), slot, part)


def item_from(space: Space, at: dict[int, Int], slot: Val, part: Part | None = None) -> Item:
    if space.column is not None and space.block_v < space.width:
        # The last tile of columns overlaps the one before, so that all have one width.
        at[space.column] = minimum(at[space.column] * space.block_v, space.width - space.block_v)

    tile, queries, keys = slot, Span(0, space.query_count), Span(0, space.key_count)
    if part and space.packed is not None:
        at[space.packed] = part.sequence
        tile, queries, keys = value_of(maximum(slot - part.first_slot, 0)), part.queries, part.keys

    whole = queries
    queries, keys = _shortened(space, queries, "query_lengths", at), _shortened(space, keys, "key_lengths", at)
    first, most = space.cut_of(whole.length).bounds(tile)
    if space.query is not None:
        at[space.query] = value_of(first).named("first_query")
    live, stored = (clamp(span.length - first, 0, most) for span in (queries, whole))
    return Item(at, queries, keys, first, live, slot, stored, _preload_scalars(space))


def _shortened(space: Space, span: Span, by: str, at: Mapping[int, Int]) -> Span:
    if lengths := space.operands.get(by):
        return Span(span.start, clamped_i32(read(lengths.value, [at.get(dim, 0) for dim in lengths.dims]), span.length))
    return span


def _key_start(space: Space, at: Mapping[int, Int], keys: Int) -> Int:
    return _shortened(space, Span(0, keys), "key_starts", at).length if "key_starts" in space.operands else 0


def _preload_scalars(space: Space) -> dict[SSAValue, Val]:
    """Inside the loop, a load would keep there all the work that follows from it."""
    reads = [op for op in space.op.regions[2].walk() if name_of(op) == "tensor.extract" and len(op.operands) == 1]
    return {op.results[0]: read(op.operands[0], []) for op in reads}


def _falls_in_cost(space: Space) -> bool:
    return space.band.left is not None and space.band.right is None


def slot_in_turn(space: Space, turn: Val, tiles: Int) -> Val:
    """The tiles with the most keys come first: under a causal band, those of later queries."""
    return turn if _falls_in_cost(space) else tiles - 1 - turn


def head_and_tile(
    space: Space, section_heads: Int, number: Val, tiles: Int, heads: Int | None = None
) -> tuple[Val, Val]:
    """Among so many `heads`; by default, the whole space's."""
    if isinstance(section_heads, int) and section_heads == 1:
        head = number // tiles
        within = number - head * tiles
        return head, slot_in_turn(space, within, tiles)
    # The first section is the one that falls short.
    heads = space.heads if heads is None else heads
    missing = ceil_div(heads, section_heads) * section_heads - heads
    end = (number + missing * tiles) // (tiles * section_heads) * section_heads + (section_heads - missing)
    first_head = value_of(maximum(end - section_heads, 0))
    within, own_heads = number - first_head * tiles, end - first_head
    row = within // own_heads
    return first_head + (within - row * own_heads), slot_in_turn(space, row, tiles)


def last_that_starts_by(position: Val, last: Int, start_of: Callable[[Val], Val]) -> Val:
    """Bisects the numbers from 0 to `last`, whose starts never fall."""

    def bisect(_: Val, found: Val, step: Val) -> list[Val]:
        later = found + step
        return [select((later <= last) & (start_of(later) <= position), later, found), step // 2]

    steps = 32 - elementwise("math.ctlz", last)
    first = broadcast(constant(0, i32), position.shape)
    return loop(0, steps, [first, elementwise("arith.shli", 1, steps - 1)], bisect)[0]


def _bound(space: Space, part: Val) -> Val:
    """Where a part starts. Offsets are clamped, never trusted."""
    assert space.packed is not None
    stored = clamped_i32(read(space.operands["query_offsets"].value, [part - 1]), space.query_count)
    return select(part < 1, 0, select(part > space.sizes[space.packed] + 1, space.query_count, stored))


def _first_slot(space: Space, part: Val) -> Val:
    return value_of(space.query_cut.first_slot(_bound(space, part), part))


def packed_part(space: Space, number: Val) -> Part:
    """`number` may be a tile, for several parts at once."""
    assert space.packed is not None
    sequences, first = space.sizes[space.packed], _bound(space, number)
    queries = Span(first, maximum(_bound(space, number + 1) - first, 0))
    sequence = clamp(number - 1, 0, sequences - 1)
    keys = Span(0, space.key_count)
    if key_offsets := space.operands.get("key_offsets"):
        start, end = (clamped_i32(read(key_offsets.value, [sequence + i]), space.key_count) for i in (0, 1))
        keys = Span(start, maximum(end - start, 0))
    is_sequence = (number >= 1) & (number <= sequences)
    return Part(sequence, queries, Span(keys.start, select(is_sequence, keys.length, 0)), _first_slot(space, number))
