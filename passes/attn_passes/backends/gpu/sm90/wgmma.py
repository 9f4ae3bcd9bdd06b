"""Hopper's asynchronous matrix instruction."""

from collections.abc import Iterator, Sequence

from iree.compiler import ir
from xdsl.ir import SSAValue

from attn_dialect.gpu.buffers import buffer_of
from attn_dialect.gpu.copies import is_shared
from attn_dialect.gpu.encodings import ceil_div, encoding_as, round_up
from attn_dialect.gpu.layouts import Layout, register_shape
from attn_dialect.gpu.matmuls import MoveOperandOp, WgmmaOp, WgmmaWaitOp
from attn_dialect.gpu.registers import PinOp, SpliceOp
from attn_dialect.gpu.shared import CHUNK, PANEL, SWIZZLE_ROWS, Swizzled
from attn_dialect.types import bytes_of, shape_of
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import Format, split_products
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering, offset_in_first_stage
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.mbarriers import shared_base
from attn_passes.backends.gpu.sm90.roles import own_warpgroup
from attn_passes.targets.sm90.resources import WARPGROUP_ROWS

_K_BYTES = 32
"""Of the reduction, that one instruction takes."""
_UNIT = 16
"""A descriptor counts its address and its offsets in so many bytes."""
_ADDRESS_MASK = 2**18 - 1
_LEADING_OFFSET_BIT, _STRIDE_OFFSET_BIT, _SWIZZLE_BIT = 16, 32, 62
_SWIZZLE_128 = 1
_PIECE_COLUMNS = 64
"""One panel of a 16-bit tile."""
_HALVES = 0x3F003F00
"""Two of 0.5 in bf16."""


def _unknown_zero() -> Word:
    """Neither LLVM nor ptxas knows that grids have one dimension."""
    return ptx.special("ctaid.y")


