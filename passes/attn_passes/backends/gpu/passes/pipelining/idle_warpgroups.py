"""A consumer warpgroup with no live row in a work tile does no arithmetic. It only keeps the pipelines going round."""

from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import StoreOp, WriteOp
from attn_dialect.gpu.buffers import AcquireOp, ReleaseOp, WaitOp
from attn_dialect.gpu.kernel import WARPGROUP_WARPS, ForEachTileOp, RoleOp, WarpIdOp, kernel_of
from attn_dialect.gpu.matmuls import PingPongOp
from attn_dialect.types import shape_of, tile_shape
from attn_passes.backends.gpu.passes.building import branch, build
from attn_passes.backends.gpu.passes.slices import Renaming, Slice, end_of, ops_of
from attn_passes.build.insertion import before, insert
from attn_passes.build.values import Val, maximum, value_of
from attn_passes.targets.sm90.resources import WARPGROUP_ROWS


def skip_idle_warpgroups(role: RoleOp) -> None:
    if role.number("warps") == WARPGROUP_WARPS or kernel_of(role).cluster is not None:
        return
    if any(isinstance(op, AcquireOp) for op in role.walk()):  # Another role waits for its rows.
        return
    for tiles in [op for op in role.walk() if isinstance(op, ForEachTileOp)]:
        bounds = [_live_rows(op, tiles) for op in tiles.walk() if isinstance(op, WriteOp)]
        handshakes = Slice(tiles, [op for op in tiles.walk() if isinstance(op, WaitOp | ReleaseOp | PingPongOp)])
        known = [bound for bound in bounds if bound is not None]
        if known and len(known) == len(bounds) and _is_scalar(handshakes) and _is_scalar(Slice(tiles, known)):
            _guard(role, tiles, known, handshakes)


def _live_rows(write: WriteOp, tiles: ForEachTileOp) -> SSAValue | None:
    """None unless the work tile's outermost block knows them."""
    if not isinstance(write, StoreOp) or write.live is None or tile_shape(write.value.type)[0] == 1:
        return None
    owner = write.live.owner
    block = owner.parent if isinstance(owner, Operation) else owner
    return write.live if block is not None and block.is_ancestor(tiles.body.block) else None


def _is_scalar(part: Slice) -> bool:
    """Whether it needs no tile in registers."""
    computing = (op for op in part.ops() if not op.regions and not isinstance(op, WaitOp))
    return not any(shape_of(type_) for op in computing for type_ in op.result_types)


def _guard(role: RoleOp, tiles: ForEachTileOp, bounds: list[SSAValue], handshakes: Slice) -> None:
    body = ops_of(tiles.body.block)
    first_warp = kernel_of(role).number("warps") - role.number("warps")
    with before(tiles):
        warpgroup = (Val(build(WarpIdOp, i32).result) - first_warp) // WARPGROUP_WARPS
        first_row = (warpgroup * WARPGROUP_ROWS).named("first_row")

    def keep_up() -> None:
        handshakes.copy({})

    with before(end_of(tiles.body.block)):
        copies: Renaming = {}
        Slice(tiles, bounds).copy(copies)
        live = value_of(maximum(*(Val(copies.get(bound, bound)) for bound in dict.fromkeys(bounds))))
        guard = branch((first_row < live).named("has_rows").ssa, lambda: None, keep_up)
    with before(end_of(guard.regions[0].block)):
        for op in body:
            op.detach()
            insert(op)
