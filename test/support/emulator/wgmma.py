"""wgmma, after the PTX manual. It multiplies at once, and hides the result until the wait for its group."""

import re
from functools import lru_cache

import numpy as np

from support.emulator.llvm import bytes_of
from support.emulator.matrices import ELEMENTS
from support.emulator.memory import CHUNK, RANK_SHIFT, swizzle
from support.emulator.ordering import VISIBLE, WGMMA
from support.emulator.ptx import gives_result, place_in_a, place_in_accumulator, settled, words_of
from support.emulator.team import InFlight

_DEPTH_BYTES = 32
_SWIZZLE_WIDTHS = [CHUNK, 128, 64, 32]
"""By the descriptor's top two bits."""


@lru_cache(maxsize=4096)
def _chunks(descriptor, rows, is_k_major):
    """The addresses of an operand's 16-byte chunks, by the manual's table of canonical layouts, and its swizzle.

    A K-major operand has two chunks for each of its rows. An MN-major one has a chunk for each K and each eight rows.
    """
    start, leading, stride = ((descriptor >> bit & 0x3FFF) * CHUNK for bit in (0, 16, 32))
    width = _SWIZZLE_WIDTHS[descriptor >> 62]
    assert descriptor >> 49 & 7 == 0, "the emulator does not know a descriptor's base offset"
    if is_k_major:
        row, chunk = np.ogrid[:rows, : _DEPTH_BYTES // CHUNK]
        offsets = row % 8 * width + row // 8 * stride + chunk * (leading if width == CHUNK else CHUNK)
    else:
        k, chunk = np.ogrid[:16, : rows // 8]
        along_rows, along_k = (stride, leading) if width == CHUNK else (leading, stride)
        group, within = np.divmod(chunk, width // CHUNK)
        offsets = within * CHUNK + group * along_rows + k % 8 * width + k // 8 * along_k
    return swizzle(start + offsets.ravel(), width), width


def _from_shared(team, descriptor, rows, element, is_transposed):
    """Rows by K. Each warp counts as reading all of it."""
    addresses, width = _chunks(team.uniform(descriptor), rows, not is_transposed)
    shared, warps = team.machine.shared, team.warps()
    places = shared.locate(warps[0], addresses + (team.rank[0] << RANK_SHIFT), CHUNK)
    values = shared.read(warps[:, None], places, CHUNK, WGMMA, width).view(ELEMENTS[element]).astype(np.float64)
    return values.reshape(-1, rows).T if is_transposed else values.reshape(rows, -1)


def _from_registers(team, words, element):
    held = bytes_of(np.stack(words, 1)).view(ELEMENTS[element]).astype(np.float64)
    count = held.shape[1]
    matrix = np.empty((team.count // 32, 16, 2 * count))
    matrix[:, *place_in_a(count // 4, *np.ogrid[:32, :count])] = team.by_warp(held)
    return matrix


def _require_fenced(team, values):
    """Registers that were written since the last wgmma.fence hold other arrays than they did then."""
    assert team.fenced_values is not None, "no wgmma.fence before the first wgmma"
    unfenced = set(map(id, values))
    if unfenced:
        unfenced.difference_update(map(id, team.fenced_values))
    assert not unfenced, "no wgmma.fence between a write to a register and the wgmma that reads it"


@gives_result
def _multiply(team, op, a, b, adds, scale_a, scale_b, *transposes):
    team.keep_to_one_warpgroup()
    shape, result_type, a_type, b_type = words_of(op)[-4:]
    columns, depth = map(int, re.fullmatch(r"m64n(\d+)k(\d+)", shape).groups())
    element_bytes, is_in_registers = np.dtype(ELEMENTS[a_type]).itemsize, isinstance(a, list)
    assert result_type == "f32" and columns in range(8, 257, 8) and depth * element_bytes == _DEPTH_BYTES
    assert len(transposes) == (0 if element_bytes == 1 else 2 - is_in_registers), "only 16-bit operands transpose"
    team.machine.matrix_instructions.add(f"wgmma.k{depth}.{a_type}")
    *_, a_is_transposed, b_is_transposed = 0, 0, *map(team.uniform, transposes)
    names, registers = op.attributes["instruction"].operands, op.attributes["registers"]
    group = int(team.machine.clocks.now[WGMMA, team.warp_of[0]])

    if is_in_registers:
        left = _from_registers(team, a, a_type)
        team.wgmma_operands |= {registers[name]: group for name in names[1]}
    else:
        left = _from_shared(team, a, 64, a_type, a_is_transposed).reshape(4, 16, depth)[team.warps() % 4]
    product = left @ _from_shared(team, b, columns, b_type, b_is_transposed).T
    sign = (-1) ** sum(team.uniform(scale) != 1 for scale in (scale_a, scale_b))
    result = sign * product[:, *place_in_accumulator(*np.ogrid[:32, : columns // 2])].reshape(team.count, -1).T

    read = list(a) if is_in_registers else []
    if team.uniform(adds):
        earlier = [team.registers[registers[name]] for name in names[0]]
        read += [value for value in earlier if type(value) is not InFlight]
        result += np.array([_accumulator(team, value, shape) for value in earlier])
    _require_fenced(team, read)
    return [InFlight(register, group, shape) for register in result.astype(np.float32, order="C")]


def _accumulator(team, value, shape):
    """A wgmma may go on from a running one of its own shape."""
    return value.hidden if type(value) is InFlight and value.instruction_shape == shape else settled(team, value)


def _fence(team, op):
    team.keep_to_one_warpgroup()
    team.fenced_values = list(team.registers.values())


def _commit_group(team, op):
    team.keep_to_one_warpgroup()
    team.machine.clocks.commit_group(WGMMA, team.warps())


def _wait_group(team, op, pending):
    team.keep_to_one_warpgroup()
    clocks, warps = team.machine.clocks, team.warps()
    clocks.wait_group(WGMMA, warps, team.uniform(pending))
    ended = team.wgmma_groups_ended = int(clocks.known[warps[0], VISIBLE, clocks.component(WGMMA, warps[0])])
    team.wgmma_operands = {register: group for register, group in team.wgmma_operands.items() if group > ended}


def pin(team, op):
    """LLVM keeps the uses of a register behind a wait only if it passes through that assembly, or a later one."""
    for register in op.attributes["registers"]:
        if register in team.registers:
            team.registers[register] = settled(team, team.registers[register])


INSTRUCTIONS = {
    "wgmma.mma_async.sync": _multiply,
    "wgmma.fence": _fence,
    "wgmma.commit_group": _commit_group,
    "wgmma.wait_group": _wait_group,
}
