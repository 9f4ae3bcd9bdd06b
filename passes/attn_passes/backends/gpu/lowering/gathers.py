"""Reads and additions in global memory, at a position of its own for each element."""

from collections.abc import Sequence
from functools import reduce
from itertools import product

from iree.compiler import ir

from attn_dialect.attn.tiles import FetchAddOp, GatherOp, ScatterAddOp
from attn_dialect.types import bytes_of, tile_shape
from attn_passes.backends import emit
from attn_passes.backends.arguments import Buffer
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.diagonals import Diagonals
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.memory import from_memory, place_in_row, swapped, vector_width
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import elements_of, load_adjacent, pack_words


def _gather(emitter: Emitter, op: GatherOp) -> Tile:
    if vector_width(op) > 1:
        return _gather_in_vectors(emitter, op)
    if diagonals := Diagonals.of(emitter, op.at, op.result.type):
        return _gather_by_diagonals(emitter, op, diagonals)
    return _one_by_one(emitter, op)


def _one_by_one(emitter: Emitter, op: GatherOp) -> Tile:
    addresses = _addresses(emitter.buffers[op.source], emitter.all(op.at))
    return Tile.map(lambda address: _element(op, address[0]), [addresses])


def _element(op: GatherOp, address: ir.Value) -> ir.Value:
    size = bytes_of(op.source.type)
    return from_memory(emit.load(address, emit.integer(8 * size), size), op.result.type)


def _gather_by_diagonals(emitter: Emitter, op: GatherOp, diagonals: Diagonals) -> Tile:
    """One read for each. Where they turn out to be neighbours in the tensor, all take the same address register."""
    buffer = emitter.buffers[op.source]
    addresses = _addresses(buffer, emitter.all(op.at))
    first = addresses.at(*diagonals.slots[0][0])

    def anywhere() -> list[ir.Value]:
        return [_element(op, addresses.at(*slots[0])) for slots in diagonals.slots]

    if (run := diagonals.run(emitter, op.at)) is None:
        return diagonals.spread(anywhere())
    is_broken = run.is_broken | Word(buffer.strides[-1], 64).compare("ne", 1)

    def in_a_run() -> list[ir.Value]:
        elements = [_element(op, emit.advance(first, step * bytes_of(op.source.type))) for step in run.steps]
        emitter.isa.opaque(Word(0))  # Or LLVM merges the two arms' loads, and gives each an address register again.
        return elements

    return diagonals.spread(emit.branch_like(emitter.isa.any_lane(is_broken), anywhere, in_a_run))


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
            words += swapped(emitter.isa, thread, vector, thread.layout.lanes_per_row) if width > run else vector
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
    row_offsets, column_offsets = thread.row_offsets(rows), thread.layout.column_offsets(columns)

    def term(i: int, j: int) -> Word:
        exists = (thread.first_row() + row_offsets[i] < rows) & (thread.first_column() + column_offsets[j] < columns)
        return Word(exists.choose(terms.at(i, j), Word(0, 64).value))

    diagonals = Diagonals.of(emitter, op.at, op.value.type)
    apart = [[slot] for slot in product(range(len(row_offsets)), range(len(column_offsets)))]
    for slots in diagonals.slots if diagonals else apart:
        total = reduce(Word.__add__, (term(*slot) for slot in slots))
        emitter.isa.add_if(total.compare("ne", 0), addresses.at(*slots[0]), total.value)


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
