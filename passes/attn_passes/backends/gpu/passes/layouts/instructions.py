"""Chooses the mma.sync, MFMA or WMMA instruction for each matmul."""

from xdsl.dialects.builtin import bf16, f16

from attn_dialect.attn.tiles import LoadOp, MatmulOp
from attn_dialect.base import OpError
from attn_dialect.gpu.encodings import ceil_div
from attn_dialect.gpu.shared import CHUNK
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.formats import Format, format_of
from attn_passes.backends.requests import Request
from attn_passes.targets import Target
from attn_passes.targets.mma.instructions import INSTRUCTIONS, Instruction


def _exact_format(matmul: MatmulOp, target: Target) -> Format:
    """Where f16 would be flushed, two bf16 parts hold it exactly. Asking for an f16 instruction overrides that."""
    own = format_of(matmul, takes_fnuz=True)
    wanted = Request.of(matmul.attributes, matmul).instruction or ""
    is_split = target.flushes_f16 and own.element != bf16 and not wanted.endswith("_F16")
    return Format(bf16, split=2) if is_split else own


def candidates(matmul: MatmulOp, target: Target) -> list[Instruction]:
    """The instructions that may do this matmul, best first. 8-bit floats can always be widened to f16."""
    own, available = _exact_format(matmul, target), INSTRUCTIONS[target.warp_family]
    formats = [own.name, "f16"] if own.size == 1 else [own.name]
    fitting = [instruction for name in formats for instruction in available if instruction.format == name]
    wanted = Request.of(matmul.attributes, matmul).instruction
    if wanted is None:
        return fitting
    if wanted not in _names(available):
        raise OpError(matmul, f"asks for {wanted}, but {target.name} has only {', '.join(_names(available))}")
    if wanted not in _names(fitting):
        others = ", ".join(_names(fitting))
        raise OpError(matmul, f"asks for {wanted}, but multiplies {own.name}, for which {target.name} has {others}")
    return [instruction for instruction in fitting if instruction.name == wanted]


def _names(instructions: list[Instruction]) -> list[str]:
    return [instruction.name for instruction in instructions]


def format_for(matmul: MatmulOp, instruction: Instruction, target: Target) -> Format:
    own = _exact_format(matmul, target)
    return own if own.name == instruction.format else Format(f16)


def k_run_for(matmul: MatmulOp, instruction: Instruction, target: Target) -> int:
    """How many adjacent elements of the reduction a lane takes. Any order gives the same sum if both tiles keep to it.

    A portable target reads its operands by plain loads, which can give a lane any elements.
    """
    size = format_for(matmul, instruction, target).size
    has_free_order = target.is_portable and isinstance(matmul.ins[0].owner, LoadOp)
    can_pack = has_free_order and matmul.transpose_rhs and 2 * instruction.lane_k * size <= CHUNK
    packs, wanted = [1, 2] if can_pack else [1], Request.of(matmul.attributes, matmul).k_pack
    if wanted not in (None, *packs):
        raise OpError(matmul, f"has k_pack = {wanted}; here {instruction.name} takes {' or '.join(map(str, packs))}")
    if not has_free_order:
        return instruction.lanes.run * 2 // size
    steps = ceil_div(shape_of(matmul.ins[0].type)[1], instruction.k)
    return instruction.lane_k * (wanted or max(pack for pack in packs if steps % pack == 0))
