"""Between global memory and registers."""

from collections.abc import Sequence

from iree.compiler import ir
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, Operation

from attn_dialect.attn.tiles import LoadOp, StoreOp
from attn_dialect.gpu.copies import LoadOperandOp
from attn_dialect.gpu.encodings import ceil_div, encoding_as
from attn_dialect.gpu.lanes import Lanes
from attn_dialect.gpu.layouts import Operand
from attn_dialect.gpu.registers import VECTOR
from attn_dialect.gpu.shared import CHUNK
from attn_dialect.types import bits_of, bytes_of, element_of, shape_of
from attn_passes.backends import emit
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
            _swap_and_store(
                emitter.isa, thread, address, is_live, pack_words(registers), row_bytes, width // thread.layout.run
            )
            continue
        for first in range(0, len(columns), width):
            offset, exists = columns[first]
            values = registers[first : first + width]
            values = pack_words(values) if size <= 4 <= width * size else values
            emitter.isa.store_if(is_live if exists is None else is_live & exists, emit.advance(address, offset), values)


def _swap_and_store(
    isa: Isa, thread: Thread, address: ir.Value, is_live: Word, words: list[ir.Value], row_bytes: int, sharers: int
) -> None:
    """Two or four lanes, the `sharers`, each hold a part of a chunk. They swap, so that each writes whole chunks."""
    lanes, lane, count = thread.layout.lanes_per_row, place_in_row(thread), CHUNK // 4
    chunk = lane if sharers == lanes else lane % sharers * (lanes // sharers) + lane // sharers
    own = emit.advance(address, chunk * CHUNK)
    for group in range(ceil_div(len(words), count)):
        block = swapped(isa, thread, (words[group * count :] + words[-1:] * count)[:count], sharers)
        start = group * lanes * CHUNK
        only_if = is_live if start + lanes * CHUNK <= row_bytes else is_live & (chunk * CHUNK < row_bytes - start)
        isa.store_if(only_if, emit.advance(own, start), block)


def place_in_row(thread: Thread) -> Word:
    stride = thread.layout.lane_stride
    return (thread.number // stride if stride > 1 else thread.number) % thread.layout.lanes_per_row


def swapped(isa: Isa, thread: Thread, words: Sequence[ir.Value], lanes: int) -> list[ir.Value]:
    """Among so many lanes of a row, lane i gets the i-th part of everyone's words. Doing it again undoes it."""
    block, lane = list(words), place_in_row(thread)
    for bit in range(1, lanes // 2 + 1):
        is_high, apart = (lane & bit) >= 1, bit * len(block) // lanes
        for low in (index for index in range(len(block)) if not index & apart):
            a, b = block[low], block[low | apart]
            received = isa.shuffle(is_high.choose(a, b), "bfly", bit * thread.layout.lane_stride)
            block[low], block[low | apart] = is_high.choose(received, a), is_high.choose(b, received)
    return block


LOWERINGS: dict[str, Lowering] = {
    LoadOp.name: _load,
    StoreOp.name: _store,
    LoadOperandOp.name: _load_operand,
}
