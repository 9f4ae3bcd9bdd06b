"""The CPU back end: a compiler from tiles to vector loops. docs/cpu.md explains it."""

from collections.abc import Iterable

from iree.compiler import ir

from attn_passes.backends.cpu.function import build
from attn_passes.backends.cpu.host_module import compile_with_host_functions
from attn_passes.backends.cpu.link import EXPORTS, LAYOUT, linked
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.backends.requests import refuse_requests
from attn_passes.targets import Target
from attn_passes.targets.cpus import Cpu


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


def link_direct(kernels: Iterable[tuple[str, KernelCode]], target: Target, with_asm: bool) -> tuple[bytes, str]:
    """A module whose `call_work` takes a launch for each kernel, in order. No tensor passes through IREE."""
    codes, cpu = dict(kernels), _cpu_of(target)
    exports = dict.fromkeys(EXPORTS, (linked(codes, cpu), *LAYOUT))
    functions = {"call_work": ["call_work"] * len(codes), "find_work": ["find_work"]}
    return compile_with_host_functions(exports, functions, cpu, iree_flags(target), with_asm)
