"""Makes a consumer's matmuls asynchronous, and puts each wait for a tile and each release as tight as they can be."""

from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from attn_dialect.base import name_of
from attn_dialect.gpu.buffers import ReleaseOp, WaitOp
from attn_dialect.gpu.copies import is_shared
from attn_dialect.gpu.encodings import encoding_of
from attn_dialect.gpu.kernel import WARPGROUP_WARPS, RoleOp
from attn_dialect.gpu.matmuls import MmaOp, PingPongOp, WgmmaOp
from attn_dialect.gpu.shared import Vector
from attn_passes.backends.gpu.passes.building import Loop, build
from attn_passes.backends.gpu.passes.pipelining.idle_warpgroups import skip_idle_warpgroups
from attn_passes.backends.gpu.passes.pipelining.lone_tile import stagger_consumers
from attn_passes.backends.gpu.passes.pipelining.overlap import find_overlap, has_inner_matmul, order_of
from attn_passes.backends.gpu.passes.pipelining.wgmma_loop import Iteration, WgmmaLoop
from attn_passes.backends.gpu.passes.slices import end_of, operands_within, ops_of, prune, users_in
from attn_passes.build.insertion import before, replace
from attn_passes.targets.sm90.resources import MOST_REGISTERS, SPARE_REGISTERS


def pipeline_consumer(role: RoleOp) -> None:
    registers = role.number("registers", MOST_REGISTERS) - SPARE_REGISTERS
    has_ping_pong = role.number("warps") > WARPGROUP_WARPS
    overlapped: list[Block] = []
    for op in [op for op in role.walk(reverse=True) if name_of(op) == "scf.for"]:
        if role.is_ancestor(op) and (overlap := find_overlap(Loop.of(op), registers)):
            rewriting = WgmmaLoop(op, overlap, has_ping_pong)
            rewriting.rewrite()
            overlapped += rewriting.blocks
    if overlapped and has_ping_pong:
        with before(ops_of(role.body.block)[0]):
            build(PingPongOp, action="start")
    for block in _blocks(role):
        if block not in overlapped:
            _start_matmuls_early(block)
            _wait_for_tiles_late(block)
    stagger_consumers(role)
    for block in _blocks(role):
        for stage in _stages_taken_in(block):
            _release(stage, block)
    skip_idle_warpgroups(role)
    prune(role)


def _blocks(role: RoleOp) -> list[Block]:
    return [block for op in role.walk() for region in op.regions for block in region.blocks]


def _start_matmuls_early(block: Block) -> None:
    """A matmul runs on until an op needs its result. They end in the order in which they started."""
    ops = ops_of(block)
    if not any(isinstance(op, MmaOp) for op in ops):
        return
    if not any(map(has_inner_matmul, ops)):
        order = order_of(ops, registers=0)
        ops = [*order.start, *order.meanwhile, *order.rest]
        for op in ops:
            _move(op, InsertPoint.before(end_of(block)))
    running: list[MmaOp] = []
    iteration = Iteration({})
    for op in (*ops, end_of(block)):
        needed, needs_all = set(operands_within(op)), op is block.last_op or has_inner_matmul(op)
        count = max((place for place, it in enumerate(running, 1) if needs_all or it.result in needed), default=0)
        with before(op):
            iteration.finish(running[:count])
            for matmul in running[:count]:
                replace(matmul, [iteration[matmul.result]])
            del running[:count]
            if isinstance(op, MmaOp):
                iteration.start(op)
                running.append(op)


def _wait_for_tiles_late(block: Block) -> None:
    for wait in [op for op in block.ops if isinstance(op, WaitOp)]:
        if users := users_in(block, wait.tiles):
            _move(wait, InsertPoint.before(users[0]))


def _move(op: Operation, to: InsertPoint) -> None:
    op.detach()
    Rewriter.insert_op(op, to)


def _stages_taken_in(block: Block) -> list[Sequence[SSAValue]]:
    """The tiles of each stage that the block must release or pass on."""
    stages: list[Sequence[SSAValue]] = [[argument] for argument in block.args if is_shared(argument)]
    for op in block.ops:
        if isinstance(op, WaitOp):
            stages.append(op.tiles)
        elif name_of(op) == "scf.for":
            stages += [[result] for result in op.results if is_shared(result)]
    return stages


def _release(stage: Sequence[SSAValue], block: Block) -> None:
    """After the last op that reads the stage, unless a loop carries it on."""
    users = users_in(block, stage)
    if any(name_of(user) in ("scf.for", "scf.yield") and stage[0] in user.operands for user in users):
        return
    users += users_in(block, [user.result for user in users if isinstance(user, WgmmaOp)])
    users += [tile.owner for tile in stage if isinstance(tile.owner, Operation) and tile.owner.parent is block]
    last = next((op for op in reversed(ops_of(block)) if op in users), None)
    # A branch's later matmuls may not need the tile, and the producer can load the next one meanwhile.
    if last is not None and name_of(last) == "scf.if" and last.results and has_inner_matmul(last):
        for arm in last.regions:
            _release(stage, arm.block)
        return
    following = (last.next_op if last else block.first_op) or end_of(block)
    if isinstance(encoding_of(stage[0].type), Vector):
        # Vectors are read among the elementwise instructions, which an arrival should not come between.
        while following.next_op is not None and not has_inner_matmul(following):
            following = following.next_op
    with before(following):
        build(ReleaseOp, tile=stage[0])
