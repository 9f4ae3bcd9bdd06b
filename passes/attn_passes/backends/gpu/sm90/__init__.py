"""The Hopper back end: kernels with a producer that loads by TMA, and consumers that multiply by wgmma."""

from attn_passes.backends.gpu.simple import generate_simple, has_matmul
from attn_passes.backends.gpu.sm80 import iree_flags, link_direct, module_attributes
from attn_passes.backends.gpu.sm90.entry import ISA
from attn_passes.backends.gpu.sm90.specialised import generate_specialised
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.backends.requests import refuse_requests
from attn_passes.targets import Target

__all__ = ["generate", "iree_flags", "link_direct", "module_attributes"]


def generate(kernel: Kernel, target: Target, convention: Convention) -> KernelCode:
    refuse_requests(kernel.grid, target.name)
    if has_matmul(kernel):
        return generate_specialised(kernel, target, convention)
    return generate_simple(kernel, ISA, convention)
