"""Reads and additions in global memory, at a position of its own for each element."""

from collections.abc import Sequence
from functools import reduce

from iree.compiler import ir

from attn_dialect.attn.tiles import FetchAddOp, GatherOp, ScatterAddOp
from attn_dialect.types import bytes_of, tile_shape
from attn_passes.backends import emit
from attn_passes.backends.arguments import Buffer
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.memory import from_memory, place_in_row, swapped, vector_width
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import elements_of, load_adjacent, pack_words


def _gather(emitter: Emitter, op: GatherOp) -> Tile:
    if vector_width(op) > 1:
        return _gather_in_vectors(emitter, op)
    return _one_by_one(emitter, op)


def _one_by_one(emitter: Emitter, op: GatherOp) -> Tile:
    size = bytes_of(op.source.type)

    def element(address: Sequence[ir.Value]) -> ir.Value:
        return from_memory(emit.load(address[0], emit.integer(8 * size), size), op.result.type)

    return Tile.map(element, [_addresses(emitter.buffers[op.source], emitter.all(op.at))])


def _gather_in_vectors(emitter: Emitter, op: GatherOp) -> Tile:
    """A warp whose columns turn out to be adjacent and aligned reads vectors. Any other goes one by one."""
    buffer, (*outer, last), thread = emitter.buffers[op.source], emitter.all(op.at), emitter.thread_of(op.result.type)
    size, width, run = bytes_of(op.source.type), vector_width(op), thread.layout.run
    offsets = thread.layout.column_offsets(tile_shape(op.result.type)[1])
    first = Word(last.at(0, 0)) - thread.first_column()
    rows = _addresses(buffer, [*outer, Tile.of(first)]).flat()
    # Positions rise by at most 1 from column to column, so the two ends tell.
    faults = [(Word(last.at(0, len(offsets) - 1)) - Word(last.at(0, 0))).compare("ne", offsets[-1])]
    faults += [Word(buffer.strides[-1], 64).compare("ne", 1)]
    faults += [(_bits_of(row) % (width * size)).compare("ne", 0) for row in rows]

    def vectors(row: ir.Value) -> list[ir.Value]:
        own, words = emit.advance(row, place_in_row(thread) * (width * size)), []
        for start in offsets[::width]:
            vector = load_adjacent(emit.advance(own, start * size), 32, width * size // 4)
            words += swapped(emitter.isa, thread, vector) if width > run else vector
        return words

    words = emit.branch_like(
        emitter.isa.any_lane(reduce(Word.__or__, faults)),
        lambda: [word for row in _one_by_one(emitter, op).registers for word in pack_words(row)],
        lambda: [word for row in rows for word in vectors(row)],
    )
    packed = ir.VectorType.get([4 // size], emit.machine_type(op.result.type))
    elements = [element for word in words for element in elements_of(emit.bitcast(word, packed))]
    return Tile.build(len(rows), len(offsets), lambda row, column: elements[row * len(offsets) + column])


def _bits_of(address: ir.Value) -> Word:
    return Word(emit.create("llvm.ptrtoint", [address], [emit.integer(64)]).result).to(32)


def _scatter_add(emitter: Emitter, op: ScatterAddOp) -> None:
    """Padding, and the lanes that repeat a row's value, add nothing."""
    addresses, terms = _addresses(emitter.buffers[op.into], emitter.all(op.at)), emitter.tiles[op.value]
    (rows, columns), thread = tile_shape(op.value.type), emitter.thread_of(op.value.type)
    for i, row in enumerate(thread.row_offsets(rows)):
        for j, column in enumerate(thread.layout.column_offsets(columns)):
            exists = (thread.first_row() + row < rows) & (thread.first_column() + column < columns)
            only_if = exists & Word(terms.at(i, j)).compare("ne", 0)
            emitter.isa.add_if(only_if, addresses.at(i, j), terms.at(i, j))


def _fetch_add(emitter: Emitter, op: FetchAddOp) -> Tile:
    address = _addresses(emitter.buffers[op.into], emitter.all(op.at))
    return Tile.map(lambda operands: emit.atomic_add(*operands), [emitter.tiles[op.value], address])


def _addresses(buffer: Buffer, at: Sequence[Tile]) -> Tile:
    """Sums the offsets that vary by row and by column apart, so that each element costs one addition."""
    parts: dict[tuple[bool, bool], Tile] = {(False, False): Tile.of(Word(0, 64))}
    for axis, position in enumerate(at):
        offset = Tile.map(lambda xs, axis=axis: _axis_offset(buffer, axis, xs[0]), [position])  # type: ignore[misc]
        varies = position.shape[1] > 1, position.shape[0] > 1
        parts[varies] = Tile.map(_sum, [parts[varies], offset]) if varies in parts else offset

    def element(offsets: Sequence[ir.Value]) -> ir.Value:
        address = buffer.pointer
        for offset in offsets:
            address = emit.advance(address, Word(offset))
        return address

    return Tile.map(element, [parts[varies] for varies in sorted(parts)])


def _axis_offset(buffer: Buffer, axis: int, position: ir.Value) -> ir.Value:
    return buffer.offset([Word(position) if other == axis else 0 for other in range(len(buffer.strides))]).value


def _sum(values: Sequence[ir.Value]) -> ir.Value:
    return (Word(values[0]) + Word(values[1])).value


LOWERINGS: dict[str, Lowering] = {GatherOp.name: _gather, ScatterAddOp.name: _scatter_add, FetchAddOp.name: _fetch_add}
