"""stmatrix and ldmatrix on swizzled tiles. In a store, each warp keeps to its own rows, so none waits for another."""

from iree.compiler import ir
from xdsl.ir import SSAValue

from attn_dialect.gpu.buffers import buffer_of
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.matrices import WARP_ROWS, ReadTileOp, TmaStoreOp
from attn_dialect.gpu.panels import StorePanelOp, WritePanelOp
from attn_dialect.gpu.shared import CHUNK, PANEL, SWIZZLE_ROWS, Swizzled
from attn_dialect.types import bytes_of, shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.lowering.words import elements_of, pack_words
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.mbarriers import arrive, shared_base
from attn_passes.backends.gpu.sm90.pipelines import full_barrier, release, shared_address
from attn_passes.backends.gpu.sm90.tma import coordinates_of, is_elected

_MATRIX_COLUMNS = 8
_WARP_BYTES = WARP_ROWS * PANEL
"""Of a stage."""


def _thread_in_role(emitter: Emitter) -> Word:
    """Hidden from LLVM, or what follows from it would hold registers throughout the loops."""
    return ptx.opaque(emitter.thread_id) - emitter.role.first_warp * ptx.WARP


def _swizzled_offset(row: Word, byte: Word) -> Word:
    """In a panel. Other bytes of that row are an exclusive or away."""
    return row * PANEL + (byte ^ row % SWIZZLE_ROWS * CHUNK)


