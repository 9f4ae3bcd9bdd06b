"""A kernel's function and its parameters.

Standalone parameters are those of `arguments.py`. A direct kernel has two: a block with its tensor maps, and a block
with the address of its work counter and the maps' origin, followed by the words of `arguments.py`.
"""

from iree.compiler import ir
from iree.compiler.passmanager import PassManager

from attn_passes.backends import emit
from attn_passes.backends.arguments import Arguments, read_direct, read_standalone, word_count
from attn_passes.backends.emit import Word
from attn_passes.backends.kernel import Convention, Kernel
from attn_passes.backends.nvidia import ptx

TENSOR_MAP_BYTES = 128
_GLOBAL = "!llvm.ptr<1>"


def _block(size: int, alignment: int) -> str:
    return f"!llvm.ptr {{llvm.byval = !llvm.array<{size} x i8>, llvm.align = {alignment} : i64, nvvm.grid_constant}}"


class Entry:
    def __init__(
        self,
        kernel: Kernel,
        convention: Convention,
        threads: int,
        shared_bytes: int = 0,
        cluster: int = 1,
        tensor_maps: int = 0,
    ) -> None:
        """A kernel with shared memory is persistent: it has a work counter, and a multiprocessor to itself."""
        self.kernel, self.convention, self.has_scratch = kernel, convention, shared_bytes > 0
        words = word_count(kernel, convention)
        if convention.direct:
            parameters = [_block(TENSOR_MAP_BYTES * max(tensor_maps, 1), 64), _block(8 * (2 + words), 8)]
        else:
            parameters = [_GLOBAL] * (len(kernel.buffers) + self.has_scratch) + ["i32"] * words
        attributes = ["nvvm.kernel", "nvvm.minctasm = 1 : i32"]
        attributes += [f"nvvm.cluster_dim = array<i32: {cluster}, 1, 1>"] if cluster > 1 else []
        shared = f"llvm.mlir.global private @shared() {{addr_space = 3 : i32}} : !llvm.array<{shared_bytes} x i8>"
        # Without translation_info, IREE takes the workgroup to be one thread and LLVM deletes most of the kernel.
        self.module = ir.Module.parse(f"""
          llvm.func @{kernel.name}({", ".join(f"%p{i}: {it}" for i, it in enumerate(parameters))})
              attributes {{{", ".join(attributes)}, translation_info = #iree_codegen.translation_info<
                pipeline = #iree_codegen.no_pipeline workgroup_size = [{threads}, 1, 1] subgroup_size = {ptx.WARP}>}} {{
            llvm.return
          }}
          {shared if shared_bytes else ""}""")
        self.block = self.module.body.operations[0].regions[0].blocks[0]
        self.parameters = list(self.block.arguments)

    def body(self) -> ir.InsertionPoint:
        return ir.InsertionPoint.at_block_terminator(self.block)

    def _word(self, number: int) -> ir.Value:
        return emit.load(emit.advance(self.parameters[1], 8 * number), emit.integer(64), 8)

    def arguments(self) -> Arguments:
        kernel = self.kernel
        if self.convention.direct:
            words = map(self._word, range(2, 2 + word_count(kernel, self.convention)))
            return read_direct(kernel, self.convention, ir.Type.parse(_GLOBAL), words)
        count, inputs = len(kernel.buffers) + self.has_scratch, len(kernel.inputs)
        pointers = self.parameters[:inputs] + self.parameters[inputs + self.has_scratch : count]
        return read_standalone(kernel, pointers, iter(self.parameters[count:]))

    def counter(self) -> ir.Value:
        """The address of a word that is zero at launch."""
        return self._word(0) if self.convention.direct else self.parameters[len(self.kernel.inputs)]

    def map_origin(self) -> Word:
        return Word(self._word(1)) if self.convention.direct else ptx.address_bits(self.counter())

    def tensor_map(self, number: int, count: int) -> ir.Value:
        """A generic address. A standalone kernel's maps are blank, one set for each workgroup, after the counter."""
        if self.convention.direct:
            return emit.advance(self.parameters[0], number * TENSOR_MAP_BYTES)
        scratch = emit.create("llvm.addrspacecast", [self.counter()], [ir.Type.parse("!llvm.ptr")]).result
        return emit.advance(scratch, (ptx.special("ctaid.x") * count + (number + 1)) * TENSOR_MAP_BYTES)

    def shared_base(self) -> Word:
        """Swizzling needs it aligned to 1024 bytes, which it is as long as the kernel has no static shared memory."""
        pointer = emit.create("llvm.mlir.addressof", [], [ir.Type.parse("!llvm.ptr<3>")], global_name="@shared").result
        return Word(emit.create("llvm.ptrtoint", [pointer], [emit.integer(32)]).result)

    def await_earlier_kernels(self, only_if: Word | None = None) -> None:
        """A direct kernel starts while the one before it ends, and must touch no global memory before this."""
        if self.convention.direct:
            ptx.asm("griddepcontrol.wait;", only_if=only_if)
            ptx.asm("griddepcontrol.launch_dependents;", only_if=only_if)

    def finish(self) -> ir.Module:
        """IREE lowers scf in func.func only."""
        PassManager.parse("builtin.module(cse,convert-scf-to-cf)").run(self.module.operation)
        return self.module
