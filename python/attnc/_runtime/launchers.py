"""From the compiler's files to something that runs them."""

import json

from attnc._frontend.binding import Launcher
from attnc._runtime.compiler.job import Files
from attnc._runtime.machine import target_of


def direct_launcher(files: Files, device: int | None) -> Launcher:
    plan = json.loads(files["plan.json"])
    if device is None:
        from attnc._runtime.launch.cpu import CpuLauncher

        return CpuLauncher(plan, files["code"])
    if target_of(device).startswith("gfx"):
        from attnc._runtime.launch.hip import HipLauncher

        return HipLauncher(plan, files["code"], device)
    from attnc._runtime.launch.cuda import CudaLauncher

    return CudaLauncher(plan, files["code"], device)
