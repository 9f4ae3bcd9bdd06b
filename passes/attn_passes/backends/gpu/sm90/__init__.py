"""Hopper's instructions: TMA, wgmma, mbarriers and clusters."""

from attn_passes.backends.gpu.lowering import generate_with
from attn_passes.backends.gpu.sm80 import MMA_SYNC_LOWERINGS, iree_flags, link_direct, module_attributes
from attn_passes.backends.gpu.sm90 import copies, handoffs, matrices, pipelines, roles, tanh, tile_scheduler, tma, wgmma
from attn_passes.backends.gpu.sm90.entry import Hopper
from attn_passes.backends.kernel import Convention, Kernel, KernelCode
from attn_passes.targets import Target

__all__ = ["generate", "iree_flags", "link_direct", "module_attributes"]

_LOWERINGS = MMA_SYNC_LOWERINGS | {
    name: lowering
    for module in (roles, tile_scheduler, pipelines, tma, matrices, copies, handoffs, wgmma, tanh)
    for name, lowering in module.LOWERINGS.items()
}


def generate(kernel: Kernel, target: Target, convention: Convention) -> KernelCode:
    return generate_with(Hopper(converts_fp8=True), _LOWERINGS, kernel, target, convention)
