"""Whether torch is watching a call. It cannot see a kernel that writes to a tensor's memory, only a custom op."""

import sys
from typing import Any


def is_recording(torch: Any) -> bool:
    """By torch.compile, torch.export, torch.jit.trace, torch.func, or a dispatch mode such as make_fx's."""
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return True
    return bool(torch._C._is_tracing() or torch.utils._python_dispatch.is_in_torch_dispatch_mode())


def refuse_recording(what: str) -> None:
    """For calls that have no custom op. Their graph would hold the allocation of a result, and nothing to fill it."""
    torch = sys.modules.get("torch")
    if torch is not None and not torch.compiler.is_dynamo_compiling() and is_recording(torch):
        from torch.fx.experimental.proxy_tensor import get_proxy_mode

        if torch._C._is_tracing() or get_proxy_mode():
            raise NotImplementedError(f"torch cannot record {what} in a graph: call attnc.attention there instead")
