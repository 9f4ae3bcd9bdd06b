"""Kernels with matmuls: resident workgroups, each a producer and its consumers."""

from iree.compiler import ir

from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.program import Program
from attn_passes.backends.hopper.entry import HopperEntry
from attn_passes.backends.hopper.organisation import Organisation
from attn_passes.backends.hopper.overlapping import OverlappingConsumer
from attn_passes.backends.hopper.producer import Producer
from attn_passes.backends.hopper.streams import Engine
from attn_passes.backends.hopper.tma import TensorMap
from attn_passes.backends.hopper.workgroup import Workgroup
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.backends.nvidia import ptx
from attn_passes.backends.nvidia.entry import TENSOR_MAP_BYTES
from attn_passes.targets import Target


def generate_specialised(kernel: Kernel, target: Target, convention: Convention) -> KernelCode:
    plan = Organisation(kernel, target, convention)
    by_tma = {value: stream for value, stream in plan.streams.items() if stream.engine is Engine.TMA}
    entry = HopperEntry(kernel, convention, plan.threads, plan.shared_bytes, plan.cluster, len(by_tma))

    def run(program: Program, draws: Word | None = None) -> list[ir.Value]:
        def run_item(item: Word) -> None:
            program.bind(kernel.grid.body.block.args[0], item)
            program.run(kernel.grid.body.block.ops)

        entry.await_earlier_kernels()
        program.run(kernel.prelude)
        workgroup.queue.for_each_item(run_item, draws)
        return []

    def produce() -> list[ir.Value]:
        if plan.consumers > 1:
            ptx.asm(f"setmaxnreg.dec.sync.aligned.u32 {plan.producer_registers};")
        producer = Producer(workgroup, maps)
        return run(producer, producer.draws_items())

    def consume() -> list[ir.Value]:
        if plan.consumers > 1:
            ptx.asm(f"setmaxnreg.inc.sync.aligned.u32 {plan.consumer_registers};")
        return run(OverlappingConsumer(workgroup))

    with entry.body():
        maps = {value: TensorMap(stream, plan.cluster, entry.map_origin()) for value, stream in by_tma.items()}
        workgroup = Workgroup(entry, plan)
        emit.branch(workgroup.warpgroup < 1, [], produce, consume)
        if plan.cluster > 1:
            # A workgroup's shared memory must outlast its neighbours' writes to it.
            workgroup.synchronise()

    buffer_of = kernel.buffers.index
    workgroups = target.workers // plan.cluster * plan.cluster
    return KernelCode(
        entry.finish(),
        plan.threads,
        plan.shared_bytes,
        cluster=plan.cluster,
        max_workgroups=workgroups,
        scratch_bytes=0 if convention.direct else TENSOR_MAP_BYTES * (2 + workgroups * len(maps)),
        launch={
            "starts_early": entry.starts_early,
            "tensor_maps": [{"buffer": buffer_of(it.stream.load.source), **it.describe()} for it in maps.values()],
            "aligned": sorted({buffer_of(it.load.source) for it in plan.streams.values() if it.is_aligned}),
        },
    )