def _address_in_stage(emitter: Emitter, tile: SSAValue, offset: Word | int) -> Word:
    """The offset and the result are in a descriptor's units."""
    in_first_stage = (shared_base(emitter) & _ADDRESS_MASK) // _UNIT + offset
    return in_first_stage + emitter.word(tile) * (buffer_of(tile).stage_bytes // _UNIT)


def _descriptor_of(emitter: Emitter, tile: SSAValue, first_row: Word | int = 0, first_column: int = 0) -> Word:
    """A shared-memory matrix descriptor, with the PTX manual's fields.

    A tile of 128 rows at byte 1024 has panels 16,384 bytes apart, and groups of eight rows 1,024 apart. So its address
    is 64, its leading offset 1024 and its stride offset 64, and with the swizzle it is 0x4000_0040_0400_0040.
    """
    panel_bytes = encoding_as(Swizzled, tile.type).panel_bytes
    start = offset_in_first_stage(tile) + first_column * bytes_of(tile.type) // PANEL * panel_bytes
    # Only two additions are left between the wait for a tile and its first wgmma, where the tensor cores may idle.
    low = _address_in_stage(emitter, tile, first_row * (PANEL // _UNIT))
    low += start // _UNIT | panel_bytes // _UNIT << _LEADING_OFFSET_BIT
    # With a high word that it knows, ptxas would take four instructions for each step along the tile instead of one.
    hidden = _unknown_zero().to(64, signed=False) << _STRIDE_OFFSET_BIT
    high = hidden | (SWIZZLE_ROWS * PANEL // _UNIT << _STRIDE_OFFSET_BIT | _SWIZZLE_128 << _SWIZZLE_BIT)
    return low.to(64, signed=False) | high


def _descriptor_of_addend(emitter: Emitter, tile: SSAValue) -> Word:
    """Without a swizzle. Its leading offset is 0, so a step reads each row's eight terms twice."""
    low = _address_in_stage(emitter, tile, offset_in_first_stage(tile) // _UNIT)
    return low.to(64, signed=False) | SWIZZLE_ROWS * CHUNK // _UNIT << _STRIDE_OFFSET_BIT


def _distance(tile: SSAValue, part: int, step: int, is_k_major: bool) -> int:
    """From the tile's descriptor to that of one instruction's share of it."""
    shared, size = encoding_as(Swizzled, tile.type), bytes_of(tile.type)
    panel, within = divmod(step * _K_BYTES, PANEL)
    start = panel * shared.panel_bytes + within if is_k_major else step * _K_BYTES // size * PANEL
    return (part * shared.part_bytes(shape_of(tile.type)[1], size) + start) // _UNIT


def _pieces(emitter: Emitter, op: WgmmaOp) -> Iterator[tuple[int, int, int]]:
    """Each instruction's first column, its width, and how far its part of the second tile lies from the descriptor.

    ptxas wants an instruction to fit the registers that a thread has at launch, which with three CTAs are few.
    """
    columns, shared = round_up(op.columns, 8), encoding_as(Swizzled, op.ins[1].type)
    width = _PIECE_COLUMNS if emitter.kernel.number("ctas_per_sm", 1) > 2 else columns
    bytes_apart = _PIECE_COLUMNS * PANEL if op.transpose_rhs else shared.panel_bytes
    for number, start in enumerate(range(0, columns, width)):
        yield start, min(width, columns - start), number * bytes_apart // _UNIT


def _in_register_order(tile: Tile, columns: int) -> list[ir.Value]:
    return [tile.at(row, pair + i) for pair in range(0, columns, 2) for row in (0, 1) for i in (0, 1)]


def _pin(registers: Sequence[ir.Value], text: str = "") -> list[ir.Value]:
    """Has LLVM compute the registers before this point, and use them only after it."""
    return ptx.asm(text, updated=registers)


def _pin_tiles(tiles: Sequence[Tile], text: str = "") -> list[Tile]:
    pinned = iter(_pin([register for tile in tiles for register in tile.flat()], text))
    return [Tile.build(*tile.shape, lambda row, column: next(pinned)) for tile in tiles]


def _start(emitter: Emitter, op: WgmmaOp) -> Tile:
    """All its instructions are one piece of assembly, so that LLVM puts nothing between them."""
    (lhs, rhs), format_ = op.ins, Format.of(op.ins[1].type)
    columns = round_up(op.columns, 8)
    count, steps = columns // 2, ceil_div(op.reduction * format_.size, _K_BYTES)
    inputs: list[ptx.Operand] = [_descriptor_of(emitter, rhs, first_column=op.number("first_column"))]
    if is_shared(lhs):
        # Transposed, a warpgroup's 64 rows are one panel.
        rows_apart = encoding_as(Swizzled, lhs.type).panel_bytes // PANEL if op.transpose_lhs else WARPGROUP_ROWS
        inputs.append(_descriptor_of(emitter, lhs, own_warpgroup(emitter) * rows_apart))
    else:
        words = emitter.tiles[lhs]
        inputs += [words.at(row, word) for word in range(words.shape[1]) for row in (0, 1)]

    is_mn_major = [bool(op.transpose_lhs)] * is_shared(lhs) + [not op.transpose_rhs]
    transposes = list(map(int, is_mn_major)) if format_.size == 2 else []
    depth_and_types = f"k{_K_BYTES // format_.size}.f32.{format_.name}.{format_.name}"
    initial = None if op.addend else op.plus
    lines = ["{ .reg .b64 a, b; wgmma.fence.sync.aligned;"]
    products = [(left, right, step) for left, right in split_products(format_.split) for step in range(steps)]
    for position, (left, right, step) in enumerate(products):
        if is_shared(lhs):
            lines.append(f"add.s64 a, ${count + 1}, {_distance(lhs, left, step, not op.transpose_lhs)};")
        first = "a" if is_shared(lhs) else f"{{{ptx.slots(count + 1 + 4 * (left * steps + step), 4)}}}"
        accumulates = int(position > 0 or initial is not None)
        flags = ", ".join(map(str, [accumulates, 1, 1, *transposes]))
        for start, width, offset in _pieces(emitter, op):
            lines.append(f"add.s64 b, ${count}, {_distance(rhs, right, step, bool(op.transpose_rhs)) + offset};")
            name = f"wgmma.mma_async.sync.aligned.m64n{width}{depth_and_types}"
            lines.append(f"{name} {{{ptx.slots(start // 2, width // 2)}}}, {first}, b, {flags};")
    if op.addend:
        descriptor, halves = f"${count + len(inputs)}", ", ".join([f"${count + len(inputs) + 1}"] * 4)
        inputs += [_descriptor_of_addend(emitter, op.addend), _HALVES]
        for start, width, _ in _pieces(emitter, op):
            lines.append(f"add.s64 b, {descriptor}, {start * CHUNK // _UNIT};")
            name = f"wgmma.mma_async.sync.aligned.m64n{width}k16.f32.bf16.bf16"
            lines.append(f"{name} {{{ptx.slots(start // 2, width // 2)}}}, {{{halves}}}, b, 1, 1, 1, 0;")
    text = " ".join([*lines, "wgmma.commit_group.sync.aligned; }"])

    if initial is None:
        registers = ptx.asm(text, inputs, outputs=[ir.F32Type.get()] * count)
    else:
        registers = ptx.asm(text, inputs, updated=_pin(_in_register_order(emitter.tiles[initial], count // 2)))
    return Tile.build(2, count // 2, lambda row, column: registers[column // 2 * 4 + row * 2 + column % 2])


def _wait(emitter: Emitter, op: WgmmaWaitOp) -> list[Tile]:
    return _pin_tiles(emitter.all(op.started), f"wgmma.wait_group.sync.aligned {op.in_flight};")


def _move_operand(emitter: Emitter, op: MoveOperandOp) -> Tile:
    zero = ptx.opaque(_unknown_zero())
    return Tile.map(lambda words: (Word(words[0]) + zero).value, [emitter.tiles[op.source]])


def _splice(emitter: Emitter, op: SpliceOp) -> Tile:
    left, right = emitter.tiles[op.left], emitter.tiles[op.right]
    from_left = op.number("columns") // encoding_as(Layout, op.result.type).lanes_per_row
    rows, columns = register_shape(op.result.type)
    return Tile.build(rows, columns, lambda row, column: (left if column < from_left else right).at(row, column))


LOWERINGS: dict[str, Lowering] = {
    WgmmaOp.name: _start,
    WgmmaWaitOp.name: _wait,
    MoveOperandOp.name: _move_operand,
    SpliceOp.name: _splice,
    PinOp.name: lambda emitter, op: _pin_tiles([emitter.tiles[op.source]]),
}
