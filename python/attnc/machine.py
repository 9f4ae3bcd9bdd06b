"""What this machine is and has."""

import os
from functools import cache
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_features__

from attn_passes.targets import TARGETS

_RUN_TIME_SETTINGS = ("ATTNC_CACHE_DIR", "ATTNC_COMPILE_TIMEOUT")


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def architecture() -> str:
    return os.uname().machine


def cpu_features() -> set[str]:
    """The extensions of the instruction set that this CPU has."""
    return {name for name, present in __cpu_features__.items() if present}


@cache
def cpu_model() -> str:
    """Enough to tell apart any two CPUs that LLVM would compile differently for."""
    first_core = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return "\n".join(line for line in first_core.splitlines() if line.startswith(("model", "flags", "Features", "CPU")))


@cache
def library_versions() -> dict[str, str]:
    from importlib.metadata import version

    return {name: version(name) for name in ("iree-base-compiler", "iree-base-runtime", "xdsl")}


def compiler_settings() -> list[tuple[str, str]]:
    """The environment variables that may shape generated code."""
    ours = (name for name in os.environ if name.startswith("ATTNC_") and name not in _RUN_TIME_SETTINGS)
    return [(name, os.environ[name]) for name in sorted(ours)]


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
