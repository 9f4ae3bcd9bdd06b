"""AMD's intrinsics, after the CDNA and RDNA instruction set guides."""

import re

import ml_dtypes
import numpy as np

from support.emulator.llvm import as_result, bytes_of, plain
from support.emulator.matrices import ELEMENTS, multiply


def _element_named(team, name):
    """The same instructions take the FNUZ floats on gfx942, and OCP's on later chips."""
    suffix = "fnuz" * (team.kernel.target == "gfx942")
    return {"fp8": f"e4m3{suffix}", "bf8": f"e5m2{suffix}"}.get(name, name)


def _widen_pair(team, op, word, is_high):
    first = 2 * team.uniform(is_high)
    return bytes_of(word).view(ELEMENTS[_element_named(team, op.name[-3:])])[:, first : first + 2].astype(np.float32)


def _cut_to_halves(team, op, low, high):
    singles = np.stack([low, high], 1)
    halves = singles.astype(np.float16)
    return np.where(abs(halves) > abs(singles), np.nextafter(halves, np.float16(0)), halves)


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

    element = _element_named(team, element)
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


def _permute_bytes(team, op, high, low, selectors):
    assert (bytes_of(selectors) < 8).all(), "selects a constant, which the emulator does not know"
    return as_result(op, np.take_along_axis(np.hstack([bytes_of(low), bytes_of(high)]), bytes_of(selectors), 1))


def _read_transposed(team, op, address):
    """Each lane reads four halves. Of sixteen lanes, the first four give each its first half, and so on."""
    halves, lane = team.read(address, 8, "shared").view(np.uint16), team.thread % team.warp
    sources = (lane // 16 * 16 + 4 * row + lane % 16 // 4 for row in range(4))
    return np.stack([team.from_lane(halves, source)[np.arange(team.count), lane % 4] for source in sources], 1)


def _describe_buffer(team, op, base, stride, size, flags):
    """A descriptor lies in scalar registers."""
    assert not stride.any() and (flags >> 15 & 15).all(), "a raw buffer has no stride, and has a format"
    fields = np.stack([base % 2**48, size % 2**32], 1)
    warps = team.by_warp(fields)[team.active[:: team.warp]]
    assert (warps == warps[:, :1]).all(), "the lanes of a wave differ in a descriptor"
    return fields


def _load_from_buffer(team, op, descriptor, offset, scalar_offset, policy):
    """What lies past the end reads as zero."""
    base, size = descriptor.T
    count = op.dtype.itemsize * op.lanes[0]
    is_inside = offset < size
    assert not scalar_offset.any() and (is_inside == (offset + count <= size))[team.active].all(), "straddles the end"
    return as_result(op, team.read(base + offset, count, only_if=is_inside))


def exp2_flushed(value):
    return np.where(value < -126, 0, np.exp2(value))


INTRINSICS = {
    "amdgcn.mfma": _matrix,
    "amdgcn.wmma": _matrix,
    "amdgcn.ds.bpermute": lambda team, op, address, value: team.from_lane(value, address // 4),
    "amdgcn.permlanex16": _permute_across_halves,
    "amdgcn.cvt.pk.f32": _widen_pair,
    "amdgcn.cvt.pkrtz": _cut_to_halves,
    "amdgcn.perm": _permute_bytes,
    "amdgcn.ds.read.tr16.b64": _read_transposed,
    "amdgcn.make.buffer.rsrc": _describe_buffer,
    "amdgcn.raw.ptr.buffer.load": _load_from_buffer,
    "amdgcn.ballot": lambda team, op, flag: team.any_lane(flag).astype(op.dtype),
    "amdgcn.exp2": plain(exp2_flushed),
    "amdgcn.rcp": plain(np.reciprocal),
    "amdgcn.sched.barrier": lambda team, op, mask: None,
}
OPS = {
    "rocdl.workitem.id.x": lambda team, op: team.thread.astype(np.uint32),
    "rocdl.workgroup.id.x": lambda team, op: team.workgroup.astype(np.uint32),
}
