"""Tile loads by the tensor memory accelerator.

A tensor map here describes no tensor, only the shape of a tile and the strides of its rows:

    columns, (heads of a pack), rows, low address, high address

The last two axes step by 16 bytes and by 16 GiB, so coordinates reach any address, and one map serves every tensor with
those strides. They count from an origin in mapped memory, because a copy that is wholly out of bounds touches it.

The row axis is as long as the tile. Starting n rows into it, and n rows earlier in memory, leaves the tile's last n
rows out of bounds, which the hardware fills with zeros without reading them.
"""

from dataclasses import dataclass
from typing import Any

from iree.compiler import ir

from attn_dialect.types import shape_of
from attn_passes.backends.arguments import Buffer
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.memory import Access
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.streams import PANEL, Stream

_LOW_SHIFT, _HIGH_SHIFT = 4, 34
_ADDRESS_STEPS = 2**30
_SWIZZLE_128 = 3


@dataclass(frozen=True)
class TensorMap:
    stream: Stream
    cluster: int
    origin: Word

    @property
    def is_multicast(self) -> bool:
        return self.cluster > 1 and not self.stream.is_divided

    @property
    def box_positions(self) -> int:
        """How far along the row axis one workgroup's copy reaches."""
        rows = self.stream.rows // self.cluster if self.is_multicast else self.stream.rows
        return -(-rows // self.stream.load.pack_size)

    @property
    def positions(self) -> int:
        load = self.stream.load
        return -(-shape_of(load.result.type)[0] // load.pack_size)

    def describe(self) -> dict[str, Any]:
        """Each axis's size and box, innermost first. Strides are those of the tensor's `row_axes`, then fixed ones."""
        load = self.stream.load
        pack = [load.pack_size] if len(load.row_axes) == 2 else []
        return {
            "element_bytes": self.stream.format.size,
            "sizes": [shape_of(load.source.type)[-1], *pack, self.positions, _ADDRESS_STEPS, _ADDRESS_STEPS],
            "box": [PANEL // self.stream.format.size, *pack, self.box_positions, 1, 1],
            "row_axes": list(reversed(load.row_axes)),
            "address_strides": [1 << _LOW_SHIFT, 1 << _HIGH_SHIFT],
        }

    def write(self, address: ir.Value, buffer: Buffer) -> None:
        """Fills in a zeroed map on the device, as the launcher does on the host for a direct kernel."""
        fields = self.describe()

        def replace(field: str, bits: int, operands: str, *inputs: Word) -> None:
            ptx.asm(f"tensormap.replace.tile.{field}.b1024.b{bits} [$0], {operands};", [address, *inputs])

        replace("global_address", 64, "$1", self.origin)
        replace("rank", 32, str(len(fields["sizes"]) - 1))
        replace("elemtype", 32, str(fields["element_bytes"] - 1))
        replace("swizzle_mode", 32, str(_SWIZZLE_128))
        for axis, (size, box) in enumerate(zip(fields["sizes"], fields["box"], strict=True)):
            for field, value in (("global_dim", size), ("box_dim", box), ("element_stride", 1)):
                replace(field, 32, f"{axis}, $1", Word(value))
        strides = [buffer.strides[axis] * fields["element_bytes"] for axis in fields["row_axes"]]
        for axis, stride in enumerate([*strides, *fields["address_strides"]]):
            replace("global_stride", 64, f"{axis}, $1", Word(stride, 64))
        ptx.asm("fence.proxy.tensormap::generic.release.gpu;")
        ptx.asm("fence.proxy.tensormap::generic.acquire.gpu [$0], 128;", [address])

    def copy(
        self, map_address: ir.Value, access: Access, stage: Word, full: Word, rank: Word, policy: Word | None
    ) -> None:
        """Starts the copy of one tile. One thread runs this."""
        stream, pack = self.stream, self.stream.load.pack_size
        dead = Word(0)
        if access.live is not None:
            dead = (Word(self.positions) - (access.live.apply("maxsi", 0) + (pack - 1)) // pack).apply("maxsi", 0)
        positions: list[Word | int] = [Word(position.at(0)) for position in access.at]
        first_column, positions[-1] = Word(positions[-1]), 0
        positions[stream.load.row_axes[0]] -= dead  # type: ignore[operator]
        address = ptx.address_bits(access.buffer.address(positions)) - self.origin
        low, high = (address >> _LOW_SHIFT).to(32) & _ADDRESS_STEPS - 1, (address >> _HIGH_SHIFT).to(32)
        outer = [*[0] * (len(stream.load.row_axes) - 1), dead + rank * self.box_positions, low, high]

        box_bytes = self.box_positions * pack * PANEL
        expected = stream.panels * box_bytes * (self.cluster if self.is_multicast else 1)
        ptx.asm(f"mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], {expected};", [full])
        text = f"cp.async.bulk.tensor.{len(outer) + 1}d.shared::cluster.global.mbarrier::complete_tx::bytes"
        operands = f"[$0], [$1, {{{ptx.slots(3, len(outer) + 1)}}}], [$2]"
        if self.is_multicast:
            text, operands = f"{text}.multicast::cluster", f"{operands}, {2**self.cluster - 1}"
            stage += rank * box_bytes
        if policy is not None:
            text, operands, outer = f"{text}.L2::cache_hint", f"{operands}, ${len(outer) + 4}", [*outer, policy]
        for panel in range(stream.panels):
            column = first_column + panel * PANEL // stream.format.size
            ptx.asm(f"{text} {operands};", [stage + panel * stream.panel_bytes, map_address, full, column, *outer])
