"""NVIDIA's intrinsics and inline assembly, after the PTX manual."""

import re
from functools import cache

import numpy as np

from support.emulator.amdgcn import exp2_flushed
from support.emulator.llvm import INTRINSICS, bytes_of, plain
from support.emulator.matrices import ELEMENTS, multiply


def _mma(machine, depth, element, *registers):
    per_word = int(depth) // 8
    machine.matrix_instructions.add(f"mma.m16n8k{depth}.{element}")

    def of_a(lane, i):
        word = i // per_word
        return lane // 4 + 8 * (word % 2), (lane % 4 + 4 * (word // 2)) * per_word + i % per_word

    def of_b(lane, i):
        return (lane % 4 + 4 * (i // per_word)) * per_word + i % per_word, lane // 4

    def of_c(lane, i):
        return lane // 4 + 8 * (i // 2), lane % 4 * 2 + i % 2

    operands = [np.stack(it, 1) for it in (registers[:4], registers[4:6], registers[6:])]
    return list(multiply(machine, element, operands, (of_a, of_b, of_c)).T)


def _load_matrices(machine, transposed, address):
    banks = np.sort(address.reshape(-1, 8) // 16 % 8)
    assert (banks == np.arange(8)).all(), "a bank conflict in ldmatrix"
    squares = machine.by_warp(machine.read(address, 16, is_shared=True).view(np.uint16)).reshape(-1, 4, 8, 8)
    squares = squares.swapaxes(2, 3) if transposed else squares
    return [np.ascontiguousarray(squares[:, it]).view(np.uint32).ravel() for it in range(4)]


def _copy(machine, to, source, size):
    machine.write(to, machine.read(source, 16, only_if=size > 0), is_shared=True, is_asynchronous=True)


def _load(machine, count, bits, address, only_if):
    words = machine.read(address, int(count or 1) * int(bits) // 8, only_if=only_if).view(f"u{int(bits) // 8}")
    words = list(words.astype(f"u{max(int(bits), 16) // 8}").T)
    return words if count else words[0]


def _store(machine, bits, address, *rest):
    machine.write(address, np.stack(rest[:-1], 1).astype(f"u{int(bits) // 8}"), only_if=rest[-1])


def _add(machine, address, term, only_if):
    machine.memory.add(address[machine.active & only_if], term[machine.active & only_if])


def _word(elements):
    return bytes_of(elements).view(np.uint32).ravel()


_ASSEMBLY = {
    r"mma\.sync\.aligned\.m16n8k(\d+)\.row\.col\.f32\.(\w+)": _mma,
    r"ldmatrix\.sync\.aligned\.m8n8\.x4(\.trans)?": _load_matrices,
    r"cp\.async\.cg": _copy,
    r"cp\.async\.commit_group": lambda machine: machine.shared.end_copy_group(machine.together(machine.threads)),
    r"cp\.async\.wait_group (\d+)": lambda machine, n: machine.shared.await_copies(
        machine.together(machine.threads), int(n)
    ),
    r"bar\.sync 0": lambda machine: machine.barrier(),
    r"ld\.global(?:\.v(\d))?\.b(\d+)": _load,
    r"st\.global(?:\.v\d)?\.b(\d+)": _store,
    r"red\.global\.add\.u64": _add,
    r"cvt\.rn\.(\w+)x2\.f32": lambda machine, to, high, low: _word(np.stack([low, high], 1).astype(ELEMENTS[to])),
    r"cvt\.rn\.f16x2\.(\w+)x2": lambda machine, kind, pair: _word(bytes_of(pair).view(ELEMENTS[kind]).astype("f2")),
    r"shl\.b32 \$0, -1": lambda machine, distance: np.uint32(2**32 - 1) << distance,
    r"lg2\.approx": lambda machine, value: np.log2(value),
    r"tanh\.approx": lambda machine, value: np.tanh(value),
    r"%smid": lambda machine: None,
    r'^"(?:mov\.b32 \$0, \$1;)?"$': lambda machine, value: value,
}


@cache
def _meaning(text):
    return next((it, found.groups()) for pattern, it in _ASSEMBLY.items() if (found := re.search(pattern, text)))


def _assembly(machine, op, *operands):
    function, details = _meaning(op.attributes["asm_string"])
    return function(machine, *details, *operands)


def _shuffle(machine, op, mask, value, lane, clamp):
    return machine.from_lane(value, machine.thread ^ lane if "bfly" in op.attributes["kind"] else lane)


INTRINSICS |= {"nvvm.ex2.approx.ftz": plain(exp2_flushed), "nvvm.div.full": plain(np.divide)}
OPS = {
    "llvm.inline_asm": _assembly,
    "nvvm.read.ptx.sreg.tid.x": lambda machine, op: machine.thread.astype(np.uint32),
    "nvvm.read.ptx.sreg.ctaid.x": lambda machine, op: machine.workgroup.astype(np.uint32),
    "nvvm.shfl.sync": _shuffle,
    "nvvm.vote.sync": lambda machine, op, mask, flag: machine.any_lane(flag),
}
