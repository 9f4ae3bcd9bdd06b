"""Tile loads by the tensor memory accelerator. `tensor_maps.py` explains their coordinates."""

from functools import reduce

from iree.compiler import ir

from attn_dialect.base import OpError
from attn_dialect.gpu.copies import HasAlignedRowsOp, MappedOp, TensorMapOp, TmaLoadOp
from attn_dialect.gpu.encodings import ceil_div, encoding_as
from attn_dialect.gpu.shared import CHUNK, PANEL, Swizzled
from attn_dialect.types import DYNAMIC, bytes_of, shape_of
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.lowering.emitter import Emitter, Lowering
from attn_passes.backends.gpu.lowering.tiles import Tile
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm90.entry import HopperEntry
from attn_passes.backends.gpu.sm90.pipelines import full_barrier, shared_address
from attn_passes.backends.gpu.sm90.roles import meet_in_role
from attn_passes.backends.gpu.sm90.tensor_maps import (
    ADDRESS_STEPS,
    HIGH_SHIFT,
    LOW_SHIFT,
    box_positions,
    describe,
    row_positions,
)

_SWIZZLE_128 = 3
_ACQUIRE_MAP = "fence.proxy.tensormap::generic.acquire.gpu [$0], 128;"
_EVICT_FIRST, _EVICT_NORMAL = 0x12F0000000000000, 0x1000000000000000
"""Policies for the L2 cache, as createpolicy encodes them."""


def _tensor_map(emitter: Emitter, op: TensorMapOp) -> None:
    entry = emitter.entry
    assert isinstance(entry, HopperEntry)
    is_padded = entry.convention.direct or op.guarded
    if not is_padded and shape_of(op.source.type)[-1] * bytes_of(op.tile) % CHUNK:
        raise OpError(
            op, "needs rows of whole 16 bytes, which only attnc's own launcher pads: plan it without `direct`"
        )
    address, origin = emitter.handles[op.result] = entry.tensor_map(op), entry.map_origin()
    with emit.when(emitter.thread_id.compare("eq", op.number("warp", emitter.role.first_warp) * ptx.WARP)):
        if entry.convention.direct:
            ptx.asm("prefetch.tensormap [$0];", [address])
        else:
            _fill_in(emitter, op, address, origin)
    if op.is_for_stores and not entry.convention.direct:
        meet_in_role(emitter)
        ptx.asm(_ACQUIRE_MAP, [address])


def _fill_in(emitter: Emitter, op: TensorMapOp, address: ir.Value, origin: Word) -> None:
    """A zeroed map, on the device, as the launcher does on the host for a direct kernel."""
    fields = describe(op)
    if fields["sizes"][0] == DYNAMIC:  # The tensor is contiguous.
        fields["sizes"][0] = Word(emitter.buffers[op.source].strides[-2]).to(32).apply("maxsi", 1)

    def replace(field: str, bits: int, operands: str, *inputs: Word) -> None:
        ptx.asm(f"tensormap.replace.tile.{field}.b1024.b{bits} [$0], {operands};", [address, *inputs])

    replace("global_address", 64, "$1", origin)
    replace("rank", 32, str(len(fields["sizes"]) - 1))
    replace("elemtype", 32, str(fields["element_bytes"] - 1))
    replace("swizzle_mode", 32, str(_SWIZZLE_128))
    for axis, (size, box) in enumerate(zip(fields["sizes"], fields["box"], strict=True)):
        for field, value in (("global_dim", size), ("box_dim", box), ("element_stride", 1)):
            replace(field, 32, f"{axis}, $1", Word(value))
    strides = [emitter.buffers[op.source].strides[axis] * fields["element_bytes"] for axis in fields["row_axes"]]
    for axis, stride in enumerate([*strides, *fields["address_strides"]]):
        replace("global_stride", 64, f"{axis}, $1", Word(stride, 64))
    ptx.asm("fence.proxy.tensormap::generic.release.gpu;")
    ptx.asm(_ACQUIRE_MAP, [address])


