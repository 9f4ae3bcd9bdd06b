"""Consumers whose work tile has one tile of keys. No loop overlaps their matmuls, so they must overlap each other.

Left alone they run in step, and each unit in turn is the only one at work.
"""

from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from attn_dialect.base import name_of
from attn_dialect.gpu.buffers import WaitOp
from attn_dialect.gpu.kernel import WARPGROUP_WARPS, RoleOp
from attn_dialect.gpu.matmuls import PingPongOp, WgmmaOp, WgmmaWaitOp
from attn_passes.backends.gpu.passes.building import build
from attn_passes.backends.gpu.passes.slices import ops_of
from attn_passes.build.insertion import before

_LEAST_CONSUMERS_TO_TAKE_TURNS = 3


def stagger_consumers(role: RoleOp) -> None:
    matmuls = [op for op in role.walk() if isinstance(op, WgmmaOp)]
    has_loop = any(name_of(op) == "scf.for" for op in role.walk())
    if has_loop or len(matmuls) != 2 or (block := matmuls[0].parent) is None or block is not matmuls[1].parent:
        return
    between = _ops_between(block, *matmuls)
    first_end = next((place for place, op in enumerate(between) if isinstance(op, WgmmaWaitOp)), len(between))
    # A wait ends a basic block, and would part the special functions from the instructions that they can hide.
    for wait in (op for op in between[first_end:] if isinstance(op, WaitOp)):
        wait.detach()
        Rewriter.insert_op(wait, InsertPoint.before(between[first_end]))
    # The first branch masks the scores, and the last leads to the exponentials. The maximum lies between.
    branches = [op for op in between if name_of(op) == "scf.if"]
    takes_stages = any(isinstance(op, WaitOp) for op in block.ops)  # Then all consumers come here, or none.
    if takes_stages and len(branches) > 1 and role.number("warps") >= _LEAST_CONSUMERS_TO_TAKE_TURNS * WARPGROUP_WARPS:
        for action, place in (("start", ops_of(role.body.block)[0]), ("wait", branches[0]), ("pass", branches[-1])):
            with before(place):
                build(PingPongOp, action=action)


def _ops_between(block: Block, first: Operation, last: Operation) -> list[Operation]:
    ops = ops_of(block)
    return ops[ops.index(first) + 1 : ops.index(last)]
