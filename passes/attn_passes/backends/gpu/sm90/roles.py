"""Warp roles, and how they keep in step with each other and with other kernels."""

from collections.abc import Sequence

from iree.compiler import ir

from attn_dialect.base import OpError
from attn_dialect.gpu.kernel import WARPGROUP_WARPS, BarrierOp, GridDependencyOp, RoleOp, SpecializeOp, WarpIdOp
from attn_dialect.gpu.matmuls import PingPongOp
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.control import run_block
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering, Role
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.entry import HopperEntry
from attn_passes.targets.sm90.resources import registers_at_launch

_FIRST_PING_PONG_BARRIER = 1
"""Named barrier 0 is the whole CTA's."""
_FIRST_ROLE_BARRIER = 8


def warp_id(emitter: Emitter) -> Word:
    return ptx.uniform(emitter.thread_id // ptx.WARP)


def own_warpgroup(emitter: Emitter) -> Word:
    """Counted within the role."""
    return emitter.role.warpgroup or ptx.uniform(emitter.thread_id // ptx.WARPGROUP)


def meet_in_role(emitter: Emitter) -> None:
    role = emitter.role
    ptx.asm(f"bar.sync {_FIRST_ROLE_BARRIER + role.first_warp // WARPGROUP_WARPS}, {role.warps * ptx.WARP};")


def _specialize(emitter: Emitter, op: SpecializeOp) -> None:
    """One chain of branches, since ptxas honours setmaxnreg only in such."""
    outer = emitter.role
    by_warpgroups = all(role.number("warps") % WARPGROUP_WARPS == 0 for role in op.roles)
    unit = WARPGROUP_WARPS if by_warpgroups else 1
    own = ptx.uniform(emitter.thread_id // (unit * ptx.WARP))
    at_launch = registers_at_launch(emitter.kernel.number("warps"), emitter.kernel.number("ctas_per_sm", 1))
    if sum(role.number("warps") * (role.number("registers", at_launch) - at_launch) for role in op.roles) > 0:
        raise OpError(op, f"has roles that would wait forever for registers: each thread starts with {at_launch}")

    def run(role: RoleOp, first: int) -> list[ir.Value]:
        if role.registers is not None:
            direction = "inc" if role.number("registers") > at_launch else "dec"
            ptx.asm(f"setmaxnreg.{direction}.sync.aligned.u32 {role.number('registers')};")
        emitter.role = Role(first, role.number("warps"), own - first // unit if by_warpgroups else None)
        return run_block(emitter, role.body.block)

    def run_from(roles: Sequence[RoleOp], first: int) -> list[ir.Value]:
        if len(roles) == 1:
            return run(roles[0], first)
        following = first + roles[0].number("warps")
        return emit.branch(
            own < following // unit, [], lambda: run(roles[0], first), lambda: run_from(roles[1:], following)
        )

    run_from(op.roles, outer.first_warp)
    emitter.role = outer


def _barrier(emitter: Emitter, op: BarrierOp) -> None:
    if op.init:
        ptx.asm("fence.mbarrier_init.release.cluster;")
    ptx.asm("barrier.cluster.arrive; barrier.cluster.wait;" if op.cluster else "barrier.sync 0;")


def _ping_pong(emitter: Emitter, op: PingPongOp) -> None:
    """Each warpgroup has a named barrier, at which it meets the one before it."""
    own, count = own_warpgroup(emitter), emitter.role.warps // WARPGROUP_WARPS

    def pass_turn() -> None:
        ptx.asm(f"bar.arrive $0, {2 * ptx.WARPGROUP};", [(own + 1) % count + _FIRST_PING_PONG_BARRIER])

    if op.action.data == "wait":
        ptx.asm(f"bar.sync $0, {2 * ptx.WARPGROUP};", [own + _FIRST_PING_PONG_BARRIER])
    elif op.action.data == "pass":
        pass_turn()
    else:
        with emit.when(own.compare("eq", count - 1)):
            pass_turn()


def _grid_dependency(emitter: Emitter, op: GridDependencyOp) -> None:
    entry, condition = emitter.entry, None if op.condition is None else emitter.word(op.condition)
    if isinstance(entry, HopperEntry) and entry.starts_early:
        must_wait = entry.follows_kernel()
        ptx.asm("griddepcontrol.wait;", only_if=must_wait if condition is None else must_wait & condition)
        ptx.asm("griddepcontrol.launch_dependents;", only_if=condition)


LOWERINGS: dict[str, Lowering] = {
    SpecializeOp.name: _specialize,
    WarpIdOp.name: lambda emitter, op: Tile.of(warp_id(emitter)),
    BarrierOp.name: _barrier,
    PingPongOp.name: _ping_pong,
    GridDependencyOp.name: _grid_dependency,
}
