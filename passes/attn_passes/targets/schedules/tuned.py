"""A `tuned_config` becomes the schedule on a GPU that it was written for, and is set aside on any other target."""

from dataclasses import replace

from xdsl.dialects.builtin import IntegerAttr

from attn_dialect.attn.attention import BaseAttentionOp
from attn_dialect.attn.backward import AttentionBackwardOp
from attn_dialect.attn.config import WARP_SIZE, Tuning, entries_of
from attn_dialect.attribute_names import TUNED_CONFIG
from attn_passes.backends.requests import Request, ask, requests_of
from attn_passes.conversion.iree_tuning.instructions import instructions_for, instructions_of
from attn_passes.conversion.iree_tuning.read import read_iree_tuning
from attn_passes.remarks import remark
from attn_passes.targets import Target
from attn_passes.targets.calls import ScheduleClass
from attn_passes.targets.mma.forward import fits_shared_memory
from attn_passes.targets.problem import Problem
from attn_passes.transforms.tiling.space import Axes


def adopt_tuned_config(op: BaseAttentionOp, target: Target) -> None:
    """What `decomposition_config` has chosen already stays."""
    read_iree_tuning(op)
    if TUNED_CONFIG not in op.attributes:
        return
    if reason := _why_set_aside(op, target):
        remark(op, f"the tuned config is set aside: {reason}")
    else:
        ask(op, _request(op, "qk_attrs", target), _request(op, "pv_attrs", target))
        Tuning.of(op).over(_tiles(op, target)).write_to(op)
    del op.attributes[TUNED_CONFIG]


def _why_set_aside(op: BaseAttentionOp, target: Target) -> str | None:
    names = [instruction.name for instruction in instructions_of(target)]
    warp_size = entries_of(op, TUNED_CONFIG).get(WARP_SIZE)
    if isinstance(op, AttentionBackwardOp):
        return "it is for the forward pass"
    if not names:
        return f"it is for a GPU with a choice of matrix instructions, which {target.name} is not"
    for request in requests_of(op, TUNED_CONFIG).values():
        if request.instruction not in (None, *names):
            return f"it asks for {request.instruction}, which attnc does not have for {target.name}"
    if isinstance(warp_size, IntegerAttr) and warp_size.value.data != target.warp:
        return f"it is for subgroups of {warp_size.value.data}, and {target.name} has {target.warp}"
    return None


def _request(op: BaseAttentionOp, key: str, target: Target) -> Request:
    """What is to be added to the user's own request for that matmul."""
    own, tuned = requests_of(op)[key], requests_of(op, TUNED_CONFIG)[key]
    if own.instruction or not tuned.instruction:
        return own
    if tuned.instruction not in (instruction.name for instruction in instructions_for(op, key, target)):
        remark(op, f"{tuned.instruction} in {key} is not honoured: that matmul multiplies another type")
        return own
    return Request(tuned.instruction, own.k_pack or tuned.k_pack)


def _tiles(op: BaseAttentionOp, target: Target) -> Tuning:
    own, tuned, heads = Tuning.of(op), Tuning.of(op, TUNED_CONFIG), Axes(op).group_size
    if own.block_m or own.warps:
        # The warps and the pack were chosen for the tuned rows, and the rows for those warps.
        tuned = replace(tuned, block_m=None, warps=None, pack=None)
    if heads % (tuned.pack or 1):
        remark(op, f"a tile of {tuned.pack} heads is not honoured: it must divide their group, of {heads}")
        tuned = replace(tuned, pack=None)
    if not fits_shared_memory(replace(Problem.of(op, ScheduleClass()), given=own.over(tuned)), target):
        remark(op, f"the tuned tiles are not honoured: they need more shared memory than {target.name} has")
        return Tuning()
    return tuned
