"""`attn-compile --emit report`: what each GPU kernel takes of the chip, and what its loop is made of."""

import json
import re
from collections import Counter
from typing import NamedTuple

from attn_dialect.gpu.encodings import round_up
from attn_passes.targets import Target, target_named
from attn_tools.report.hot_path import EXPONENTIAL, MATRIX
from attn_tools.report.listings import VALU, Listing, amd_listings, ptx_listings
from attnc._runtime.compiler.cache import files_for
from attnc._runtime.compiler.job import Job
from attnc.compiled import stage_text

_SIMDS = 4
"""In an SM, in a CDNA compute unit, and in an RDNA workgroup processor."""
_KIB = 1024


class _Core(NamedTuple):
    name: str
    shared_bytes: int
    warps: int
    """That one SIMD holds at most."""
    registers: int = 512
    """In each lane of a SIMD."""
    register_granule: int = 8
    reserved_shared_bytes: int = 0
    """For each CTA."""


def listings_for(job: Job) -> list[Listing]:
    target = target_named(job.target)
    if target.cpu:
        raise ValueError(f"a report needs a GPU target, got {target.name}")
    files = files_for(job)
    if target.backend == "amd":
        return list(amd_listings(files["asm"].decode()))
    if "plan.json" in files:
        shared = {kernel["name"]: kernel["shared_bytes"] for kernel in json.loads(files["plan.json"])["kernels"]}
    else:
        exports = re.findall(r"@(\w+) ordinal.*?workgroup_local_memory = (\d+)", stage_text(job, "lowered"), re.DOTALL)
        shared = {name: int(size) for name, size in exports}
    return list(ptx_listings(files["asm"].decode(), shared))


def report(job: Job) -> str:
    return "\n".join(_describe(listing, target_named(job.target)) for listing in listings_for(job))


def loop_listing(job: Job) -> str:
    """The hot paths, as llvm-mca reads them."""
    lines = []
    for listing in listings_for(job):
        lines += [f"// {listing.name}", *(instruction for instruction, _ in listing.loop)]
    return "".join(f"{line}\n" for line in lines)


def _describe(listing: Listing, target: Target) -> str:
    core, warps = _core_of(target), listing.threads // target.warp
    ctas, limit = _resident_ctas(listing, warps, core)
    rows = {
        "threads": f"{listing.threads}, in {warps} warps",
        "registers": f"{listing.registers} a thread",
        "spills": f"{listing.spilled_bytes} bytes a thread",
        "shared memory": f"{listing.shared_bytes} bytes",
        "occupancy": f"{ctas * warps} warps ({ctas} × {warps}) on each {core.name}, limited by {limit}",
        "loop": f"{len(listing.loop)} instructions on its hot path" if listing.loop else "none has matmuls",
    }
    rows |= {f"  {kind}": str(count) for kind, count in instruction_mix(listing).items()}
    return f"{listing.name} on {target.name}\n" + "".join(f"  {name:<20}{value}\n" for name, value in rows.items())


def instruction_mix(listing: Listing) -> dict[str, int]:
    """On AMD the VALU does the exponentials too, and its longest run with no matrix instruction is counted."""
    kinds = [kind for _, kind in listing.loop]
    if VALU not in kinds:
        return dict(Counter(kinds).most_common())
    kinds = [VALU if kind == EXPONENTIAL else kind for kind in kinds]
    first = kinds.index(MATRIX)
    longest = run = 0
    for kind in kinds[first:] + kinds[:first]:
        run = 0 if kind == MATRIX else run + (kind == VALU)
        longest = max(longest, run)
    return dict(Counter(kinds).most_common()) | {"longest VALU run": longest}


def _core_of(target: Target) -> _Core:
    if target.family.startswith("cdna"):
        return _Core("CU", target.shared_bytes, warps=8)
    if target.family.startswith("rdna"):
        return _Core("WGP", 2 * target.shared_bytes, warps=16, registers=1536, register_granule=24)
    shared = target_named(target.name.removesuffix("-portable")).shared_bytes + _KIB
    return _Core("SM", shared, warps=16 if shared > 100 * _KIB else 12, reserved_shared_bytes=_KIB)


def _resident_ctas(listing: Listing, warps: int, core: _Core) -> tuple[int, str]:
    """How many, and what leaves no room for another."""
    limits = {
        "warps": _SIMDS * core.warps // warps,
        "registers": _SIMDS * (core.registers // round_up(listing.registers, core.register_granule)) // warps,
        "shared memory": core.shared_bytes // max(listing.shared_bytes + core.reserved_shared_bytes, 1),
    }
    tightest = min(limits, key=limits.__getitem__)
    return limits[tightest], tightest
