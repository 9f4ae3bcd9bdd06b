"""A CUDA kernel's parameters.

A direct kernel has two: a block with its tensor maps, and a block with the address of its work counter and the maps'
origin, followed by the words of `arguments.py`. Only Hopper's kernels use the maps and the counter. The lowest bit of
the counter's address tells them not to wait for the kernel before. Saved modules hold kernels, so this layout is fixed.
"""

from collections.abc import Iterator

from iree.compiler import ir

from attn_dialect.gpu.kernel import KernelOp
from attn_passes.backends import emit
from attn_passes.backends.gpu.lowering.entry import Entry
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.kernel import Convention, Kernel, KernelCode

TENSOR_MAP_BYTES = 128


def _block(size: int, alignment: int) -> str:
    return f"!llvm.ptr {{llvm.byval = !llvm.array<{size} x i8>, llvm.align = {alignment} : i64, nvvm.grid_constant}}"


class CudaEntry(Entry):
    tensor_maps = 0

    def __init__(self, op: KernelOp, kernel: Kernel, convention: Convention) -> None:
        attributes = ["nvvm.kernel", f"nvvm.minctasm = {op.number('ctas_per_sm', 1)} : i32"]
        if op.cluster is not None:
            attributes.append(f"nvvm.cluster_dim = array<i32: {op.number('cluster')}, 1, 1>")
        super().__init__(op, kernel, convention, ptx.WARP, attributes)

    def direct_parameters(self) -> list[str]:
        return [_block(TENSOR_MAP_BYTES * max(self.tensor_maps, 1), 64), _block(8 * (2 + self.word_count), 8)]

    def direct_words(self) -> Iterator[ir.Value]:
        return map(self.word, range(2, 2 + self.word_count))

    def word(self, number: int) -> ir.Value:
        return emit.load(emit.advance(self.parameters[1], 8 * number), emit.integer(64), 8)

    def finish(self) -> KernelCode:
        """A launch must ask for the shared memory. On AMD the code object declares its own."""
        code = super().finish()
        code.shared_bytes = self.shared_bytes
        return code
