"""The NVIDIA back end. It builds each kernel in the LLVM and NVVM dialects, and IREE turns those into PTX."""

import json

from iree.compiler import ir

from attn_passes.backends.iree import executable, run_iree
from attn_passes.backends.kernel import KernelCode
from attn_passes.targets import Target


def module_attributes(target: Target) -> dict[str, ir.Attribute]:
    """IREE's own flag does not know sm_90a, so the target is written out."""
    return {
        "hal.device.targets": ir.Attribute.parse(f"""[#hal.device.target<"cuda", [
          #hal.executable.target<"cuda", "cuda-nvptx-fb", {{iree_codegen.target_info = #iree_gpu.target<
            arch = "{target.name}a", features = "+ptx87", wgp = <
              compute = fp64|fp32|fp16|int64|int32|int16|int8, storage = b64|b32|b16|b8, subgroup = shuffle|arithmetic,
              subgroup_size_choices = [32], max_workgroup_sizes = [1024, 1024, 1024],
              max_thread_count_per_workgroup = 1024, max_workgroup_memory_bytes = {target.shared_bytes},
              max_workgroup_counts = [2147483647, 65535, 65535]>>}}>]> : !hal.device]""")
    }


def iree_flags(target: Target) -> list[str]:
    return []


def link_direct(kernels: dict[str, KernelCode], target: Target) -> tuple[bytes, str]:
    """The code is a JSON object with each kernel's PTX."""
    listings = {name: _to_ptx(name, code, target) for name, code in kernels.items()}
    return json.dumps(listings).encode(), "\n".join(listings.values())


def _to_ptx(name: str, code: KernelCode, target: Target) -> str:
    """IREE compiles only what a program dispatches, so this makes one up."""
    source = f"""module attributes {{hal.device.targets = {module_attributes(target)["hal.device.targets"]}}} {{
      {executable(name, {name: (code, [True], 0)}).get_asm(use_local_scope=True)}
      func.func @main(%count: index) -> tensor<1xi8> {{
        %result = flow.dispatch @{name}::@{name}[%count]() : () -> tensor<1xi8>
        return %result : tensor<1xi8>
      }}
    }}"""
    return run_iree(source, iree_flags(target)).asm
