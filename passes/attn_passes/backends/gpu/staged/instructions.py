"""Each family's matrix instructions, under IREE's names for them.

An instruction adds `rows` × `depth` of a matmul's first tile, times `depth` × `columns` of its second, to the result.
AMD's are used transposed (Sᵀ = K·Qᵀ and Oᵀ = Vᵀ·Pᵀ), so that a row of the result stays in a few lanes, as it does on
NVIDIA, and the result of one matmul is in the right registers to be the first tile of the next.
"""

from dataclasses import dataclass
from typing import Any

from attn_passes.backends.gpu.lanes import Lanes

_IREE_TYPES = {"f16": "F16", "bf16": "BF16", "e4m3": "F8E4M3FN", "e5m2": "F8E5M2"}
_HALVES, _BYTES = ("f16", "bf16"), ("e4m3", "e5m2")


@dataclass(frozen=True)
class Instruction:
    kind: str
    rows: int
    columns: int
    depth: int
    format: str
    lanes: Lanes
    """Of a tile that it gives."""
    hardware_run: int
    """Of the columns that it gives, this many in a row lie in one lane."""
    is_replicated: bool = False
    """Each of a row's lanes needs the whole depth of both operands, rather than its own part."""

    @property
    def name(self) -> str:
        return f"{self.kind}_F32_{self.rows}x{self.columns}x{self.depth}_{_IREE_TYPES[self.format]}"

    @property
    def lane_depth(self) -> int:
        return self.depth // self.lanes.per_row

    @property
    def lane_columns(self) -> int:
        return self.columns // self.lanes.per_row

    def destination(self, lane: Any) -> tuple[Any, Any]:
        """Each lane supplies one column of the second tile. This is the register and the place that get its sums."""
        column, run, per_row = self.lanes.row(lane), self.hardware_run, self.lanes.per_row
        return column // (run * per_row) * run + column % run, column // run % per_row


def _mma_sync(depth: int, formats: tuple[str, ...]) -> list[Instruction]:
    return [Instruction("NV_MMA_SYNC", 16, 8, depth, it, Lanes(4, run=2), 2) for it in formats]


def _mfma(lane_depth: int, formats: tuple[str, ...]) -> list[Instruction]:
    shapes = [(size, 64 // size * lane_depth, Lanes(64 // size, run=4, stride=size)) for size in (32, 16)]
    return [Instruction("MFMA", size, size, depth, it, lanes, 4) for it in formats for size, depth, lanes in shapes]


_WMMA_LANES = Lanes(2, run=8, stride=16)
INSTRUCTIONS = {
    "ampere": _mma_sync(16, _HALVES),
    "ada": _mma_sync(16, _HALVES) + _mma_sync(32, _BYTES),
    # CDNA 3 multiplies 8-bit floats of the FNUZ kinds only, which are not those that attnc takes.
    "cdna2": _mfma(4, _HALVES),
    "cdna3": _mfma(4, _HALVES),
    "cdna4": _mfma(8, _HALVES + _BYTES) + _mfma(4, _HALVES),
    "rdna3": [Instruction("WMMAR3", 16, 16, 16, it, _WMMA_LANES, 1, is_replicated=True) for it in _HALVES],
    "rdna4": [Instruction("WMMAR4", 16, 16, 16, it, _WMMA_LANES, 8) for it in _HALVES + _BYTES],
}
"""The better of two comes first."""
