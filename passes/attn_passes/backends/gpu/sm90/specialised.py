"""Kernels with matmuls: resident workgroups, each a producer and its consumers."""

from functools import partial

from iree.compiler import ir
from xdsl.ir import SSAValue

from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.program import Program
from attn_passes.backends.gpu.slices import Slice
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm80.entry import TENSOR_MAP_BYTES
from attn_passes.backends.gpu.sm90.entry import HopperEntry
from attn_passes.backends.gpu.sm90.header import from_word
from attn_passes.backends.gpu.sm90.organisation import Organisation
from attn_passes.backends.gpu.sm90.overlapping import OverlappingConsumer
from attn_passes.backends.gpu.sm90.producer import WARPS, Duties, Producer
from attn_passes.backends.gpu.sm90.queue import Drawer
from attn_passes.backends.gpu.sm90.streams import Engine
from attn_passes.backends.gpu.sm90.tma import TensorMap
from attn_passes.backends.gpu.sm90.workgroup import Workgroup
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.targets import Target


def generate_specialised(kernel: Kernel, target: Target, convention: Convention) -> KernelCode:
    plan = Organisation(kernel, target, convention)
    by_tma = {value: stream for value, stream in plan.streams.items() if stream.engine is Engine.TMA}
    entry = HopperEntry(kernel, convention, plan.threads, plan.shared_bytes, plan.cluster, len(by_tma), plan.residents)
    with entry.body():
        maps = {value: TensorMap(stream, plan.cluster, entry.map_origin()) for value, stream in by_tma.items()}
        workgroup = Workgroup(entry, plan)
        emit.branch(workgroup.warpgroup < 1, [], partial(_produce, workgroup, maps), partial(_consume, workgroup))
        if plan.cluster > 1:
            # A workgroup's shared memory must outlast its neighbours' writes to it.
            workgroup.synchronise()

    buffer_of = kernel.buffers.index
    workgroups = target.workers * plan.residents // plan.cluster * plan.cluster
    return KernelCode(
        entry.finish(),
        plan.threads,
        plan.shared_bytes,
        cluster=plan.cluster,
        max_workgroups=workgroups,
        scratch_bytes=0 if convention.direct else TENSOR_MAP_BYTES * (2 + workgroups * len(maps)),
        launch={
            **entry.launch_details(),
            "tensor_maps": [{"buffer": buffer_of(it.stream.load.source), **it.describe()} for it in maps.values()],
            "aligned": sorted({buffer_of(it.load.source) for it in plan.streams.values() if it.is_aligned}),
        },
    )


def _produce(workgroup: Workgroup, maps: dict[SSAValue, TensorMap]) -> list[ir.Value]:
    plan, header = workgroup.plan, workgroup.plan.header
    if plan.moves_registers:
        ptx.asm(f"setmaxnreg.dec.sync.aligned.u32 {plan.producer_registers};")
    warp, duties = ptx.uniform(workgroup.thread // ptx.WARP), Duties(plan)

    def run_warp(number: int | None) -> list[ir.Value]:
        producer = Producer(workgroup, maps, warp, duties.warps_of_loads(number))
        scout = Program(workgroup.arguments, producer.layout, Slice(workgroup.entry.kernel, header.values))
        # The warp of a loop's first load is as far ahead of the consumers as is useful, and no further.
        drawer = Drawer((warp < 1) & (workgroup.rank < 1), partial(header.words, scout))
        return _run_items(workgroup, producer, None if number else drawer)

    def run_warps_from(first: int) -> list[ir.Value]:
        """With code of its own, a warp needs no registers for the others' addresses."""
        if first == WARPS - 1:
            return run_warp(first)
        return emit.branch(warp < first + 1, [], lambda: run_warp(first), lambda: run_warps_from(first + 1))

    return run_warps_from(0) if duties.are_apart else run_warp(None)


def _consume(workgroup: Workgroup) -> list[ir.Value]:
    if workgroup.plan.moves_registers:
        ptx.asm(f"setmaxnreg.inc.sync.aligned.u32 {workgroup.plan.consumer_registers};")
    return _run_items(workgroup, OverlappingConsumer(workgroup))


def _run_items(workgroup: Workgroup, program: Program, drawer: Drawer | None = None) -> list[ir.Value]:
    header = workgroup.plan.header
    needed = {place: value for place, value in enumerate(header.values) if not place or value in program.part}

    def run_item(*words: Word) -> None:
        for value, word in zip(needed.values(), words, strict=True):
            program.bind(value, from_word(word, value))
        program.run(header.rest)

    workgroup.entry.await_earlier_kernels()
    program.run(workgroup.entry.kernel.prelude)
    workgroup.queue.for_each_item(list(needed), run_item, drawer)
    return []
