"""A kernel's function and its parameters, which are those of `arguments.py`."""

from collections.abc import Iterator, Sequence
from typing import Any

from iree.compiler import ir
from iree.compiler.passmanager import PassManager

from attn_passes.backends import emit
from attn_passes.backends.arguments import Arguments, read_direct, read_standalone, word_count
from attn_passes.backends.emit import Word
from attn_passes.backends.kernel import Convention, Kernel

_GLOBAL = "!llvm.ptr<1>"


def zeros() -> ir.Value:
    """The address of 16 zero bytes in global memory."""
    return emit.create("llvm.mlir.addressof", [], [ir.Type.parse(_GLOBAL)], global_name="@zeros").result


class Entry:
    starts_early = False
    """Whether it may start while the kernel before it ends."""
    has_scratch = False
    """Whether a standalone kernel has the binding of `KernelCode.scratch_bytes`."""
    launch_bytes = 0
    """The shared memory that a launch must ask for. On AMD the code object declares its own."""

    def __init__(
        self,
        kernel: Kernel,
        convention: Convention,
        threads: int,
        warp: int,
        shared_bytes: int,
        attributes: Sequence[str],
    ) -> None:
        self.kernel, self.convention, self.word_count = kernel, convention, word_count(kernel, convention)
        standalone = [_GLOBAL] * (len(kernel.buffers) + self.has_scratch) + ["i32"] * self.word_count
        parameters = self.direct_parameters() if convention.direct else standalone
        shared = f"""llvm.mlir.global private @shared() {{addr_space = 3 : i32, alignment = 16 : i64}}
                       : !llvm.array<{shared_bytes} x i8>"""
        # Without translation_info, IREE takes the workgroup to be one thread and LLVM deletes most of the kernel.
        self.module = ir.Module.parse(f"""
          llvm.func @{kernel.name}({", ".join(f"%p{i}: {it}" for i, it in enumerate(parameters))})
              attributes {{{", ".join(attributes)}, translation_info = #iree_codegen.translation_info<
                pipeline = #iree_codegen.no_pipeline workgroup_size = [{threads}, 1, 1] subgroup_size = {warp}>}} {{
            llvm.return
          }}
          llvm.mlir.global private @zeros(dense<0> : tensor<4xi32>) {{addr_space = 1 : i32, alignment = 16 : i64}}
            : !llvm.array<4 x i32>
          {shared if shared_bytes else ""}""")
        self.block = self.module.body.operations[0].regions[0].blocks[0]
        self.parameters = list(self.block.arguments)

    def direct_parameters(self) -> list[str]:
        return ["i64"] * self.word_count

    def direct_words(self) -> Iterator[ir.Value]:
        return iter(self.parameters)

    def body(self) -> ir.InsertionPoint:
        return ir.InsertionPoint.at_block_terminator(self.block)

    def arguments(self) -> Arguments:
        kernel = self.kernel
        if self.convention.direct:
            return read_direct(kernel, self.convention, ir.Type.parse(_GLOBAL), self.direct_words())
        count, inputs = len(kernel.buffers) + self.has_scratch, len(kernel.inputs)
        pointers = self.parameters[:inputs] + self.parameters[inputs + self.has_scratch : count]
        return read_standalone(kernel, pointers, iter(self.parameters[count:]))

    def shared(self) -> ir.Value:
        return emit.create("llvm.mlir.addressof", [], [ir.Type.parse("!llvm.ptr<3>")], global_name="@shared").result

    def await_earlier_kernels(self, only_if: Word | None = None) -> None:
        """A kernel that starts early must touch no global memory before this."""

    def launch_details(self) -> dict[str, Any]:
        """Its part of `KernelCode.launch`."""
        return {"starts_early": self.starts_early}

    def finish(self) -> ir.Module:
        """IREE lowers scf in func.func only."""
        PassManager.parse("builtin.module(cse,convert-scf-to-cf)").run(self.module.operation)
        return self.module
