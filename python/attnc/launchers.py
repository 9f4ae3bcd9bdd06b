"""From the compiler's files to something that runs them."""

import json

from attnc.binding import Launcher
from attnc.compiler.job import Files


def direct_launcher(files: Files, device: int | None) -> Launcher:
    plan = json.loads(files["plan.json"])
    if device is None:
        from attnc.launch.cpu import CpuLauncher

        return CpuLauncher(plan, files["code"])
    from attnc.launch.cuda import CudaLauncher

    return CudaLauncher(plan, files["code"], device)
