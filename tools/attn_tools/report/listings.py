"""Reads the kernels of attention out of AMD's assembly, or out of PTX."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from typing import NamedTuple

from attn_tools.report.hot_path import EXPONENTIAL, MATRIX, Syntax, hot_path

VALU = "VALU"
_KERNEL = r"attn_kernel_\d+"


class Listing(NamedTuple):
    name: str
    threads: int
    registers: int
    """Of a thread."""
    spilled_bytes: int
    """Likewise."""
    shared_bytes: int
    loop: list[tuple[str, str]]
    """Each instruction of the hot path, with its kind."""


def _classifier(patterns: dict[str, str]) -> Callable[[str], str]:
    """The first kind whose pattern matches."""
    pattern = re.compile(rf"(?:@\S+\s+)?(?:{'|'.join(f'({pattern})' for pattern in patterns.values())})")
    return lambda line: (
        list(patterns)[found.lastindex - 1] if (found := pattern.match(line)) and found.lastindex else ""
    )


_AMD_KINDS = {
    MATRIX: "v_mfma|v_wmma",
    EXPONENTIAL: "v_exp",
    VALU: "v_",
    "shared accesses": "ds_",
    "global memory": "global_load|global_store|global_atomic|buffer_load|scratch_",
    "wait": "s_wait",
    "barrier": "s_barrier",
    "no-op": "s_nop|s_delay",
    "scalar": "",
}
_PTX_KINDS = {
    MATRIX: r"mma\.|wgmma\.mma",
    EXPONENTIAL: "ex2",
    "shared accesses": r"ld\.shared|st\.shared|ldmatrix|shfl",
    "global memory": r"ld\.|st\.|red\.|cp\.async\.[bc][uga]",
    "wait": r"wgmma\.|cp\.async|fence",
    "barrier": "m?bar",
    "branch": "bra",
    "arithmetic": "",
}
_AMD = Syntax(_classifier(_AMD_KINDS), re.compile(r"s_c?branch\w* (\S+)"), re.compile("s_branch|s_endpgm"))
_PTX = Syntax(
    _classifier(_PTX_KINDS), re.compile(r"(?:@\S+\s+)?bra\S*\s+(\$\S+);"), re.compile(r"bra\S*\s+\$|ret|trap")
)


def _loop_of(body: str, syntax: Syntax) -> list[tuple[str, str]]:
    lines = [line.strip() for line in body.splitlines()]
    code = [line for line in lines if re.fullmatch(r"[.$]L\w+:|[a-z@].*", line)]
    return [(line, syntax.kind_of(line)) for line in hot_path(code, syntax)]


def _one_instruction_a_line(ptx: str) -> str:
    """Inline assembly has several, in a scope with labels of its own."""
    return re.sub(r"^\s*(?:\{ |[a-z]+: )", "", ptx.replace(";", ";\n"), flags=re.MULTILINE)


def _number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    assert found, pattern
    return int(found[1])


def amd_listings(asm: str) -> Iterator[Listing]:
    notes = re.findall(r"^ +\.group_segment_fixed_size:.*?\.wavefront_size", asm, re.MULTILINE | re.DOTALL)
    for name, body in re.findall(rf"^({_KERNEL}):$(.*?)\.amdhsa_kernel", asm, re.MULTILINE | re.DOTALL):
        [note] = [note for note in notes if f" {name}\n" in note]
        figures = {key: int(number) for key, number in re.findall(r"\.(\w+): +(\d+)", note)}
        yield Listing(
            name,
            threads=figures["max_flat_workgroup_size"],
            registers=figures["vgpr_count"],
            spilled_bytes=figures["private_segment_fixed_size"],
            shared_bytes=figures["group_segment_fixed_size"],
            loop=_loop_of(body, _AMD),
        )


def ptx_listings(asm: str, shared_bytes: dict[str, int]) -> Iterator[Listing]:
    """PTX has no limit on registers, and leaves the size of shared memory to the launch."""
    if not shutil.which("ptxas"):
        raise ValueError("a report for NVIDIA needs ptxas on the PATH; it comes with the CUDA toolkit")
    for module in re.split(r"^(?=\.version )", asm, flags=re.MULTILINE):
        for name, body in re.findall(rf"\.entry ({_KERNEL})\((.*?)^\}}$", module, re.MULTILINE | re.DOTALL):
            [chip] = re.findall(r"^\.target (\w+)", module, re.MULTILINE)
            command = ["ptxas", "-v", f"-arch={chip}", f"--entry={name}", "-o", os.devnull, "-"]
            done = subprocess.run(command, input=module, capture_output=True, text=True, check=False)
            if done.returncode:
                raise ValueError(f"ptxas failed: {done.stderr.strip()}")
            yield Listing(
                name,
                threads=_number(r"\.maxntid (\d+)", body),
                registers=_number(r"Used (\d+) registers", done.stderr),
                spilled_bytes=_number(r"(\d+) bytes stack frame", done.stderr),
                shared_bytes=shared_bytes[name],
                loop=_loop_of(_one_instruction_a_line(body), _PTX),
            )
