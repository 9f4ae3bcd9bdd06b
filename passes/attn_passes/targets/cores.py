"""The cores that this process may use. Each answer is found once in a process. This module imports no compiler."""

import ctypes
import math
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath

_ROOT = Path("/")
_OPENMP_BINDING = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
_OPENMP_LIBRARY = re.compile(r"/.*/lib[gi]?omp[^/\s]*\.so\S*$", re.MULTILINE)


@cache
def usable_cpus() -> frozenset[int]:
    """Logical CPUs, on every NUMA node."""
    return frozenset({*os.sched_getaffinity(0), *os.sched_getaffinity(os.getpid()), *_openmp_cpus()})


@cache
def core_count() -> int:
    """How many threads can run at once without waiting or being throttled."""
    return min([len(usable_cpus()), *_cgroup_quotas()])


@cache
def physical_core_count() -> int:
    """A core's hardware threads count once."""
    siblings = (_read(f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or cpu for cpu in usable_cpus())
    return len(set(siblings))


def set_affinity(thread: int, cpus: Collection[int]) -> None:
    with suppress(OSError):  # A sandbox may forbid it, and the CPUs may have been taken away.
        os.sched_setaffinity(thread, cpus)


def _openmp_cpus() -> Iterator[int]:
    """When asked to bind, OpenMP confines the main thread to one place as it loads. Its places hold what it had."""
    if not any(name in os.environ for name in _OPENMP_BINDING):
        return
    for path in set(_OPENMP_LIBRARY.findall(_read("proc/self/maps"))):
        with suppress(AttributeError):  # One of OpenMP's other libraries, such as libomptarget.
            openmp = ctypes.CDLL(path)
            for place in range(openmp.omp_get_num_places()):
                cpus = (ctypes.c_int * openmp.omp_get_place_num_procs(place))()
                openmp.omp_get_place_proc_ids(place, cpus)
                yield from cpus


def _cgroup_quotas() -> Iterator[int]:
    """In CPUs, of the process's cgroup and of each above it. In a container, only the topmost folder may exist."""
    for line in _read("proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        for group in (PurePath(path), *PurePath(path).parents):
            if not controllers:  # Version 2.
                limit = _read(f"sys/fs/cgroup{group}/cpu.max").split()
            elif "cpu" in controllers.split(","):
                limit = [_read(f"sys/fs/cgroup/cpu{group}/cpu.cfs_{name}_us") for name in ("quota", "period")]
            else:
                break
            if limit and all(number.isdecimal() for number in limit):
                quota, period = map(int, limit)
                yield math.ceil(quota / period)


def _read(path: str) -> str:
    """Empty for a file that this system lacks."""
    try:
        return os.fsdecode((_ROOT / path).read_bytes()).strip()
    except OSError:
        return ""


def forget() -> None:
    for answer in (usable_cpus, core_count, physical_core_count):
        answer.cache_clear()


os.register_at_fork(after_in_child=forget)  # A worker process often narrows its own affinity.
