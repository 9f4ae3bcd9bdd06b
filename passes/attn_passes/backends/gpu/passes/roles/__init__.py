"""Warp specialization on Hopper: persistent CTAs, each with a producer warpgroup that loads and consumers that compute.

Each role gets its own slice of the kernel's body: the producer the loops and the addresses, the consumers the rest.
"""

from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import TypeVar

from xdsl.dialects.builtin import DenseArrayBase, i32, i64
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from attn_dialect.attn.regions import YieldOp as YieldOp
from attn_dialect.attn.tiles import LoadOp
from attn_dialect.gpu.base import HANDLE
from attn_dialect.gpu.buffers import PipelineOp, WaitOp
from attn_dialect.gpu.copies import LoadSharedOp, TensorMapOp
from attn_dialect.gpu.encodings import encoding_as
from attn_dialect.gpu.kernel import (
    WARPGROUP_WARPS,
    BarrierOp,
    ForEachTileOp,
    GridDependencyOp,
    KernelOp,
    RoleOp,
    SpecializeOp,
    TileSchedulerOp,
    WarpIdOp,
)
from attn_dialect.gpu.matmuls import has_wgmma
from attn_dialect.gpu.shared import Swizzled
from attn_dialect.types import bytes_of, shape_of
from attn_passes.backends.gpu.passes.addresses import require_addressable
from attn_passes.backends.gpu.passes.building import axes_of, build, in_layout, region_of, set_attributes
from attn_passes.backends.gpu.passes.layouts.wgmma import is_read_once
from attn_passes.backends.gpu.passes.rewrites.stores import marked_stores
from attn_passes.backends.gpu.passes.roles import producer
from attn_passes.backends.gpu.passes.roles.columns import ColumnSplit, columns_from, move_to_columns
from attn_passes.backends.gpu.passes.roles.fields import work_tile_fields
from attn_passes.backends.gpu.passes.roles.pages import find_runs
from attn_passes.backends.gpu.passes.roles.pipelines import insert_pipelines
from attn_passes.backends.gpu.passes.roles.producer import ADDRESS_LAYOUT, Duty
from attn_passes.backends.gpu.passes.roles.stores import store_panels, write_panels
from attn_passes.backends.gpu.passes.roles.vectors import VectorLoad, read_at_each_use
from attn_passes.backends.gpu.passes.slices import Renaming, Slice, dependents, effects_in, end_of, ops_of
from attn_passes.build.insertion import before
from attn_passes.build.insertion import replace as replace
from attn_passes.targets import Target
from attn_passes.targets.sm90.resources import MOST_COLUMNS, MOST_REGISTERS, share_registers

LoadT = TypeVar("LoadT", bound=VectorLoad)


def specialize_warps(kernel: KernelOp, target: Target) -> None:
    if has_wgmma(kernel):
        with before(end_of(kernel.body.block)):
            _Specialization(kernel, target).rewrite()


