"""Between global memory and registers."""

from collections.abc import Sequence

from iree.compiler import ir
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, Operation

from attn_dialect.attn.tiles import FetchAddOp, GatherOp, LoadOp, ScatterAddOp, StoreOp
from attn_dialect.gpu.copies import LoadOperandOp
from attn_dialect.gpu.encodings import ceil_div, encoding_as
from attn_dialect.gpu.lanes import Lanes
from attn_dialect.gpu.layouts import Operand
from attn_dialect.gpu.registers import VECTOR
from attn_dialect.gpu.shared import CHUNK
from attn_dialect.types import bits_of, bytes_of, element_of, shape_of, tile_shape
from attn_passes.backends import emit
from attn_passes.backends.arguments import Buffer
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import Format
from attn_passes.backends.gpu.lowering.access import Access
from attn_passes.backends.gpu.lowering.conversions import convert
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.isa import Isa
from attn_passes.backends.gpu.lowering.threads import Thread
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import elements_of, pack_words


def vector_width(op: Operation) -> int:
    width = op.attributes.get(VECTOR)
    return width.value.data if isinstance(width, IntegerAttr) else 1


def from_memory(bits: ir.Value, type_: Attribute) -> ir.Value:
    return Word(bits).compare("ne", 0).value if bits_of(type_) == 1 else emit.bitcast(bits, emit.machine_type(type_))


def _gather(emitter: Emitter, op: GatherOp) -> Tile:
    size = bytes_of(op.source.type)

    def element(address: Sequence[ir.Value]) -> ir.Value:
        return from_memory(emit.load(address[0], emit.integer(8 * size), size), op.result.type)

    return Tile.map(element, [_addresses(emitter.buffers[op.source], emitter.all(op.at))])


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


def _load(emitter: Emitter, op: LoadOp) -> Tile:
    access = Access.of(emitter, op, op.source, op.result.type)
    if access.thread and vector_width(op) > 1:
        return _load_runs(access, access.thread)
    columns = access.columns()

    def element(address: ir.Value, is_live: Word, offset: Word, exists: Word | None) -> ir.Value:
        only_if = is_live if exists is None else is_live & exists
        [bits] = emitter.isa.load_if(only_if, emit.advance(address, offset), 8 * bytes_of(access.tile))
        return from_memory(bits, access.tile)

    return Tile([[element(*row, *column) for column in columns] for row in access.rows()])


def _load_runs(access: Access, thread: Thread) -> Tile:
    run = thread.layout.run
    starts = thread.layout.column_offsets(shape_of(access.tile)[1])[::run]
    packed = ir.VectorType.get([32 // bits_of(access.tile)], emit.machine_type(access.tile))

    def row(address: ir.Value, is_live: Word) -> list[ir.Value]:
        runs = (access.read(address, thread.first_column() + start, run, is_live, True) for start in starts)
        return [element for words in runs for word in words for element in elements_of(emit.bitcast(word, packed))]

    return Tile([row(address, is_live) for address, is_live in access.rows()])


def _load_operand(emitter: Emitter, op: LoadOperandOp) -> Tile:
    operand = encoding_as(Operand, op.result.type)
    access = Access.of(emitter, op, op.source, op.tile_type, operand.mma)
    order = Lanes(operand.lanes_per_row, operand.k_run, operand.lane_stride)
    first, rows = order.place(emitter.thread_in(operand.mma).number) * order.run, []
    for address, is_live in access.rows():
        columns = (first + start for start in range(0, operand.columns, order.period))
        words = [
            word for column in columns for word in access.read(address, column, order.run, is_live, bool(op.aligned))
        ]
        parts = convert(emitter.isa, words, element_of(op.source.type), Format.of(op.result.type))
        rows.append([word for part in parts for word in part])
    return Tile(rows)


def _store(emitter: Emitter, op: StoreOp) -> None:
    access, tile = Access.of(emitter, op, op.into, op.value.type), emitter.tiles[op.value]
    thread, width, size, columns = access.thread, vector_width(op), bytes_of(access.tile), access.columns()
    if bits_of(access.tile) == 1:
        tile = Tile.map(lambda flags: Word(flags[0]).to(8, signed=False).value, [tile])
    for slot, (address, is_live) in enumerate(access.rows()):
        registers = [tile.at(slot, column) for column in range(len(columns))]
        if thread and len(shape_of(access.tile)) == 1:
            is_live &= thread.first_column() < 1
        if thread and width > thread.layout.run:
            row_bytes = shape_of(access.tile)[1] * size
            _swap_and_store(emitter.isa, thread, address, is_live, pack_words(registers), row_bytes)
            continue
        for first in range(0, len(columns), width):
            offset, exists = columns[first]
            values = registers[first : first + width]
            values = pack_words(values) if size <= 4 <= width * size else values
            emitter.isa.store_if(is_live if exists is None else is_live & exists, emit.advance(address, offset), values)


def _swap_and_store(
    isa: Isa, thread: Thread, address: ir.Value, is_live: Word, words: list[ir.Value], row_bytes: int
) -> None:
    """The four lanes of a row each hold a quarter of every chunk. They swap, so that each writes whole chunks."""
    lanes = thread.layout.lanes_per_row
    lane = thread.number % lanes
    own = emit.advance(address, lane * CHUNK)
    for group in range(ceil_div(len(words), lanes)):
        block = (words[group * lanes :] + words[-1:] * lanes)[:lanes]
        for bit in (1, 2):
            is_high = (lane & bit) >= 1
            for low in (index for index in range(lanes) if not index & bit):
                a, b = block[low], block[low | bit]
                received = isa.shuffle(is_high.choose(a, b), "bfly", bit)
                block[low], block[low | bit] = is_high.choose(received, a), is_high.choose(b, received)
        start = group * lanes * CHUNK
        only_if = is_live if start + lanes * CHUNK <= row_bytes else is_live & (lane * CHUNK < row_bytes - start)
        isa.store_if(only_if, emit.advance(own, start), block)


LOWERINGS: dict[str, Lowering] = {
    LoadOp.name: _load,
    StoreOp.name: _store,
    GatherOp.name: _gather,
    ScatterAddOp.name: _scatter_add,
    FetchAddOp.name: _fetch_add,
    LoadOperandOp.name: _load_operand,
}
