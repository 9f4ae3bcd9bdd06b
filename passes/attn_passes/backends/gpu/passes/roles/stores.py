"""A loop's stores get a warp of their own. In a consumer, their addresses and fences would hold up the wgmmas."""

from collections.abc import Iterator

from xdsl.ir import Operation, SSAValue

from attn_dialect.attn.tiles import StoreOp
from attn_dialect.gpu.base import HANDLE
from attn_dialect.gpu.buffers import AcquireOp, PipelineOp, WaitOp
from attn_dialect.gpu.copies import TensorMapOp
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.panels import StorePanelOp, WritePanelOp
from attn_dialect.gpu.shared import PANEL, Swizzled
from attn_dialect.types import bytes_of, shape_of
from attn_passes.backends.gpu.passes.building import axes_of, build
from attn_passes.build.insertion import before
from attn_passes.build.values import Val


def _first_columns(store: StoreOp) -> range:
    """Of its panels."""
    return range(0, shape_of(store.value.type)[1], PANEL // bytes_of(store.value.type))


def write_panels(stores: list[StoreOp], pipeline: PipelineOp) -> Iterator[Operation]:
    """Inserts the consumers' part before each store."""
    for store in stores:
        for first in _first_columns(store):
            with before(store):
                [stage] = build(AcquireOp, *pipeline.tile_types, buffer=pipeline.result).tiles
                write = build(WritePanelOp, value=store.value, into=stage, first_column=first or None)
            yield write


def store_panels(stores: list[StoreOp], pipeline: PipelineOp) -> Iterator[Operation]:
    """Inserts the tensor maps here, and the rest of the storing warp's part before each store."""
    rows = encoding_as(Swizzled, pipeline.tile_types[0]).rows
    maps: dict[object, SSAValue] = {}
    for store in stores:
        tile = Swizzled(rows=rows, pack=store.pack_size).tile(store.value.type)
        if (key := (store.into, tile, store.rows)) not in maps:
            maps[key] = build(TensorMapOp, HANDLE, source=store.into, tile=tile, **axes_of(store)).result
            maps[key].name_hint = "store_map"
        for first in _first_columns(store):
            with before(store):
                [stage] = build(WaitOp, *pipeline.tile_types, buffer=pipeline.result, proxy_fence=True).tiles
                at = [*store.at[:-1], (Val(store.at[-1]) + first).ssa]
                copy = build(StorePanelOp, panel=stage, map=maps[key], at=at, live=store.live)
            yield copy
