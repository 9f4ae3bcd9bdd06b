"""Warps that run in lockstep. A register's value is an array with a row for each of their threads."""

import copy

import numpy as np

from support.emulator.llvm import bytes_of
from support.emulator.ordering import OWN


class _Interruption(Exception):
    """The current op must run again, after the team has split by these labels, one for each warp."""

    def __init__(self, labels):
        self.labels = labels


class InFlight(np.lib.mixins.NDArrayOperatorsMixin):
    """A register that a wgmma writes. Whatever treats it as an array fails."""

    __slots__ = ("group", "hidden", "instruction_shape")

    def __init__(self, hidden, group, instruction_shape):
        self.hidden, self.group, self.instruction_shape = hidden, group, instruction_shape

    def refuse(self, *arguments, **options):
        raise AssertionError("an accumulator is touched before a wgmma.wait_group that it passes through")

    __array__ = __array_ufunc__ = __getattr__ = __getitem__ = refuse

    def holding(self, hidden):
        return InFlight(hidden, self.group, self.instruction_shape)


def _bits(value):
    return value.hidden if type(value) is InFlight else value


def _like(value, bits):
    return value.holding(bits) if type(value) is InFlight else bits


class Team:
    """A launch starts as one team, which splits when only some of its warps must wait."""

    def __init__(self, machine, parameters):
        self.machine, self.kernel, self.warp = machine, machine.kernel, machine.kernel.warp
        self._take(np.arange(machine.workgroups * machine.threads))
        self.places = np.zeros(self.count, int)
        """The op that each thread runs next."""
        pairs = zip(self.kernel.parameters, parameters, strict=True)
        self.registers = {register: np.full(self.count, word, np.uint64) for register, word in pairs}
        self.awaited = ""
        self.wgmma_groups_ended = 0
        self.wgmma_operands = {}
        """The registers that a wgmma still reads, each with its group."""
        self.fenced_values = None
        """What the registers held at the last wgmma.fence."""

    def _take(self, threads):
        self.threads, self.count = threads, len(threads)
        self.workgroup, self.thread = np.divmod(threads, self.machine.threads)
        self.warp_of = threads // self.warp
        self.rank = self.workgroup % self.kernel.cluster

    def activate(self, active):
        self.active, self.is_whole = active, active.all()

    def run(self):
        """Until it ends or must wait. Returns the teams that are left of it."""
        ops, registers = self.kernel.ops, self.registers
        # The threads at the earliest op go next, so that those which took different ways join again.
        while (place := int(self.places.min())) < len(ops):
            self.activate(self.places == place)
            try:
                while (op := ops[place]).function:
                    result = op.function(self, op, *[registers[operand] for operand in op.operands])
                    if op.result is not None:
                        self.assign(op.result, result, op.result in self.kernel.long_lived)
                    place += 1
                    self.machine.steps += 1
                self._branch(op)
            except _Interruption as interruption:
                self.places[self.active] = place
                return self._split(interruption.labels)
            except Exception as error:
                error.add_note(self.describe(place))
                raise
        return []

    def describe(self, place):
        op, first = self.kernel.ops[place], self.active.argmax()
        warp = f"warp {self.thread[first] // self.warp} of workgroup {self.workgroup[first]}"
        return f"{warp} is at line {op.line} of the MLIR: {op.name}"

    def assign(self, register, value, keeps_inactive=True):
        assert register not in self.wgmma_operands or self.registers[register] is value, (
            "a register is overwritten while a wgmma still reads it"
        )
        if keeps_inactive and not self.is_whole and register in self.registers:
            value = _like(value, np.where(self.active, _bits(value).T, _bits(self.registers[register]).T).T)
        self.registers[register] = value

    def _branch(self, op):
        active = self.active
        self.places[active] = len(self.kernel.ops)
        ways = [taken := self.registers[op.operands[0]], ~taken] if op.operands else [True]
        moves = []
        for way, (label, arguments, passed) in zip(ways, op.successors, strict=False):
            if (goes := active & way).any():
                self.places[goes] = self.kernel.labels[label]
                moves.append((goes, arguments, [self.registers[register] for register in passed]))
        for goes, arguments, values in moves:
            self.activate(goes)
            for argument, value in zip(arguments, values, strict=True):
                self.assign(argument, value)

    def _split(self, labels):
        if (labels == labels[0]).all():
            return [self]
        self.machine.steps += 1
        return [self._part(np.flatnonzero(labels.repeat(self.warp) == label)) for label in np.unique(labels)]

    def _part(self, rows):
        part = copy.copy(self)
        part._take(self.threads[rows])
        part.places, part.wgmma_operands = self.places[rows], dict(self.wgmma_operands)
        part.registers = {register: _like(value, _bits(value)[rows]) for register, value in self.registers.items()}
        part.fenced_values = self.fenced_values and list(part.registers.values())
        return part

    def wait_while(self, is_stuck, awaited):
        """Stops the warps of those threads. The op then runs again, so it must have had no effect yet."""
        if is_stuck.any():
            self.awaited = awaited
            raise _Interruption(is_stuck.reshape(-1, self.warp).any(1))

    def keep_to_one_warpgroup(self):
        """From here on, the team is a warpgroup or a part of one, with all of its threads active."""
        warpgroups = self.threads // 128
        if not self.is_whole or warpgroups[0] != warpgroups[-1]:
            self.require_whole_warps()
            raise _Interruption(np.where(self.active, warpgroups, -1)[:: self.warp])

    def require_whole_warps(self):
        if not self.is_whole:
            lanes = self.active.reshape(-1, self.warp)
            assert (lanes == lanes[:, :1]).all(), "only some lanes of a warp reach an instruction that needs them all"

    def warps(self, threads=None):
        """Those that have one of these threads, by default an active one."""
        has_any = (self.active if threads is None else threads).reshape(-1, self.warp).any(1)
        return self.warp_of[:: self.warp][has_any]

    def grouped_by(self, keys):
        """Each key of an active thread, with the active threads that have it."""
        return [(key, self.active & (keys == key)) for key in sorted(set(keys[self.active].tolist()))]

    def uniform(self, value, threads=None):
        values = value[self.active if threads is None else threads]
        assert (values == values[0]).all(), "threads differ in an operand that must be the same for all"
        return int(values[0])

    def by_warp(self, value):
        self.require_whole_warps()
        return value.reshape(-1, self.warp, *value.shape[1:])

    def from_lane(self, value, lane):
        self.require_whole_warps()
        return value[np.arange(self.count) // self.warp * self.warp + lane.astype(int) % self.warp]

    def any_lane(self, flag):
        return np.repeat(self.by_warp(flag).any(1), self.warp)

    def locate(self, addresses, size, space="shared", only_if=True):
        """Where the active threads' addresses lie in shared memory."""
        places, who = np.zeros(self.count, int), self.active & only_if
        places[who] = self.machine.shared.locate(self.warp_of[who], addresses[who], size, space == "shared::cluster")
        return places

    def global_memory(self, threads):
        self.machine.clocks.require_earlier_kernels(self.warp_of[threads])
        return self.machine.memory

    def read(self, addresses, size, space="global", only_if=True):
        """Zeros in the threads that do not read."""
        data, who = np.zeros((self.count, size), np.uint8), self.active & only_if
        if space == "param":
            data[who] = self.machine.memory.read(addresses[who], size)
        elif space == "global":
            data[who] = self.global_memory(who).read(addresses[who], size)
        else:
            places = self.locate(addresses, size, space, only_if)[who]
            data[who] = self.machine.shared.read(self.warp_of[who], places, size)
        return data

    def write(self, addresses, value, space="global", only_if=True, kind=OWN):
        machine, who = self.machine, self.active & only_if
        data, warps = bytes_of(value)[who], self.warp_of[who]
        if not space.startswith("shared"):
            self.global_memory(who).write(addresses[who], data)
        else:
            places = self.locate(addresses, data.shape[1], space, only_if)[who]
            machine.shared.write(warps, places, data, machine.clocks.event(kind, warps))

    def update(self, addresses, terms, combine):
        found = np.zeros_like(terms)
        found[self.active] = self.global_memory(self.active).update(addresses[self.active], terms[self.active], combine)
        return found
