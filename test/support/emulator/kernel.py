"""Reads a kernel's MLIR into one list of ops, with an op for each instruction of its inline PTX."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
from iree.compiler import ir

from support.emulator import amdgcn, assembly, barriers, copies, llvm, ptx, wgmma

_DTYPES = {"i1": bool, "i8": "u1", "i16": "u2", "i32": "u4", "f16": "f2", "f32": "f4", "f64": "f8"}
_DTYPES["bf16"] = ml_dtypes.bfloat16
_SPACES = {"!llvm.ptr": "param", "!llvm.ptr<1>": "global", "!llvm.ptr<3>": "shared"}
_OPS = llvm.OPS | ptx.OPS | amdgcn.OPS | barriers.OPS
_INTRINSICS = llvm.INTRINSICS | ptx.INTRINSICS | amdgcn.INTRINSICS
_INSTRUCTIONS = ptx.INSTRUCTIONS | barriers.INSTRUCTIONS | copies.INSTRUCTIONS | wgmma.INSTRUCTIONS


@dataclass(slots=True)
class Op:
    name: str
    function: Any = None
    """Takes the team, the op and the operands' values. A branch has none."""
    operands: list[int] = field(default_factory=list)
    """Registers, by number. Each SSA value is one."""
    result: int | None = None
    dtype: Any = None
    lanes: tuple[int, ...] = ()
    """The result's shape in one thread."""
    attributes: dict[str, Any] = field(default_factory=dict)
    successors: list[tuple[Any, list[int], list[int]]] = field(default_factory=list)
    """For each way of a branch: its label, the block's arguments, and what is passed for them."""
    line: int = 0


