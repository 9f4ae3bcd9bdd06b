"""The machines that attnc compiles for. This module imports no compiler."""

from dataclasses import dataclass

from attn_passes.cpus import CPUS, Cpu, host_cpu


@dataclass(frozen=True)
class Target:
    name: str
    backend: str
    """The package under `attn_passes.backends` that generates its code."""
    workers: int = 0
    """Multiprocessors of the usual card. Schedules are tuned by it; results never depend on it."""
    shared_bytes: int = 0
    """The most shared memory that a workgroup can have."""
    cache_kib: int = 0
    cpu: Cpu | None = None
    family: str = ""
    """Names a GPU's matrix instructions in `backends.staged.instructions`, if that pipeline is the one it takes."""
    warp: int = 32
    is_portable: bool = False
    """Its kernels use plain loads and stores only. On CUDA, this runs the code that AMD gets."""


def _nvidia(name: str, family: str, workers: int, shared_kib: int, cache_mib: int) -> Target:
    is_portable = name.endswith("portable")
    return Target(name, "nvidia", workers, shared_kib * 1024, cache_mib * 1024, None, family, 32, is_portable)


def _amd(name: str, family: str, workers: int, shared_kib: int, cache_mib: int) -> Target:
    warp = 64 if family.startswith("cdna") else 32
    return Target(name, "amd", workers, shared_kib * 1024, cache_mib * 1024, None, family, warp, is_portable=True)


TARGETS = {
    target.name: target
    for target in (
        Target("cpu", "cpu", cpu=host_cpu()),
        *(Target(name, "cpu", cpu=cpu) for name, cpu in CPUS.items()),
        Target("sm_90", "hopper", workers=132, shared_bytes=227 * 1024, cache_kib=50 * 1024),
        _nvidia("sm_80", "ampere", workers=108, shared_kib=163, cache_mib=40),  # A100
        _nvidia("sm_86", "ampere", workers=84, shared_kib=99, cache_mib=6),  # A40
        _nvidia("sm_89", "ada", workers=128, shared_kib=99, cache_mib=72),  # RTX 4090
        _nvidia("sm_100", "ada", workers=148, shared_kib=227, cache_mib=126),  # B200
        _nvidia("sm_120", "ada", workers=170, shared_kib=99, cache_mib=96),  # RTX 5090
        _nvidia("sm_80-portable", "ampere", workers=108, shared_kib=64, cache_mib=40),
        _amd("gfx90a", "cdna2", workers=104, shared_kib=64, cache_mib=8),  # MI210
        _amd("gfx942", "cdna3", workers=304, shared_kib=64, cache_mib=32),  # MI300X
        _amd("gfx950", "cdna4", workers=256, shared_kib=160, cache_mib=32),  # MI355X
        _amd("gfx1100", "rdna3", workers=96, shared_kib=64, cache_mib=6),  # RX 7900 XTX
        _amd("gfx1201", "rdna4", workers=64, shared_kib=64, cache_mib=8),  # RX 9070 XT
    )
}


def target_named(name: object) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise ValueError(f"target: got {name!r}, expected one of {', '.join(TARGETS)}")
    return TARGETS[name]
