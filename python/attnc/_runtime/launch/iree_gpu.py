"""IREE's own drivers for GPUs, which run the modules that hold more than attention."""

import ctypes
import os
import platform
import subprocess
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from iree import runtime

from attnc._runtime.machine import target_of

_LINKER_EMULATIONS = {"x86_64": "elf_x86_64", "aarch64": "aarch64linux"}


@cache
def gpu_device(index: int) -> Any:
    if _is_amd(index):
        return runtime.get_device(f"hip://{index}")
    provide_library("libcuda.so", "libcuda.so.1")
    # IREE's own pools give their memory back after each call, and take milliseconds to get it again.
    runtime.flags.parse_flags("--cuda_async_allocations=false")
    return runtime.get_driver("cuda").create_device_by_uri(f"cuda://{index}", allocators=["caching"])


def keeping_context(gpu: int | None) -> AbstractContextManager[None]:
    """Around any use of that device. IREE makes its CUDA context current, in place of the caller's."""
    if gpu is None or _is_amd(gpu):
        return nullcontext()
    from attnc._runtime.launch.cuda_context import in_primary_context

    return in_primary_context(gpu)


def release(contexts: list[Any], gpu: int) -> None:
    """Drops them, and gives the memory of their weights back to the driver."""
    with keeping_context(gpu):
        contexts.clear()
        gpu_device(gpu).allocator.trim()


def _is_amd(index: int) -> bool:
    return target_of(index).startswith("gfx")


@cache
def provide_library(name: str, versioned_name: str) -> None:
    """Lets `dlopen(name)` succeed. IREE asks for libcuda.so, which containers and driver-only installations lack.

    The loader first looks among the loaded libraries, so this loads an empty one that forwards to the real one.
    """
    try:
        ctypes.CDLL(name)
    except OSError:
        spec = find_spec("iree.compiler")
        assert spec and spec.origin
        linker = Path(spec.origin).with_name("_mlir_libs") / "iree-lld"
        command = [str(linker), "-flavor", "gnu", "-shared", "-m", _LINKER_EMULATIONS[platform.machine()]]
        command += ["--soname", name, "--filter", versioned_name, os.devnull, "-o", "-"]
        # A temporary folder may forbid running code. The file stays open, so that no other library gets its path.
        descriptor = os.memfd_create(name)
        subprocess.run(command, stdout=descriptor, check=True)
        ctypes.CDLL(f"/proc/self/fd/{descriptor}")
