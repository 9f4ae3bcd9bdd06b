"""How an instruction of inline PTX runs, and NVIDIA's plain instructions and intrinsics, after the PTX manual.

An instruction's function takes the team, the op and the values of its source operands.
"""

import operator
import re
from functools import cache, partial

import ml_dtypes
import numpy as np

from support.emulator.amdgcn import exp2_flushed
from support.emulator.assembly import Address
from support.emulator.llvm import bytes_of, plain
from support.emulator.matrices import ELEMENTS, multiply
from support.emulator.memory import RANK_SHIFT
from support.emulator.team import InFlight

_SPECIAL_REGISTERS = {
    "tid.x": lambda team: team.thread,
    "ntid.x": lambda team: team.machine.threads,
    "laneid": lambda team: team.thread % 32,
    "ctaid.x": lambda team: team.workgroup,
    "ctaid.y": lambda team: 0,
    "nctaid.x": lambda team: team.machine.workgroups,
    "clusterid.x": lambda team: team.workgroup // team.kernel.cluster,
    "nclusterid.x": lambda team: team.machine.workgroups // team.kernel.cluster,
    "cluster.ctarank": lambda team: team.rank,
    "cluster_ctarank": lambda team: team.rank,
}


def gives_result(function):
    """Marks an instruction whose first operand is its destination."""
    function.gives_result = True
    return function


def words_of(op):
    return op.attributes["instruction"].words


def word_matching(op, pattern, default=None):
    return next((word for word in words_of(op) if re.fullmatch(pattern, word)), default)


def space_of(op):
    """The first state space that it names."""
    return word_matching(op, r"global|shared.*", "global")