class _Specialization:
    """Builds the roles behind the kernel's old body, which then goes."""

    def __init__(self, kernel: KernelOp, target: Target) -> None:
        self.kernel = kernel
        self.writes, self.fields = effects_in(kernel), work_tile_fields(kernel)
        self.split = ColumnSplit.of(kernel, self.writes)
        self.pipelines = insert_pipelines(kernel, target, self.split)
        self.scheduler = build(TileSchedulerOp, HANDLE, fields=len(self.fields)).result
        self.scheduler.name_hint = "scheduler"
        self.tile_loads = list(self.pipelines.of_tiles)
        # Each of a loop's loads gets a warp of its own, so that one full pipeline never holds up another.
        groups: list[list[Operation]] = [[load] for load in self.tile_loads if load.parent_op() is not kernel]
        groups += [[load for load in self.tile_loads if load.parent_op() is kernel], list(self.pipelines.vectors)]
        numbered = enumerate(filter(None, groups))
        self.stores = list(marked_stores(kernel)) if self.pipelines.of_stores else []
        self.loading_warps = WARPGROUP_WARPS - bool(self.stores)
        self.warp_of = {load: number % self.loading_warps for number, group in numbered for load in group}

    def rewrite(self) -> None:
        kernel, ctas_per_sm = self.kernel, self.pipelines.ctas_per_sm
        consumer_warps, is_cluster = kernel.number("warps"), kernel.cluster is not None
        engines = {load.engine.data for load in self.tile_loads}
        all_warps = WARPGROUP_WARPS + consumer_warps * (2 if self.split else 1)
        registers = share_registers(
            all_warps // WARPGROUP_WARPS - 1, ctas_per_sm, "cp_async" in engines, "registers" in engines
        )

        def roles() -> None:
            # With TMA alone, each warp has code of its own, and needs no registers for the others' addresses.
            produce = self._produce_apart if engines == {"tma"} else partial(self._produce, None)
            _role("producer", WARPGROUP_WARPS, produce, registers.producer)
            _role("consumer", consumer_warps, self._consume, registers.consumer)
            if self.split:
                _role("other columns", consumer_warps, partial(self._consume_others, self.split), registers.consumer)

        set_attributes(kernel, warps=all_warps, ctas_per_sm=ctas_per_sm > 1 and ctas_per_sm)
        build(BarrierOp, cluster=is_cluster, init=True)
        build(SpecializeOp, warps=kernel.number("warps"), body=region_of([], roles))
        if is_cluster:  # A CTA's shared memory must outlast its neighbours' writes to it.
            build(BarrierOp, cluster=True)
        old_body = takewhile(lambda op: not isinstance(op, PipelineOp), ops_of(kernel.body.block))
        for op in reversed(list(old_body)):
            Rewriter.erase_op(op)

    def _produce_apart(self) -> None:
        def roles() -> None:
            for warp in range(self.loading_warps):
                names = (load.results[0].name_hint or "tile" for load, own in self.warp_of.items() if own == warp)
                _role(" ".join(names) or "idle", 1, partial(self._produce, warp))
            if of_stores := self.pipelines.of_stores:
                _role("stores", 1, partial(self._store, of_stores))

        build(SpecializeOp, warps=WARPGROUP_WARPS, body=region_of([], roles))

    def _produce(self, only_warp: int | None) -> None:
        loads = [load for load, warp in self.warp_of.items() if only_warp in (None, warp)]
        tile_loads = [load for load in self.tile_loads if load in loads]
        warp_id = build(WarpIdOp, i32).result if only_warp is None else None
        maps = {load: self._tensor_map(load) for load in tile_loads if load.engine.data == "tma"}
        runs = {load: found for load in tile_loads if (found := find_runs(load, self.kernel))}
        # The warp of a loop's first load is as far ahead of the consumers as is useful, and no further.
        copies = self._for_each_tile(loads, is_producer=True, describes=only_warp in (None, 0))
        for load in reversed(tile_loads):
            if load.aligned and load.engine.data == "registers" and is_read_once(load, self.kernel):
                producer.prefetch_next_step(_copy_of(load, copies))
        for load in tile_loads:
            copy, duty = _copy_of(load, copies), Duty(self.pipelines.of_tiles[load], self.warp_of[load], warp_id)
            with before(copy):
                is_hinted = (load in maps or load in runs) and is_read_once(load, self.kernel)
                evict_first = producer.is_short_stream(copy, self.kernel, self._step_bytes()) if is_hinted else None
                if load in maps:
                    producer.load_by_tma(copy, duty, maps[load], evict_first)
                else:
                    producer.copy_by_threads(
                        copy, duty, runs[load].renamed(copies) if load in runs else None, evict_first
                    )
            Rewriter.erase_op(copy)
        vectors = [_copy_of(load, copies) for load in self.pipelines.vectors if load in loads]
        if vectors and self.pipelines.of_vectors:
            with before(vectors[-1]):
                warp = self.warp_of[self.pipelines.vectors[0]]
                producer.copy_vectors(vectors, Duty(self.pipelines.of_vectors, warp, warp_id))
            for vector in vectors:
                if vector.result.first_use is None:
                    Rewriter.erase_op(vector)

    def _store(self, pipeline: PipelineOp) -> None:
        self._for_each_tile(list(store_panels(self.stores, pipeline)), is_producer=True)

    def _tensor_map(self, load: LoadSharedOp) -> SSAValue:
        details = {"tile": load.result.type, "warp": self.warp_of[load], "guarded": not load.aligned, **axes_of(load)}
        op = build(
            TensorMapOp, HANDLE, source=load.source, multicast=self.pipelines.of_tiles[load].multicast, **details
        )
        op.result.name_hint = f"{load.result.name_hint or 'tile'}_map"
        return op.result

    def _step_bytes(self) -> int:
        """Of the tiles that are read once."""
        tiles = [load.result.type for load in self.tile_loads if is_read_once(load, self.kernel)]
        return sum(encoding_as(Swizzled, tile).rows * shape_of(tile)[1] * bytes_of(tile) for tile in tiles)

    def _consume(self) -> None:
        """The producers have been built, so the old body's loads may now turn into waits."""
        waits: list[Operation] = []
        for load, pipeline in self.pipelines.of_tiles.items():
            with before(load):
                is_copied = load.engine.data == "cp_async"
                waits.append(build(WaitOp, load.result.type, buffer=pipeline.result, proxy_fence=is_copied))
            waits[-1].results[0].name_hint = load.result.name_hint
            load.result.replace_all_uses_with(waits[-1].results[0])
        if of_vectors := self.pipelines.of_vectors:
            with before(self.pipelines.vectors[0]):
                waits.append(build(WaitOp, *of_vectors.tile_types, buffer=of_vectors.result))
            for vector_load, vector in zip(self.pipelines.vectors, waits[-1].results, strict=True):
                vector.name_hint = vector_load.result.name_hint
                read_at_each_use(vector_load, vector)
        if self.split:
            handoff = self.pipelines.handoff
            self._for_each_tile([*self.writes, *waits, *(self.split.insert_sends(handoff) if handoff else [])], 0)
        elif of_stores := self.pipelines.of_stores:
            writes = [write for write in self.writes if write not in self.stores]
            self._for_each_tile([*writes, *waits, *write_panels(self.stores, of_stores)])
        else:
            self._for_each_tile([*self.writes, *waits])

    def _consume_others(self, split: ColumnSplit) -> None:
        if handoff := self.pipelines.handoff:
            split.insert_receives(handoff)
        self._for_each_tile(split.wide_writes, MOST_COLUMNS)

    def _for_each_tile(
        self,
        roots: list[Operation],
        first_column: int | None = None,
        is_producer: bool = False,
        describes: bool = False,
    ) -> Renaming:
        """Inserts one role's slice of the body. With `first_column`, it has only its own part of each wide tile."""
        part = Slice(self.kernel, roots, lambda value: value in self.fields or value.type == HANDLE)
        copies: Renaming = {}
        if is_producer:
            require_addressable(part)
        numbers = [number for number, field in enumerate(self.fields) if number == 0 or field in part.given]
        fields = [self.fields[number] for number in numbers]

        def body(*arguments: SSAValue) -> None:
            for field, argument in zip(fields, arguments, strict=True):
                copies[field], argument.name_hint = argument, field.name_hint
            if first_column is None:
                part.copy(copies, in_layout(ADDRESS_LAYOUT) if is_producer else None)
                return
            for pair in zip(part.ops(), part.copy(copies, partial(columns_from, first_column)), strict=True):
                move_to_columns(first_column, *pair)

        def describe(number: SSAValue) -> list[SSAValue]:
            own: Renaming = {self.fields[0]: number}
            Slice(self.kernel, self.fields[1:]).copy(own)
            return [own[field] for field in self.fields[1:]]

        build(GridDependencyOp)
        build(
            ForEachTileOp,
            scheduler=self.scheduler,
            limit=self._limit() if describes else None,
            fields=DenseArrayBase.from_list(i64, numbers),
            body=region_of([field.type for field in fields], body),
            describe=region_of([i32], describe) if describes else None,
        )
        return copies

    def _limit(self) -> SSAValue | None:
        """Inserts the read of how many work tiles have anything to do, if the kernel has one."""
        ops = ops_of(self.kernel.body.block)
        varying = dependents(self.fields[:1], ops)
        for op in ops:
            if isinstance(op, LoadOp) and op.counts_items and op not in varying:
                copies: Renaming = {}
                Slice(self.kernel, [op.result]).copy(copies)
                return copies[op.result]
        return None


def _role(label: str, warps: int, body: Callable[[], None], registers: int = MOST_REGISTERS) -> None:
    """A lone consumer has all the registers that a thread can have from the start."""
    moved = registers if registers < MOST_REGISTERS else None
    build(RoleOp, label=label, warps=warps, registers=moved, body=region_of([], body))


def _copy_of(load: LoadT, copies: Renaming) -> LoadT:
    return copies[load.result].owner  # type: ignore[return-value]
