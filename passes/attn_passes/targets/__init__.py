"""The machines that attnc compiles for. This module imports no compiler."""

from dataclasses import dataclass

from attn_passes.targets.cpus import CPUS, Cpu, host_cpu


@dataclass(frozen=True)
class Target:
    name: str
    backend: str
    """The package under `attn_passes.backends` that generates its code."""
    workers: int = 0
    """Workgroups that the usual card runs at once. Schedules are tuned by it; results never depend on it."""
    shared_bytes: int = 0
    """The most shared memory that a workgroup can have."""
    cache_kib: int = 0
    cpu: Cpu | None = None
    family: str = ""
    """Names a GPU's matrix instructions in `backends.staged.instructions`, if that pipeline is the one it takes."""
    warp: int = 32
    is_portable: bool = False
    """Its kernels use plain loads and stores only. On CUDA, this runs the code that AMD gets."""


def _staged(name: str, family: str, processors: int, shared_kib: int, cache_mib: int) -> Target:
    """Its schedules put two workgroups on a multiprocessor."""
    is_amd = name.startswith("gfx")
    return Target(
        name,
        "amd" if is_amd else "nvidia",
        workers=2 * processors,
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
        _staged("sm_80", "ampere", processors=108, shared_kib=163, cache_mib=40),  # A100
        _staged("sm_86", "ampere", processors=84, shared_kib=99, cache_mib=6),  # A40
        _staged("sm_89", "ada", processors=128, shared_kib=99, cache_mib=72),  # RTX 4090
        _staged("sm_100", "ada", processors=148, shared_kib=227, cache_mib=126),  # B200
        _staged("sm_120", "ada", processors=170, shared_kib=99, cache_mib=96),  # RTX 5090
        _staged("sm_80-portable", "ampere", processors=108, shared_kib=64, cache_mib=40),
        _staged("gfx90a", "cdna2", processors=104, shared_kib=64, cache_mib=8),  # MI210
        _staged("gfx942", "cdna3", processors=304, shared_kib=64, cache_mib=32),  # MI300X
        _staged("gfx950", "cdna4", processors=256, shared_kib=160, cache_mib=32),  # MI355X
        _staged("gfx1100", "rdna3", processors=96, shared_kib=64, cache_mib=6),  # RX 7900 XTX
        _staged("gfx1201", "rdna4", processors=64, shared_kib=64, cache_mib=8),  # RX 9070 XT
    )
}


def target_named(name: object) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise ValueError(f"target: got {name!r}, expected one of {', '.join(TARGETS)}")
    return TARGETS[name]
