"""From the compiler's files to something that runs them."""

import json

from attnc.binding import Launcher
from attnc.compiler.job import Files
from attnc.machine import target_of


def direct_launcher(files: Files, device: int | None) -> Launcher:
    plan = json.loads(files["plan.json"])
    if device is None:
        from attnc.launch.cpu import CpuLauncher

        return CpuLauncher(plan, files["code"])
    if target_of(device).startswith("gfx"):
        from attnc.launch.hip import HipLauncher

        return HipLauncher(plan, files["code"], device)
    from attnc.launch.cuda import CudaLauncher

    return CudaLauncher(plan, files["code"], device)
