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


TARGETS = {
    target.name: target
    for target in (
        Target("cpu", "cpu", cpu=host_cpu()),
        *(Target(name, "cpu", cpu=cpu) for name, cpu in CPUS.items()),
        Target("sm_90", "hopper", workers=132, shared_bytes=227 * 1024, cache_kib=50 * 1024),
    )
}


def target_named(name: object) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise ValueError(f"target: got {name!r}, expected one of {', '.join(TARGETS)}")
    return TARGETS[name]
