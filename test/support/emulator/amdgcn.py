"""AMD's intrinsics, after the CDNA and RDNA instruction set guides."""

import re

import ml_dtypes
import numpy as np

from support.emulator.llvm import bytes_of, plain
from support.emulator.matrices import ELEMENTS, multiply


def _matrix(team, op, a, b, c, *broadcasts):
    name = op.name
    size, depth, element = re.search(r"(\d+)x\d+x(\d+)\.?(f16|bf16|fp8|bf8)", name).groups()
    size, depth, is_rdna3 = int(size), int(depth), "wmma" in name and a[0].nbytes == 32
    assert not np.any(broadcasts)
    team.machine.matrix_instructions.add(name.removeprefix("amdgcn."))

    def of_a(lane, i):
        return lane % size, i if is_rdna3 else lane // size * (depth * size // team.warp) + i

    def of_c(lane, i):
        if "mfma" in name:
            return 8 * (i // 4) + 4 * (lane // size) + i % 4, lane % size
        return 2 * i + lane // 16 if is_rdna3 else 8 * (lane // 16) + i, lane % 16

    element = {"fp8": "e4m3", "bf8": "e5m2"}.get(element, element)
    places = of_a, lambda lane, i: of_a(lane, i)[::-1], of_c
    if team.kernel.target != "gfx90a":
        return multiply(team, element, (a, b, c), places)
    # See "MI200 MFMA behavior specifics" in MIOpen's manual.
    a, b = (_flush_subnormals(bytes_of(operand).view(ELEMENTS[element])) for operand in (a, b))
    return _flush_subnormals(multiply(team, element, (a, b, _flush_subnormals(c)), places))


def _flush_subnormals(values):
    return np.where(abs(values) < ml_dtypes.finfo(values.dtype).smallest_normal, np.zeros_like(values), values)


def _permute_across_halves(team, op, old, value, low, high, *flags):
    selectors, lane = low.astype(np.uint64) | high.astype(np.uint64) << 32, team.thread % 32
    return team.from_lane(value, (selectors >> (4 * (lane % 16)).astype(np.uint64) & 15).astype(int) | ~lane & 16)


def exp2_flushed(value):
    return np.where(value < -126, 0, np.exp2(value))


INTRINSICS = {
    "amdgcn.mfma": _matrix,
    "amdgcn.wmma": _matrix,
    "amdgcn.ds.bpermute": lambda team, op, address, value: team.from_lane(value, address // 4),
    "amdgcn.permlanex16": _permute_across_halves,
    "amdgcn.ballot": lambda team, op, flag: team.any_lane(flag).astype(op.dtype),
    "amdgcn.exp2": plain(exp2_flushed),
    "amdgcn.rcp": plain(np.reciprocal),
    "amdgcn.sched.barrier": lambda team, op, mask: None,
}
OPS = {
    "rocdl.workitem.id.x": lambda team, op: team.thread.astype(np.uint32),
    "rocdl.workgroup.id.x": lambda team, op: team.workgroup.astype(np.uint32),
}
