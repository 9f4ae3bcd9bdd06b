"""From the compiler's files to something that runs them."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from attnc._frontend.binding import DirectLauncher
from attnc._runtime.compiler.job import Files
from attnc._runtime.machine import target_of


def direct_launcher(files: Files, device: int | None) -> DirectLauncher:
    return _import_launcher(device)(json.loads(files["plan.json"]), files["code"])


def prepare_launcher(device: int | None) -> None:
    """Does what it can before the compiler's files are there."""
    _import_launcher(device)
    if target_of(device).startswith("sm_"):
        from attnc._runtime.compiler.cubins import warm_up
        from attnc._runtime.launch.cuda_context import driver_version, start_driver

        start_driver()
        warm_up(driver_version())


def _import_launcher(device: int | None) -> Callable[[dict[str, Any], bytes], DirectLauncher]:
    if device is None:
        from attnc._runtime.launch.cpu import CpuLauncher

        return CpuLauncher
    if target_of(device).startswith("gfx"):
        from attnc._runtime.launch.hip import HipLauncher

        return partial(HipLauncher, device_index=device)
    from attnc._runtime.launch.cuda import CudaLauncher

    return partial(CudaLauncher, device_index=device)