def _offset_in_stage(thread: Word, size: int) -> Word:
    """Of the thread's first write. An stmatrix takes a row's address from each lane."""
    lane = thread % ptx.WARP
    row, byte = (lane % WARP_ROWS, lane // WARP_ROWS * CHUNK) if size == 2 else (lane // 4, lane % 4 * 8)
    return thread // ptx.WARP * _WARP_BYTES + _swizzled_offset(row, byte)


def _write_halves(tile: Tile, groups: range, own: Word) -> None:
    """`groups` number the eights of columns."""
    for first in range(0, len(groups), 2):
        pairs = [tile.at(row, 2 * group + i) for group in groups[first : first + 2] for row in (0, 1) for i in (0, 1)]
        words = pack_words(pairs)
        name = f"stmatrix.sync.aligned.m8n8.x{len(words)}.shared.b16"
        ptx.asm(f"{name} [$0], {{{ptx.slots(1, len(words))}}};", [own ^ first * CHUNK, *words])


def _write_words(tile: Tile, groups: range, own: Word) -> None:
    for place, group in enumerate(groups):
        for row in (0, 1):
            address = (own ^ place * _MATRIX_COLUMNS * 4) + row * SWIZZLE_ROWS * PANEL
            ptx.store("shared", address, [tile.at(row, 2 * group + i) for i in (0, 1)])


def _write_columns(emitter: Emitter, value: SSAValue, first: int, own: Word) -> None:
    """As many as a panel holds, from the `first` on."""
    size = bytes_of(value.type)
    stop = min(first + PANEL // size, shape_of(value.type)[1])
    write = _write_halves if size == 2 else _write_words
    write(emitter.tiles[value], range(first // _MATRIX_COLUMNS, stop // _MATRIX_COLUMNS), own)


def _start_copy(tensor_map: ir.Value, start: Word, at: list[Word | int], only_if: Word) -> None:
    """From shared memory, as a group of its own."""
    name = f"cp.async.bulk.tensor.{len(at)}d.global.shared::cta.bulk_group"
    ptx.asm(f"{name} [$0, {{{ptx.slots(2, len(at))}}}], [$1];", [tensor_map, start, *at], only_if=only_if)
    ptx.asm("cp.async.bulk.commit_group;")


def _next_stages(emitter: Emitter, op: TmaStoreOp, count: int) -> list[Word]:
    """Takes so many stages of the ring, once TMA has read them."""
    stages = buffer_of(op.through).number("stages")
    if op.through not in emitter.handles:
        with emitter.entry.start():
            emitter.handles[op.through] = ptx.Variable()
    turn = emitter.handles[op.through].get()
    if count < stages:
        emitter.handles[op.through].set((turn + count) % stages)
    ptx.asm(f"cp.async.bulk.wait_group.read {stages - count}; bar.warp.sync -1;")
    return [(turn + step) % stages for step in range(count)]


def _store(emitter: Emitter, op: TmaStoreOp) -> None:
    buffer, size, (rows, columns) = buffer_of(op.through), bytes_of(op.value.type), shape_of(op.value.type)
    thread = _thread_in_role(emitter)
    offset, warp = _offset_in_stage(thread, size), ptx.uniform(thread // ptx.WARP)
    first_row = (warp + emitter.cluster_rank * emitter.role.warps) * WARP_ROWS
    live = (Word(rows) if op.live is None else emitter.word(op.live).apply("minsi", rows)) - first_row
    outer = coordinates_of(emitter, op, live, first_row)
    first_stage = shared_base(emitter) + buffer.number("offset")

    firsts, stages = range(0, columns, PANEL // size), buffer.number("stages")
    for start in range(0, len(firsts), stages):
        batch = firsts[start : start + stages]
        panels = [first_stage + stage * buffer.stage_bytes for stage in _next_stages(emitter, op, len(batch))]
        for first, panel in zip(batch, panels, strict=True):
            _write_columns(emitter, op.value, first, panel + offset)
        ptx.asm("fence.proxy.async.shared::cta; bar.warp.sync -1;")
        # No branch: between wgmmas in flight, one would have ptxas serialize them.
        is_storing = is_elected() & (live >= 1)
        for first, panel in zip(batch, panels, strict=True):
            at = [emitter.word(op.at[-1]) + first, *outer]
            _start_copy(emitter.handles[op.map][0], panel + warp * _WARP_BYTES, at, is_storing)


def _write_panel(emitter: Emitter, op: WritePanelOp) -> None:
    offset = _offset_in_stage(_thread_in_role(emitter), bytes_of(op.value.type))
    _write_columns(emitter, op.value, op.number("first_column"), shared_address(emitter, op.into) + offset)
    ptx.asm("bar.warp.sync -1;")
    arrive(full_barrier(emitter, op.into), emitter.thread_id % ptx.WARP < 1)


def _store_panel(emitter: Emitter, op: StorePanelOp) -> None:
    live = Word(shape_of(op.tensor_map.tile)[0]) if op.live is None else emitter.word(op.live)
    at = [emitter.word(op.at[-1]), *coordinates_of(emitter, op, live)]
    _start_copy(emitter.handles[op.map][0], shared_address(emitter, op.panel), at, is_elected() & (live >= 1))
    ptx.asm("cp.async.bulk.wait_group.read 0; bar.warp.sync -1;")
    release(emitter, op.panel)


def _read(emitter: Emitter, op: ReadTileOp) -> Tile:
    """One ldmatrix for each 16 columns. Its four matrices go down the warp's rows first."""
    shared, start = encoding_as(Swizzled, op.tile.type), shared_address(emitter, op.tile)
    thread = _thread_in_role(emitter)
    lane, first_row = thread % ptx.WARP, thread // ptx.WARP * WARP_ROWS
    down, across = lane & _MATRIX_COLUMNS, lane // WARP_ROWS * _MATRIX_COLUMNS
    last_pack = emitter.word(op.live) - shared.pack

    def address(row: Word, column: Word) -> Word:
        row //= op.number("repeat", 1)
        row = row.apply("minsi", last_pack + row % shared.pack)
        return start + _swizzled_offset(row, column * 2 % PANEL) + column * 2 // PANEL * shared.panel_bytes

    name = f"ldmatrix.sync.aligned.m8n8.x4{'.trans' * bool(op.transposed)}.shared.b16"
    pair = ir.VectorType.get([2], emit.machine_type(op.result.type))
    rows: list[list[ir.Value]] = [[], []]
    for first in range(0, shape_of(op.result.type)[1], WARP_ROWS):
        if op.transposed:
            own = address(lane % _MATRIX_COLUMNS + across + first, first_row + down)
        else:
            panel, within = divmod(2 * first, PANEL)
            own = (address(first_row + lane % WARP_ROWS, across) ^ within) + panel * shared.panel_bytes
        for number, word in enumerate(ptx.asm(f"{name} {{{ptx.slots(0, 4)}}}, [$4];", [own], [emit.integer(32)] * 4)):
            rows[number % 2] += elements_of(emit.bitcast(word, pair))
    return Tile(rows)


LOWERINGS: dict[str, Lowering] = {
    TmaStoreOp.name: _store,
    WritePanelOp.name: _write_panel,
    StorePanelOp.name: _store_panel,
    ReadTileOp.name: _read,
}