def coordinates_of(emitter: Emitter, op: MappedOp, live: Word | None, first_row: Word | int = 0) -> list[Word | int]:
    """All but the column, for the map's tile at that row of the op's. `live` counts from there."""
    tensor_map, (_, origin) = op.tensor_map, emitter.handles[op.tensor_map.result]
    pack, dead = tensor_map.pack_size, Word(0)
    if live is not None:
        live_positions = (live.apply("maxsi", 0) + (pack - 1)) // pack
        dead = (Word(row_positions(tensor_map)) - live_positions).apply("maxsi", 0)
    positions = list(map(emitter.word, op.clause("at")[:-1]))
    positions[tensor_map.row_axes[0]] -= dead - first_row // pack
    start = emitter.buffers[tensor_map.source].address([*positions, 0])
    share = 0 if tensor_map.is_for_stores else emitter.cluster_rank * box_positions(tensor_map)
    return [*[0] * (len(tensor_map.row_axes) - 1), dead + share, *address_coordinates(start, origin)]


def address_coordinates(start: ir.Value, origin: Word) -> tuple[Word, Word]:
    """The low and the high one."""
    distance = ptx.address_bits(start) - origin
    return (distance >> LOW_SHIFT).to(32) & ADDRESS_STEPS - 1, (distance >> HIGH_SHIFT).to(32)


def is_elected() -> Word:
    """True in one lane, and always the same."""
    return Word(emit.create("nvvm.elect.sync", [], [emit.integer(1)]).result)


def cache_policy(evict_first: Word) -> Word:
    return Word(evict_first.choose(Word(_EVICT_FIRST, 64).value, Word(_EVICT_NORMAL, 64).value))


def _load(emitter: Emitter, op: TmaLoadOp) -> None:
    with emit.when(is_elected()):
        _start_copies(emitter, op)


def _start_copies(emitter: Emitter, op: TmaLoadOp) -> None:
    """One for each panel."""
    tensor_map, tile = op.tensor_map, op.into.type
    outer = coordinates_of(emitter, op, None if op.live is None else emitter.word(op.live))
    stage, full = shared_address(emitter, op.into), full_barrier(emitter, op.into)
    panel_columns = PANEL // bytes_of(tile)
    panels = ceil_div(shape_of(tile)[1], panel_columns)
    box_bytes = box_positions(tensor_map) * tensor_map.pack_size * PANEL
    expected = panels * box_bytes * (emitter.cluster_size if tensor_map.multicast else 1)
    ptx.asm(f"mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], {expected};", [full])

    name = f"cp.async.bulk.tensor.{len(outer) + 1}d.shared::cluster.global.mbarrier::complete_tx::bytes"
    operands = f"[$0], [$1, {{{ptx.slots(3, len(outer) + 1)}}}], [$2]"
    if tensor_map.multicast:
        name += ".multicast::cluster"
        operands += f", {2**emitter.cluster_size - 1}"
        stage += emitter.cluster_rank * box_bytes
    if op.evict_first is not None:
        name += ".L2::cache_hint"
        operands += f", ${len(outer) + 4}"
        outer.append(cache_policy(emitter.word(op.evict_first)))
    for panel in range(panels):
        to = stage + panel * encoding_as(Swizzled, tile).panel_bytes
        column = emitter.word(op.at[-1]) + panel * panel_columns
        ptx.asm(f"{name} {operands};", [to, emitter.handles[op.map][0], full, column, *outer])


def _has_aligned_rows(emitter: Emitter, op: HasAlignedRowsOp) -> Tile:
    buffer = emitter.buffers[op.source]
    *outer, last = (Word(stride, 64) for stride in buffer.strides)
    steps = reduce(Word.__or__, (stride * bytes_of(op.source.type) for stride in outer), Word(0, 64))
    is_aligned = ((steps | ptx.address_bits(buffer.pointer)) % CHUNK).compare("eq", 0)
    return Tile.of(is_aligned & (steps >= 0) & last.compare("eq", 1))


LOWERINGS: dict[str, Lowering] = {
    TensorMapOp.name: _tensor_map,
    TmaLoadOp.name: _load,
    HasAlignedRowsOp.name: _has_aligned_rows,
}
