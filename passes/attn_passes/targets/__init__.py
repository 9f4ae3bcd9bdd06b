"""The machines that attnc compiles for. This module imports no compiler."""

import re
from dataclasses import dataclass

from attn_passes.targets.cpus import CPUS, Cpu, host_cpu


@dataclass(frozen=True)
class Target:
    name: str
    backend: str
    """The package under `attn_passes.backends` that generates its code."""
    workers: int = 0
    """CTAs that the usual card runs at once. Schedules are tuned by it; results never depend on it."""
    shared_bytes: int = 0
    """The most shared memory that a CTA can have."""
    cache_kib: int = 0
    cpu: Cpu | None = None
    family: str = ""
    """Names the instructions of a GPU's tensor cores, unless they are Hopper's."""
    warp: int = 32
    is_portable: bool = False
    """Its kernels use plain loads and stores only. On CUDA, this runs the code that AMD gets."""

    @property
    def warp_family(self) -> str:
        """That of the matrix instructions which a single warp can run. Hopper has kept Ampere's."""
        return self.family or "ampere"

    @property
    def flushes_f16(self) -> bool:
        """Its matrix instructions take a subnormal f16, which is any under 6.1e-5, for zero."""
        return self.family == "cdna2"


def _staged(name: str, family: str, sms: int, shared_kib: int, cache_mib: int) -> Target:
    """Its schedules put two CTAs on an SM."""
    is_amd = name.startswith("gfx")
    return Target(
        name,
        "amd" if is_amd else "nvidia",
        workers=2 * sms,
        shared_bytes=shared_kib * 1024,
        cache_kib=cache_mib * 1024,
        family=family,
        warp=64 if family.startswith("cdna") else 32,
        is_portable=is_amd or name.endswith("portable"),
    )


TARGETS = {
    target.name: target
    for target in (
        Target("cpu", "cpu", cpu=host_cpu()),
        *(Target(name, "cpu", cpu=cpu) for name, cpu in CPUS.items()),
        Target("sm_90", "hopper", workers=132, shared_bytes=227 * 1024, cache_kib=50 * 1024),
        _staged("sm_80", "ampere", sms=108, shared_kib=163, cache_mib=40),  # A100
        _staged("sm_86", "ampere", sms=84, shared_kib=99, cache_mib=6),  # A40
        _staged("sm_89", "ada", sms=128, shared_kib=99, cache_mib=72),  # RTX 4090
        _staged("sm_100", "ada", sms=148, shared_kib=227, cache_mib=126),  # B200
        _staged("sm_120", "ada", sms=170, shared_kib=99, cache_mib=96),  # RTX 5090
        _staged("sm_80-portable", "ampere", sms=108, shared_kib=64, cache_mib=40),
        _staged("gfx90a", "cdna2", sms=104, shared_kib=64, cache_mib=8),  # MI210
        _staged("gfx942", "cdna3", sms=304, shared_kib=64, cache_mib=32),  # MI300X
        _staged("gfx950", "cdna4", sms=256, shared_kib=160, cache_mib=32),  # MI355X
        _staged("gfx1100", "rdna3", sms=96, shared_kib=64, cache_mib=6),  # RX 7900 XTX
        _staged("gfx1201", "rdna4", sms=64, shared_kib=64, cache_mib=8),  # RX 9070 XT
    )
}


def target_named(name: object) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise ValueError(f"target: got {name!r}, expected one of {', '.join(TARGETS)}")
    return TARGETS[name]


_NVIDIA_SHARED_KIB = {80: 163, 87: 163, 90: 227, 100: 227, 101: 227, 103: 227, 110: 227}
"""The most that a CTA can have, by compute capability, where that is more than the least."""
_LEAST_NVIDIA_SHARED_KIB = 99
"""Of any chip from 8.0 on."""


def chip_runs(chip: str, target: Target, shared_bytes: int | None = None) -> bool:
    """`chip` is named as a target is. The CUDA driver compiles PTX for any later chip, unless it is Hopper's own."""
    if target.backend != "nvidia" or not (capability := _compute_capability(chip)):
        return target.name == chip
    available = 1024 * _NVIDIA_SHARED_KIB.get(capability, _LEAST_NVIDIA_SHARED_KIB)
    needed = target.shared_bytes if shared_bytes is None else shared_bytes
    return _compute_capability(target.name) <= capability and needed <= available


def target_for_chip(chip: str) -> str | None:
    """Its own target. Failing that, the one it runs that has the most shared memory, and of those the newest."""
    if chip in TARGETS:
        return chip
    runnable = [name for name, target in TARGETS.items() if chip_runs(chip, target)]
    return max(runnable, key=lambda name: (TARGETS[name].shared_bytes, _compute_capability(name)), default=None)


def _compute_capability(name: str) -> int:
    """86 for sm_86, and 0 for what is not NVIDIA's."""
    return int(found[1]) if (found := re.match(r"sm_(\d+)", name)) else 0