@cache
def dtype_of(type_):
    if type_ in ("pred", *ELEMENTS):
        return np.dtype(ELEMENTS.get(type_, bool))
    return np.dtype({"b": "u", "s": "i"}.get(type_[0], type_[0]) + str(int(type_[1:]) // 8))


def reinterpret(value, dtype):
    """The same bits, cut short or with zeros above them."""
    if value.dtype == dtype:
        return value
    return value.view(f"u{value.itemsize}").astype(f"u{dtype.itemsize}", copy=False).view(dtype)


def settled(team, value):
    """An accumulator as an array, if the warps have waited for its wgmma."""
    return value.hidden if type(value) is InFlight and value.group <= team.wgmma_groups_ended else value


def _special_register(team, name):
    return np.broadcast_to(_SPECIAL_REGISTERS[name](team), team.count).astype(np.uint32)


def value_of(team, op, operand):
    if isinstance(operand, list):
        return [value_of(team, op, element) for element in operand]
    if isinstance(operand, Address):
        return value_of(team, op, operand.base).astype(np.uint64) + np.uint64(operand.offset % 2**64)
    if isinstance(operand, int):
        return np.full(team.count, operand % 2**64, np.uint64)
    if operand not in op.attributes["registers"]:
        return _special_register(team, operand.removeprefix("%"))
    value = team.registers[op.attributes["registers"][operand]]
    # LLVM may move assembly that has no side effects ahead of a wait.
    return settled(team, value) if op.attributes["is_volatile"] else value


def _write(team, op, operand, value):
    if isinstance(operand, list):
        for element, part in zip(operand, value, strict=True):
            _write(team, op, element, part)
    elif operand != "_":
        register = op.attributes["registers"][operand]
        if type(value) is not InFlight:
            if type(earlier := settled(team, team.registers.get(register))) is InFlight:
                earlier.refuse()
            value = reinterpret(value, team.kernel.dtypes[register])
        team.assign(register, value)


def execute(team, op):
    instruction, function, active = op.attributes["instruction"], op.attributes["meaning"], team.active
    has_result = hasattr(function, "gives_result")
    if instruction.guard:
        team.activate(active & (value_of(team, op, instruction.guard) ^ instruction.is_guard_negated))
    try:
        if team.is_whole or team.active.any():
            team.machine.instructions.add(op.name)
            result = function(team, op, *value_of(team, op, instruction.operands[has_result:]))
            if has_result:
                _write(team, op, instruction.operands[0], result)
        elif has_result:
            _leave_undefined(team, op, instruction.operands[0])
    finally:
        if instruction.guard:
            team.activate(active)


def _leave_undefined(team, op, operand):
    for name in operand if isinstance(operand, list) else [operand]:
        if (register := op.attributes["registers"].get(name)) is not None:
            team.registers.setdefault(register, np.zeros(team.count, team.kernel.dtypes[register]))


def tie(team, op, *values):
    for register, value in zip(op.attributes["outputs"], values, strict=True):
        team.assign(register, value)


def _arithmetic(function):
    """In the type that the instruction names last."""

    def run(team, op, *operands):
        assert not {"hi", "wide", "sat"} & set(words_of(op)), f"the emulator does not know {op.name}"
        return function(*(reinterpret(operand, dtype_of(words_of(op)[-1])) for operand in operands))

    return gives_result(run)


@gives_result
def _move(team, op, source):
    """Braces pack or unpack."""
    dtype, destination = dtype_of(words_of(op)[-1]), op.attributes["instruction"].operands[0]
    if isinstance(source, list):
        part = np.dtype(f"u{dtype.itemsize // len(source)}")
        return np.stack([reinterpret(value, part) for value in source], 1).view(dtype).ravel()
    if isinstance(destination, list):
        return list(bytes_of(source).view(f"u{dtype.itemsize // len(destination)}").T)
    return source


@gives_result
def _permute(team, op, low, high, selectors):
    assert words_of(op) == ("prmt", "b32"), f"the emulator does not know {op.name}"
    choices = np.hstack([bytes_of(reinterpret(word, dtype_of("b32"))) for word in (low, high)])
    nibbles = selectors.astype(int)[:, None] >> np.arange(0, 16, 4)
    chosen = np.take_along_axis(choices, nibbles & 7, 1)
    return _word(np.where(nibbles & 8, (chosen >> 7) * 255, chosen))


def _word(elements):
    return bytes_of(elements).view(f"u{elements[0].nbytes}").ravel()


@gives_result
def _convert(team, op, *sources):
    """The first of two sources goes to the upper half."""
    to, from_ = (dtype_of(type_.removesuffix("x2")) for type_ in words_of(op)[-2:])
    assert set(words_of(op)[1:-2]) <= {"rn", "satfinite"}, f"the emulator does not know {op.name}"
    if words_of(op)[-1].endswith("x2"):
        values = bytes_of(sources[0])[:, : 2 * from_.itemsize].view(from_)
    else:
        values = np.stack([reinterpret(source, from_) for source in reversed(sources)], 1)
    if "satfinite" in words_of(op):
        largest = float(ml_dtypes.finfo(to).max)
        values = values.astype(np.float32).clip(-largest, largest)
    return _word(values.astype(to))


@gives_result
def _load(team, op, address):
    dtype, count = dtype_of(words_of(op)[-1]), int(word_matching(op, r"v\d", "v1")[1:])
    words = list(team.read(address, count * dtype.itemsize, space_of(op)).view(dtype).T)
    return words if isinstance(op.attributes["instruction"].operands[0], list) else words[0]


def _store(team, op, address, values):
    words = [reinterpret(value, dtype_of(words_of(op)[-1])) for value in (values if type(values) is list else [values])]
    team.write(address, np.stack(words, 1), space_of(op))


_ATOMICS = {
    "add": operator.add,
    "max": max,
    "min": min,
    "exch": lambda old, new: new,
    "inc": lambda old, limit: 0 if old >= limit else old + 1,
}


def _reduce(team, op, address, terms):
    assert space_of(op) == "global", f"the emulator does not know {op.name}"
    dtype, combine = dtype_of(words_of(op)[-1]), _ATOMICS[word_matching(op, "|".join(_ATOMICS))]
    for number, term in enumerate(terms if isinstance(terms, list) else [terms]):
        found = team.update(address + number * dtype.itemsize, reinterpret(term, dtype), combine)
    return found


@gives_result
def _mma(team, op, a, b, c):
    depth, element = int(word_matching(op, r"m16n8k\d+")[6:]), words_of(op)[-2]
    per_word = depth // 8
    team.machine.matrix_instructions.add(f"mma.m16n8k{depth}.{element}")

    def of_b(lane, i):
        return (lane % 4 + 4 * (i // per_word)) * per_word + i % per_word, lane // 4

    places = partial(place_in_a, per_word), of_b, place_in_accumulator
    return list(multiply(team, element, [np.stack(registers, 1) for registers in (a, b, c)], places).T)


def place_in_a(per_word, lane, i):
    """The row and column of a lane's element `i`, in a warp's 16 rows of A. The same for mma and wgmma."""
    word = i // per_word
    return lane // 4 + 8 * (word % 2), (lane % 4 + 4 * (word // 2)) * per_word + i % per_word


def place_in_accumulator(lane, i):
    return lane // 4 + 8 * (i // 2 % 2), 8 * (i // 4) + lane % 4 * 2 + i % 2


def _gives_a_row(team, op):
    """Each eight lanes give the addresses of one 8×8 matrix."""
    team.require_whole_warps()
    return team.thread % 32 < 8 * int(word_matching(op, r"x\d")[1:])


@gives_result
def _load_matrices(team, op, address):
    gives_a_row = _gives_a_row(team, op)
    chunks = address[team.active & gives_a_row].reshape(-1, 8, 1) // 16
    others = chunks.swapaxes(1, 2)
    assert ((chunks == others) | (chunks % 8 != others % 8)).all(), "a bank conflict in ldmatrix"
    squares = team.read(address, 16, "shared", gives_a_row).view(np.uint16).reshape(-1, 4, 8, 8)
    squares = squares.swapaxes(2, 3) if "trans" in words_of(op) else squares
    count = len(op.attributes["instruction"].operands[0])
    return [np.ascontiguousarray(squares[:, number]).view(np.uint32).ravel() for number in range(count)]


def _store_matrices(team, op, address, words):
    squares = np.zeros((team.count // 32, 4, 8, 8), np.uint16)
    squares[:, : len(words)] = np.stack([bytes_of(word).view(np.uint16).reshape(-1, 8, 8) for word in words], 1)
    squares = squares.swapaxes(2, 3) if "trans" in words_of(op) else squares
    team.write(address, squares.reshape(-1, 8), "shared", _gives_a_row(team, op))


def _shuffle(team, op, mask, value, lane, clamp):
    kind = re.search(r"bfly|idx", op.attributes["kind"])[0]
    return team.from_lane(value, team.thread ^ lane if kind == "bfly" else lane)


@gives_result
def _reduce_lanes(team, op, value, mask):
    combine = {"add": np.add, "min": np.minimum, "max": np.maximum}[words_of(op)[2]]
    return np.repeat(combine.reduce(team.by_warp(value.view(np.int32)), 1, np.int32), team.warp).view(np.uint32)


def _vote(team, op, mask, flag):
    kind = re.search(r"\b(any|all)\b", op.attributes["kind"])[0]
    return team.any_lane(flag) if kind == "any" else ~team.any_lane(~flag)


def _elect(team, op):
    team.require_whole_warps()
    return team.thread % 32 == 0


def no_effect(team, op, *operands):
    pass


_ARITHMETIC = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "min": np.fmin, "max": np.fmax},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "shl": np.left_shift, "shr": np.right_shift},
    **{f"setp.{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{"lg2": np.log2, "tanh": np.tanh, "ex2": exp2_flushed, "rcp": np.reciprocal},
}
INSTRUCTIONS = {
    **{name: _arithmetic(function) for name, function in _ARITHMETIC.items()},
    "mov": _move,
    "prmt": _permute,
    "cvt": _convert,
    "mapa": gives_result(lambda team, op, address, rank: address % (1 << RANK_SHIFT) | rank << RANK_SHIFT),
    "ld": _load,
    "st": _store,
    "red": _reduce,
    "redux.sync": _reduce_lanes,
    "atom": gives_result(lambda *arguments: _reduce(*arguments)),
    "mma.sync": _mma,
    "ldmatrix": _load_matrices,
    "stmatrix": _store_matrices,
    "prefetch": no_effect,
}
"""By the first words of their names."""
INTRINSICS = {"nvvm.ex2.approx.ftz": plain(exp2_flushed), "nvvm.div.full": plain(np.divide)}
INTRINSICS |= {"nvvm.fmax.f": plain(np.fmax), "nvvm.fmin.f": plain(np.fmin)}
OPS = {
    "nvvm.read.ptx.sreg": lambda team, op: _special_register(team, op.name.removeprefix("nvvm.read.ptx.sreg.")),
    "nvvm.shfl.sync": _shuffle,
    "nvvm.vote.sync": _vote,
    "nvvm.elect.sync": _elect,
}
