"""The AMD back end. It builds each kernel in the LLVM dialect, and IREE turns that into a code object."""

import base64
import json
from collections.abc import Iterable

from iree.compiler import ir

from attn_dialect.gpu.copies import FetchOp
from attn_dialect.gpu.matmuls import MmaOp
from attn_passes.backends.gpu.amd import buffer_loads
from attn_passes.backends.gpu.amd.isa import Amdgcn
from attn_passes.backends.gpu.amd.matrix_cores import MatrixCores
from attn_passes.backends.gpu.lowering import generate_with
from attn_passes.backends.gpu.lowering.emitter import Lowering
from attn_passes.backends.iree import compile_each
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.targets import Target
from attn_passes.targets.mma.instructions import INSTRUCTIONS


def generate(kernel: Kernel, target: Target, convention: Convention) -> KernelCode:
    is_cdna4 = target.family == "cdna4"
    formats = {instruction.format for instruction in INSTRUCTIONS[target.family]}
    isa = Amdgcn(target.warp, converts_bf16=is_cdna4, formats=formats)
    lowerings: dict[str, Lowering] = {MmaOp.name: MatrixCores(has_transposing_reads=is_cdna4).lower}
    if target.family.startswith("cdna"):
        lowerings[FetchOp.name] = buffer_loads.fetch
    return generate_with(isa, lowerings, kernel, target, convention)


def module_attributes(target: Target) -> dict[str, ir.Attribute]:
    return {}


def iree_flags(target: Target) -> list[str]:
    return ["--iree-hal-target-device=hip", f"--iree-rocm-target={target.name}"]


def link_direct(kernels: Iterable[tuple[str, KernelCode]], target: Target, with_asm: bool) -> tuple[bytes, str]:
    """The code is a JSON object with each kernel's code object, in base 64."""
    binaries = compile_each(kernels, {}, iree_flags(target), with_asm)
    objects = {name: base64.b64encode(it.code_object).decode() for name, it in binaries.items()}
    return json.dumps(objects).encode(), "\n".join(it.asm for it in binaries.values())