class Kernel:
    def __init__(self, text, target):
        self.target = target
        self.warp = int(re.search(r"subgroup_size = (\d+)", text)[1])
        self.shared_bytes = sum(map(int, re.findall(r"mlir\.global .*addr_space = 3.*array<(\d+)", text)))
        self.cluster = _number_after(r"nvvm\.cluster_dim = array<i32: ", text)
        self.workgroups_per_sm = _number_after(r"nvvm\.minctasm = ", text)
        self.ops, self.labels, self.dtypes = [], {}, {}
        self._numbers, self._cells, self._line = {}, set(), 0
        self._runs_of = defaultdict(set)
        """For each register, the straight runs of ops that name it."""
        with ir.Context():
            module = ir.Module.parse(text)
            [function] = (op for op in module.body.operations if op.operation.name == "llvm.func")
            blocks = {block: number for number, block in enumerate(function.regions[0].blocks)}
            for block, number in blocks.items():
                self.labels[number] = len(self.ops)
                for op in block.operations:
                    self._read(op.operation, blocks)
            parameters = function.regions[0].blocks[0].arguments
            self.parameters = list(map(self._number, parameters))
            self._numbers.clear()
        self.parameter_bytes = [int(size) for size in re.findall(r"llvm\.byval = !llvm\.array<(\d+)", text)]
        self.long_lived = {register for register, runs in self._runs_of.items() if len(runs) > 1} | self._cells

    def _number(self, value):
        number = self._numbers.setdefault(value, len(self._numbers))
        self._runs_of[number].add(len(self.labels))
        return number

    def _add(self, *fields, **named):
        self.ops.append(Op(*fields, **named, line=self._line))

    def _read(self, op, blocks):
        name, self._line = op.name, op.location.start_line
        if name == "llvm.extractvalue":
            key = op.operands[0], op.attributes["position"][0]
            self._add(name, llvm.copy, [self._number(key)], self._number(op.results[0]))
            return
        operands = list(map(self._number, op.operands))
        if name == "llvm.inline_asm":
            self._read_assembly(op, operands)
        elif name == "llvm.return" or len(op.successors):
            condition = [operands.pop(0)] if len(op.successors) == 2 else []
            successors = []
            for block in op.successors:
                arguments = list(map(self._number, block.arguments))
                successors.append((blocks[block], arguments, [operands.pop(0) for _ in arguments]))
            self._add(name, None, condition, successors=successors)
        elif name == "llvm.alloca":
            self._cells.add(self._number(op.results[0]))
        elif name == "llvm.store" and operands[1] in self._cells:
            self._add(name, llvm.copy, operands[:1], operands[1])
        elif name == "llvm.load" and operands[0] in self._cells:
            self._add(name, llvm.copy, operands, self._number(op.results[0]))
        else:
            self._read_plain(op, operands)

    def _read_plain(self, op, operands):
        name, found = op.name, op.attributes
        attributes = {key: str(found[key]) for key in found}
        if name in ("llvm.load", "llvm.store"):
            attributes["space"] = _SPACES[str(op.operands[len(operands) - 1].type)]
        if name == "llvm.call_intrinsic":
            name = attributes["intrin"].strip('"').removeprefix("llvm.")
            function = _look_up(_INTRINSICS, name)
        else:
            function = _look_up(_OPS, name)
        if len(op.results):
            self._add(name, function, operands, self._number(op.results[0]), *_type_of(op.results[0].type), attributes)
        else:
            self._add(name, function, operands, attributes=attributes)

    def _read_assembly(self, op, inputs):
        constraints = [part for part in op.attributes["constraints"].value.split(",") if part and part[0] != "~"]
        outputs = []
        for result in op.results:
            members = re.fullmatch(r"!llvm\.struct<\((.*)\)>", str(result.type))
            for position, type_ in enumerate(members[1].split(", ") if members else [result.type]):
                outputs.append(self._number((result, position) if members else result))
                self.dtypes[outputs[-1]] = _type_of(type_)[0]
        registers = {f"${position}": register for position, register in enumerate([*outputs, *inputs])}
        pairs = zip(constraints[len(outputs) :], inputs, strict=True)
        tied = {outputs[int(constraint)]: register for constraint, register in pairs if constraint.isdigit()}
        is_volatile, scope = "has_side_effects" in op.attributes, len(self.ops)

        if tied:
            self._add("tied operands", ptx.tie, list(tied.values()), attributes={"outputs": list(tied)})
        for statement in assembly.parse(op.attributes["asm_string"].value):
            if isinstance(statement, assembly.Declaration):
                for name in statement.names:
                    registers[name] = self._number((scope, name))
                    self.dtypes[registers[name]] = ptx.dtype_of(statement.type)
            elif isinstance(statement, assembly.Label):
                self._jump("label", [], [(scope, statement.name)], (scope, statement.name))
            elif statement.words[0] == "bra":
                following = scope, len(self.ops)
                ways = [(scope, statement.operands[0]), following][:: -1 if statement.is_guard_negated else 1]
                condition = [registers[statement.guard]] if statement.guard else []
                self._jump(statement.text, condition, ways if condition else ways[:1], following)
            else:
                self._read_instruction(statement, registers, is_volatile)
        if outputs and is_volatile:
            self._add("outputs", wgmma.pin, attributes={"registers": outputs})
        for register in inputs:
            self._runs_of[register].add(len(self.labels))

    def _jump(self, name, condition, ways, next_label):
        self._add(name, None, condition, successors=[(label, [], []) for label in ways])
        self.labels[next_label] = len(self.ops)

    def _read_instruction(self, instruction, registers, is_volatile):
        name = ".".join(instruction.words)
        attributes = {"instruction": instruction, "registers": registers, "is_volatile": is_volatile}
        attributes["meaning"] = _look_up(_INSTRUCTIONS, name)
        self._add(name, ptx.execute, attributes=attributes)


def _number_after(pattern, text):
    found = re.search(pattern + r"(\d+)", text)
    return int(found[1]) if found else 1


def _type_of(type_):
    length, element = re.fullmatch(r"(?:vector<(\d+)x)?(.*?)>?", str(type_)).groups()
    return np.dtype(_DTYPES.get(element, "u8")), (int(length),) if length else ()


def _look_up(table, name):
    """By the longest run of its first words that the table has."""
    start = name
    while start not in table:
        start, dot, _ = start.rpartition(".")
        if not dot:
            raise NotImplementedError(f"the emulator does not know {name}")
    return table[start]
