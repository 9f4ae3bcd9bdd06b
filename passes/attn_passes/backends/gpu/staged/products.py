"""Chooses the instruction for each matmul."""

from dataclasses import dataclass
from functools import cached_property

from attn_dialect.attn.tiles import LoadOp, MatmulOp
from attn_dialect.base import OpError
from attn_dialect.types import shape_of
from attn_passes.backends.gpu.formats import FORMATS, Format, format_of
from attn_passes.backends.gpu.lanes import Lanes, round_up
from attn_passes.backends.gpu.memory import CHUNK
from attn_passes.backends.gpu.staged.instructions import INSTRUCTIONS, Instruction
from attn_passes.backends.requests import Request
from attn_passes.targets import Target


@dataclass(frozen=True)
class Product:
    op: MatmulOp
    instruction: Instruction
    format: Format
    order: Lanes
    """Which lane holds which part of the reduction. Any order gives the same sum, if both operands keep to it."""

    @cached_property
    def steps_per_read(self) -> int:
        return max(self.order.run // self.instruction.lane_depth, 1)

    @cached_property
    def depth(self) -> int:
        """With padding, which is zero in both operands."""
        return round_up(shape_of(self.op.ins[0].type)[1], self.instruction.depth * self.steps_per_read)

    @cached_property
    def width(self) -> int:
        """With padding."""
        return round_up(shape_of(self.op.result.type)[1], max(self.instruction.columns, 16))

    @cached_property
    def words_per_step(self) -> int:
        return self.instruction.lane_depth * self.format.size // 4


def candidates(op: MatmulOp, target: Target) -> list[Instruction]:
    """The instructions that may do this matmul, best first. 8-bit floats can always be widened to f16."""
    own, wanted, all_ = format_of(op), Request.of(op.attributes, op).instruction, INSTRUCTIONS[target.family]
    fitting = [it for name in (own.name, "f16")[: 3 - own.size] for it in all_ if it.format == name]
    if wanted is None:
        return fitting
    if wanted not in (it.name for it in all_):
        raise OpError(op, f"asks for {wanted}, but {target.name} has only {', '.join(it.name for it in all_)}")
    if wanted not in (it.name for it in fitting):
        names = ", ".join(it.name for it in fitting)
        raise OpError(op, f"asks for {wanted}, but multiplies {own.name}, for which {target.name} has {names}")
    return [it for it in fitting if it.name == wanted]


def product_of(op: MatmulOp, instruction: Instruction, has_free_order: bool) -> Product:
    """`has_free_order` says that operands are read by plain loads, which can give a lane any elements."""
    own = format_of(op)
    format_ = own if own.name == instruction.format else FORMATS["f16"]
    lanes, packs, wanted = instruction.lanes, [1], Request.of(op.attributes, op).k_pack
    is_free = has_free_order and isinstance(op.ins[0].owner, LoadOp)
    if is_free and op.transpose_rhs and 2 * instruction.lane_depth * format_.size <= CHUNK:
        packs.append(2)
    if wanted not in (None, *packs):
        raise OpError(op, f"has k_pack = {wanted}; here {instruction.name} takes {' or '.join(map(str, packs))}")
    if is_free:
        steps = -(-shape_of(op.ins[0].type)[1] // instruction.depth)
        run = instruction.lane_depth * (wanted or max(pack for pack in packs if steps % pack == 0))
    else:
        run = lanes.run * 2 // format_.size
    return Product(op, instruction, format_, Lanes(lanes.per_row, run, lanes.stride))
