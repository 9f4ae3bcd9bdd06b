"""A kernel's function and its parameters, which are those of `arguments.py`."""

from collections.abc import Iterator, Sequence

from iree.compiler import ir
from iree.compiler.passmanager import PassManager

from attn_dialect.gpu.kernel import KernelOp
from attn_passes.backends import emit
from attn_passes.backends.arguments import Arguments, read_direct, read_standalone, word_count
from attn_passes.backends.gpu.passes.allocation import shared_bytes_of
from attn_passes.backends.kernel import Convention, Kernel, KernelCode

_GLOBAL = "!llvm.ptr<1>"


def zeros() -> ir.Value:
    """The address of 16 zero bytes in global memory."""
    return emit.create("llvm.mlir.addressof", [], [ir.Type.parse(_GLOBAL)], global_name="@zeros").result


class Entry:
    starts_early = False
    """Whether it may start while the kernel before it ends."""
    has_scratch = False
    """Whether a standalone kernel has the binding of `KernelCode.scratch_bytes`."""

    def __init__(
        self, op: KernelOp, kernel: Kernel, convention: Convention, warp: int, attributes: Sequence[str]
    ) -> None:
        self.op, self.kernel, self.convention = op, kernel, convention
        self.word_count = word_count(kernel, convention)
        self.threads = threads = op.number("warps") * warp
        self.shared_bytes = shared_bytes = shared_bytes_of(op)
        standalone = [_GLOBAL] * (len(kernel.buffers) + self.has_scratch) + ["i32"] * self.word_count
        parameters = self.direct_parameters() if convention.direct else standalone
        shared = f"""llvm.mlir.global private @shared() {{addr_space = 3 : i32, alignment = 16 : i64}}
                       : !llvm.array<{shared_bytes} x i8>"""
        # Without translation_info, IREE takes the CTA to be one thread and LLVM deletes most of the kernel.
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

    def start(self) -> ir.InsertionPoint:
        return ir.InsertionPoint.at_block_begin(self.block)

    def arguments(self) -> Arguments:
        kernel = self.kernel
        if self.convention.direct:
            return read_direct(kernel, self.convention, ir.Type.parse(_GLOBAL), self.direct_words())
        count, inputs = len(kernel.buffers) + self.has_scratch, len(kernel.inputs)
        pointers = self.parameters[:inputs] + self.parameters[inputs + self.has_scratch : count]
        return read_standalone(kernel, pointers, iter(self.parameters[count:]))

    def shared(self) -> ir.Value:
        return emit.create("llvm.mlir.addressof", [], [ir.Type.parse("!llvm.ptr<3>")], global_name="@shared").result

    def finish(self) -> KernelCode:
        """IREE lowers scf in func.func only."""
        PassManager.parse("builtin.module(cse,convert-scf-to-cf)").run(self.module.operation)
        return KernelCode(self.module, self.threads, launch={"starts_early": self.starts_early})
