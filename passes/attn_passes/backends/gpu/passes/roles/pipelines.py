"""Gives each of a kernel's loads a pipeline, with as many stages as shared memory has room for."""

from dataclasses import dataclass

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute

from attn_dialect.attn.config import Tuning
from attn_dialect.gpu.base import HANDLE
from attn_dialect.gpu.buffers import PipelineOp
from attn_dialect.gpu.copies import LoadSharedOp
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.handoffs import stage_type_for
from attn_dialect.gpu.kernel import WARPGROUP_WARPS, KernelOp
from attn_dialect.gpu.matmuls import MmaOp
from attn_dialect.gpu.matrices import panel_for
from attn_dialect.gpu.shared import Swizzled, shared_bytes
from attn_passes.backends.gpu.passes.building import build
from attn_passes.backends.gpu.passes.rewrites.stores import staging_bytes, streams_stores
from attn_passes.backends.gpu.passes.roles.columns import ColumnSplit
from attn_passes.backends.gpu.passes.roles.vectors import VectorLoad, is_addend, shared_type, vector_loads
from attn_passes.targets import Target
from attn_passes.targets.sm90.resources import MOST_COLUMNS_FOR_THREE_CTAS, Stages, count_stages, room_for_tiles

_MOST_VECTOR_STAGES = 4


@dataclass
class Pipelines:
    ctas_per_sm: int
    of_tiles: dict[LoadSharedOp, PipelineOp]
    vectors: list[VectorLoad]
    """These share one pipeline."""
    of_vectors: PipelineOp | None
    handoff: PipelineOp | None
    """From the first consumer to the second, where they divide the columns."""
    of_stores: PipelineOp | None
    """From the consumers to a warp that stores for them."""


def _tile_loads(kernel: KernelOp) -> list[LoadSharedOp]:
    return [op for op in kernel.walk() if isinstance(op, LoadSharedOp) and not is_addend(op)]


def _tile_sizes(kernel: KernelOp) -> tuple[list[int], list[int]]:
    """Of those that a loop streams, and of those that a work tile holds."""
    loads = _tile_loads(kernel)
    streamed = [shared_bytes(load.result.type) for load in loads if load.parent_op() is not kernel]
    return streamed, [shared_bytes(load.result.type) for load in loads if load.parent_op() is kernel]


def _fits(kernel: KernelOp, target: Target, ctas_per_sm: int, more: int = 0) -> bool:
    streamed, held = _tile_sizes(kernel)
    fewest = Stages(streamed=Tuning.of(kernel).stages or 2, held=1)
    return fewest.size([*streamed, more], held) <= room_for_tiles(target.shared_bytes, ctas_per_sm)


def _uses_only_tma(kernel: KernelOp) -> bool:
    return all(op.engine.data == "tma" for op in kernel.walk() if isinstance(op, LoadSharedOp))


def _ctas_per_sm(kernel: KernelOp, target: Target) -> int:
    """CTAs of one consumer overlap their work as the consumers of one CTA would. Three leave each few registers."""
    wanted = (Tuning.of(kernel).workers or 0) // target.workers if kernel.number("warps") == WARPGROUP_WARPS else 1
    columns = sum(op.columns for op in kernel.walk() if isinstance(op, MmaOp))
    most = 3 if _uses_only_tma(kernel) and columns <= MOST_COLUMNS_FOR_THREE_CTAS else 2
    return next((ctas for ctas in range(min(wanted, most), 1, -1) if _fits(kernel, target, ctas)), 1)


def has_room_to_stream(kernel: KernelOp, target: Target, tile_bytes: int) -> bool:
    """One more tile, without a CTA fewer on the SM."""
    return _fits(kernel, target, _ctas_per_sm(kernel, target), tile_bytes)


def insert_pipelines(kernel: KernelOp, target: Target, split: ColumnSplit | None) -> Pipelines:
    """The kernel's `warps` are still those of its consumers."""
    tuning, warps = Tuning.of(kernel), kernel.number("warps")
    loads = _tile_loads(kernel)
    streamed, held = _tile_sizes(kernel)
    vectors = [] if split else vector_loads(kernel, loads)
    vector_types = list(map(shared_type, vectors))
    vector_bytes = sum(map(shared_bytes, vector_types))
    # The consumers can load a vector themselves, but not an addend.
    has_addends = any(map(is_addend, vectors))

    ctas_per_sm = 1 if split else _ctas_per_sm(kernel, target)
    handed_over = split.handed_over.values() if split else []
    handoff_types = [stage_type_for([value.type for value in values], warps) for values in handed_over]
    handoff_type = max(handoff_types, key=shared_bytes, default=None)
    room = room_for_tiles(target.shared_bytes, ctas_per_sm) - (shared_bytes(handoff_type) if handoff_type else 0)
    # Loads take longer beside a stream of stores, and need the stages more than the held tiles do.
    is_streaming = streams_stores(kernel)
    most_held = 1 if is_streaming else 2
    # Stores come after double buffering, and before any further stage.
    doubled = Stages(tuning.stages or 2, most_held).size(streamed, held)
    # A tile that two matmuls read stays for longer, so an epilogue may not take a stage from it.
    is_read_twice = any(load.parent_op() is not kernel and load.result.has_more_than_one_use() for load in loads)
    may_stage = is_streaming or not is_read_twice
    staging = staging_bytes(kernel, warps, room - doubled - 2 * vector_bytes) if may_stage else 0
    room -= staging
    reserved, wished = (2 * vector_bytes, 0) if has_addends else (0, 2 * vector_bytes)
    stages = count_stages(streamed, held, room - reserved, tuning.stages, wished, most_held)

    of_tiles = {}
    for load in loads:
        is_tma, cluster = load.engine.data == "tma", kernel.number("cluster", 1)
        is_multicast = is_tma and cluster > encoding_as(Swizzled, load.result.type).ctas
        of_tiles[load] = _pipeline(
            [load.result.type],
            f"{load.result.name_hint or 'tile'}_pipeline",
            stages=stages.held if load.parent_op() is kernel else stages.streamed,
            writers=1 if is_tma else WARPGROUP_WARPS * target.warp,
            readers=warps * (cluster if is_multicast else 1) * (2 if split and load in split.second else 1),
            multicast=is_multicast,
        )
    threads = warps * target.warp
    handoff = _pipeline([handoff_type], "handoff", stages=1, writers=threads, readers=warps) if handoff_type else None
    of_stores = None
    # Producer warps that copy tiles together have none to spare.
    if is_streaming and staging and _uses_only_tma(kernel) and not split and kernel.cluster is None:
        panels = staging // shared_bytes(panel := panel_for(warps))
        of_stores = _pipeline([panel], "store_pipeline", stages=panels, writers=warps, readers=1)
    # Vectors get the memory that is left. Without any, the consumers load them.
    vector_stages = min((room - stages.size(streamed, held)) // vector_bytes, _MOST_VECTOR_STAGES) if vectors else 0
    if has_addends:
        vector_stages = max(vector_stages, 1)
    if vector_stages < 1:
        return Pipelines(ctas_per_sm, of_tiles, [], None, handoff, of_stores)
    of_vectors = _pipeline(vector_types, "vector_pipeline", stages=vector_stages, writers=target.warp, readers=warps)
    return Pipelines(ctas_per_sm, of_tiles, vectors, of_vectors, handoff, of_stores)


def _pipeline(tiles: list[Attribute], name: str, **attributes: int) -> PipelineOp:
    pipeline = build(PipelineOp, HANDLE, tiles=ArrayAttr(tiles), **attributes)
    pipeline.result.name_hint = name
    return pipeline
