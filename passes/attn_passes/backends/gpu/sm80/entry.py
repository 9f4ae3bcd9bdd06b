"""A CUDA kernel's parameters.

A direct kernel has two: a block with its tensor maps, and a block with the address of its work counter and the maps'
origin, followed by the words of `arguments.py`. Only Hopper's kernels use the maps and the counter. The lowest bit of
the counter's address tells them not to wait for the kernel before. Saved modules hold kernels, so this layout is fixed.
"""

from collections.abc import Iterator, Sequence

from iree.compiler import ir

from attn_passes.backends import emit
from attn_passes.backends.gpu.entry import Entry
from attn_passes.backends.gpu.sm80 import ptx
from attn_passes.backends.kernel import Convention, Kernel

TENSOR_MAP_BYTES = 128


def _block(size: int, alignment: int) -> str:
    return f"!llvm.ptr {{llvm.byval = !llvm.array<{size} x i8>, llvm.align = {alignment} : i64, nvvm.grid_constant}}"


class CudaEntry(Entry):
    tensor_maps = 0

    def __init__(
        self,
        kernel: Kernel,
        convention: Convention,
        threads: int,
        shared_bytes: int,
        attributes: Sequence[str] = (),
        residents: int = 1,
    ) -> None:
        attributes = ["nvvm.kernel", f"nvvm.minctasm = {residents} : i32", *attributes]
        self.launch_bytes = shared_bytes
        super().__init__(kernel, convention, threads, ptx.WARP, shared_bytes, attributes)

    def direct_parameters(self) -> list[str]:
        return [_block(TENSOR_MAP_BYTES * max(self.tensor_maps, 1), 64), _block(8 * (2 + self.word_count), 8)]

    def direct_words(self) -> Iterator[ir.Value]:
        return map(self.word, range(2, 2 + self.word_count))

    def word(self, number: int) -> ir.Value:
        return emit.load(emit.advance(self.parameters[1], 8 * number), emit.integer(64), 8)
