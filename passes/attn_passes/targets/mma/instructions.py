"""Each family's matrix instructions, under IREE's names for them.

An instruction adds `rows` × `k` of a matmul's first tile, times `k` × `columns` of its second, to the result.
AMD's are used transposed (Sᵀ = K·Qᵀ and Oᵀ = Vᵀ·Pᵀ), so that a row of the result stays in a few lanes, as it does on
NVIDIA, and the result of one matmul is in the right registers to be the first tile of the next.
"""

from dataclasses import dataclass
from typing import Any

from attn_dialect.gpu.encodings import round_up
from attn_dialect.gpu.lanes import Lanes

_IREE_TYPES = {"f16": "F16", "bf16": "BF16", "e4m3": "F8E4M3FN", "e5m2": "F8E5M2"}
_IREE_TYPES |= {"e4m3fnuz": "F8E4M3FNUZ", "e5m2fnuz": "F8E5M2FNUZ"}
_HALVES, _BYTES = ("f16", "bf16"), ("e4m3", "e5m2")


@dataclass(frozen=True)
class Instruction:
    kind: str
    rows: int
    columns: int
    k: int
    format: str
    lanes: Lanes
    """Of a tile that it gives."""
    hardware_run: int
    """Of the columns that it gives, this many in a row lie in one lane."""
    is_replicated: bool = False
    """Each of a row's lanes needs the whole reduction of both operands, rather than its own part."""

    @property
    def name(self) -> str:
        return f"{self.kind}_F32_{self.rows}x{self.columns}x{self.k}_{_IREE_TYPES[self.format]}"

    @property
    def lane_k(self) -> int:
        return self.k // self.lanes.per_row

    @property
    def lane_columns(self) -> int:
        return self.columns // self.lanes.per_row

    def steps_per_read(self, k_run: int) -> int:
        """How many instructions along the reduction share one read of `k_run` adjacent elements."""
        return max(k_run // self.lane_k, 1)

    def padded_k(self, k: int, k_run: int) -> int:
        return round_up(k, self.k * self.steps_per_read(k_run))

    def padded_columns(self, columns: int) -> int:
        return round_up(columns, max(self.columns, 16))

    def destination(self, lane: Any) -> tuple[Any, Any]:
        """Each lane supplies one column of the second tile. This is the register and the place that get its sums."""
        column, run, per_row = self.lanes.row(lane), self.hardware_run, self.lanes.per_row
        return column // (run * per_row) * run + column % run, column // run % per_row


def _mma_sync(k: int, formats: tuple[str, ...]) -> list[Instruction]:
    return [Instruction("NV_MMA_SYNC", 16, 8, k, it, Lanes(4, run=2), 2) for it in formats]


def _mfma(lane_k: int, formats: tuple[str, ...]) -> list[Instruction]:
    shapes = [(size, 64 // size * lane_k, Lanes(64 // size, run=4, stride=size)) for size in (32, 16)]
    return [Instruction("MFMA", size, size, k, it, lanes, 4) for it in formats for size, k, lanes in shapes]


_WMMA_LANES = Lanes(2, run=8, stride=16)
INSTRUCTIONS = {
    "ampere": _mma_sync(16, _HALVES),
    "ada": _mma_sync(16, _HALVES) + _mma_sync(32, _BYTES),
    "cdna2": _mfma(4, _HALVES),
    "cdna3": _mfma(4, _HALVES) + _mfma(8, ("e4m3fnuz", "e5m2fnuz")),
    "cdna4": _mfma(8, _HALVES + _BYTES) + _mfma(4, _HALVES),
    "rdna3": [Instruction("WMMAR3", 16, 16, 16, it, _WMMA_LANES, 1, is_replicated=True) for it in _HALVES],
    "rdna4": [Instruction("WMMAR4", 16, 16, 16, it, _WMMA_LANES, 8) for it in _HALVES + _BYTES],
}
"""The better of two comes first."""


WIDENING = Instruction("NV_MMA_SYNC_WIDENING", 16, 8, 16, "f16", Lanes(4, run=4), 2)
"""Not a choice for `mma_kind`: the f16 `mma.sync` on an 8-bit second tile, which is widened as it is read."""


def instruction_named(name: str) -> Instruction:
    return next(
        instruction
        for family in (*INSTRUCTIONS.values(), [WIDENING])
        for instruction in family
        if instruction.name == name
    )
