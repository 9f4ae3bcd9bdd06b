"""The CPU back end: a compiler from tiles to vector loops. docs/cpu.md explains it."""

from iree.compiler import ir

from attn_passes.backends.cpu.function import DIRECT_LAYOUT, build
from attn_passes.backends.iree import executable, run_iree
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.backends.requests import refuse_requests
from attn_passes.targets import Target
from attn_passes.targets.cpus import Cpu

_LAUNCH = """
util.global private mutable @token = #util.uninitialized : tensor<1xi32>
util.func public @launch({parameters}) {{
  %token0 = util.global.load @token : tensor<1xi32>
  {dispatches}
  %finished = util.optimization_barrier %token{count} : tensor<1xi32>
  util.global.store %finished, @token : tensor<1xi32>
  util.return
}}
"""
_DISPATCH = """
  %token{next} = flow.dispatch @kernels::@{name}[%workgroups{i}](%token{i}, %low{i}, %high{i})
      : (tensor<1xi32>, i32, i32) -> %token{i}
"""


def _cpu_of(target: Target) -> Cpu:
    assert target.cpu is not None
    return target.cpu


def generate(kernel: Kernel, target: Target, convention: Convention) -> KernelCode:
    refuse_requests(kernel.grid, target.name)
    return build(kernel, _cpu_of(target), convention)


def module_attributes(target: Target) -> dict[str, ir.Attribute]:
    return {}


def iree_flags(target: Target) -> list[str]:
    cpu = _cpu_of(target)
    features = ",".join(["+avx512bf16"] * (cpu.bf16_pairs or cpu.amx) + ["+amx-tile", "+amx-bf16"] * cpu.amx)
    return [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        f"--iree-llvmcpu-target-triple={cpu.architecture}-unknown-unknown-eabi-elf",
        f"--iree-llvmcpu-target-cpu={cpu.llvm_name}",
        f"--iree-llvmcpu-target-cpu-features={features}",
        "--iree-llvmcpu-debug-symbols=false",
        "--iree-opt-data-tiling",  # For the matmuls of a model around the attention.
    ]


def link_direct(kernels: dict[str, KernelCode], target: Target) -> tuple[bytes, str]:
    """A module whose `launch` runs the kernels in order and waits for them.

    For each kernel it takes the number of workgroups, and the two halves of the address of its arguments. No tensor
    passes through IREE, so any memory will do. The kernels claim to write a token, which makes IREE order them.
    """
    code = executable("kernels", {name: (it, *DIRECT_LAYOUT) for name, it in kernels.items()})
    launch = _LAUNCH.format(
        parameters=", ".join(f"%workgroups{i}: index, %low{i}: i32, %high{i}: i32" for i in range(len(kernels))),
        dispatches="".join(_DISPATCH.format(i=i, next=i + 1, name=name) for i, name in enumerate(kernels)),
        count=len(kernels),
    )
    binary = run_iree(code.get_asm(use_local_scope=True) + launch, iree_flags(target))
    return binary.vmfb, binary.asm
