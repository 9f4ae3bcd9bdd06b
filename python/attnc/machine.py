"""What this machine is and has."""

import os
from functools import cache

from attn_passes.targets import TARGETS


def core_count() -> int:
    return len(os.sched_getaffinity(0))


@cache
def library_versions() -> dict[str, str]:
    from importlib.metadata import version

    return {name: version(name) for name in ("iree-base-compiler", "iree-base-runtime", "xdsl")}


@cache
def default_target() -> str:
    """The first GPU's, if attnc compiles for it. Asking nvidia-smi leaves CUDA uninitialised in this process."""
    import shutil
    import subprocess

    if not shutil.which("nvidia-smi"):
        return "cpu"
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", "--id=0"]
    name = "sm_" + subprocess.run(query, capture_output=True, text=True).stdout.strip().replace(".", "")
    return name if name in TARGETS else "cpu"


@cache
def target_of(device: int | None) -> str:
    """For a GPU's index, or None for the host."""
    if device is None:
        return "cpu"
    import torch

    properties = torch.cuda.get_device_properties(device)
    return properties.gcnArchName.partition(":")[0] if torch.version.hip else f"sm_{properties.major}{properties.minor}"
