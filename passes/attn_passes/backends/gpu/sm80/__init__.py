"""The back end for NVIDIA without wgmma. It builds each kernel in the LLVM dialect, and IREE turns that into PTX."""

import json
from collections.abc import Iterable

from iree.compiler import ir

from attn_dialect.gpu.matmuls import MmaOp
from attn_passes.backends.gpu.lowering import generate_with
from attn_passes.backends.gpu.sm80 import copies
from attn_passes.backends.gpu.sm80.isa import Cuda, Ptx
from attn_passes.backends.gpu.sm80.mma_sync import MmaSync, MmaSyncWithLdmatrix
from attn_passes.backends.iree import compile_each
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.targets import Target

MMA_SYNC_LOWERINGS = copies.LOWERINGS | {MmaOp.name: MmaSyncWithLdmatrix().lower}


def generate(kernel: Kernel, target: Target, convention: Convention) -> KernelCode:
    if target.is_portable:
        return generate_with(Cuda(), {MmaOp.name: MmaSync().lower}, kernel, target, convention)
    return generate_with(Ptx(converts_fp8=target.family != "ampere"), MMA_SYNC_LOWERINGS, kernel, target, convention)


def module_attributes(target: Target) -> dict[str, ir.Attribute]:
    """IREE's own flag does not know sm_90a, so the target is written out."""
    arch = target.name.partition("-")[0] + "a" * (target.backend == "hopper")
    return {
        "hal.device.targets": ir.Attribute.parse(f"""[#hal.device.target<"cuda", [
          #hal.executable.target<"cuda", "cuda-nvptx-fb", {{iree_codegen.target_info = #iree_gpu.target<
            arch = "{arch}", features = "+ptx87", wgp = <
              compute = fp64|fp32|fp16|int64|int32|int16|int8, storage = b64|b32|b16|b8, subgroup = shuffle|arithmetic,
              subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024],
              max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = {target.shared_bytes},
              max_workgroup_counts = [2147483647, 65535, 65535]>>}}>]> : !hal.device]""")
    }


def iree_flags(target: Target) -> list[str]:
    return []


def link_direct(kernels: Iterable[tuple[str, KernelCode]], target: Target, with_asm: bool) -> tuple[bytes, str]:
    """The code is a JSON object with each kernel's PTX."""
    binaries = compile_each(kernels, module_attributes(target), [], with_asm=False)
    listings = {name: binary.asm for name, binary in binaries.items()}
    return json.dumps(listings).encode(), "\n".join(listings.values())
