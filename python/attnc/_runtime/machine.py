"""What this machine is and has."""

import os
from functools import cache

from attn_passes.targets import TARGETS, chip_runs, target_for_chip, target_named
from attn_passes.targets.cores import core_count as core_count
from attn_passes.targets.cores import usable_cpus


@cache
def library_versions() -> dict[str, str]:
    from importlib.metadata import version

    return {name: version(name) for name in ("iree-base-compiler", "iree-base-runtime", "xdsl")}


@cache
def default_target() -> str:
    """The first GPU's, if attnc compiles for it. Asking nvidia-smi leaves CUDA uninitialised in this process."""
    import shutil
    import subprocess

    if forced := os.environ.get("ATTNC_TARGET"):
        return target_named(forced).name
    if not shutil.which("nvidia-smi"):
        return "cpu"
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", "--id=0"]
    capability = subprocess.run(query, capture_output=True, text=True).stdout.strip()
    return target_for_chip("sm_" + capability.replace(".", "")) or "cpu"


@cache
def target_of(device: int | None) -> str:
    """For a GPU's index, or None for the host. ATTNC_TARGET makes a GPU take the code of another that it can run."""
    if device is None:
        return "cpu"
    forced = os.environ.get("ATTNC_TARGET")
    if forced and not can_run(forced, device):
        expected = ", ".join(name for name in TARGETS if can_run(name, device))
        raise ValueError(f"ATTNC_TARGET: got {forced!r}, expected one that {chip_of(device)} runs: {expected}")
    return forced or target_for_chip(chip_of(device)) or chip_of(device)


def can_run(target: str, device: int, shared_bytes: int | None = None) -> bool:
    """`shared_bytes` is what the code is known to need. By default it may need all that its target has."""
    return target in TARGETS and chip_runs(chip_of(device), TARGETS[target], shared_bytes)


@cache
def model_of(device: int | None) -> str:
    """What a measurement holds for: a model of GPU, or of CPU with so many cores. Tuning results store these words."""
    if device is not None:
        import torch

        properties = torch.cuda.get_device_properties(device)
        return f"{properties.name}, {properties.multi_processor_count} multiprocessors"
    with open("/proc/cpuinfo") as lines:
        models = (line.partition(":")[2].strip() for line in lines if line.startswith(("model name", "CPU part")))
        return f"{next(models, 'CPU')}, {len(usable_cpus())} cores"


@cache
def bandwidth_per_sm(device: int) -> float:
    """The peak of a GPU's memory, in bytes a second."""
    import torch

    properties = torch.cuda.get_device_properties(device)
    transfers_a_second = 2 * 1000 * properties.memory_clock_rate
    return float(transfers_a_second * properties.memory_bus_width / 8 / properties.multi_processor_count)


def chip_of(device: int) -> str:
    import torch

    properties = torch.cuda.get_device_properties(device)
    return properties.gcnArchName.partition(":")[0] if torch.version.hip else f"sm_{properties.major}{properties.minor}"
