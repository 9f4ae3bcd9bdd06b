"""What a Hopper kernel has beyond any other on CUDA: tensor maps, a work counter, clusters and an early start."""

from typing import Any

from iree.compiler import ir

from attn_passes.backends import emit
from attn_passes.backends.emit import Word
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.gpu.sm80.entry import TENSOR_MAP_BYTES, CudaEntry
from attn_passes.backends.gpu.sm80.isa import Ptx
from attn_passes.backends.kernel import Convention, Kernel


class HopperEntry(CudaEntry):
    def __init__(
        self,
        kernel: Kernel,
        convention: Convention,
        threads: int,
        shared_bytes: int = 0,
        cluster: int = 1,
        tensor_maps: int = 0,
        residents: int = 1,
    ) -> None:
        """A kernel with shared memory is persistent: it has a work counter, and `residents` to a multiprocessor."""
        self.has_scratch, self.tensor_maps, self.starts_early = shared_bytes > 0, tensor_maps, convention.direct
        attributes = [f"nvvm.cluster_dim = array<i32: {cluster}, 1, 1>"] if cluster > 1 else []
        super().__init__(kernel, convention, threads, shared_bytes, attributes, residents)

    def counter(self) -> ir.Value:
        """The address of a word that is zero at launch."""
        return (Word(self.word(0)) & -2).value if self.convention.direct else self.parameters[len(self.kernel.inputs)]

    def map_origin(self) -> Word:
        return Word(self.word(1)) if self.convention.direct else ptx.address_bits(self.counter())

    def tensor_map(self, number: int, count: int) -> ir.Value:
        """A generic address. A standalone kernel's maps are blank, one set for each workgroup, after the counter."""
        if self.convention.direct:
            return emit.advance(self.parameters[0], number * TENSOR_MAP_BYTES)
        scratch = emit.create("llvm.addrspacecast", [self.counter()], [ir.Type.parse("!llvm.ptr")]).result
        aligned = emit.advance(scratch, (Word(0, 64) - ptx.address_bits(scratch)) % TENSOR_MAP_BYTES)
        return emit.advance(aligned, (ptx.special("ctaid.x") * count + (number + 1)) * TENSOR_MAP_BYTES)

    def shared_base(self) -> Word:
        """Swizzling needs it aligned to 1024 bytes, which it is as long as the kernel has no static shared memory."""
        return ptx.shared_address(self.shared())

    def await_earlier_kernels(self, only_if: Word | None = None) -> None:
        if self.starts_early:
            is_alone = Word(self.word(0)).to(32) % 2 < 1
            ptx.asm("griddepcontrol.wait;", only_if=is_alone if only_if is None else is_alone & only_if)
            ptx.asm("griddepcontrol.launch_dependents;", only_if=only_if)

    def launch_details(self) -> dict[str, Any]:
        return super().launch_details() | {"destinations": len(self.kernel.destinations)}

    def finish(self) -> ir.Module:
        """A kernel outlasts those that it runs beside, because the next one waits for it alone."""
        if self.starts_early:
            with self.body():
                ptx.asm("griddepcontrol.wait;", only_if=ptx.special("ctaid.x") < 1)
        return super().finish()


class Hopper(Ptx):
    def entry(self, kernel: Kernel, convention: Convention, threads: int, shared_bytes: int = 0) -> HopperEntry:
        return HopperEntry(kernel, convention, threads, shared_bytes)


ISA = Hopper(converts_fp8=True)
