"""How many threads a call on the CPU takes, and IREE's pools of them."""

import ctypes
import os
import sys
import threading
from typing import Any

from iree import runtime

from attn_passes.targets import cores
from attn_passes.targets.cpus import MAX_SCRATCH

_MOST_WORKERS = 256
"""In one of IREE's pools."""


def thread_count() -> int:
    """For a call that starts now."""
    return min(requested_threads() or _MOST_WORKERS, cores.physical_core_count(), cores.core_count(), _MOST_WORKERS)


def requested_threads() -> int | None:
    """torch's number starts out as that of OMP_NUM_THREADS, which is a list with the outermost level first."""
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else None


_devices: dict[int, tuple[Any, Any]] = {}
_flags_lock = threading.Lock()


def host_device(thread_count: int) -> tuple[Any, Any]:
    """An instance of IREE's VM, and a device with that many threads. A single thread is the caller's own."""
    with _flags_lock:
        if thread_count not in _devices:
            _devices[thread_count] = runtime.VmInstance(), _new_device(thread_count)
        return _devices[thread_count]


def _new_device(thread_count: int) -> Any:
    runtime.flags.parse_flags(f"--task_worker_local_memory={MAX_SCRATCH}", *topology_flags(thread_count))
    # The workers take their CPUs from the thread that starts them, which OpenMP may have bound to one.
    own_cpus = os.sched_getaffinity(0)
    cores.set_affinity(0, cores.usable_cpus())
    try:
        driver = runtime._binding.create_hal_driver("local-task" if thread_count > 1 else "local-sync")
        return driver.create_default_device()
    finally:
        cores.set_affinity(0, own_cpus)


def topology_flags(thread_count: int) -> list[str]:
    """One pool over all NUMA nodes. Its workers are pinned only if they take every core.

    IREE would pin fewer to the first cores, and so would every other process on the machine.
    """
    unpinned = 0 if thread_count == cores.physical_core_count() else thread_count
    return [
        "--task_topology_nodes=all",
        f"--task_topology_max_group_count={_MOST_WORKERS}",
        f"--task_topology_group_count={unpinned}",
    ]


def _abandon_devices() -> None:
    """A forked child has none of the devices' threads. It starts its own, and never frees these, which would hang."""
    global _flags_lock
    _flags_lock = threading.Lock()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(dict(_devices)))
    _devices.clear()


os.register_at_fork(after_in_child=_abandon_devices)
# Kernels outlive the interpreter when another library holds on to attnc, and IREE would list each at exit.
runtime._binding.disable_leak_checker()
