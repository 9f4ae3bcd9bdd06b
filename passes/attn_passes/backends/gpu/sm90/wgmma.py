"""Hopper's asynchronous matrix instruction."""

from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir

from attn_dialect.attn.tiles import MatmulOp
from attn_dialect.types import shape_of
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.formats import plane_pairs
from attn_passes.backends.gpu.lanes import round_up
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.streams import PANEL, STEP, Stream
from attn_passes.backends.gpu.tiles import Tile


@dataclass(frozen=True)
class SharedOperand:
    stream: Stream
    address: Word

    def descriptor(self) -> Word:
        """128-byte swizzle; the distances between groups of eight rows and between panels; all in units of 16 bytes."""
        fixed = 1 << 62 | 8 * PANEL >> 4 << 32 | self.stream.panel_bytes >> 4 << 16
        return ((self.address & 0x3FFFF) >> 4).to(64, signed=False) | fixed

    def distance(self, plane: int, step: int, along_columns: bool) -> int:
        """From the descriptor to one instruction's part of the tile."""
        panel, within = divmod(step * STEP, PANEL)
        start = panel * self.stream.panel_bytes + within if along_columns else step * 16 * PANEL
        return plane * self.stream.plane_bytes + start >> 4


def _in_register_order(tile: Tile, columns: int) -> list[ir.Value]:
    return [tile.at(row, pair + i) for pair in range(0, columns, 2) for row in (0, 1) for i in (0, 1)]


def start(op: MatmulOp, lhs: SharedOperand | Tile, rhs: SharedOperand, plus: Tile | None) -> Tile:
    """Starts a matmul as one group. Its result may not be touched before `finish`.

    An `lhs` in registers has, for each of the thread's two rows, a word for each pair of columns, plane after plane.
    """
    format_, depth = rhs.stream.format, shape_of(op.ins[0].type)[1]
    width = round_up(shape_of(op.result.type)[1], 8)
    count, steps = width // 2, -(-depth * format_.size // STEP)
    inputs: list[ptx.Operand] = [rhs.descriptor()]
    if isinstance(lhs, SharedOperand):
        inputs.append(lhs.descriptor())
    else:
        inputs += [lhs.at(row, word) for word in range(lhs.shape[1]) for row in (0, 1)]

    name = f"wgmma.mma_async.sync.aligned.m64n{width}k{STEP // format_.size}.f32.{format_.name}.{format_.name}"
    transposes = [0] * isinstance(lhs, SharedOperand) + [int(not op.transpose_rhs)] if format_.size == 2 else []
    lines = ["{ .reg .b64 a, b; wgmma.fence.sync.aligned;"]
    parts = [(left, right, step) for left, right in plane_pairs(format_.planes) for step in range(steps)]
    for position, (left, right, step) in enumerate(parts):
        lines.append(f"add.s64 b, ${count}, {rhs.distance(right, step, bool(op.transpose_rhs))};")
        if isinstance(lhs, SharedOperand):
            lines.append(f"add.s64 a, ${count + 1}, {lhs.distance(left, step, True)};")
        first = "a" if isinstance(lhs, SharedOperand) else f"{{{ptx.slots(count + 1 + 4 * (left * steps + step), 4)}}}"
        flags = ", ".join(map(str, [int(position > 0 or plus is not None), 1, 1, *transposes]))
        lines.append(f"{name} {{{ptx.slots(0, count)}}}, {first}, b, {flags};")
    text = " ".join([*lines, "wgmma.commit_group.sync.aligned; }"])
    if plus is None:
        registers = ptx.asm(text, inputs, outputs=[ir.F32Type.get()] * count)
    else:
        registers = ptx.asm(text, inputs, updated=pin(_in_register_order(plus, count // 2)))
    return Tile.build(2, count // 2, lambda row, column: registers[column // 2 * 4 + row * 2 + column % 2])


def pin(registers: Sequence[ir.Value], text: str = "") -> list[ir.Value]:
    """Has LLVM compute the registers before this point, and use them only after it."""
    return ptx.asm(text, updated=registers)


def finish(registers: Sequence[ir.Value], still_running: int = 0) -> list[ir.Value]:
    """Waits for all but the latest groups, whose results must be among `registers`."""
    return pin(registers, f"wgmma.wait_group.sync.aligned {still_running};")
