"""Turns PTX into machine code with the NVIDIA driver's own assembler, and keeps that in the disk cache.

The driver does not give out what it makes of PTX, and its linker compiles relocatable code, which is much slower. But
its assembler is a library with NVIDIA's PTX Compiler API, which cuda-bindings does not wrap.
"""

import hashlib
import re
from contextlib import suppress
from ctypes import CDLL, byref, c_char_p, c_size_t, c_uint, c_void_p, create_string_buffer
from functools import cache

from attnc._runtime.compiler.cache import stored
from attnc._runtime.compiler.job import CompileError, Files

LIBRARY = "libnvidia-ptxjitcompiler.so.1"
_EMPTY_KERNEL = b".version 8.7 .target sm_90 .address_size 64 .visible .entry empty() { ret; }"


class NoAssembler(Exception):
    """The driver's assembler is not where the loader looks."""


def cubin_for(ptx: str, chip: str, cuda_version: tuple[int, int]) -> bytes:
    """`chip` is as in "sm_90", and `cuda_version` is the driver's."""
    if re.search(rf"^\.target {chip}a\b", ptx, re.MULTILINE):
        chip += "a"

    def make() -> Files:
        return {"cubin": _assembled(_assembler(cuda_version), ptx.encode(), chip)}

    return stored(hashlib.sha256(f"{cuda_version} {chip} {ptx}".encode()).hexdigest(), make)["cubin"]


@cache
def warm_up(cuda_version: tuple[int, int]) -> None:
    """Reads the assembler from the disk, which takes a quarter as long as a kernel."""
    with suppress(NoAssembler):
        _assembled(_assembler(cuda_version), _EMPTY_KERNEL, "sm_90")


def _assembler(cuda_version: tuple[int, int]) -> CDLL:
    major, minor = c_uint(), c_uint()
    try:
        library = CDLL(LIBRARY)
        library.nvPTXCompilerGetVersion(byref(major), byref(minor))
    except (OSError, AttributeError) as error:
        raise NoAssembler(str(error)) from None
    if (major.value, minor.value) != cuda_version:  # Under WSL, one that another driver left may come first.
        raise NoAssembler(f"{LIBRARY} is for CUDA {major.value}.{minor.value}, which is not the driver's version")
    return library


def _assembled(library: CDLL, ptx: bytes, chip: str) -> bytes:
    compiler = c_void_p()

    def read(part: str) -> bytes:
        size = c_size_t()
        getattr(library, f"nvPTXCompilerGet{part}Size")(compiler, byref(size))
        data = create_string_buffer(size.value + 1)  # A log's size leaves out its final zero.
        getattr(library, f"nvPTXCompilerGet{part}")(compiler, data)
        return data.raw[: size.value]

    try:
        status = library.nvPTXCompilerCreate(byref(compiler), c_size_t(len(ptx)), ptx)
        if status := status or library.nvPTXCompilerCompile(compiler, 1, byref(c_char_p(f"-arch={chip}".encode()))):
            log = read("ErrorLog").decode(errors="replace").strip()
            raise CompileError(f"the driver's assembler failed with status {status}: {log}", "ptxas")
        return read("CompiledProgram")
    finally:
        library.nvPTXCompilerDestroy(byref(compiler))
