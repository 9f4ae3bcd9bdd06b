"""The kinds of CPU that attnc tells apart. This module imports no compiler."""

import ctypes
import os
import platform
from dataclasses import dataclass
from functools import cache

KNOWN_HOST = "_ATTNC_HOST_CPU"
"""The variable that tells the compiler's process its CPU, which spares it the import of NumPy."""
MAX_SCRATCH = 2**20
"""The most bytes that a kernel's tiles may take. By default IREE gives a worker the size of its L2 cache."""
_ARCH_PRCTL, _GET_SUPPORTED, _REQUEST, _TILE_DATA = 158, 0x1021, 0x1023, 18
AMX_REQUEST = _ARCH_PRCTL, _REQUEST, _TILE_DATA
"""The system call with which a process gets Linux's permission to use AMX."""


@dataclass(frozen=True)
class Cpu:
    name: str
    architecture: str
    llvm_name: str
    needs: tuple[str, ...]
    """Features, as NumPy names them."""
    lanes: int
    """Of f32 in a vector register."""
    block: tuple[int, int]
    """A matmul's accumulators, as vectors by columns: what the registers hold beside one step's operands."""
    l2_kib: int = 256
    """The least that such a core has. Schedules fit their tiles in it."""
    bf16_pairs: bool = False
    """Multiplies bf16 with AVX512-BF16."""
    amx: bool = False
    """Multiplies bf16 with AMX."""

    @property
    def few_rows(self) -> int:
        """A tile of no more rows than this would leave most lanes empty, so its columns go in the lanes."""
        return self.lanes // 2

    @property
    def features(self) -> tuple[str, ...]:
        return (*self.needs, "AMX") if self.amx else self.needs

    def missing_features(self) -> list[str]:
        return [feature for feature in self.features if not _host_has(feature)]


def _host_has(feature: str) -> bool:
    """ATTNC_MAX_CPU hides the features that its target does not use."""
    if ceiling := os.environ.get("ATTNC_MAX_CPU"):
        if ceiling not in CPUS:
            raise ValueError(f"ATTNC_MAX_CPU: got {ceiling!r}, expected one of {', '.join(CPUS)}")
        if feature not in CPUS[ceiling].features:
            return False
    if feature == "AMX":
        return _host_has("AVX512F") and _has_amx()  # On another architecture, that system call is another one.
    from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

    if feature in __cpu_features__:
        return bool(__cpu_features__[feature])
    return feature in _linux_features()  # NumPy knows AVX512BF16 only from 2.4 on.


@cache
def _linux_features() -> set[str]:
    """Spelt as NumPy's are."""
    with open("/proc/cpuinfo") as lines:
        flags = next((line for line in lines if line.startswith("flags")), "")
    return set(flags.upper().replace("_", "").split())


def _has_amx() -> bool:
    """Whether the CPU has it and Linux supports it. NumPy knows neither."""
    supported = ctypes.c_uint64()
    ctypes.CDLL(None).syscall(_ARCH_PRCTL, _GET_SUPPORTED, ctypes.byref(supported))
    return bool(supported.value >> _TILE_DATA & 1)


_V2 = ("SSE42", "POPCNT")
_V3 = (*_V2, "AVX2", "FMA3", "F16C")
_V4 = (*_V3, "AVX512F", "AVX512CD", "AVX512VL", "AVX512BW", "AVX512DQ")

CPUS = {
    cpu.name: cpu
    for cpu in (
        Cpu("x86-64-v4-amx", "x86_64", "x86-64-v4", (*_V4, "AVX512BF16"), 16, (3, 8), 2048, amx=True),
        Cpu("x86-64-v4-bf16", "x86_64", "x86-64-v4", (*_V4, "AVX512BF16"), 16, (3, 8), 512, bf16_pairs=True),
        Cpu("x86-64-v4", "x86_64", "x86-64-v4", _V4, 16, (3, 8), 512),
        Cpu("x86-64-v3", "x86_64", "x86-64-v3", _V3, 8, (3, 4)),
        Cpu("x86-64-v2", "x86_64", "x86-64-v2", _V2, 4, (2, 4)),
        Cpu("aarch64", "aarch64", "generic", ("ASIMD",), 4, (4, 4)),
    )
}
"""The fastest first."""


def host_cpu() -> Cpu | None:
    """The cores that also have AVX512-FP16 are Intel's, which multiply bf16 fast only with AMX."""
    if known := os.environ.get(KNOWN_HOST):
        return CPUS[known]
    runnable = (cpu for cpu in CPUS.values() if not cpu.missing_features())
    return next((cpu for cpu in runnable if not (cpu.bf16_pairs and _host_has("AVX512FP16"))), None)


def require_host_runs(name: str) -> None:
    """Refuses code that would die on an illegal instruction."""
    if missing := CPUS[name].missing_features():
        raise ValueError(f"the code is for {name}, but this {platform.machine()} CPU lacks {', '.join(missing)}")
    if CPUS[name].amx and ctypes.CDLL(None).syscall(*AMX_REQUEST):
        raise ValueError(f"the code is for {name}, but Linux refuses AMX to this process: compile for x86-64-v4")
