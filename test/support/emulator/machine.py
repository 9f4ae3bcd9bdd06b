"""Runs all threads of a launch at once. A value is an array with a row for each thread."""

import re
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from iree.compiler import ir

from support.emulator import amdgcn, llvm, ptx
from support.emulator.memory import GlobalMemory, SharedMemory

_DTYPES = {"i1": bool, "i8": "u1", "i16": "u2", "i32": "u4", "f16": "f2", "f32": "f4", "f64": "f8"}
_DTYPES["bf16"] = ml_dtypes.bfloat16
_OPS = llvm.OPS | ptx.OPS | amdgcn.OPS


class Op(NamedTuple):
    name: str
    operands: list[int]
    result: int | None
    dtype: Any
    lanes: tuple[int, ...]
    """The result's shape in one thread."""
    attributes: dict[str, str]
    is_shared: bool
    """One of its operands points into shared memory."""
    successors: list[int]


class Kernel:
    def __init__(self, text, target):
        self.target = target
        self.warp = int(re.search(r"subgroup_size = (\d+)", text)[1])
        self.shared_bytes = sum(map(int, re.findall(r"@shared\(\).*array<(\d+)", text)))
        self.is_cuda = "nvvm.kernel" in text
        with ir.Context():
            module = ir.Module.parse(text)
            blocks = list(module.body.operations[0].regions[0].blocks)
            self._numbers, self._blocks = {}, {block: number for number, block in enumerate(blocks)}
            self.blocks = [
                (list(map(self._number, block.arguments)), [self._read(it.operation) for it in block.operations])
                for block in blocks
            ]
            del self._numbers, self._blocks

    def _number(self, value):
        return self._numbers.setdefault(value, len(self._numbers))

    def _read(self, op):
        result = op.results[0] if len(op.results) else None
        length, element = re.fullmatch(r"(?:vector<(\d+)x)?(.*?)>?", str(result.type) if result else "").groups()
        attributes = op.attributes
        return Op(
            op.name,
            list(map(self._number, op.operands)),
            result and self._number(result),
            np.dtype(_DTYPES.get(element, "u8")),
            (int(length),) if length else (),
            {name: str(attributes[name]) for name in attributes},
            op.name in ("llvm.load", "llvm.store") and str(op.operands[len(op.operands) - 1].type) == "!llvm.ptr<3>",
            [self._blocks[it] for it in op.successors],
        )


class Machine:
    def __init__(self, kernel, workgroups, threads, extents):
        self.kernel, self.warp, self.threads, self.count = kernel, kernel.warp, threads, workgroups * threads
        self.workgroup, self.thread = np.divmod(np.arange(self.count), threads)
        self.zeros = np.zeros(4, np.complex128)
        self.memory = GlobalMemory([*extents, (self.zeros.ctypes.data, 16)])
        self.shared = SharedMemory(workgroups, kernel.shared_bytes)
        self.active = np.ones(self.count, bool)
        self.matrix_instructions = set()

    def run(self, parameters):
        """The threads at the earliest block go next, so that those which took different ways join again."""
        blocks, places = self.kernel.blocks, np.zeros(self.count, int)
        values = {it: np.full(self.count, word, np.uint64) for it, word in zip(blocks[0][0], parameters, strict=True)}
        while (place := places.min()) < len(blocks):
            self.active = places == place
            *body, end = blocks[place][1]
            with np.errstate(all="ignore"):
                for op in body:
                    values[op.result] = _OPS[op.name](self, op, *(values[it] for it in op.operands))
            operands = [values[it] for it in end.operands]
            places[self.active] = len(blocks)
            ways = [True] if end.name != "cf.cond_br" else [taken := operands.pop(0), ~taken]
            for way, successor in zip(ways, end.successors, strict=False):
                goes = self.active & way
                places[goes] = successor
                for argument in blocks[successor][0]:
                    new = operands.pop(0)
                    values[argument] = np.where(goes, new.T, values.get(argument, new).T).T

    def together(self, size):
        """Which groups of so many threads are active. None may be so in part."""
        groups = self.active.reshape(-1, size)
        assert (groups == groups[:, :1]).all(), f"only some of {size} threads reach an instruction that needs them all"
        return np.flatnonzero(groups[:, 0])

    def barrier(self):
        self.shared.barrier(self.together(self.threads))

    def by_warp(self, value):
        self.together(self.warp)
        return value.reshape(-1, self.warp, *value.shape[1:])

    def from_lane(self, value, lane):
        return np.take_along_axis(self.by_warp(value), self.by_warp(lane.astype(int) % self.warp), 1).ravel()

    def any_lane(self, flag):
        return np.repeat(self.by_warp(flag).any(1), self.warp)

    def read(self, addresses, size, is_shared=False, only_if=True):
        """Zeros in the threads that do not read."""
        data, who = np.zeros((self.count, size), np.uint8), self.active & only_if
        where = addresses[who].astype(np.uint64)
        data[who] = self.shared.read(self.workgroup[who], where, size) if is_shared else self.memory.read(where, size)
        return data

    def write(self, addresses, value, is_shared=False, only_if=True, **how):
        who = self.active & only_if
        where, data = addresses[who].astype(np.uint64), llvm.bytes_of(value)[who]
        self.shared.write(self.workgroup[who], where, data, **how) if is_shared else self.memory.write(where, data)
