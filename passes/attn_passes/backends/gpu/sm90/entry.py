"""What a Hopper kernel takes beyond any other on CUDA: tensor maps and a work counter."""

from iree.compiler import ir

from attn_dialect.gpu.copies import TensorMapOp
from attn_dialect.gpu.kernel import GridDependencyOp, KernelOp, TileSchedulerOp
from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm80.entry import TENSOR_MAP_BYTES, CudaEntry
from attn_passes.backends.gpu.sm80.isa import Ptx
from attn_passes.backends.gpu.sm90.tensor_maps import describe
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.targets import TARGETS


class HopperEntry(CudaEntry):
    def __init__(self, op: KernelOp, kernel: Kernel, convention: Convention) -> None:
        self.maps = [inner for inner in op.walk() if isinstance(inner, TensorMapOp)]
        self.is_persistent = any(isinstance(inner, TileSchedulerOp) for inner in op.walk())
        self.has_scratch, self.tensor_maps = self.is_persistent or bool(self.maps), len(self.maps)
        self.starts_early = convention.direct and any(isinstance(inner, GridDependencyOp) for inner in op.walk())
        super().__init__(op, kernel, convention)

    def counter(self) -> ir.Value:
        """The address of a word that is zero at launch."""
        return (Word(self.word(0)) & -2).value if self.convention.direct else self.parameters[len(self.kernel.inputs)]

    def follows_kernel(self) -> Word:
        """False if the launcher found that the kernel before writes nothing that this one uses."""
        return Word(self.word(0)).to(32) % 2 < 1

    def map_origin(self) -> Word:
        return Word(self.word(1)) if self.convention.direct else ptx.address_bits(self.counter())

    def tensor_map(self, op: TensorMapOp) -> ir.Value:
        """A generic address. A standalone kernel's maps are blank, one set for each CTA, after the counter."""
        number = self.maps.index(op)
        if self.convention.direct:
            return emit.advance(self.parameters[0], number * TENSOR_MAP_BYTES)
        scratch = emit.create("llvm.addrspacecast", [self.counter()], [ir.Type.parse("!llvm.ptr")]).result
        aligned = emit.advance(scratch, (Word(0, 64) - ptx.address_bits(scratch)) % TENSOR_MAP_BYTES)
        return emit.advance(aligned, (ptx.special("ctaid.x") * len(self.maps) + (number + 1)) * TENSOR_MAP_BYTES)

    def finish(self) -> KernelCode:
        if any(tensor_map.is_for_stores for tensor_map in self.maps):
            with self.body():
                ptx.asm("cp.async.bulk.wait_group 0;")
        if self.starts_early:
            # A kernel outlasts those that it runs beside, because the next one waits for it alone.
            with self.body():
                ptx.asm("griddepcontrol.wait;", only_if=ptx.special("ctaid.x") < 1)
        code, op = super().finish(), self.op
        code.cluster = op.number("cluster", 1)
        code.launch["destinations"] = len(self.kernel.destinations)
        if self.is_persistent:
            ctas = TARGETS[op.target.data].workers * op.number("ctas_per_sm", 1)
            code.max_workgroups = ctas // code.cluster * code.cluster
            code.scratch_bytes = 0 if self.convention.direct else TENSOR_MAP_BYTES * (2 + ctas * len(self.maps))
            buffer_of = self.kernel.buffers.index
            code.launch["tensor_maps"] = [{"buffer": buffer_of(it.source), **describe(it)} for it in self.maps]
        return code


class Hopper(Ptx):
    hides_whole_addresses = True

    def entry(self, op: KernelOp, kernel: Kernel, convention: Convention) -> HopperEntry:
        return HopperEntry(op, kernel, convention)

    def cluster_rank(self) -> Word:
        return ptx.special("cluster.ctarank")
