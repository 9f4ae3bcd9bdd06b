"""The matrix instructions that a config may name."""

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.types import element_of
from attn_passes.targets import Target
from attn_passes.targets.mma.instructions import INSTRUCTIONS, Instruction

VIRTUAL_INSTRUCTIONS = {
    "VMFMA_F32_32x32x16_F16": ("MFMA_F32_32x32x8_F16", 2),
    "VMFMA_F32_16x16x32_F16": ("MFMA_F32_16x16x16_F16", 2),
    "VMFMA_F32_32x32x16_F8E4M3FNUZ": ("MFMA_F32_32x32x16_F8E4M3FNUZ", 1),
    "VMFMA_F32_16x16x32_F8E4M3FNUZ": ("MFMA_F32_16x16x32_F8E4M3FNUZ", 1),
}
"""The real instruction of each, and how many of those share one read of their operands."""


def instructions_of(target: Target) -> list[Instruction]:
    """Those that a user may ask for, best first."""
    return INSTRUCTIONS.get(target.family, [])


def instructions_for(op: BaseAttentionOp, key: str, target: Target) -> list[Instruction]:
    """Those of them that multiply the operands of that matmul as they are stored, as all of IREE's configs do."""
    operands = op.indexed()
    names = ("query", "key") if key == "qk_attrs" else ("value",)
    stored = {str(element_of(operands[name].value.type)).upper() for name in names}
    if key == "pv_attrs" and stored.isdisjoint({"F16", "BF16"}):
        return []  # The weights are never rounded to 8 bits.
    return [instruction for instruction in instructions_of(target) if {instruction.name.split("_")[-1]} == stored]
