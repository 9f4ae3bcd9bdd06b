"""Stores by TMA. They are marked first, so that the pipelines leave them room, and turn into their own op last."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from attn_dialect.attn.config import Tuning
from attn_dialect.attn.tiles import GatherOp, StoreOp
from attn_dialect.base import name_of
from attn_dialect.gpu.base import HANDLE
from attn_dialect.gpu.buffers import BaseBufferOp, BufferOp
from attn_dialect.gpu.copies import TensorMapOp
from attn_dialect.gpu.encodings import ceil_div
from attn_dialect.gpu.kernel import KernelOp, RoleOp, role_of
from attn_dialect.gpu.matmuls import has_wgmma
from attn_dialect.gpu.matrices import BY_TMA, WARP_ROWS, TmaStoreOp, is_in_matrices, panel_for, warp_share_of
from attn_dialect.gpu.shared import CHUNK, PANEL, shared_bytes
from attn_dialect.types import bits_of, bytes_of, shape_of
from attn_passes.backends.gpu.passes.building import axes_of, build, set_attributes
from attn_passes.backends.gpu.passes.layouts.alignment import has_aligned_rows, is_multiple
from attn_passes.backends.gpu.passes.slices import ops_of
from attn_passes.build.insertion import after, before
from attn_passes.targets import Target
from attn_passes.targets.sm90.resources import room_for_tiles

_MOST_PANELS = 4


def store_by_tma(kernel: KernelOp) -> None:
    stores = [op for op in kernel.walk() if isinstance(op, StoreOp) and tma_can_store(op)] if has_wgmma(kernel) else []
    if Tuning.of(kernel).cache_kib == 0:  # Decoding's shares have so few rows that plain stores end sooner.
        stores = [store for store in stores if bits_of(store.value.type) == 16]
    epilogue = [store for store in stores if store.parent_op() is kernel]
    # An epilogue of several tiles, as for dK and dV, has no registers to spare, and spills in the loop before it.
    unsuited = epilogue if len(epilogue) > 1 or _leans_on_l1(kernel) else []
    for store in stores:
        if store not in unsuited and _may_land_in_any_order(store, kernel):
            set_attributes(store, **{BY_TMA: True})


def _leans_on_l1(kernel: KernelOp) -> bool:
    """Whether a loop gathers rows of a tensor. The L1 cache that this needs is what shared memory leaves over."""
    gathers = (op for op in kernel.walk() if isinstance(op, GatherOp) and name_of(op.parent_op()) == "scf.for")
    return any(sum(bool(shape_of(position.type)) for position in gather.at) > 1 for gather in gathers)


def tma_can_store(store: StoreOp) -> bool:
    """TMA writes whole panels unless the tensor's rows end first, and whole packs."""
    tile, pack = store.value.type, store.pack_size
    if not is_in_matrices(tile) or bits_of(tile) not in (16, 32):
        return False
    rows, columns = shape_of(tile)
    is_box = bool(store.row_axes) and not any(shape_of(position.type) for position in store.at)
    ends_evenly = columns == shape_of(store.into.type)[-1] or columns * bytes_of(tile) % PANEL == 0
    has_whole_packs = WARP_ROWS % pack == rows % pack == 0 and (store.live is None or is_multiple(store.live, pack))
    return is_box and ends_evenly and has_whole_packs and has_aligned_rows(store, store.into, columns, CHUNK)


def _may_land_in_any_order(store: StoreOp, kernel: KernelOp) -> bool:
    """It says so, or nothing else of its work tile touches its destination."""
    repeats = any(name_of(op) == "scf.for" and op.is_ancestor(store) for op in kernel.walk())
    return store.unordered is not None or (store.into.has_one_use() and not repeats)


def marked_stores(scope: Operation) -> Iterator[StoreOp]:
    return (op for op in scope.walk() if isinstance(op, StoreOp) and BY_TMA in op.attributes)


def streams_stores(kernel: KernelOp) -> bool:
    """Whether a loop stores by TMA."""
    return any(name_of(store.parent_op()) == "scf.for" for store in marked_stores(kernel))


def staging_bytes(scope: Operation, warps: int, room: int) -> int:
    """For the scope's stores: enough that none waits for another, or as many whole panels as there is room for."""
    tiles = {store.into: store.value.type for store in marked_stores(scope)}
    panels = sum(ceil_div(shape_of(tile)[1] * bytes_of(tile), PANEL) for tile in tiles.values())
    panel_bytes = shared_bytes(panel_for(warps))
    return max(min(panels, _MOST_PANELS, room // panel_bytes), 0) * panel_bytes


def insert_tma_stores(kernel: KernelOp, target: Target) -> None:
    for role in dict.fromkeys(map(role_of, marked_stores(kernel))):
        buffers = [op for op in kernel.body.block.ops if isinstance(op, BaseBufferOp)]
        used = sum(buffer.size for buffer in buffers)
        room = room_for_tiles(target.shared_bytes, kernel.number("ctas_per_sm", 1)) - used
        stores, warps = list(marked_stores(role)), role.number("warps")
        if isinstance(role, RoleOp) and (size := staging_bytes(role, warps, room)):
            with after(buffers[-1]):
                panel = panel_for(warps)
                buffer = build(BufferOp, HANDLE, tiles=ArrayAttr([panel]), stages=size // shared_bytes(panel))
            buffer.result.name_hint = "store_buffer"
            _replace_stores(stores, role, buffer)
    for store in marked_stores(kernel):
        del store.attributes[BY_TMA]


def _replace_stores(stores: list[StoreOp], role: RoleOp, buffer: BufferOp) -> None:
    """Pipelining repeats a loop's store, and its copies share one tensor map."""
    maps: dict[object, TensorMapOp] = {}
    for store in filter(tma_can_store, stores):
        tile = warp_share_of(store.value.type, store.pack_size)
        if (key := (store.into, tile, store.rows)) not in maps:
            with before(ops_of(role.body.block)[0]):
                maps[key] = build(TensorMapOp, HANDLE, source=store.into, tile=tile, **axes_of(store))
            maps[key].result.name_hint = "store_map"
        with before(store):
            operands = {"value": store.value, "at": store.at, "live": store.live}
            build(TmaStoreOp, map=maps[key].result, through=buffer.result, **operands)
        Rewriter.erase_op(store)
